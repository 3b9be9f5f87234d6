package supervise

import (
	"context"
)

// Watch supervises jobs that were started by someone else, and returns their
// last diagnosis, which it has reported.
func Watch(ctx context.Context, session Session, options Options) (Result, error) {
	s := newSupervisor(session, options, noRankAlive)
	for {
		e, err := withEndDiagnosis(ctx, s.next, session, nil)
		if err != nil {
			return Result{}, err
		}
		s.Report(e.snap)
		if asksForSnapshot(e.signal) {
			continue
		}
		if e.cause == stoodStill || (s.EndJobs && (e.cause == deadlocked || e.cause == timedOut)) {
			s.Say("%s; ending the job", s.reason(e))
			session.Terminate(0, endTimeout)
		}
		return Result{Snapshot: e.snap, GaveUp: e.cause != ended && e.cause != failed, Signal: e.signal.Signal}, nil
	}
}
