package supervise

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/launch"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/snapshot"
)

// endTimeout is how long a job has to end after SIGTERM.
const endTimeout = 5 * time.Second

// Options are those that Run and Watch share.
type Options struct {
	// HangAfter is how long a rank may make no progress before it is diagnosed.
	HangAfter time.Duration
	// Timeout bounds the whole supervision; 0 is no bound.
	Timeout time.Duration
	// ConfirmAfter is the pause before a deadlock is proven a second time; 0 is the default.
	ConfirmAfter time.Duration
	// EndStalled is how long a job may stand still with no proof before it is ended; 0 is for ever.
	EndStalled time.Duration
	// EndJobs has the jobs ended at a proven deadlock and at the time-out.
	EndJobs bool
	// Signals are those that pdbg has caught.
	Signals <-chan launch.Caught
	// Report hands a diagnosis to the user, and Say a message.
	Report func(*snapshot.Snapshot)
	Say    func(format string, args ...any)
}

// supervisor adds to the loop what an unattended job needs: it reports each
// stall once, and accepts a deadlock only when it is proven twice.
type supervisor struct {
	Options
	loop
	stalls changes
	// reportedStall is set once one has been reported.
	reportedStall bool
	// stall is the last diagnosis if that was Stalled, and stalledSince when that stall began.
	stall        *snapshot.Snapshot
	stalledSince time.Time
}

// Result is how a supervision ended.
type Result struct {
	// Snapshot is the last diagnosis.
	Snapshot *snapshot.Snapshot
	// GaveUp is set if the jobs had not ended by themselves. They were then
	// ended, or left running; after Run, Snapshot.ExitStatus is nil if they were left.
	GaveUp bool
	// Signal is the one at which Watch returned, or 0.
	Signal unix.Signal
}

func newSupervisor(session Session, options Options, over func(agent.Pulse) bool) *supervisor {
	s := &supervisor{Options: options}
	every := options.HangAfter
	if options.EndStalled > 0 {
		every = min(every, options.EndStalled/2)
	}
	s.loop = loop{session: session, idleAfter: every, interval: every, over: over, signals: options.Signals}
	if options.Timeout > 0 {
		s.deadline = time.Now().Add(options.Timeout)
	}
	return s
}

// next waits for an event that calls for a decision.
func (s *supervisor) next(ctx context.Context) (event, error) {
	for {
		e, err := s.loop.next(ctx)
		if err != nil || e.cause != diagnosed {
			return e, err
		}
		spared := s.EndJobs && e.snap.Verdict == snapshot.Deadlock && diagnose.MayEndItself(e.snap)
		if diagnose.Hopeless(e.snap) && !spared {
			confirmed, err := s.confirm(ctx, e.snap)
			if confirmed != nil || err != nil {
				return event{cause: deadlocked, snap: confirmed}, err
			}
			continue
		}
		if s.hasStoodStill(e.snap) {
			return event{cause: stoodStill, snap: e.snap}, nil
		}
		// A failure has been reported already.
		isNew := !isFailure(e.snap) && s.stalls.isNew(e.snap)
		if isNew && (e.snap.Verdict == snapshot.Stalled || len(e.snap.Findings)+len(stuckWarnings(e.snap)) > 0) {
			s.Report(e.snap)
			s.reportedStall = true
			if spared {
				s.Say("another rank has a thread, a handler or a time limit that may yet end the job, so it goes on; --end-stalled would end it")
			} else {
				s.Say("there is no proof of a deadlock, so the job goes on")
			}
		}
	}
}

func isFailure(snap *snapshot.Snapshot) bool {
	return snap.Verdict == snapshot.Crashed && slices.ContainsFunc(snap.Jobs, func(job snapshot.Job) bool { return job.Failure != nil })
}

// hasStoodStill takes each diagnosis in turn, and reports whether all of them for EndStalled have
// been stalls with no progress in between.
func (s *supervisor) hasStoodStill(snap *snapshot.Snapshot) bool {
	if s.EndStalled == 0 {
		return false
	}
	before := s.stall
	s.stall = nil
	if snap.Verdict == snapshot.Running || snap.Verdict == snapshot.Finished || isFailure(snap) {
		return false
	}
	s.stall = snap
	if before == nil || !diagnose.StoodStill(before, snap) {
		s.stalledSince = time.Now()
		return false
	}
	return time.Since(s.stalledSince) >= s.EndStalled
}

// reason says why the jobs are given up at an event.
func (s *supervisor) reason(e event) string {
	switch {
	case e.cause == timedOut:
		return fmt.Sprintf("the time-out of %v has passed", s.Timeout)
	case e.cause == stoodStill:
		return fmt.Sprintf("nothing has moved for %v, as --end-stalled allows", s.EndStalled)
	case e.snap.Verdict == snapshot.Crashed:
		return "the rank that crashed can never go on"
	}
	return "the deadlock is proven"
}

// confirm diagnoses again after a pause. It returns nil unless that gives the same proof.
func (s *supervisor) confirm(ctx context.Context, first *snapshot.Snapshot) (*snapshot.Snapshot, error) {
	until := time.Now().Add(cmp.Or(s.ConfirmAfter, diagnose.HoldTime(first)))
	for time.Now().Before(until) {
		pulse, err := s.session.Pulse(ctx)
		if err != nil || pulse.Failures > s.failures || len(s.signals) > 0 || s.over(pulse) {
			return nil, err
		}
	}
	second, err := s.session.Diagnose(ctx, false)
	s.lastDiagnosis = time.Now()
	if err != nil {
		return nil, err
	}
	same := diagnose.SameProof(first, second)
	slog.Debug("tried to prove the deadlock a second time", "confirmed", same)
	if !same {
		return nil, nil
	}
	if len(second.Assumptions) > 0 {
		diagnose.Apply(first, second) // they are bounded by the whole time
	}
	if !diagnose.Hopeless(second) {
		return nil, nil
	}
	return second, nil
}

// asksForSnapshot reports whether a signal leaves the supervision going.
func asksForSnapshot(c launch.Caught) bool {
	return c.Signal == unix.SIGUSR1 || c.Signal == unix.SIGUSR2
}
