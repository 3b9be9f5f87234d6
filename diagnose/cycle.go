package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// cycle explains knots of ranks that wait on each other in the same calls.
func (a *analysis) cycle(knots [][]node) snapshot.Finding {
	nodes := slices.Concat(knots...)
	// A rank whose nonblocking collective merely passes the wait along is no root.
	ranks := a.owners(slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return a.Nodes[n].Meaning != proof.RankNode }))
	if ranks.IsZero() {
		ranks = a.owners(nodes)
	}
	f := a.finding(snapshot.Cycle, ranks)
	f.Evidence, f.Advice = a.evidence(ranks, nil), a.cycleAdvice(ranks)
	calls := a.callNames(ranks)
	if slices.ContainsFunc(nodes, func(n node) bool { return a.Nodes[n].Guess }) {
		f.Summary = fmt.Sprintf("%s in %s, and no other rank is free to release %s.", wording.Subject(ranks, "waits", "wait"), calls, wording.Agree(ranks, "it", "them"))
		return f
	}
	f.Cycle = a.walk(knots[0])
	if len(f.Cycle) < 2 && ranks.Len() == len(knots) {
		f.Summary = fmt.Sprintf("%s in %s.", wording.Subject(ranks, "waits on itself", "each wait on themselves"), calls)
		return f
	}
	if all := a.fellows(ranks); !all.Equal(ranks) {
		f.Ranks, f.Evidence = all.Slice(), a.evidence(all, nil)
		f.Summary = fmt.Sprintf("%s in the same %s, where some wait on each other: %s.", wording.Subject(all, "is", "are"), calls, arrows(f.Cycle))
		return f
	}
	f.Summary = fmt.Sprintf("%s on each other in %s: %s", wording.Subject(ranks, "waits", "wait"), calls, arrows(f.Cycle))
	if len(knots) > 1 {
		f.Summary += ", and " + wording.Count(len(knots)-1, "more cycle") + " like it"
	}
	f.Summary += "."
	return f
}

// fellows returns all the members of the collective that ranks are stuck in, if
// none is missing from it, and otherwise ranks. Which members form a cycle there
// depends on the library's algorithm, and not on who is wrong.
func (a *analysis) fellows(ranks snapshot.RankSet) snapshot.RankSet {
	for _, w := range a.Ranks[ranks.Max()].Waits {
		if g := a.CollectiveOf(w.Call); g != nil && g.Complete {
			if all := snapshot.NewRankSet(g.Inside...); ranks.Minus(all).IsZero() {
				return all
			}
		}
	}
	return ranks
}

// walk returns a cycle of ranks within a knot, starting at its lowest rank.
func (a *analysis) walk(knot []node) []int {
	inKnot := func(n node) bool { _, found := slices.BinarySearch(knot, n); return found }
	isRank := func(n node) bool { return a.Nodes[n].Meaning == proof.RankNode }
	if !isRank(knot[0]) {
		return a.owners(knot).Slice()
	}
	var path []int
	position := make(map[node]int, len(knot)/2)
	for at := knot[0]; ; {
		if i, seen := position[at]; seen {
			path = path[i:]
			lowest := slices.Index(path, slices.Min(path))
			return slices.Concat(path[lowest:], path[:lowest])
		}
		position[at], path = len(path), append(path, int(at))
		from := at
		waitgraph.Flood(a.Awaited(from), a.Awaited, func(n node) bool {
			if at == from && isRank(n) && inKnot(n) {
				at = n // stays at from only if no other rank can be reached
			}
			return at == from && !isRank(n) && inKnot(n)
		})
	}
}

// arrows writes a cycle like "0 -> 1 -> 2 -> 0".
func arrows(cycle []int) string {
	var steps []string
	for i, rank := range cycle {
		if len(cycle) <= 8 || i < 4 || i == len(cycle)-1 {
			steps = append(steps, strconv.Itoa(rank))
		} else if i == 4 {
			steps = append(steps, "...")
		}
	}
	return strings.Join(append(steps, steps[:min(1, len(steps))]...), " -> ")
}

func (a *analysis) cycleAdvice(ranks snapshot.RankSet) string {
	var sends, standard, receives, collectives, others int
	for rank := range ranks.All() {
		for _, w := range a.Ranks[rank].Waits {
			switch {
			case len(w.Sends) > 0:
				sends++
				if !slices.ContainsFunc(w.Sends, func(op *snapshot.Op) bool { return op.Mode == snapshot.ModeSynchronous }) && w.Call.Name != "MPI_Ssend" {
					standard++
				}
			case len(w.Receives)+len(w.Probes) > 0:
				receives++
			case w.Class.IsCollective() || len(w.Collectives) > 0:
				collectives++
			default:
				others++
			}
		}
	}
	const reorder = "Post the receives first (MPI_Irecv), or use MPI_Sendrecv."
	switch {
	case a.hasClass(ranks, commlib.OneSided):
		return "Check that every lock is released, and every epoch opened and closed on both sides, before these calls."
	case others > 0:
		return "Compare the calls above: one of these ranks must do its part before it waits."
	case sends+receives == 0:
		return "These ranks are in the same collective but disagree about it. Check that all pass the same root and matching counts."
	case collectives > 0:
		return "A message is awaited before a collective on one side and due after it on the other. Put the two in the same order on every rank."
	case standard > 0:
		return "This works only while messages are small enough for MPI to buffer: a larger standard send waits for its receive. " + reorder
	case sends > 0:
		return "A synchronous send waits until its receive is posted. " + reorder
	}
	return "Each waits to receive before it sends. Let one side send first, or use MPI_Sendrecv."
}
