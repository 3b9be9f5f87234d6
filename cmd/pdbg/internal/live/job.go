// Package live offers a running job, or its core files, to the debugger's front ends.
package live

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/control/console"
	"github.com/pdbg/pdbg/snapshot"
)

// Session is some jobs: an agent.Session, or Cores.
type Session interface {
	console.Backend
	ReadMemory(ctx context.Context, job string, rank int, address uint64, into []byte) (int, error)
	Close()
}

// Job is a session as the screens need it.
type Job struct {
	Session
	// busy is held while the console is in use.
	busy    sync.Mutex
	console *console.Console
	// output, if set, returns the lines that the job has printed since the last call.
	output func() []string
}

// New returns the session as a ui.Debugger.
func New(session Session) *Job { return &Job{Session: session, console: NewConsole(session)} }

// NewConsole returns a console that may use this process's terminal.
func NewConsole(session Session) *console.Console {
	c := console.New(session)
	c.RunInTerminal = runInTerminal
	return c
}

// Command runs one debugger command.
func (j *Job) Command(ctx context.Context, line string) (answer []string, at snapshot.Frame, err error) {
	j.busy.Lock()
	defer j.busy.Unlock()
	result := j.console.Run(ctx, line)
	if result.Error != "" {
		err = errors.New(result.Error)
	}
	return result.Lines, result.Place(), err
}

// News returns what the job and its log points have printed and, if a rank has
// just failed, where.
func (j *Job) News(ctx context.Context) (lines []string, failure *snapshot.Frame) {
	if j.output != nil {
		for _, line := range j.output() {
			lines = append(lines, "| "+line)
		}
	}
	if !j.busy.TryLock() {
		return lines, nil // the command reports the rest
	}
	defer j.busy.Unlock()
	result := j.console.News(ctx)
	if result.Replies != nil {
		failure = new(result.Place())
	}
	return append(lines, result.Lines...), failure
}

// Complete returns the words with which the last one of a line may end.
func (j *Job) Complete(ctx context.Context, line string) []string {
	if !j.busy.TryLock() {
		return nil
	}
	defer j.busy.Unlock()
	return j.console.Complete(ctx, line)
}

// Profile is agent.Session's. Core files give their one diagnosis.
func (j *Job) Profile(ctx context.Context, period time.Duration, enough <-chan struct{}) (*snapshot.Snapshot, error) {
	if running, ok := j.Session.(*agent.Session); ok {
		return running.Profile(ctx, period, enough)
	}
	return j.Diagnose(ctx, false)
}
