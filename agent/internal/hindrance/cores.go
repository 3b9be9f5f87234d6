package hindrance

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// queuedPercent is the share of its time from which on a wait for a core is worth telling.
	queuedPercent = 20
	// lastingRival is for how long another process must have been in the way. Anything may run for a moment.
	lastingRival = 2 * time.Second
)

// busyThread is one that has wanted a core for a good part of the time.
type busyThread struct {
	rank  int
	cores snapshot.RankSet
	procfs.Turns
}

// sum returns the threads' ranks and cores, and the share of their time that they have queued.
func sum(threads []busyThread) (h snapshot.Hindrance, wanted time.Duration) {
	var queued time.Duration
	for _, t := range threads {
		h.Ranks, h.Cores = with(h.Ranks, t.rank), h.Cores.Union(t.cores)
		wanted, queued = wanted+t.Ran+t.Queued, queued+t.Queued
	}
	h.Threads, h.Percent = len(threads), int(100*queued/max(wanted, 1))
	return h, wanted
}

// ofCores says why threads have not had a core. Each is blamed on one cause.
func (b *Baseline) ofCores(ranks []snapshot.Rank) []snapshot.Hindrance {
	window := time.Since(b.Taken)
	var threads []busyThread
	for _, r := range ranks {
		for _, t := range r.Threads {
			before, known := b.turns[t.ID]
			if !known && t.ID == r.PID { // the process is newer than the baseline
				break
			}
			if turns := procfs.ReadTurns(r.PID, t.ID).Since(before); turns.Ran+turns.Queued > window/10 {
				threads = append(threads, busyThread{r.Rank, procfs.Cores(t.ID), turns})
			}
		}
	}
	found := b.throttled(ranks)
	without := func(found []snapshot.Hindrance) []busyThread {
		return slices.DeleteFunc(slices.Clone(threads), func(t busyThread) bool {
			return slices.ContainsFunc(found, func(h snapshot.Hindrance) bool { return h.Ranks.Contains(t.rank) })
		})
	}
	found = append(found, crowded(without(found), window)...)
	if window >= lastingRival {
		found = append(found, rival(without(found), ranks)...)
	}
	return found
}

func (b *Baseline) throttled(ranks []snapshot.Rank) (found []snapshot.Hindrance) {
	const leastPercent = 50
	under := map[procfs.Quota]snapshot.RankSet{}
	for _, r := range ranks {
		if quota, has := b.quotas[r.PID]; has {
			under[quota] = with(under[quota], r.Rank)
		}
	}
	for quota, ranks := range under {
		all, throttled := quota.Periods()
		before := b.periods[quota.Folder]
		if percent := int(100 * (throttled - before.throttled) / max(all-before.all, 1)); all > before.all && percent >= leastPercent {
			found = append(found, snapshot.Hindrance{Reason: snapshot.ReasonThrottled, Ranks: ranks, Percent: percent, Millicores: quota.Millicores})
		}
	}
	slices.SortFunc(found, func(a, b snapshot.Hindrance) int { return cmp.Compare(a.Ranks.Min(), b.Ranks.Min()) })
	return found
}

// crowded finds the sets of cores to which more threads are bound than they can run.
func crowded(threads []busyThread, window time.Duration) (found []snapshot.Hindrance) {
	all, _ := sum(threads)
	masks := map[string]snapshot.RankSet{}
	for _, t := range threads {
		masks[t.cores.String()] = t.cores
	}
	// The first process has the cores of the machine, or of the container.
	nodes := procfs.Cores(1).Union(all.Cores)
	for _, cores := range slices.SortedFunc(maps.Values(masks), func(a, b snapshot.RankSet) int { return cmp.Or(a.Len()-b.Len(), a.Min()-b.Min()) }) {
		within := func(t busyThread) bool { return t.cores.Minus(cores).IsZero() }
		h, wanted := sum(slices.DeleteFunc(slices.Clone(threads), func(t busyThread) bool { return !within(t) }))
		if h.Threads <= cores.Len() || wanted < window*time.Duration(cores.Len())*11/10 || h.Percent < queuedPercent {
			continue
		}
		switch h.OtherCores = nodes.Minus(all.Cores); {
		case h.OtherCores.IsZero() && h.Threads > h.Ranks.Len():
			h.Reason = snapshot.ReasonTooManyThreads
		case cores.Equal(nodes):
			h.Reason = snapshot.ReasonTooManyRanks
		default:
			h.Reason = snapshot.ReasonSharedCores
		}
		found, threads = append(found, h), slices.DeleteFunc(threads, within)
	}
	return found
}

// rival finds the threads that have queued although the job has cores enough, and the process that has had those.
func rival(threads []busyThread, ranks []snapshot.Rank) []snapshot.Hindrance {
	const watch, leastTicks = 200 * time.Millisecond, 4
	h, _ := sum(slices.DeleteFunc(threads, func(t busyThread) bool { return 100*t.Queued < queuedPercent*(t.Ran+t.Queued) }))
	if h.Threads == 0 {
		return nil
	}
	ticks := func() map[int]int64 {
		all := map[int]int64{}
		pids, _ := procfs.IDs("/proc") // the ranks were just read from there
		for _, pid := range pids {
			stat, _ := procfs.ReadStat(procfs.Path(pid, "stat")) // one that has gone has had no time
			all[pid] = stat.Ticks
		}
		return all
	}
	before, most := ticks(), int64(leastTicks)
	time.Sleep(watch)
	for pid, now := range ticks() {
		isOwn := pid == os.Getpid() || slices.ContainsFunc(ranks, func(r snapshot.Rank) bool { return r.PID == pid })
		if now-before[pid] > most && !isOwn && !procfs.Cores(pid).Intersect(h.Cores).IsZero() {
			h.PID, most = pid, now-before[pid]
		}
	}
	if h.Reason = snapshot.ReasonOtherProcess; h.PID != 0 {
		stat, _ := procfs.ReadStat(procfs.Path(h.PID, "stat")) // it then has no name
		h.Name = stat.Name
	}
	return []snapshot.Hindrance{h}
}
