package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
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
	f.Advice = a.cycleAdvice(ranks)
	if a.AnyRank(func(r *proof.Class) bool { return r.Queues.Traced }) {
		f.Evidence = a.evidence(ranks, func(rank int) []string {
			if miss, ok := a.nearMiss(rank); ok && a.heldBack(miss) {
				f.Advice = "Receive the messages in the order in which they are sent, or post the receives first (MPI_Irecv). If the one awaited is never sent, its tag or source is wrong."
				return a.missDetails(miss)
			}
			return a.innerDetails(rank)
		})
	} else {
		f.Evidence = a.ownEvidence(ranks, a.innerDetails)
	}
	calls := a.callNames(ranks)
	if slices.ContainsFunc(nodes, func(n node) bool { return a.Nodes[n].Guess }) {
		f.Summary = fmt.Sprintf("%s in %s, and no other rank is free to release %s.", wording.Subject(ranks, "waits", "wait"), calls, wording.Agree(ranks, "it", "them"))
		a.explainGuess(&f, nodes)
		return f
	}
	f.Cycle = a.walk(knots[0])
	if len(f.Cycle) < 2 && ranks.Len() == len(knots) {
		f.Summary = fmt.Sprintf("%s in %s.", wording.Subject(ranks, "waits on itself", "each wait on themselves"), calls)
		return f
	}
	if all := a.fellows(ranks); !all.Equal(ranks) {
		f.Ranks, f.Evidence = all.Slice(), a.ownEvidence(all, a.innerDetails)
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

// innerDetails shows the library's own messages of a collective that has all its members.
// Their sizes and directions are all that tells of its arguments.
func (a *analysis) innerDetails(rank int) (lines []string) {
	const most = 2
	for _, w := range a.Rank(rank).Waits {
		if g := a.CollectiveOf(w.Call); g == nil || !g.Complete {
			continue
		}
		for _, op := range w.Internal[:min(len(w.Internal), most)] {
			direction := "waits for " + wording.Bytes(op.Bytes) + " from "
			if op.List == snapshot.ListSends {
				direction = "sends " + wording.Bytes(op.Bytes) + " to "
			}
			lines = append(lines, "inside it, MPI "+direction+a.job.Peer(&op.Op))
		}
	}
	return lines
}

// explainGuess names the ranks of a knot whose waits have no known other end.
func (a *analysis) explainGuess(f *snapshot.Finding, nodes []node) {
	guessed := a.owners(slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return !a.Nodes[n].Guess }))
	rest := snapshot.NewRankSet(f.Ranks...).Minus(guessed)
	r := a.Rank(guessed.Min())
	if len(r.Waits) == 0 {
		return
	}
	w := &r.Waits[0]
	meanwhile := "."
	if !rest.IsZero() {
		meanwhile = fmt.Sprintf(", while %s for %s in %s.", wording.Ranks(rest)+wording.Agree(rest, " waits", " wait"), wording.Agree(guessed, "it", "them"), a.callNames(rest))
	}
	switch purpose := wording.Purpose(w.Call.Name); {
	case w.Class.WaitsOnRequests() && w.Len() == 0 && r.Queues.Coverage == snapshot.CoverageComplete:
		f.Summary = wording.Subject(guessed, "waits", "wait") + " in " + a.callNames(guessed) + " with no send, receive or collective under way" + meanwhile
		f.Advice = "The request may have been freed or finished already, through a copy of its handle. A generalized request, or one of a file or a window, looks the same."
	case purpose != "" && a.callNames(guessed) == w.Call.Name:
		f.Summary = wording.Subject(guessed, "waits", "wait") + " in " + w.Call.Name + " " + purpose + meanwhile
	default:
		return
	}
	f.Evidence = slices.Concat(a.evidence(guessed, nil), a.evidence(rest, nil))
}

// fellows returns all the members of the collective that ranks are stuck in, if
// none is missing from it, and otherwise ranks. Which members form a cycle there
// depends on the library's algorithm, and not on who is wrong.
func (a *analysis) fellows(ranks snapshot.RankSet) snapshot.RankSet {
	for _, w := range a.Rank(ranks.Max()).Waits {
		if g := a.CollectiveOf(w.Call); g != nil && g.Complete {
			if all := snapshot.NewRankSet(g.Inside...); ranks.Minus(all).IsZero() {
				return all
			}
		}
	}
	return ranks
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
	for r := range a.ClassesAmong(ranks) {
		for _, w := range r.Waits {
			switch {
			case w.Sends > 0:
				sends++
				if w.SynchronousSends == 0 && w.Call.Name != "MPI_Ssend" {
					standard++
				}
			case w.Receives+w.Probes > 0:
				receives++
			case w.Class.IsCollective() || w.Collectives > 0:
				collectives++
			default:
				others++
			}
		}
	}
	const reorder = "Post the receives first (MPI_Irecv), or use MPI_Sendrecv."
	switch {
	case a.onWindow(ranks) && a.hasClass(ranks, commlib.OneSided):
		return "Check that every lock is released, and every epoch opened and closed on both sides, before these calls."
	case others > 0:
		return ""
	case sends+receives == 0:
		return "These ranks are in the same collective but disagree about it. Check that all pass the same root and matching counts." + a.traceWould(ranks, "compares them")
	case collectives > 0:
		return "A message is awaited before a collective on one side and due after it on the other. Put the two in the same order on every rank."
	case standard > 0:
		return "This works only while messages are small enough for MPI to buffer: a larger standard send waits for its receive. " + reorder
	case sends > 0:
		return "A synchronous send waits until its receive is posted. " + reorder
	}
	return "Each waits to receive before it sends. Let one side send first, or use MPI_Sendrecv."
}
