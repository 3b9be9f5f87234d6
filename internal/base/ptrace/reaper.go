package ptrace

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// reaperPatience is how long seizing may take before a Reaper suspects an exec.
const reaperPatience = 20 * time.Millisecond

// Reaper keeps a tracer that seizes one thread after another from hanging the process. An exec
// kills the threads that are seized already, and waits for them to be reaped, while it holds
// the lock that the next Seize needs. So they are reaped from another of the tracer's threads.
type Reaper struct {
	pid   int
	mu    sync.Mutex
	tids  []int
	timer *time.Timer
}

// NewReaper returns a running Reaper for threads of a process.
func NewReaper(pid int) *Reaper {
	r := &Reaper{pid: pid}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(reaperPatience, r.reap)
	return r
}

// Add tells it of a thread that has been seized. The main one is left for its parent.
func (r *Reaper) Add(tid int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if tid != r.pid {
		r.tids = append(r.tids, tid)
	}
}

// Stop ends it, once the last thread has been seized.
func (r *Reaper) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer.Stop()
	r.timer = nil
}

func (r *Reaper) reap() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer == nil {
		return
	}
	for _, tid := range r.tids {
		// A tracer is told of stops whatever it asks for, so look before taking.
		var info unix.Siginfo
		const flags = unix.WEXITED | unix.WNOHANG | unix.WALL
		if unix.Waitid(unix.P_PID, tid, &info, flags|unix.WNOWAIT, nil) == nil && info.Signo != 0 && info.Code != cldTrapped {
			_ = unix.Waitid(unix.P_PID, tid, &info, flags, nil) // it was just seen
		}
	}
	r.timer.Reset(reaperPatience)
}
