package live

import (
	"context"
	"slices"
	"time"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/internal/service/launch"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
)

// searchInterval is the pause between searches for the ranks of a job that is starting.
const searchInterval = 100 * time.Millisecond

// Browse opens the screens on a job that has just been started, once its ranks
// are there. With a hold, they open on the ranks stopped after MPI_Init.
func Browse(ctx context.Context, session *agent.Session, launcher *launch.Process, hold *Hold, options ui.ScreenOptions) error {
	job := New(session)
	var debugger ui.Debugger = job
	if hold != nil {
		defer hold.Release()
		debugger, options.Command = heldJob{job, hold}, startCommand
	}
	for !launcher.EndsWithin(searchInterval) && ctx.Err() == nil {
		s, err := session.Look(ctx)
		if err != nil {
			return err
		}
		if len(s.Jobs) > 0 && !slices.ContainsFunc(s.Jobs[0].Ranks, func(r snapshot.Rank) bool { return r.PID == 0 }) {
			return ui.Attach(ctx, debugger, options)
		}
	}
	return nil
}
