// Package supervise decides when to look at watched jobs, when to report them and
// when to end them. `pdbg run`, `pdbg watch` and `pdbg serve` share its one loop.
package supervise

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/launch"
	"github.com/pdbg/pdbg/snapshot"
)

// Session is the jobs under supervision, as agent.Session offers them.
type Session interface {
	Pulse(context.Context) (agent.Pulse, error)
	Diagnose(ctx context.Context, once bool) (*snapshot.Snapshot, error)
	AddProfile(context.Context, *snapshot.Snapshot, time.Duration) error
	DiagnoseEnd(context.Context, agent.Launcher) (*snapshot.Snapshot, error)
	WhyNoRanks() string
	StillImporting() bool
	Terminate(top int, timeout time.Duration)
	Close()
}

// lastProfile is for how long a job is sampled that still runs at its time-out.
const lastProfile = 3 * time.Second

// cause is why the loop returned.
type cause string

const (
	// ended: the jobs are over. failed: one more has failed. No diagnosis comes with either.
	ended     cause = "ended"
	failed    cause = "failed"
	diagnosed cause = "diagnosed"
	timedOut  cause = "timed out"
	signalled cause = "signalled"
	// deadlocked: a deadlock was proven twice. stoodStill: a stall has lasted as long as the
	// user allows. Only supervisor.next gives these.
	deadlocked cause = "deadlocked"
	stoodStill cause = "stood still"
)

// event is what the loop returns.
type event struct {
	cause cause
	snap  *snapshot.Snapshot
	// signal is set if the cause is signalled.
	signal launch.Caught
}

// loop follows the jobs' heartbeat until there is something to act on.
type loop struct {
	session Session
	// A diagnosis is due once a rank has been idle for idleAfter, and interval
	// has passed since the last.
	idleAfter, interval time.Duration
	// over reports whether the jobs have ended.
	over func(agent.Pulse) bool

	// These three are optional.
	deadline time.Time
	signals  <-chan launch.Caught
	onPulse  func(agent.Pulse) error

	lastDiagnosis time.Time
	// noticed is set once a warning of the trace has led to a diagnosis.
	noticed bool
	// failures counts those that have led to an event.
	failures int
}

func noRankAlive(p agent.Pulse) bool { return p.Alive == 0 }

// next waits for the next event. With an error, the event still has its cause.
func (l *loop) next(ctx context.Context) (event, error) {
	for {
		pulse, err := l.session.Pulse(ctx)
		if err != nil {
			return event{}, err
		}
		select {
		case sig := <-l.signals:
			return l.diagnose(ctx, event{cause: signalled, signal: sig}, pulse)
		default:
		}
		if l.over(pulse) {
			slog.Debug("the jobs have ended", "failures", pulse.Failures, "seen", pulse.Seen, "alive", pulse.Alive)
			return event{cause: ended}, nil
		}
		if pulse.Failures > l.failures {
			slog.Debug("a job has failed", "failures", pulse.Failures, "seen", pulse.Seen, "alive", pulse.Alive)
			l.failures = pulse.Failures
			return event{cause: failed}, nil
		}
		if l.onPulse != nil {
			err := l.onPulse(pulse)
			if err != nil {
				return event{}, err
			}
		}
		switch {
		case !l.deadline.IsZero() && time.Now().After(l.deadline):
			return l.diagnose(ctx, event{cause: timedOut}, pulse)
		case pulse.Noticed && !l.noticed:
			l.noticed = true
			return l.diagnose(ctx, event{cause: diagnosed}, pulse)
		case pulse.Idle >= l.idleAfter && time.Since(l.lastDiagnosis) >= l.interval:
			return l.diagnose(ctx, event{cause: diagnosed}, pulse)
		}
	}
}

// withEndDiagnosis is next, with a diagnosis for jobs that have ended or failed too. It passes over a
// failure that proves to be a launcher's answer to a rank's early exit.
func withEndDiagnosis(ctx context.Context, next func(context.Context) (event, error), session Session, launcher agent.Launcher) (event, error) {
	for {
		e, err := next(ctx)
		if err != nil || (e.cause != ended && e.cause != failed) {
			return e, err
		}
		e.snap, err = session.DiagnoseEnd(ctx, launcher)
		if err != nil || e.cause == ended || e.snap.Verdict == snapshot.Crashed {
			return e, err
		}
	}
}

// diagnose adds a diagnosis to an event.
func (l *loop) diagnose(ctx context.Context, e event, pulse agent.Pulse) (_ event, err error) {
	slog.Debug("diagnosing", "cause", e.cause, "signal", e.signal.Signal, "seen", pulse.Seen, "alive", pulse.Alive, "idle", pulse.Idle)
	e.snap, err = l.session.Diagnose(ctx, false)
	if err == nil && e.cause == timedOut && e.snap.Verdict == snapshot.Running && pulse.Alive > 0 {
		err := l.session.AddProfile(ctx, e.snap, lastProfile) // the time-out holds with or without one
		slog.Debug("sampled a job that has timed out", "error", err)
	}
	l.lastDiagnosis = time.Now()
	return e, err
}

// changes tells a new diagnosis from one that was given already.
type changes struct{ last string }

// isNew reports whether a diagnosis differs from the one before, in its verdict
// or in the kinds and ranks of its findings.
func (c *changes) isNew(s *snapshot.Snapshot) bool {
	key := string(s.Verdict)
	for _, f := range slices.Concat(s.Findings, stuckWarnings(s)) {
		key += fmt.Sprint(f.Job, f.Kind, f.Ranks)
	}
	changed := key != c.last
	c.last = key
	return changed
}

// stuckWarnings returns the warnings of ranks that seem stuck while others move, or go round for ever.
func stuckWarnings(s *snapshot.Snapshot) []snapshot.Finding {
	kinds := []snapshot.Kind{snapshot.TagMismatch, snapshot.CommMismatch, snapshot.SourceMismatch,
		snapshot.MissingParticipant, snapshot.CollectiveMismatch, snapshot.Cycle, snapshot.NotANumber, snapshot.Unreachable}
	return slices.DeleteFunc(slices.Clone(s.Warnings), func(f snapshot.Finding) bool { return !slices.Contains(kinds, f.Kind) })
}
