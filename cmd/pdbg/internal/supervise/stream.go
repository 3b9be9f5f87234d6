package supervise

import (
	"context"
	"time"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/snapshot"
)

// Stream diagnoses jobs at an interval, and calls send with each diagnosis that
// differs from the one before. It calls tick a few times a second. It returns
// when the jobs have ended or failed, or at the first error, and never ends a job.
func Stream(ctx context.Context, session Session, interval time.Duration, tick func() error, send func(*snapshot.Snapshot) error) error {
	l := loop{session: session, interval: interval, over: noRankAlive, onPulse: func(agent.Pulse) error { return tick() }}
	var sent changes
	for {
		e, err := withEndDiagnosis(ctx, l.next, session, nil)
		if err == nil && sent.isNew(e.snap) {
			err = send(e.snap)
		}
		if err != nil || e.cause == ended || e.cause == failed {
			return err
		}
	}
}
