package hindrance

import (
	"slices"
	"time"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// swapping finds the ranks of which a good part is in swap.
func swapping(ranks []snapshot.Rank, statusOf func(pid int) procfs.Fields) []snapshot.Hindrance {
	const least = 32 << 20
	h := snapshot.Hindrance{Reason: snapshot.ReasonSwapping}
	for _, r := range ranks {
		status := statusOf(r.PID)
		if swapped := status.Number("VmSwap:") << 10; swapped >= max(least, status.Number("VmRSS:")<<10/10) {
			h.Ranks, h.Bytes = with(h.Ranks, r.Rank), h.Bytes+swapped
		}
	}
	if h.Ranks.IsZero() {
		return nil
	}
	return []snapshot.Hindrance{h}
}

func readStatus(pid int) procfs.Fields { return procfs.ReadFields(procfs.Path(pid, "status")) }

// growth finds the ranks whose memory has grown steadily, if there is no room for a day of that.
func growth(ranks []snapshot.Rank) []snapshot.Hindrance {
	const horizon = 24 * time.Hour
	h := snapshot.Hindrance{Reason: snapshot.ReasonMemoryGrowth}
	for _, r := range ranks {
		rate := steadyRate(r.Memory)
		if rate == 0 {
			continue
		}
		if h.Ranks.IsZero() {
			h.Room = procfs.ReadFields("/proc/meminfo").Number("MemAvailable:") << 10
		}
		cgroup := procfs.ReadMembership(r.PID).Cgroup(procfs.MemoryController)
		if room := cgroup.Limit - min(cgroup.Limit, cgroup.Memory()); cgroup.Limit > 0 && room < h.Room {
			h.Room, h.InCgroup = room, true
		}
		h.Ranks, h.Bytes = with(h.Ranks, r.Rank), h.Bytes+rate
	}
	if h.Ranks.IsZero() || h.Room > h.Bytes*uint64(horizon.Seconds()) {
		return nil
	}
	return []snapshot.Hindrance{h}
}

// steadyRate returns the bytes gained in a second, or 0 unless each third of the recent samples shows a gain.
// A program that fills one new array is no leak.
func steadyRate(samples []snapshot.MemorySample) uint64 {
	const recent, shortest, least, parts = time.Minute, 2 * time.Second, 8 << 20, 3
	if len(samples) <= parts {
		return 0
	}
	last := samples[len(samples)-1]
	samples = samples[slices.IndexFunc(samples, func(s snapshot.MemorySample) bool { return last.Time.Sub(s.Time) <= recent }):]
	first := samples[0]
	span := last.Time.Sub(first.Time)
	if span < shortest || last.RSS < first.RSS+least {
		return 0
	}
	gain, before := last.RSS-first.RSS, first
	for part := range time.Duration(parts) {
		now := samples[slices.IndexFunc(samples, func(s snapshot.MemorySample) bool { return s.Time.Sub(first.Time) >= span*(part+1)/parts })]
		if now.RSS < before.RSS+gain/(3*parts) {
			return 0
		}
		before = now
	}
	return uint64(float64(gain) / span.Seconds())
}
