package proof

import (
	"slices"
	"strings"
	"time"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// stirring is the processor time that a sleeping thread may be charged for being looked at.
const stirring = 2 * time.Millisecond

// oneResult is less than the processor time in which Python takes a result from a pipe.
const oneResult = 30 * time.Microsecond

// isBlocked reports whether an active rank slept through both looks, in waits with no
// time limit. That proves nothing: what it waits for is outside the graph.
func (a *Analysis) isBlocked(r *Rank, was *snapshot.Rank) bool {
	if r.Worker == nil || r.Worker.Blocker == nil || r.Moved || r.State == snapshot.StateStopped || a.now.of(r.Worker).onDevice {
		return false
	}
	if s := r.Signals; s != nil && (s.Timed != "" || strings.Contains(s.Caught, "SIGALRM")) {
		return false
	}
	if Restarts(r.Worker, r.Threads, was.Threads) {
		return true
	}
	for i := range r.Threads {
		t := &r.Threads[i]
		facts := a.now.of(t)
		if facts.kind == commlib.ServiceStack {
			continue
		}
		k := slices.IndexFunc(was.Threads, func(then snapshot.Thread) bool { return then.ID == t.ID })
		if k < 0 || t.State == snapshot.StateRunning {
			return false
		}
		then := &was.Threads[k]
		if childrenWork(t, then) {
			return false
		}
		if t.Blocker != nil && t.Blocker.Kind == snapshot.BlockerGIL {
			continue // it wakes to ask for it
		}
		ran, allowed := time.Duration(t.CPUMicros-then.CPUMicros)*time.Microsecond, stirring
		if a.ReadsNoLibrary() && t != r.Worker && !facts.runsUsersCode { // it may be the heartbeat of a library that pdbg does not know
			allowed += a.elapsed / 50
		}
		if ran > allowed {
			return false
		}
		if t == r.Worker && a.ReadsNoLibrary() && sameLongWait(t.Blocker, then.Blocker) && slices.Equal(a.job.Frames(t), a.earlierFrames(then)) {
			continue // such a library's waits mostly have a time limit
		}
		// The threads of installed libraries often wake now and then, to find nothing to do.
		if (t == r.Worker || facts.runsUsersCode) && !sameEndlessWait(t.Blocker, then.Blocker) {
			return false
		}
	}
	return true
}

// childrenWork reports whether the processes that a thread waits for have come, gone or computed between the looks.
func childrenWork(t, then *snapshot.Thread) bool {
	return len(t.Processes()) != len(then.Processes()) || slices.ContainsFunc(t.Processes(), func(c snapshot.Child) bool {
		k := slices.IndexFunc(then.Processes(), func(d snapshot.Child) bool { return d.PID == c.PID })
		return k < 0 || (c.Call == nil && time.Duration(c.CPUMicros-then.Processes()[k].CPUMicros)*time.Microsecond > stirring)
	})
}

// Restarts reports whether a thread waits for a pool that has lost a worker before that came to
// its work, while the thread that reads the pool's results has not woken.
func Restarts(waiter *snapshot.Thread, threads, earlier []snapshot.Thread) bool {
	before := func(t *snapshot.Thread) snapshot.Thread {
		if k := slices.IndexFunc(earlier, func(then snapshot.Thread) bool { return then.ID == t.ID }); k >= 0 {
			return earlier[k]
		}
		return snapshot.Thread{}
	}
	then := before(waiter)
	lost := slices.ContainsFunc(then.Processes(), func(c snapshot.Child) bool {
		return c.Starting && !slices.ContainsFunc(waiter.Processes(), func(d snapshot.Child) bool { return d.PID == c.PID })
	})
	return lost && waiter.Children != nil && sameEndlessWait(waiter.Blocker, then.Blocker) && waiter.Blocker.Kind == snapshot.BlockerCondition &&
		slices.ContainsFunc(threads, func(t snapshot.Thread) bool {
			return t.Blocker != nil && t.Blocker.Kind == snapshot.BlockerPipe && time.Duration(t.CPUMicros-before(&t).CPUMicros)*time.Microsecond < oneResult
		})
}

// ReadsNoLibrary reports whether the job is one of Python, and has loaded no communication library that pdbg knows.
func (a *Analysis) ReadsNoLibrary() bool { return a.readsNoLibrary }

func readsNoLibrary(job *snapshot.Job) bool {
	return len(job.Libraries) == 0 && job.MPI == "" && slices.ContainsFunc(job.Stacks, func(s snapshot.Stack) bool {
		return slices.ContainsFunc(s.Frames, func(f snapshot.Frame) bool { return f.Module == "python" })
	})
}

func (a *Analysis) earlierFrames(t *snapshot.Thread) []snapshot.Frame {
	return (&snapshot.Job{Stacks: a.earlier.Stacks}).Frames(t)
}

func sameLongWait(b, c *snapshot.Blocker) bool {
	return b != nil && c != nil && b.Long && c.Long && b.Kind == c.Kind
}

func sameEndlessWait(b, c *snapshot.Blocker) bool {
	return b != nil && c != nil && !b.Timed && !c.Timed && b.Kind == c.Kind && b.Name == c.Name && b.PID == c.PID
}

// BlockedOn returns the rank at the other end of a blocked rank's wait, or NoRank.
func (a *Analysis) BlockedOn(r *Rank) int {
	if !r.Blocked {
		return NoRank
	}
	if b := r.Worker.Blocker; b.Rank != nil && b.Job == "" && a.InJob(*b.Rank) {
		return *b.Rank
	}
	return NoRank
}

// SleepsForGood reports whether every thread of a blocked rank waits for another of them.
func (a *Analysis) SleepsForGood(r *Rank) bool {
	return r.Blocked && r.MissedThreads == 0 && r.Worker.Wait == snapshot.WaitFutex && signalDoubt(r.Signals, false, a.job.MPI) == Certain &&
		!slices.ContainsFunc(r.Threads, func(t snapshot.Thread) bool { return !commlib.Idle(&t, a.now.of(&t).kind, true) })
}
