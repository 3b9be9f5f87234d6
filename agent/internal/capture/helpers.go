package capture

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/perfwatch"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file prepares a watch that traces none of the program's threads. It stops and traces nothing itself.

// traceThread is the name of the thread that the tracing library starts for that.
const traceThread = "pdbg-watch"

// A new thread is read up to mostReadings times before it is ruled out, at pauses that double from firstPause.
const (
	mostReadings = 8
	firstPause   = 5 * time.Millisecond
)

// readings are those of a thread that has not looked like a helper so far.
type readings struct {
	count int
	next  time.Time
}

// helper is how well a thread suits a watch.
type helper int

const (
	notAHelper helper = iota
	anyHelper
	// eventLoop is one that sleeps in epoll, and that looks therefore never stop.
	eventLoop
	// lasting is the tracing library's, which stays after MPI_Finalize.
	lasting
)

// HelperThread returns a thread that a communication library has started for itself, or 0.
func (r *Rank) HelperThread() int {
	if r.helpers == nil {
		r.helpers, r.misread = map[int]helper{}, map[int]readings{}
	}
	p := r.Process
	threads, _ := procfs.IDs(procfs.Path(p.PID, "task")) // a process that has gone has none
	maps.DeleteFunc(r.helpers, func(thread int, _ helper) bool { return !slices.Contains(threads, thread) })
	maps.DeleteFunc(r.misread, func(thread int, _ readings) bool { return !slices.Contains(threads, thread) })
	now := time.Now()
	isNew := func(thread int) bool {
		_, known := r.helpers[thread]
		return !known && thread != p.PID && !now.Before(r.misread[thread].next)
	}
	if slices.ContainsFunc(threads, isNew) {
		if changed, _ := p.Refresh(); changed { // if that fails, no thread unwinds
			r.libraries, r.settled = commlib.Inspect(p.Modules()), false
		}
		for _, t := range p.Sleepers(isNew) {
			// A thread may wake while its stack is read, or not have come to its library's code yet.
			count := r.misread[t.ID].count + 1
			r.misread[t.ID] = readings{count, now.Add(firstPause << (count - 1))}
			if suits := r.suitability(&t); suits != notAHelper || count == mostReadings {
				r.helpers[t.ID] = suits
			}
		}
	}
	best := 0
	for _, thread := range threads {
		if r.helpers[thread] > r.helpers[best] {
			best = thread
		}
	}
	return best
}

// BelongsToTrace reports whether a thread that HelperThread has returned is the tracing library's.
func (r *Rank) BelongsToTrace(thread int) bool { return r.helpers[thread] == lasting }

// RejectHelper keeps HelperThread from returning a thread again.
func (r *Rank) RejectHelper(thread int) { r.helpers[thread] = notAHelper }

func (r *Rank) suitability(t *attach.Thread) helper {
	s := classify(r.libraries, t.Name, t.Frames)
	has := func(holds func(snapshot.Origin) bool) bool {
		return slices.ContainsFunc(s.Frames, func(f commlib.SortedFrame) bool { return holds(f.Origin) })
	}
	runsPython := slices.ContainsFunc(t.Frames, func(f attach.Frame) bool {
		return f.Module != nil && commlib.RuntimeOf(f.Module.Name()) == commlib.Python
	})
	switch {
	case t.Err != nil, s.Call != "", runsPython, !has(commlib.IsLibrary):
	case has(func(o snapshot.Origin) bool { return o == snapshot.OriginProgram }):
	case t.Name == traceThread:
		return lasting
	case strings.HasPrefix(t.Syscall, "epoll"):
		return eventLoop
	default:
		return anyHelper
	}
	return notAHelper
}

// ShuttingDown reports whether a thread of the rank is in a call that ends the library. Ask
// while a helper thread is held at its exit: that call then sleeps until the helper has gone.
func (r *Rank) ShuttingDown() bool {
	const patience = 50 * time.Millisecond
	for until := time.Now().Add(patience); time.Now().Before(until); time.Sleep(time.Millisecond) {
		call := ""
		for _, t := range r.Process.Sleepers(func(int) bool { return true }) {
			name := classify(r.libraries, t.Name, t.Frames).Call
			if commlib.EndsLibrary(name) {
				return true
			}
			call = cmp.Or(call, name)
		}
		if call != "" {
			break
		}
	}
	return false
}

// faultCount is the main thread's page faults up to a time.
type faultCount struct {
	faults int64
	at     time.Time
}

// faultsOften reports whether the main thread has lately had so many page faults that keeping
// its registers, at up to 2 microseconds each, would take more than a fiftieth of its time.
func (r *Rank) faultsOften() bool {
	const mostPerSecond, shortest = 10000, 250 * time.Millisecond
	stat, _ := procfs.ReadStat(procfs.ThreadPath(r.Process.PID, r.Process.PID, "stat")) // one that has gone has none
	before, now := r.faultCount, faultCount{stat.Faults, time.Now()}
	r.faultCount = now
	return float64(now.faults-before.faults) > mostPerSecond*max(now.at.Sub(before.at), shortest).Seconds()
}

// FollowFaults has the kernel keep the main thread's registers at each page fault. A rank that has a handler
// needs that only if no stack is left to run it on, and so does without while it would be slowed down.
func (r *Rank) FollowFaults() {
	r.catchesFaults = caughtSignals(r.Process.PID)&signalBit(unix.SIGSEGV) != 0
	if often := r.faultsOften(); r.NoWatchpoints || (r.catchesFaults && often) {
		r.ForgetFaults()
		return
	}
	if r.faults != nil {
		return
	}
	if faults, err := perfwatch.NewFaults(r.Process.PID); err == nil { // without them a bad access has only the last call
		r.faults, r.Process.LastFault = faults, faults.Latest
	}
}

// ForgetFaults ends that.
func (r *Rank) ForgetFaults() {
	if r.faults != nil {
		r.faults.Close()
		r.faults, r.Process.LastFault = nil, nil
	}
}
