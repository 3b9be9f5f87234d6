package attach

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/snapshot"
)

// Stopper takes glimpses of running threads by stopping them.
type Stopper struct {
	// Spent is set once it traces a thread that it cannot let go: one that has died, or has not stopped in time.
	Spent   bool
	stopped map[int]ptrace.Stop
}

// WithStopper runs use on a thread of its own, whose end lets go of whatever is still traced.
// So use must return soon once the stopper is spent.
func WithStopper(use func(*Stopper)) {
	ptrace.OnOwnThread(func() {
		wakePromptly()
		use(&Stopper{stopped: map[int]ptrace.Stop{}})
	})
}

// wakePromptly asks for short turns on a core, which Linux gives at once from 6.12 on. A thread that had to
// wait for the ranks' turns to end would sample them at the wrong moments, and keep them stopped for longer.
func wakePromptly() {
	const turn = 100 * time.Microsecond
	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
		attr.Runtime = uint64(turn)
		_ = unix.SchedSetAttr(0, attr, 0) // only a wish
	}
}

// Glimpse stops threads together, each of another process, just long enough to copy their registers
// and stacks. It gives nil for one that has another tracer, or does not stop in time.
func (s *Stopper) Glimpse(probes []*Probe) []*Glimpse {
	// Ranks that are let go take the cores from those that have yet to stop, so they wait a little.
	const together, patience = time.Millisecond, 100 * time.Millisecond
	glimpses := make([]*Glimpse, len(probes))
	var waiting []int
	for i, pr := range probes {
		// It may have gone to sleep while others were stopped.
		if g, alive := pr.Sleeper(); g != nil || !alive {
			glimpses[i] = g
		} else if ptrace.Seize(pr.ID, 0) == nil {
			_ = ptrace.Interrupt(pr.ID) // if it has died, collect finds that
			waiting = append(waiting, i)
		}
	}
	for began := time.Now(); len(waiting) > 0 && time.Since(began) < patience; {
		// The SIGCHLD of a stop ends a nap, unless it has come just before. Each waking takes a rank's core.
		pause := min(max(10*time.Microsecond, 8*time.Since(began)), longestNap)
		if len(s.stopped) > 0 {
			pause = min(pause, together-time.Since(began))
		}
		Nap(pause)
		waiting = slices.DeleteFunc(waiting, func(i int) (done bool) {
			glimpses[i], done = s.collect(probes[i])
			return done
		})
		if len(waiting) == 0 || time.Since(began) > together {
			s.release()
		}
	}
	s.Spent = s.Spent || len(waiting) > 0
	return glimpses
}

func (s *Stopper) release() {
	for tid, why := range s.stopped {
		s.Spent = ptrace.Detach(tid, why.Pending()) != nil || s.Spent
	}
	clear(s.stopped)
}

// collect takes the glimpse of a thread that has been interrupted, if it has stopped.
func (s *Stopper) collect(pr *Probe) (g *Glimpse, done bool) {
	r, err := ptrace.Peek(pr.ID)
	if err == nil && r.TID == 0 {
		return nil, false
	}
	if err != nil || !r.Stopped {
		s.Spent = true
		return nil, true
	}
	s.stopped[pr.ID] = r.Stop
	pr.habits.stops++
	ptrace.RestartInterrupted(pr.ID, r.Stop)
	regs, err := ptrace.GetRegisters(pr.ID)
	if err != nil {
		return nil, true
	}
	return pr.glimpse(Thread{ID: pr.ID, State: snapshot.StateRunning, regs: registersOf(regs)}), true
}
