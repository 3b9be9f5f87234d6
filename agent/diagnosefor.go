package agent

import (
	"context"
	"time"

	"github.com/pdbg/pdbg/snapshot"
)

// maxRoundPause is the longest pause between two rounds of DiagnoseFor.
const maxRoundPause = 2 * time.Second

// DiagnoseFor is Diagnose for a loaded machine or a slow job. While the verdict
// is Stalled it goes on looking, for up to period, until there is a proof or progress.
func (s *Session) DiagnoseFor(ctx context.Context, period time.Duration) (*snapshot.Snapshot, error) {
	began := time.Now()
	deadline := began.Add(period)
	snap, err := s.diagnose(ctx)
	for err == nil && snap.Verdict == snapshot.Stalled && time.Until(deadline) > lookInterval {
		err = sleep(ctx, min(time.Since(began)/4, maxRoundPause, time.Until(deadline)-lookInterval))
		if err != nil {
			return nil, err
		}
		// Each round starts from the last one's look, so that no progress falls
		// between them, and gives starved ranks all the time that is left.
		snap, err = s.compareWith(ctx, snap, lookInterval, deadline)
		if err == nil && snap.Verdict == snapshot.Finished {
			snap, err = s.awaitLaunchers(ctx, snap)
		}
	}
	return s.conclude(ctx, snap, err)
}
