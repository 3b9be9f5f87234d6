package agent

import (
	"context"
	"time"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/snapshot"
)

// Pulse is how watched jobs are doing.
type Pulse struct {
	// Seen ranks have been found so far; Alive of them still run.
	Seen, Alive int
	// Idle is the longest time for which a live rank has made no MPI progress.
	Idle time.Duration
	// Failed is set once a failure has been caught; looks then show that moment.
	Failed bool
}

// Pulse waits a fraction of a second, less if a rank ends, and reports. From
// the first call until Close the session traces the ranks, to catch the first
// failure, and keeps their memory history.
func (s *Session) Pulse(ctx context.Context) (Pulse, error) {
	p, err := s.local.Pulse(ctx)
	return Pulse(p), err
}

// Ending returns the diagnosis of watched jobs that are over: as they were at
// the first failure or early exit, if there was one.
func (s *Session) Ending(ctx context.Context) (*snapshot.Snapshot, error) {
	snap, err := s.gather(ctx, s.local.Endings)
	if err != nil {
		return nil, err
	}
	if diagnose.Apply(nil, snap); snap.Verdict != snapshot.Crashed {
		snap.Verdict, snap.Doubts = snapshot.Finished, nil
	}
	return snap, nil
}

// Wake makes a Pulse that is waiting, or else the next, return at once.
func (s *Session) Wake() { s.local.Wake() }

// End ends the jobs: it sends SIGTERM to their launchers, and to the process
// above them if top is not 0, and SIGKILL to whatever of them is left when
// patience runs out. Close the session first.
func (s *Session) End(top int, patience time.Duration) { s.local.End(top, patience) }
