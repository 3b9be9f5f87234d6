// Package sampling takes the samples of a profile on one node. All ranks are sampled
// at the same instants, so that a wait can be followed to the rank that it is for.
package sampling

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/pdbg/pdbg/agent/internal/capture"
	"github.com/pdbg/pdbg/attach"
)

const (
	// On a full node pdbg wakes on a rank's core, and within microseconds the others wait for that rank. So timers
	// are set to go off when pdbg has been asleep again for calm, and the job has got over it.
	calm = time.Millisecond
	// timerPatience is how long a thread has to get a core for its timer.
	timerPatience = 50 * time.Millisecond
)

// Sampler samples some ranks. It is not safe for concurrent use, nor beside a look at them.
type Sampler struct {
	ranks []*rank
	// Note is empty unless samples are missing for want of the kernel's timer.
	Note string
}

// New prepares to sample ranks. It stops none. One that is nil or cannot be read has no samples.
func New(ranks []*capture.Rank) *Sampler {
	s := &Sampler{ranks: make([]*rank, len(ranks))}
	for i, r := range ranks {
		if r == nil {
			continue
		}
		if describer, err := r.Describer(); err == nil {
			s.ranks[i] = &rank{Describer: describer, process: r.Process, main: newThread(r.Process, r.Process.PID)}
		}
	}
	return s
}

// Close ends it.
func (s *Sampler) Close() {
	for _, r := range s.ranks {
		if r != nil {
			r.main.close()
			r.busiest.close()
		}
	}
}

// Review adapts to what the ranks have done of late. Call it before the first round, and then about once a second.
func (s *Sampler) Review() {
	for _, r := range s.ranks {
		if r != nil {
			_, _ = r.process.Refresh() // a library that is missed leaves frames without names
			r.review()
		}
	}
}

// Round takes one sample of each rank, or nil, and returns for about how long that has held the job up.
func (s *Sampler) Round(stopper *attach.Stopper) (samples []*capture.Sample, cost time.Duration) {
	// On a full node pdbg works on the ranks' cores, and the others wait for those.
	const ranksForAWorker, longestPause = 16, time.Millisecond
	before := processorTime()
	s.startTimers()
	var timed, hurried, stopped []*thread
	var probes []*attach.Probe
	for _, r := range s.ranks {
		if r == nil {
			continue
		}
		r.skipped = false
		switch t := r.running(); {
		case t == nil || (t.timed && t.take()):
		case t.timed && !t.isLate():
			timed = append(timed, t)
		case t.MayStop(t.timer != nil):
			stopped, probes = append(stopped, t), append(probes, t.Probe)
		case t.timer == nil && t.TooNew():
			r.skipped = true
		default:
			hurried = append(hurried, t)
		}
	}
	// Timers come first. A stop ends only when its thread gets a core, and at that moment the others most likely wait for it.
	timed = append(timed, s.hurry(hurried...)...)
	if len(stopped) > 0 {
		began := time.Now()
		for i, g := range stopper.Glimpse(probes) {
			if stopped[i].glimpse = g; g == nil {
				timed = append(timed, s.hurry(stopped[i])...)
			}
		}
		if !stopped[0].queues { // or other ranks have had the cores
			cost = min(time.Since(began), longestPause)
		}
	}
	s.awaitTimers(timed)

	samples = make([]*capture.Sample, len(s.ranks))
	workers := min(runtime.GOMAXPROCS(0), 1+len(s.ranks)/ranksForAWorker)
	describe := func(worker int) {
		for i := worker; i < len(s.ranks); i += workers {
			if r := s.ranks[i]; r != nil && !r.skipped {
				if sample, alive := r.sample(); alive {
					samples[i] = &sample
				}
			}
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < workers; worker++ {
		others.Go(func() { describe(worker) })
	}
	describe(0)
	others.Wait()
	cost += (processorTime() - before) / time.Duration(workers)
	// A rank that has to share its core is sampled in its turns, when it needs the others most.
	if slices.ContainsFunc(s.ranks, func(r *rank) bool { return r != nil && r.main.queues && !r.main.crowded }) {
		cost *= 2
	}
	return samples, cost
}

// startTimers returns when they have gone off, for the threads that run throughout.
func (s *Sampler) startTimers() {
	const margin = 100 * time.Microsecond // a rank starts late if pdbg has its core
	started := false
	for _, r := range s.ranks {
		if r != nil {
			main, busiest := r.main.start(), r.busiest.start()
			started = started || main || busiest
		}
	}
	if started {
		SleepUntil(time.Now().Add(calm + margin))
	}
}

// hurry asks for samples at once, and returns those of the threads whose timers are to give one.
func (s *Sampler) hurry(threads ...*thread) []*thread {
	return slices.DeleteFunc(threads, func(t *thread) bool {
		if t.timer == nil {
			s.Note = fmt.Sprintf("pdbg does not stop a thread that has another tracer or may be in a long write, and the kernel would not sample it (%v); "+
				"ask for `sysctl kernel.perf_event_paranoid=2`, or in a container for that system call", t.noTimer)
		}
		t.timed = false
		return t.timer == nil || t.timer.Arm(0) != nil
	})
}

// awaitTimers takes the glimpses of threads that ran when the round was due. One that has gone
// to sleep since is waited for: to take it asleep would count its short runs as sleep.
func (s *Sampler) awaitTimers(threads []*thread) {
	threads = slices.DeleteFunc(threads, (*thread).take)
	for began, pause := time.Now(), calm/2; len(threads) > 0 && time.Since(began) < timerPatience; pause *= 2 {
		attach.Nap(pause)
		threads = slices.DeleteFunc(threads, (*thread).take)
		for _, t := range threads {
			if t.timed && time.Since(began) > calm {
				s.hurry(t)
			}
		}
	}
	for _, t := range threads {
		var alive bool
		t.glimpse, alive = t.Sleeper()
		t.gone = !alive
	}
}
