package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pdbg/pdbg/diagnose"
	ownsources "github.com/pdbg/pdbg/internal/sources"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
)

// sources is the --source flag: folders, or pairs OLD=NEW.
type sources []string

func (s *sources) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar((*[]string)(s), "source", nil, "your own code is that in `FOLDER`; with OLD=NEW, it was compiled in OLD and is now in NEW")
}

// folders returns where the user's code was when it was compiled.
func (s sources) folders() (folders []string) {
	for _, entry := range s {
		old, _, _ := strings.Cut(entry, "=")
		if whole, err := filepath.Abs(old); err == nil {
			folders = append(folders, whole)
		}
	}
	return folders
}

// apply diagnoses a saved snapshot again, if the flag changes whose code is whose.
func (s sources) apply(snap *snapshot.Snapshot) {
	if ownsources.Mark(snap, s.folders()) {
		diagnoseAgain(snap)
	}
}

// diagnoseAgain words the findings of a saved snapshot anew, after a change to its stacks.
func diagnoseAgain(snap *snapshot.Snapshot) {
	before := *snap
	// One that was saved without its earlier look would lose its proof, and so keeps its diagnosis.
	if diagnose.Replay(snap); snap.Verdict != before.Verdict {
		*snap = before
	}
}

func (s sources) screenOptions() ui.ScreenOptions {
	return ui.ScreenOptions{Color: os.Getenv("NO_COLOR") == "", SourceMap: s}
}
