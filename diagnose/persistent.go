package diagnose

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// unstarted is a persistent request that a waiting rank needs.
type unstarted struct {
	owner, waiter int
	snapshot.InactiveOp
	// made is the call that made it, if the trace shows that it was never started.
	made *snapshot.Event
}

// findUnstarted returns a persistent request of its peer's that would end a rank's operation.
// The peer's list is the other one than the operation's own.
func (a *analysis) findUnstarted(rank int, op *snapshot.Op, list snapshot.List) (unstarted, bool) {
	if op.PeerJob != "" || !a.InJob(op.Peer) || op.Matched {
		return unstarted{}, false
	}
	fits := func(other *snapshot.Op) bool {
		return other != nil && other.CommID == op.CommID && other.PeerJob == "" && (other.Peer == rank || other.Peer == snapshot.Any) &&
			(other.Tag == op.Tag || other.Tag == snapshot.Any || op.Tag == snapshot.Any)
	}
	q := &a.Rank(op.Peer).Queues
	if q.Trace != nil {
		for i := range q.Trace.Unstarted {
			e := &q.Trace.Unstarted[i]
			if other := map[snapshot.List]*snapshot.Op{snapshot.ListSends: e.Send, snapshot.ListReceives: e.Receive}[list]; fits(other) {
				return unstarted{op.Peer, rank, snapshot.InactiveOp{Op: *other, List: list}, e}, true
			}
		}
	}
	if i := slices.IndexFunc(q.Inactive, func(other snapshot.InactiveOp) bool { return other.List == list && fits(&other.Op) }); i >= 0 {
		return unstarted{op.Peer, rank, q.Inactive[i], nil}, true
	}
	return unstarted{}, false
}

// explainUnstarted names as the cause a persistent request that would end a wait, had it been started.
func (a *analysis) explainUnstarted(f *snapshot.Finding) {
	if !a.AnyRank(func(r *proof.Class) bool { return r.Queues.Inactive > 0 || r.Queues.Traced }) {
		return
	}
	involved := snapshot.NewRankSet(f.Ranks...).Union(wording.RanksOf(f.Evidence)).Intersect(a.World())
	var found []unstarted
	look := func(rank int, ops []*snapshot.Op, list snapshot.List) {
		for _, op := range ops {
			// A request is inactive between two rounds as well. That is no sign of a mistake in
			// a rank that has gone on to a collective.
			if u, ok := a.findUnstarted(rank, op, list); ok && involved.Contains(u.owner) && (u.made != nil || exchanges(a.Class(u.owner))) {
				found = append(found, u)
				return
			}
		}
	}
	for rank := range involved.All() {
		for _, w := range a.Rank(rank).Waits {
			look(rank, slices.Concat(w.Receives, w.Probes), snapshot.ListSends)
			look(rank, w.Sends, snapshot.ListReceives)
		}
	}
	if len(found) == 0 {
		return
	}
	u := slices.MinFunc(found, func(u, v unstarted) int { return u.owner - v.owner })
	kind, direction, state := "send", "to ", "has not started"
	if u.List == snapshot.ListReceives {
		kind, direction = "receive", "from "
	}
	envelope := direction + a.job.Peer(&u.Op) + ", " + a.job.Tag(&u.Op) + ", " + a.job.CommName(u.CommID, u.Comm)
	if u.made != nil {
		state, envelope = "never started", envelope+around(", made at ", wording.Line(u.made.File, u.made.Line), "")
	}
	f.Summary = fmt.Sprintf("Rank %d %s its persistent %s (%s), which rank %d waits for in %s.", u.owner, state, kind, envelope,
		u.waiter, a.callNames(snapshot.NewRankSet(u.waiter)))
	var others []int
	for _, v := range found {
		others = append(others, v.owner)
	}
	if rest := snapshot.NewRankSet(others...).Minus(snapshot.NewRankSet(u.owner)); !rest.IsZero() {
		f.Summary += " " + wording.Subject(rest, "has", "have") + " such a request too."
	}
	f.Advice = "A persistent request does nothing until MPI_Start, in every round, and MPI_Wait on one that is not started returns at once. Start it before this wait." +
		a.traceWould(snapshot.NewRankSet(u.owner), "gives the line that made it")
}

// exchanges reports whether a rank waits for a message of the program's.
func exchanges(r *proof.Class) bool {
	return slices.ContainsFunc(r.Waits, func(w proof.ClassWait) bool { return w.Sends+w.Receives+w.Probes > 0 })
}
