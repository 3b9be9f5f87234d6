package node

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/snapshot"
)

const (
	// startTick is the pause between searches while ranks are starting: they
	// should be traced before their library has started.
	startTick = 5 * time.Millisecond
	// threadTick is that between counts of the threads of ranks that have none to trace yet.
	threadTick = 40 * time.Millisecond
	// tick is the pause between readings of the ranks' counters.
	tick = 250 * time.Millisecond
	// memoryTick is that between samples of their memory use.
	memoryTick = 500 * time.Millisecond
	// searchTick is that between searches for jobs that start later.
	searchTick = 2 * time.Second
	// bindDelay is how long after one rank the others are waited for, before counters are read.
	bindDelay = 3 * time.Second
	// dutyCycle stretches the pauses so that watching takes at most one part
	// in so many of one processor.
	dutyCycle = 200
)

// Heartbeat is how the watched ranks are doing.
type Heartbeat struct {
	// Seen ranks have been found so far; Alive of them still run.
	Seen, Alive int
	// Idle is the longest time for which a live rank's counters have stood still.
	Idle time.Duration
	// Failures counts the jobs in which a failure has been caught.
	Failures int
	// Noticed is set once a rank's trace holds a warning.
	Noticed bool
}

// monitor is the state of the goroutine that watches the ranks.
type monitor struct {
	began                   time.Time
	polled, sampled, sought time.Time
	lastTraced              time.Time
	lastCost                time.Duration
	nextPoll                time.Time
	events                  queue[event]
	wake                    chan struct{}
	stop                    context.CancelFunc
	done                    chan struct{}
}

// Watch starts to catch the ranks' first failure, and to follow
// their progress and memory. Other runs of pdbg get their looks through it.
func (n *Node) Watch() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.monitor != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	m := &monitor{began: time.Now(), wake: make(chan struct{}, 1), stop: stop, done: make(chan struct{})}
	m.events.ready = make(chan struct{}, 1)
	n.monitor = m
	go n.serveLooks(ctx)
	go func() {
		defer close(m.done)
		for timer := time.NewTimer(0); ; {
			select {
			case <-ctx.Done():
				return
			case <-m.events.ready:
				n.handleEvents()
			case <-timer.C:
				timer.Reset(n.wake())
			}
		}
	}()
}

// Close stops watching and lets every rank go.
func (n *Node) Close() {
	n.mu.Lock()
	m := n.monitor
	n.mu.Unlock()
	if m != nil {
		m.stop()
		<-m.done
	}
	n.prepareSampling(false)
	n.Suspend(func() {
		for _, j := range n.jobs {
			for _, r := range j.ranks {
				r.forgetExit()
			}
			if j.launcherExit != nil {
				j.launcherExit.Close()
				j.launcherExit = nil
			}
		}
	})
	n.endControl()
}

// Suspend lets the ranks go while f runs.
func (n *Node) Suspend(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.releaseAll()
	f()
}

func (n *Node) releaseAll() {
	for _, j := range n.jobs {
		for _, r := range j.ranks {
			r.release()
		}
		j.releaseLauncher()
	}
}

