// Package live offers a running job to the terminal screens.
package live

import (
	"context"
	"errors"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/internal/control/console"
	"github.com/pdbg/pdbg/snapshot"
)

// Job is a session as the screens need it.
type Job struct {
	*console.Console
	session *agent.Session
}

// New returns the session as a ui.Debugger.
func New(session *agent.Session) Job { return Job{console.New(session), session} }

// Command runs one debugger command.
func (j Job) Command(ctx context.Context, line string) (answer []string, at snapshot.Frame, err error) {
	result := j.Run(ctx, line)
	if result.Error != "" {
		err = errors.New(result.Error)
	}
	return result.Lines, result.Place(), err
}

// Peek reads a rank's memory.
func (j Job) Peek(ctx context.Context, job string, rank int, address uint64, into []byte) (int, error) {
	return j.session.Peek(ctx, job, rank, address, into)
}

// Diagnose returns the job's present state.
func (j Job) Diagnose(ctx context.Context, once bool) (*snapshot.Snapshot, error) {
	return j.session.Diagnose(ctx, once)
}
