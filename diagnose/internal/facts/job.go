// Package facts answers what detectors and explainers ask about one job: who waits for whom,
// which messages nearly match, where the stacks diverge. It judges nothing, and words nothing.
package facts

import (
	"iter"
	"slices"
	"time"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Node is a node of the wait-for graph.
type Node = waitgraph.Node

// Job is a job with its wait-for graph.
type Job struct {
	*proof.Analysis
	Snapshot *snapshot.Job
}

// New assesses a job whose last look began at taken.
func New(job *snapshot.Job, taken time.Time) *Job {
	j := &Job{Analysis: proof.Assess(job, job.Earlier, taken), Snapshot: job}
	j.Build()
	return j
}

// Only returns the set of one rank, which is empty if the job has none of that number.
func (j *Job) Only(rank int) snapshot.RankSet {
	if !j.InJob(rank) {
		return snapshot.RankSet{}
	}
	return snapshot.NewRankSet(rank)
}

// IsRank reports whether a node is a rank that waits.
func (j *Job) IsRank(n Node) bool { return j.Nodes[n].Meaning == proof.RankNode }

// Owners returns the ranks that the nodes belong to.
func (j *Job) Owners(nodes []Node) snapshot.RankSet {
	return setOf(func(yield func(int) bool) {
		for i := 0; i < len(nodes) && yield(j.Nodes[nodes[i]].Rank); i++ {
		}
	})
}

// OwnersOf returns the ranks that those of the nodes belong to which a condition holds for.
func (j *Job) OwnersOf(nodes []Node, holds func(Node) bool) snapshot.RankSet {
	return j.Owners(slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !holds(n) }))
}

// DirectWaiters returns the ranks that wait on the nodes with no rank in between.
func (j *Job) DirectWaiters(nodes []Node) snapshot.RankSet {
	var start []Node
	for _, n := range nodes {
		start = append(start, j.Waiters(n)...)
	}
	var ranks []int
	waitgraph.Flood(start, j.Waiters, func(n Node) bool {
		if j.IsRank(n) {
			ranks = append(ranks, j.Nodes[n].Rank)
		}
		return j.Nodes[n].Meaning == proof.LinkNode
	})
	return snapshot.NewRankSet(ranks...)
}

// AllWaiters returns the ranks that wait on the nodes, directly or not.
func (j *Job) AllWaiters(nodes []Node) snapshot.RankSet {
	return setOf(func(yield func(int) bool) {
		waitgraph.Flood(nodes, j.Waiters, func(n Node) bool { return !j.IsRank(n) || yield(j.Nodes[n].Rank) })
	})
}

// CollectiveIn returns the collective, blocking or not, that is all a rank waits in. The name
// is empty for a nonblocking one that the library does not name.
func (j *Job) CollectiveIn(rank int) (proof.CollectiveKey, bool) {
	if r := j.Class(rank); len(r.Waits) == 1 {
		switch w := &r.Waits[0]; {
		case w.Class.IsCollective():
			return proof.CollectiveKey{Name: w.Call.Name, Comm: w.Call.CommID}, true
		case w.Collectives > 0 && w.Collectives == w.Len():
			return w.FirstCollective, true
		}
	}
	return proof.CollectiveKey{}, false
}

// InCollective reports whether a rank has such a collective.
func (j *Job) InCollective(rank int) bool {
	_, ok := j.CollectiveIn(rank)
	return ok
}

// AwaitsLaunchOn reports whether a rank waits for a GPU that has a collective of a communicator to run.
func (j *Job) AwaitsLaunchOn(rank int, comm string) bool {
	return j.AnyIn(j.Only(rank), commlib.Device) &&
		slices.ContainsFunc(j.Rank(rank).Queues.Collectives, func(c snapshot.Collective) bool { return c.OnDevice && c.CommID == comm })
}

// TracedCollective returns the trace's record of the blocking collective that a rank is in, as in TraceOfClass, or nil.
func (j *Job) TracedCollective(rank int) *snapshot.Event {
	if t := j.TraceOfClass(rank); t != nil {
		if i := slices.IndexFunc(t.Collectives, func(e snapshot.Event) bool { return e.Thread != 0 }); i >= 0 {
			return &t.Collectives[i]
		}
	}
	return nil
}

// AnyWait reports whether a condition holds for a wait of one of the ranks.
func (j *Job) AnyWait(ranks snapshot.RankSet, holds func(proof.ClassWait) bool) bool {
	for r := range j.ClassesAmong(ranks) {
		if slices.ContainsFunc(r.Waits, holds) {
			return true
		}
	}
	return false
}

// AnyIn reports whether one of the ranks waits in a call of a class.
func (j *Job) AnyIn(ranks snapshot.RankSet, class commlib.Class) bool {
	return j.AnyWait(ranks, func(w proof.ClassWait) bool { return w.Class == class })
}

// ForMessage reports whether a wait is for a message of the program's.
func ForMessage(w proof.ClassWait) bool { return w.Sends+w.Receives+w.Probes > 0 }

// Checked reports whether the job ran under `pdbg run --check`.
func (j *Job) Checked() bool {
	return j.AnyRank(func(r *proof.Class) bool { return r.Queues.Checked })
}

// ForcedWait returns a call of the ranks that waits because pdbg has made it synchronous, or nil.
func (j *Job) ForcedWait(ranks snapshot.RankSet) (rank int, w *proof.Wait) {
	for rank := range ranks.All() {
		t, e := j.TraceOfClass(rank), j.TracedCollective(rank)
		forced := e != nil && e.Forced
		if t == nil || len(j.Class(rank).Waits) == 0 || (!t.StrictSends && !forced) {
			continue
		}
		w := &j.Rank(rank).Waits[0]
		standard := slices.ContainsFunc(w.Sends, func(op *snapshot.Op) bool { return op.Mode == snapshot.ModeStandard })
		if (t.StrictSends && standard && w.Class != commlib.Exchange) || (forced && w.Class == commlib.Collective) {
			return rank, w
		}
	}
	return proof.NoRank, nil
}

// Filter returns those of some ranks that a condition holds for.
func Filter(ranks snapshot.RankSet, holds func(rank int) bool) snapshot.RankSet {
	return setOf(func(yield func(int) bool) {
		for rank := range ranks.All() {
			if holds(rank) && !yield(rank) {
				return
			}
		}
	})
}

// setOf is snapshot.NewRankSet for ranks that mostly come in runs, with no list of them all.
func setOf(ranks iter.Seq[int]) snapshot.RankSet {
	var runs []snapshot.RankSet
	first, end := 0, 0
	for rank := range ranks {
		if rank >= first && rank < end {
			continue
		}
		if rank != end {
			runs, first = append(runs, snapshot.RankRange(first, end)), rank
		}
		end = rank + 1
	}
	return snapshot.RankRange(first, end).Union(runs...)
}
