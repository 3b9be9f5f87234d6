package capture

import (
	"slices"
	"sync"
	"time"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// maxSamples bounds a rank's memory history.
const maxSamples = 96

// history is a rank's memory use over time.
type history struct {
	pid        int
	cgroup     *procfs.Cgroup
	membership procfs.Membership
	samples    []snapshot.MemorySample
}

// sample records the process's memory use now. For a process that has given
// up its memory it updates the count of OOM kills, which may say why.
func (h *history) sample() {
	membership := procfs.ReadMembership(h.pid)
	status := procfs.ReadFields(procfs.Path(h.pid, "status"))
	// A wrapper may move the rank to a cgroup of its own. One that is exiting shows none.
	if h.cgroup == nil || (membership != h.membership && status.Number("VmSize:") > 0) {
		now := memoryCgroup(membership)
		if h.cgroup != nil && now != *h.cgroup {
			h.samples = nil // their counts of kills are another cgroup's
		}
		h.cgroup, h.membership = &now, membership
	}
	s := snapshot.MemorySample{Time: time.Now().UTC().Truncate(time.Millisecond), Limit: h.cgroup.Limit,
		RSS: status.Number("VmRSS:") << 10, Peak: status.Number("VmPeak:") << 10,
		Size: status.Number("VmSize:") << 10, Data: status.Number("VmData:") << 10}
	s.OOMKills = h.cgroup.Refusals()
	if n := len(h.samples); s.Size == 0 {
		if n > 0 {
			h.samples[n-1].OOMKills = max(s.OOMKills, h.samples[n-1].OOMKills)
		}
		return
	}
	h.samples = thin(append(h.samples, s))
}

// lastCgroup is the answer that memoryCgroup gave last.
var lastCgroup struct {
	sync.Mutex
	membership procfs.Membership
	cgroup     procfs.Cgroup
	read       time.Time
}

// memoryCgroup spares the ranks of one look the same search for their limit.
func memoryCgroup(membership procfs.Membership) procfs.Cgroup {
	const oneLook = 100 * time.Millisecond
	last := &lastCgroup
	last.Lock()
	defer last.Unlock()
	if last.membership != membership || time.Since(last.read) > oneLook {
		last.membership, last.cgroup, last.read = membership, membership.Cgroup(procfs.MemoryController), time.Now()
	}
	return last.cgroup
}

// thin keeps a history within its bound. The latest samples all stay; of the
// others, the one that leaves the smallest gap goes.
func thin(samples []snapshot.MemorySample) []snapshot.MemorySample {
	const recent = 16
	if len(samples) <= maxSamples {
		return samples
	}
	gap := func(i int) time.Duration { return samples[i+1].Time.Sub(samples[i-1].Time) }
	drop := 1
	for i := 2; i < len(samples)-recent; i++ {
		if gap(i) < gap(drop) {
			drop = i
		}
	}
	return slices.Delete(samples, drop, drop+1)
}
