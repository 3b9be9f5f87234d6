// Package hindrance finds what a node does to slow its ranks down. It compares two readings
// of the kernel's counts, and stops no rank.
package hindrance

import (
	"slices"
	"time"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// Baseline is the earlier reading.
type Baseline struct {
	Taken time.Time
	turns map[int]procfs.Turns
	// quotas are by pid, and periods by folder.
	quotas  map[int]procfs.Quota
	periods map[string]periods
}

type periods struct{ all, throttled uint64 }

// NewBaseline reads the counts of some processes.
func NewBaseline(pids []int) *Baseline {
	b := &Baseline{Taken: time.Now(), turns: map[int]procfs.Turns{}, quotas: map[int]procfs.Quota{}, periods: map[string]periods{}}
	quotas := map[procfs.Membership]procfs.Quota{}
	for _, pid := range pids {
		threads, _ := procfs.IDs(procfs.Path(pid, "task")) // a process that has gone has none
		for _, id := range threads {
			b.turns[id] = procfs.ReadTurns(pid, id)
		}
		membership := procfs.ReadMembership(pid)
		quota, known := quotas[membership]
		if !known {
			quota = membership.Quota()
			quotas[membership] = quota
		}
		if quota.Folder != "" {
			all, throttled := quota.Periods()
			b.quotas[pid], b.periods[quota.Folder] = quota, periods{all, throttled}
		}
	}
	return b
}

// Find returns what has hindered the ranks of a node's part of a job since the baseline.
// moved says whether their messages have.
func (b *Baseline) Find(part *snapshot.Job, moved bool) []snapshot.Hindrance {
	ranks := slices.DeleteFunc(slices.Clone(part.Ranks), func(r snapshot.Rank) bool { return len(r.Threads) == 0 || r.Exit != nil })
	if len(ranks) == 0 {
		return nil
	}
	found := slices.Concat(b.ofCores(ranks), swapping(ranks, readStatus), growth(ranks))
	if moved {
		found = append(found, overTCP(ranks, len(part.Ranks) < part.Size)...)
	}
	for i := range found {
		found[i].Host = ranks[0].Host
	}
	return found
}

func with(ranks snapshot.RankSet, rank int) snapshot.RankSet {
	return ranks.Union(snapshot.NewRankSet(rank))
}