// Heartbeat waits for a rank to end, or at most for a moment, and then reports.
func (n *Node) Heartbeat(ctx context.Context) (Heartbeat, error) {
	n.Watch()
	select {
	case <-ctx.Done():
		return Heartbeat{}, ctx.Err()
	case <-n.monitor.wake:
	case <-time.After(tick):
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	var p Heartbeat
	for _, j := range n.jobs {
		if j.failed() {
			p.Failures++
		}
		for _, r := range j.ranks {
			p.Seen++
			p.Noticed = p.Noticed || r.noticed
			if r.live() {
				p.Alive++
				if !r.advanced.IsZero() {
					p.Idle = max(p.Idle, n.monitor.polled.Sub(r.advanced))
				}
			}
		}
	}
	return p, nil
}

// LookAtEnd returns, like Look, the local part of each job; for a job that went
// wrong, as it was at that moment.
func (n *Node) LookAtEnd(ctx context.Context) ([]snapshot.Job, error) {
	// The launcher may be gone a moment before the ranks that it killed.
	for until := time.Now().Add(tick); n.handleEvents() && time.Now().Before(until); {
		time.Sleep(startTick)
	}
	parts, err := n.Look(ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	// Look gives the jobs that it knew first and in order, and then what is left of others.
	for i, j := range n.jobs[:min(len(n.jobs), len(parts))] {
		if j.ending != nil && j.found.ID == parts[i].ID {
			parts[i] = j.asItEnded()
		}
	}
	return parts, err
}

// wake polls if that is due, and returns the pause before it should be called again. A library
// may start its threads long after it was loaded, as gloo does, and the rank fail soon after
// that. So between polls it counts the threads of the ranks that have none to trace.
func (n *Node) wake() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	m, before := n.monitor, cpuTime()
	waiting, changed := n.countThreads()
	cost := cpuTime() - before
	if changed || !time.Now().Before(m.nextPoll) {
		pause := n.poll()
		m.nextPoll = time.Now().Add(pause)
	}
	if waiting {
		return min(time.Until(m.nextPoll), max(threadTick, dutyCycle*cost))
	}
	return time.Until(m.nextPoll)
}

// poll does one round of watching and returns the pause before the next.
func (n *Node) poll() time.Duration {
	m, now, before := n.monitor, time.Now(), cpuTime()
	due := func(last *time.Time, every time.Duration) bool {
		if now.Sub(*last) < every {
			return false
		}
		*last = now
		return true
	}
	starting := n.starting() || (n.config.Select.Under != 0 && !slices.ContainsFunc(n.jobs, (*job).alive))
	if starting || (n.config.Select.Under != 0 && due(&m.sought, searchTick)) {
		n.search()
	}
	for _, j := range n.jobs {
		n.awaitExits(j)
	}
	read, sample := due(&m.polled, tick), due(&m.sampled, memoryTick)
	// Binding to a large library takes seconds, in which the next ranks would go untraced.
	counters := read && (!starting || now.Sub(m.lastTraced) > bindDelay)
	newlyTraced := false
	for _, j := range n.jobs {
		for _, r := range j.ranks {
			if r.live() {
				untraced := r.watch == nil
				n.pollRank(j, r, sample)
				newlyTraced = newlyTraced || (untraced && r.watch != nil)
			}
		}
		if newlyTraced {
			m.lastTraced, counters = now, counters && !n.starting()
		}
		starting = starting || j.awaitsHelper()
		if counters && !j.awaitsHelper() {
			j.readCounters()
		}
		// A launcher that ends its job may exit before the ranks' deaths are in.
		if j.ending == nil && j.alive() && j.lostDaemon() != nil && read {
			if j.orphaned {
				n.captureEnding(j, nil)
			}
			j.orphaned = true
		}
	}
	cost := cpuTime() - before
	// What was spent only once, as on learning a library, is no reason to watch less closely.
	steady := min(max(tick, dutyCycle*min(cost, m.lastCost)), 8*tick)
	m.lastCost = cost
	if !starting {
		m.began = now
		return steady
	}
	if newlyTraced { // the cost was that of reading its libraries, and the other ranks are close behind
		return startTick
	}
	// Poll fast at first, and less often the longer start-up takes.
	return max(startTick, min(4*cost, max(cost, tick)), min(now.Sub(m.began)/100, steady))
}

func (j *job) alive() bool {
	for _, r := range j.ranks {
		if r.live() {
			return true
		}
	}
	return false
}

func (j *job) awaitsHelper() bool {
	for _, r := range j.ranks {
		if r.awaitsHelper() {
			return true
		}
	}
	return false
}

func (n *Node) pollRank(j *job, r *rank, sample bool) {
	if r.advanced.IsZero() {
		r.advanced = time.Now()
	}
	n.open(j, r)
	if r.opened == nil {
		return
	}
	r.checkTracing(j)
	if r.watch == nil && !r.shuttingDown && r.opened.LoadedLibrary() && n.yielded == 0 {
		sample, r.loaded = sample || r.loaded.IsZero(), cmp.Or(r.loaded, time.Now())
		n.trace(j, r)
	}
	if sample {
		r.opened.SampleMemory()
		r.followFaults()
	}
}

func (j *job) readCounters() {
	for _, r := range j.ranks {
		if !r.live() || !r.hasLibrary() {
			continue
		}
		if digest := r.opened.Progress(); digest != r.digest && digest != "" {
			if r.digest != "" { // the first reading does not say since when it has been so
				j.lastProgress = time.Now().UTC()
			}
			r.digest, r.advanced, r.noticed = digest, time.Now(), r.noticed || r.opened.Noticed()
		}
	}
}

func (m *monitor) announce() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// cpuTime returns the processor time that this process has used.
func cpuTime() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &ts) // this clock always exists
	return time.Duration(ts.Nano())
}

// Wake makes a Heartbeat that is waiting, or else the next, return at once.
func (n *Node) Wake() {
	n.Watch()
	n.monitor.announce()
}
