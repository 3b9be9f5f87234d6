package main

import (
	"context"
	"os"
	"os/signal"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/snapshot"
)

// targetHelp is part of the help of each command that takes targets.
const targetHelp = `
TARGET is the pid of the launcher or of any one rank. With none, it is your only
running job. Several targets make one snapshot.`

// targeting holds the flags that say how to reach jobs.
type targeting struct {
	via     string
	options agent.Options
}

func (t *targeting) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.via, "via", "", "find ranks only this `WAY`: pmix, mpir or proc")
	addLibraryLinesFlag(cmd, &t.options)
}

func addLibraryLinesFlag(cmd *cobra.Command, options *agent.Options) {
	cmd.Flags().BoolVar(&options.LibraryLines, "library-lines", false, "give source lines inside MPI and system libraries too (slower)")
}

func (t *targeting) resolve() error {
	t.options.Via = snapshot.Source(t.via)
	if !slices.Contains([]snapshot.Source{"", snapshot.SourcePMIx, snapshot.SourceMPIR, snapshot.SourceProc}, t.options.Via) {
		return usagef("--via %q is not known; use pmix, mpir or proc", t.via)
	}
	return nil
}

// open finds the jobs. Close the session.
func (t *targeting) open(ctx context.Context, targets []string) (*agent.Session, error) {
	if err := t.resolve(); err != nil {
		return nil, err
	}
	session, err := agent.Open(ctx, targets, t.options)
	if err == nil {
		suspendSafely(session)
	}
	return session, err
}

// suspendSafely makes Ctrl-Z wait until the session holds no rank.
func suspendSafely(session *agent.Session) {
	if signal.Ignored(unix.SIGTSTP) {
		return
	}
	stops, continues := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stops, unix.SIGTSTP, unix.SIGTTIN)
	signal.Notify(continues, unix.SIGCONT)
	go func() {
		for range stops {
			session.Suspend(func() {
				select {
				case <-continues: // an old one
				default:
				}
				if unix.Kill(os.Getpid(), unix.SIGSTOP) == nil {
					<-continues
				}
			})
		}
	}()
}
