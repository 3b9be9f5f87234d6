package sampling

import (
	"time"

	"github.com/pdbg/pdbg/agent/internal/capture"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/perfwatch"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// rank is one that is being sampled.
type rank struct {
	*capture.Describer
	process *attach.Process
	// busiest is nil unless another thread than the main one has been at work.
	main, busiest *thread
	// ran is each other thread's processor time at the last review.
	ran map[int]time.Duration
	// skipped is set if it has no sample in this round, not even an unknown one.
	skipped bool
}

// thread is sampled by the kernel's timer, which does not disturb it, or else by a stop.
type thread struct {
	*attach.Probe
	// timer is nil if noTimer says why.
	timer   *perfwatch.Timer
	noTimer error
	// queues is set if it often waits for a core, and crowded if it does little else.
	queues, crowded bool
	// hides is set if it is much in the kernel, and the timer may not look there.
	hides bool
	turns procfs.Turns
	stat  procfs.Stat

	// glimpse is that of this round, or nil.
	glimpse *attach.Glimpse
	gone    bool
	// timed is set if the timer was started ahead of this round.
	timed bool
}

func newThread(p *attach.Process, id int) *thread {
	t := &thread{Probe: p.Probe(id)}
	t.timer, t.noTimer = perfwatch.NewTimer(id)
	return t
}

func (t *thread) close() {
	if t == nil {
		return
	}
	t.Close()
	if t.timer != nil {
		t.timer.Close()
	}
}

// review chooses the way to sample the thread, from how it has fared since the last time.
func (t *thread) review(pid int) {
	turns := t.Turns()
	since := turns.Since(t.turns)
	t.turns, t.queues, t.crowded = turns, since.Queued > since.Ran/5, since.Queued > 2*since.Ran
	if t.timer != nil && !t.timer.SeesKernel {
		stat, _ := procfs.ReadStat(procfs.ThreadPath(pid, t.ID, "stat")) // the next round finds that it has gone
		t.stat, t.hides = stat, stat.KernelTicks-t.stat.KernelTicks > (stat.Ticks-t.stat.Ticks)/5
	}
}

// start starts the timer of a thread that is likely to run until the round is due.
func (t *thread) start() bool {
	if t == nil {
		return false
	}
	t.timed = t.timer != nil && !t.crowded && t.timer.Arm(calm) == nil
	return t.timed
}

// take reports whether the timer has given a glimpse.
func (t *thread) take() bool {
	sample := t.timer.Take()
	if sample != nil {
		t.glimpse = t.Sampled(sample.Registers, sample.Stack)
	}
	return sample != nil
}

// isLate reports whether the timer would find the thread past a wait that it is in.
func (t *thread) isLate() bool {
	return t.hides || t.crowded || (t.queues && !t.OnCore())
}

// review finds the thread that works while the main one sleeps, and chooses how to sample the two.
func (r *rank) review() {
	const least = 20 * time.Millisecond
	pid, best, most, ran := r.process.PID, 0, least, map[int]time.Duration{}
	ids, _ := procfs.IDs(procfs.Path(pid, "task")) // a process that has gone has none
	for _, id := range ids {
		if id == pid {
			continue
		}
		if ran[id] = procfs.ReadTurns(pid, id).Ran; ran[id]-r.ran[id] > most {
			best, most = id, ran[id]-r.ran[id]
		}
	}
	r.ran = ran
	if best != 0 && (r.busiest == nil || r.busiest.ID != best) {
		r.busiest.close()
		r.busiest = newThread(r.process, best)
	}
	r.main.review(pid)
	if r.busiest != nil {
		r.busiest.review(pid)
	}
}

// running takes the glimpses of the threads that sleep, and returns the one that is still to be glimpsed, or nil.
func (r *rank) running() *thread {
	threads := []*thread{r.main}
	if r.busiest != nil {
		r.busiest.glimpse, threads = nil, append(threads, r.busiest)
	}
	for _, t := range threads {
		var alive bool
		if t.glimpse, alive = t.Sleeper(); alive && t.glimpse == nil {
			return t
		}
		t.gone = !alive
	}
	return nil
}

// sample describes this round's glimpses. It reports false if the rank has exited.
func (r *rank) sample() (capture.Sample, bool) {
	sample := capture.Sample{Sample: snapshot.Sample{Activity: snapshot.Unseen}}
	if r.main.glimpse != nil {
		sample = r.Describe(r.main.Probe, r.main.glimpse)
	}
	if t := r.busiest; t != nil && t.glimpse != nil && (sample.Activity == snapshot.Sleeping || r.main.gone) {
		if other := r.Describe(t.Probe, t.glimpse); !other.Service && other.Activity != snapshot.Sleeping {
			return other, true
		}
	}
	return sample, !r.main.gone || r.process.Alive()
}
