package facts

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/snapshot"
)

// mostPassed bounds the ranks of a knot that a cycle is led through one by one.
const mostPassed = 6

// CyclePath returns a cycle of ranks within a knot, starting at its lowest rank. It passes the
// rank whose call is the rarest. Any of those that a wildcard awaits may be the guilty
// one, so with a wildcard it passes all the ranks of a small knot.
func (j *Job) CyclePath(knot []Node) []int {
	ranks := slices.DeleteFunc(slices.Clone(knot), func(n Node) bool { return !j.IsRank(n) })
	if len(ranks) == 0 {
		return j.Owners(knot).Slice()
	}
	start := j.rarest(ranks)
	path := []int{int(start)}
	if len(ranks) <= mostPassed && slices.ContainsFunc(ranks, j.awaitsAnyone) {
		for _, next := range ranks {
			if !slices.Contains(path, int(next)) {
				path = append(path, j.shortestPath(knot, Node(path[len(path)-1]), next)...)
			}
		}
	}
	path = append(path, j.shortestPath(knot, Node(path[len(path)-1]), start)...)
	path = path[:max(1, len(path)-1)]
	lowest := slices.Index(path, slices.Min(path))
	return slices.Concat(path[lowest:], path[:lowest])
}

func (j *Job) awaitsAnyone(rank Node) bool {
	return slices.ContainsFunc(j.Rank(int(rank)).Waits, func(w proof.Wait) bool {
		return slices.ContainsFunc(slices.Concat(w.Receives, w.Probes), func(op *snapshot.Op) bool { return op.Peer == snapshot.Any })
	})
}

// rarest returns the first of the ranks that share their line with the fewest others.
func (j *Job) rarest(ranks []Node) Node {
	siteOf := func(rank Node) site {
		if call := j.Class(int(rank)).Call; call != nil {
			return site{call.Name, call.File, call.Line}
		}
		return site{}
	}
	counts := map[site]int{}
	best, fewest, first := ranks[0], len(ranks), siteOf(ranks[0])
	if !slices.ContainsFunc(ranks, func(rank Node) bool { return siteOf(rank) != first }) {
		return best
	}
	for _, rank := range ranks {
		counts[siteOf(rank)]++
	}
	for _, rank := range ranks {
		if counts[siteOf(rank)] < fewest {
			best, fewest = rank, counts[siteOf(rank)]
		}
	}
	return best
}

// shortestPath returns the ranks after from on the way to a rank, within a sorted knot.
// It leaves from by way of another rank if it can.
func (j *Job) shortestPath(knot []Node, from, to Node) []int {
	type visit struct {
		at     Node
		before int32
		// left is set once the way has passed another rank.
		left bool
	}
	open := make([][2]bool, 1+knot[len(knot)-1])
	for _, n := range knot {
		open[n] = [2]bool{true, true}
	}
	for queue, i := append(make([]visit, 0, len(knot)+2), visit{from, -1, from != to}), 0; i < len(queue); i++ {
		v := queue[i]
		if i > 0 && v.at == to && v.left {
			var path []int
			for ; v.before >= 0; v = queue[v.before] {
				if j.IsRank(v.at) {
					path = append(path, int(v.at))
				}
			}
			slices.Reverse(path)
			return path
		}
		for _, n := range j.Awaited(v.at) {
			next, state := visit{n, int32(i), v.left || (j.IsRank(n) && n != from)}, 0
			if next.left {
				state = 1
			}
			if int(n) < len(open) && open[n][state] {
				open[n][state], queue = false, append(queue, next)
			}
		}
	}
	return nil
}
