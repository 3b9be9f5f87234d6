package supervise

import (
	"context"

	"github.com/pdbg/pdbg/snapshot"
)

// Watch supervises jobs that were started by someone else, and returns their
// last diagnosis, which it has reported.
func Watch(ctx context.Context, session Session, options Options) (*snapshot.Snapshot, error) {
	s := newSupervisor(session, options, noRankAlive)
	for {
		e, err := s.next(ctx)
		if err == nil && e.cause == ended {
			e.snap, err = session.EndingWith(ctx, nil)
		}
		if err != nil {
			return nil, err
		}
		s.Report(e.snap)
		if asksForSnapshot(e.signal) {
			continue
		}
		if s.EndJobs && (e.cause == deadlocked || e.cause == timedOut) {
			s.Say("ending the job")
			session.End(0, endTimeout)
		}
		return e.snap, nil
	}
}
