package live

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/launch"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/ui"
)

// searchInterval is the pause between searches for the ranks of a job that is starting.
const searchInterval = 100 * time.Millisecond

// Launched is a job that has just been started.
type Launched struct {
	Session  *agent.Session
	Launcher *launch.Process
	// Output is the file that the job prints to.
	Output string
	// With a Hold the ranks are stopped after MPI_Init. Otherwise, with Guard set,
	// they are taken under control soon after it, so that a failure stops them.
	Hold  *Hold
	Guard bool
}

// StopAtStart waits until the ranks are held, and stops them where MPI_Init returns.
func (l Launched) StopAtStart(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-l.Launcher.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	_, _, err := heldJob{New(l.Session), l.Session, l.Hold}.Command(ctx, startCommand)
	if err != nil && l.Launcher.Ended() {
		return errors.New("the command ended before its ranks had started MPI; see its output")
	}
	return err
}

// Browse opens the screens on the job, once its ranks are there.
func Browse(ctx context.Context, l Launched, options ui.ScreenOptions) error {
	session, launcher, job := l.Session, l.Launcher, New(l.Session)
	job.output = NewLines(l.Output)
	var debugger ui.Debugger = job
	var guarding sync.WaitGroup
	defer guarding.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if l.Hold != nil {
		defer l.Hold.Release()
		debugger, options.Command = heldJob{job, session, l.Hold}, startCommand
	} else if l.Guard {
		guarding.Go(func() {
			_, err := awaitStart(ctx, session)
			if err == nil {
				job.busy.Lock()
				defer job.busy.Unlock()
				err = job.console.Guard(ctx)
			}
			slog.Debug("took control of the ranks, to catch a failure", "error", err)
		})
	}
	for !launcher.EndsWithin(searchInterval) && ctx.Err() == nil {
		s, err := session.Look(ctx)
		if err != nil {
			return err
		}
		if len(s.Jobs) > 0 && !classes.Any(&s.Jobs[0], func(c *classes.Class) bool { return !c.HasProcess }) {
			return ui.Attach(ctx, debugger, options)
		}
	}
	return nil
}
