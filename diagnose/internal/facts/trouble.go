package facts

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/snapshot"
)

// Sort is what is wrong at the root of a Trouble.
type Sort int

// The sorts.
const (
	// Knotted ranks wait on each other.
	Knotted Sort = iota
	// Absent ranks are needed, but have finalized or exited.
	Absent
	// Transfers have all their participants, and stand still.
	Transfers
	// StartUp does not end.
	StartUp
	// Busy ranks are needed, and do something else.
	Busy
	// Unseen ranks or jobs are needed, and were not read.
	Unseen
	// Blocked ranks wait outside the library, and no rank waits for them.
	Blocked
	// Failed is the job's first failure.
	Failed
)

// Trouble is a part of a job that needs a cause.
type Trouble struct {
	Sort Sort
	// Knots are its roots in the wait-for graph: nodes that wait only on each other. A failure has none.
	Knots [][]Node
}

// Roots returns the nodes of all the knots.
func (t Trouble) Roots() []Node { return slices.Concat(t.Knots...) }

// RootRanks returns the ranks at the root of a trouble. One whose nonblocking collective merely
// passes a wait along is no root.
func (j *Job) RootRanks(t Trouble) snapshot.RankSet {
	if ranks := j.OwnersOf(t.Roots(), j.IsRank); !ranks.IsZero() {
		return ranks
	}
	return j.Owners(t.Roots())
}

// Stuck returns the ranks that wait at the root of a trouble: those of a knot, or else those
// that wait for its roots directly.
func (j *Job) Stuck(t Trouble) snapshot.RankSet {
	if t.Sort == Knotted {
		return j.Owners(t.Roots())
	}
	return j.DirectWaiters(t.Roots())
}

// Troubles groups knots. Those of ranks that wait in the same lines of the program are one trouble.
func (j *Job) Troubles(knots [][]Node) (troubles []Trouble) {
	type key struct {
		sort  Sort
		sites int
	}
	sorts := map[proof.Meaning]Sort{proof.AbsenceNode: Absent, proof.TransferNode: Transfers, proof.StartUpNode: StartUp}
	index, numbers := map[key]int{}, siteNumbers{map[site]int{}, map[[2]int]int{}}
	for _, knot := range knots {
		k := key{sort: sorts[j.Nodes[knot[0]].Meaning]}
		if k.sort == Knotted {
			k.sites = numbers.of(j, j.Owners(knot))
		}
		if _, seen := index[k]; !seen {
			index[k], troubles = len(troubles), append(troubles, Trouble{Sort: k.sort})
		}
		troubles[index[k]].Knots = append(troubles[index[k]].Knots, knot)
	}
	return troubles
}

// site is a call on a line of the program.
type site struct {
	name, file string
	line       int
}

// siteNumbers numbers sites, and sets of them. A set is its greatest site and the set of the rest.
type siteNumbers struct {
	sites map[site]int
	sets  map[[2]int]int
}

// of returns the number of the set of sites that the ranks wait in.
func (s siteNumbers) of(j *Job, ranks snapshot.RankSet) (set int) {
	var sites []int
	for r := range j.ClassesAmong(ranks) {
		for _, w := range r.Waits {
			at := site{w.Call.Name, w.Call.File, w.Call.Line}
			s.sites[at] = cmp.Or(s.sites[at], len(s.sites)+1)
			sites = append(sites, s.sites[at])
		}
	}
	slices.Sort(sites)
	for _, number := range slices.Compact(sites) {
		pair := [2]int{set, number}
		s.sets[pair] = cmp.Or(s.sets[pair], len(s.sets)+1)
		set = s.sets[pair]
	}
	return set
}

// Holdups returns what holds up the waiting ranks that are neither suspects nor explained.
func (j *Job) Holdups(suspect, explained []bool) (troubles []Trouble) {
	var start, workers, hidden []Node
	for rank := range j.Len() {
		r := j.Class(rank)
		if len(r.Waits) > 0 && !suspect[rank] && !explained[rank] {
			start = append(start, Node(rank))
		}
	}
	waitgraph.Flood(start, j.Awaited, func(n Node) bool {
		switch j.Nodes[n].Meaning {
		case proof.WorkerNode:
			if !explained[n] {
				workers = append(workers, n)
			}
		case proof.UnseenNode:
			hidden = append(hidden, n)
		}
		return !suspect[n]
	})
	return slices.Concat(troubleAt(Busy, workers), troubleAt(Unseen, hidden))
}

// HaltedRanks returns the trouble of the ranks that cannot run, if there are any. It needs nobody to wait for them yet.
func (j *Job) HaltedRanks() []Trouble {
	var nodes []Node
	for rank := range j.Halted().All() {
		nodes = append(nodes, Node(rank))
	}
	return troubleAt(Busy, nodes)
}

// BlockedRanks returns the trouble of the blocked ranks that are not explained, if there are any.
func (j *Job) BlockedRanks(explained []bool) []Trouble {
	var nodes []Node
	for rank := range j.Where(func(r *proof.Class) bool { return r.Blocked }).All() {
		if !explained[rank] {
			nodes = append(nodes, Node(rank))
		}
	}
	return troubleAt(Blocked, nodes)
}

func troubleAt(sort Sort, roots []Node) []Trouble {
	if len(roots) == 0 {
		return nil
	}
	return []Trouble{{sort, [][]Node{roots}}}
}
