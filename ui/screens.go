package ui

import (
	"context"

	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/tui"
)

// Debugger is a live job, as the terminal screens need it. Its methods may be
// called at the same time, and must return soon after their context ends.
type Debugger interface {
	// Diagnose returns the job's present state, with its verdict. With once
	// set it may look only once, to be quick.
	Diagnose(ctx context.Context, once bool) (*snapshot.Snapshot, error)
	// ReadMemory reads a rank's memory at an address.
	ReadMemory(ctx context.Context, job string, rank int, address uint64, into []byte) (int, error)
	// Command runs one of the commands of `pdbg exec`, and returns its answer
	// and where the ranks stopped, if they did. No two calls overlap.
	Command(ctx context.Context, line string) (answer []string, at snapshot.Frame, err error)
}

// ScreenOptions tune the terminal screens.
type ScreenOptions struct {
	// Color turns on colours.
	Color bool
	// SourceMap says where source files are now: each entry is OLD=NEW, a
	// prefix of the paths as they were compiled and what to put in its place,
	// or else a folder in which to look for the files by name.
	SourceMap []string
	// Command is given to the debugger at once; the screens then open on its answer.
	Command string
}

// View shows a snapshot on the terminal until the user quits or ctx ends.
func View(ctx context.Context, s *snapshot.Snapshot, o ScreenOptions) error {
	return tui.Run(ctx, s, nil, tui.Options(o))
}

// Attach shows a live job on the terminal until the user quits or ctx ends.
func Attach(ctx context.Context, d Debugger, o ScreenOptions) error {
	return tui.Run(ctx, nil, d, tui.Options(o))
}
