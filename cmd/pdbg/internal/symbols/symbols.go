// Package symbols names the stripped frames of a saved snapshot, from files that have their build-ids.
package symbols

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/lazy"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/sources"
	"github.com/pdbg/pdbg/snapshot"
)

// buildID is the form of an id that is safe in a path and in a URL.
var buildID = lazy.Regexp(`^[0-9a-f]{8,128}$`)

// Finder gathers the files for one snapshot.
type Finder struct {
	snapshot *snapshot.Snapshot
	// wanted has a frame of each build that needs a file.
	wanted map[string]snapshot.Frame
	found  map[string]attach.SymbolFile
}

// lacksName reports whether a frame would gain from a file. The lines of libraries are of little use.
func lacksName(f snapshot.Frame) bool {
	return f.BuildID != "" && f.File == "" && (f.Origin == snapshot.OriginProgram || f.Function == "")
}

// NewFinder lists the builds that a snapshot's stacks need.
func NewFinder(s *snapshot.Snapshot) *Finder {
	f := &Finder{snapshot: s, wanted: map[string]snapshot.Frame{}, found: map[string]attach.SymbolFile{}}
	for i := range s.Jobs {
		for _, stack := range s.Jobs[i].Stacks {
			f.want(stack.Frames)
		}
		for k := 0; s.Jobs[i].Profile != nil && k < len(s.Jobs[i].Profile.Stacks); k++ {
			f.want(s.Jobs[i].Profile.Stacks[k].Frames)
		}
	}
	return f
}

func (f *Finder) want(frames []snapshot.Frame) {
	for _, frame := range frames {
		if lacksName(frame) && f.wanted[frame.BuildID].BuildID == "" && buildID().MatchString(frame.BuildID) {
			f.wanted[frame.BuildID] = frame
		}
	}
}

// ErrNoMatch is the error for a file or a folder that has none of the builds.
var ErrNoMatch = errors.New("has none of the builds whose frames lack names; it must be the very build that ran, before it was stripped")

// Search takes the files at or below a path that are of those builds.
func (f *Finder) Search(path string) error {
	root, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	matched := false
	_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, unreadable error) error { // it never fails
		if unreadable == nil && !entry.IsDir() && f.take(name) {
			matched = true
		}
		return nil
	})
	if !matched {
		return fmt.Errorf("%s %w", path, ErrNoMatch)
	}
	return nil
}

// take keeps a file if it is the best so far of a wanted build, and reports whether it is of one.
func (f *Finder) take(path string) bool {
	file, err := attach.OpenSymbols(path)
	if err != nil {
		return false
	}
	id := file.BuildID()
	_, wanted := f.wanted[id]
	if earlier, has := f.found[id]; wanted && (!has || (!earlier.HasLines() && (file.HasLines() || file.HasSymbols()))) {
		f.found[id] = file
	} else {
		file.Close()
	}
	return wanted
}

func (f *Finder) hasLines(id string) bool {
	file, has := f.found[id]
	return has && file.HasLines()
}

// SearchByID looks for what is still missing among this machine's debug files, and then asks the
// user's debuginfod servers, if there are any. An error is about those; the files that were found stay.
func (f *Finder) SearchByID(ctx context.Context) (failures error) {
	client := newClient()
	for _, id := range slices.Sorted(maps.Keys(f.wanted)) {
		cached := attach.CachedDebugFile(id)
		for _, path := range []string{attach.SystemDebugFile(id), cached} {
			if !f.hasLines(id) {
				f.take(path)
			}
		}
		if f.hasLines(id) || cached == "" || f.wanted[id].Origin == snapshot.OriginSystem {
			continue
		}
		failures = errors.Join(failures, client.fetch(ctx, id, cached))
		f.take(cached)
	}
	return failures
}

// Apply names the frames that it has files for, and reports whether there are any. Diagnose the snapshot afterwards.
func (f *Finder) Apply() bool {
	return len(f.found) > 0 && sources.Rewrite(f.snapshot, func(frames []snapshot.Frame) []snapshot.Frame {
		var named []snapshot.Frame
		for _, frame := range frames {
			named = append(named, f.name(frame)...)
		}
		if slices.Equal(named, frames) {
			return nil
		}
		return named
	})
}

// name returns a frame with its name and line, after those that were inlined into it.
func (f *Finder) name(frame snapshot.Frame) []snapshot.Frame {
	file, has := f.found[frame.BuildID]
	if !has || !lacksName(frame) {
		return []snapshot.Frame{frame}
	}
	named := file.Describe(frame)
	outer := &named[len(named)-1]
	if outer.Function == "" {
		outer.Function, outer.Offset = frame.Function, frame.Offset
	}
	if outer.File == "" {
		outer.CallAt, outer.BuildID = frame.CallAt, frame.BuildID
	}
	outer.Signal = frame.Signal
	for i := range named {
		n := &named[i]
		n.Origin, n.Unexplained = commlib.LinkedOrigin(n.Function, frame.Origin), frame.Unexplained
		n.Installed = n.Origin == snapshot.OriginProgram && (frame.Installed || commlib.IsInstalledPath(n.File))
	}
	return named
}
