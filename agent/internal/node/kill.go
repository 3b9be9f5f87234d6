package node

import (
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/internal/base/procfs"
)

// Terminate asks the jobs' launchers, and top unless it is zero, to end. What is left of
// the jobs after timeout is killed. A daemon that may run other jobs too is not asked:
// its ranks are.
func (n *Node) Terminate(top procfs.Lifetime, timeout time.Duration) {
	n.Close()
	n.mu.Lock()
	defer n.mu.Unlock()
	var heads, all []procfs.Lifetime
	if top.PID != 0 {
		heads = append(heads, top)
	}
	for _, j := range n.jobs {
		var ranks, own []procfs.Lifetime
		for _, r := range j.ranks {
			ranks = append(ranks, r.process)
			if r.Wrapper != 0 {
				ranks = append(ranks, r.wrapper)
			}
		}
		daemons := slices.DeleteFunc(slices.Clone(j.daemons), func(d daemon) bool { return find.ServesScheduler(d.Name) || !d.process.Alive() })
		if len(daemons) > 0 && !find.ServesOthers(daemons[0].Name) {
			for _, d := range daemons {
				own = append(own, d.process)
			}
		}
		if len(own) == 0 {
			heads = append(heads, ranks...)
		} else if !slices.Contains(heads, own[0]) {
			heads = append(heads, own[0])
		}
		all = slices.Concat(all, own, ranks)
	}
	all = append(all, heads...)
	signalAll(heads, unix.SIGTERM)
	signalAll(heads, unix.SIGCONT)
	awaitEnd(all, timeout)
	signalAll(all, unix.SIGKILL)
	awaitEnd(all, time.Second)
}

func signalAll(processes []procfs.Lifetime, sig unix.Signal) {
	for _, p := range processes {
		if p.Alive() {
			err := p.Signal(sig)
			slog.Debug("signalled a process of the job", "pid", p.PID, "signal", unix.SignalName(sig), "error", err)
		}
	}
}

func awaitEnd(processes []procfs.Lifetime, timeout time.Duration) {
	for until := time.Now().Add(timeout); time.Now().Before(until) && slices.ContainsFunc(processes, procfs.Lifetime.Alive); {
		time.Sleep(10 * time.Millisecond)
	}
}

// Over reports whether the node had ranks and all of them are gone.
func (n *Node) Over() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, j := range n.jobs {
		for _, r := range j.ranks {
			if r.process.Alive() || r.hasLiveWrapper() {
				return false
			}
		}
	}
	return len(n.jobs) > 0
}
