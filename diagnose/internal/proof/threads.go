package proof

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// checkThreads requires every other thread of a waiting rank to be idle, whatever the thread
// level: one that wakes may save the rank's state and exit, or use a session with another
// level. If the level lets it call the library, one that is visibly at work becomes the rank's Worker.
func (l look) checkThreads(r *Rank) Doubt {
	inRegion := false
	for i := range r.Threads {
		inRegion = inRegion || commlib.InRegion(&r.Threads[i], l.of(&r.Threads[i]).kind)
	}
	mayCall := r.ThreadLevel != snapshot.ThreadSingle && !oneCallAtATime(r.Rank)
	allIdle := r.Worker == nil && r.MissedThreads == 0
	for i := range r.Threads {
		t := &r.Threads[i]
		kind := l.of(t).kind
		if r.waitOf(t.ID) != nil || commlib.Idle(t, kind, inRegion) {
			continue
		}
		allIdle = false
		computes := t.State == snapshot.StateRunning && kind != commlib.WorkerStack && kind != commlib.TeamStack
		switch {
		case !mayCall:
		case kind == commlib.DeviceStack && commlib.LaunchesWork(&r.Queues): // it polls for as long as an operation is under way
		case isSleeper(r, t) && !l.of(t).onDevice:
			r.Sleeper = cmp.Or(r.Sleeper, t)
		case computes || commlib.InTimedSleep(t) || commlib.InIO(t):
			r.Worker = cmp.Or(r.Worker, t)
		}
	}
	if !allIdle {
		return doubt(OtherThread)
	}
	return Certain
}

// isSleeper reports whether a thread rests as one in the background does: for a set time, or until a socket or a pipe has something.
func isSleeper(r *Rank, t *snapshot.Thread) bool {
	b := t.Blocker
	listens := b != nil && !b.Writing && (b.Kind == snapshot.BlockerSocket || b.Kind == snapshot.BlockerPipe) && commlib.InIO(t)
	return t.ID != r.PID && (commlib.InTimedSleep(t) || listens)
}

// wakesOften reports whether a thread other than the main one rests in a way that it soon leaves and comes back to.
func wakesOften(r *Rank, t *snapshot.Thread) bool {
	return isSleeper(r, t) || (t.ID != r.PID && t.Blocker != nil && t.Blocker.Timed)
}

// mostlySlept reports whether a thread that was running at both looks has rested in between. A look counts as a sleep too.
func (a *Analysis) mostlySlept(then, now *snapshot.Thread) bool {
	return then.Sleeps > 0 && now.Sleeps-then.Sleeps > 2 && time.Duration(now.CPUMicros-then.CPUMicros)*time.Microsecond < a.elapsed/2
}

// oneCallAtATime reports whether the thread level forbids a second thread to enter
// the library while one is inside.
func oneCallAtATime(r *snapshot.Rank) bool {
	return r.ThreadLevel == snapshot.ThreadFunneled || r.ThreadLevel == snapshot.ThreadSerialized
}

// doubtSignals doubts each waiting rank in which a signal handler could make a difference.
func (a *Analysis) doubtSignals() {
	ranksAtWork := a.AnyRank(func(c *Class) bool { return c.Doubt != Certain || c.Moved })
	for c := range a.Classes() {
		if c.Role != Waiting || c.Doubt != Certain {
			continue
		}
		c.Doubt = c.handlerDoubt.or(signalDoubt(c.signals, ranksAtWork, a.job.MPI))
		if a.LookedTwice() {
			c.Doubt = c.Doubt.or(signalDoubt(c.signalsBefore, ranksAtWork, a.job.MPI))
		}
	}
}

// handlerDoubt is about a handler that can wake a thread or end the rank, wherever its signal comes from.
func handlerDoubt(r *Rank) Doubt {
	if r.Signals == nil {
		return Certain
	}
	signals := r.Signals.Acting
	if signals == "" && slices.ContainsFunc(r.Threads, func(t snapshot.Thread) bool { return t.WakesAtSignal }) {
		signals = r.Signals.Caught
	}
	if signals == "" {
		return Certain
	}
	return Doubt{SignalHandler, strings.ReplaceAll(signals, " ", " or ")}
}

// signalDoubt is about any handler that something inside the job could set off.
func signalDoubt(s *snapshot.Signals, ranksAtWork bool, library string) Doubt {
	if s == nil {
		return Certain
	}
	if timed, _, _ := strings.Cut(s.Timed, " "); timed != "" {
		return Doubt{SignalHandler, timed}
	}
	for name := range strings.FieldsSeq(s.Caught) {
		var possible bool
		switch name {
		case "SIGALRM", "SIGVTALRM", "SIGPROF", "SIGIO":
			possible = true // the kernel does not show whether a timer or a file is set to send it
		case "SIGCHLD":
			possible = s.Children > 0 && !commlib.CatchesItself(library, name)
		case "SIGUSR1", "SIGUSR2":
			possible = s.Children > 0 || (ranksAtWork && !commlib.CatchesItself(library, name))
		default:
			possible = strings.HasPrefix(name, "SIGRT")
		}
		if possible {
			return Doubt{SignalHandler, name}
		}
	}
	return Certain
}
