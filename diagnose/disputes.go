package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file explains members of a collective that disagree about it.

// disputeBehind returns the dispute that accounts for a knot whose ranks are all
// in collectives, or nil.
func (a *analysis) disputeBehind(knot []node) (found *proof.Dispute) {
	ranks := a.owners(knot)
	if !a.isRank(knot[0]) {
		ranks = a.directWaiters(knot)
	}
	waiting := false
	for rank := range ranks.All() {
		key, ok := a.collectiveOf(rank)
		if !ok && a.Class(rank).Role != proof.Finalizing {
			return nil
		}
		if e := a.tracedCollective(rank); e != nil { // a window has another ID there
			key.Comm = e.CommID
		}
		found, waiting = cmp.Or(found, a.Disputes[key.Comm], a.disputeInGroup(key.Comm)), waiting || ok
	}
	if found == nil && waiting {
		return a.disputeInFrames(ranks.Max())
	}
	return found
}

// disputeInFrames compares the arguments that were recovered from the frames of the ranks
// in one collective. Without numbers, only the line shows that it is the same one.
func (a *analysis) disputeInFrames(rank int) *proof.Dispute {
	if len(a.Class(rank).Waits) == 0 || a.Class(rank).Queues.Traced {
		return nil
	}
	own := a.Class(rank).Waits[0].Call
	g := a.Collectives[proof.CollectiveKey{Name: own.Name, Comm: own.CommID}]
	if g == nil {
		return nil
	}
	if d, known := a.inFrames[g]; known {
		return d
	}
	events := map[int]*snapshot.Event{}
	for _, member := range g.Inside {
		r := a.Class(member)
		if len(r.Waits) == 0 || r.Waits[0].Call.Arguments == nil {
			continue
		}
		call := r.Waits[0].Call
		if call.Line != own.Line || call.File != own.File || call.Via != own.Via {
			events = nil
			break
		}
		events[member] = eventOf(call)
	}
	a.inFrames[g] = proof.NewDispute(g.Comm, 0, events)
	return a.inFrames[g]
}

func eventOf(call *classes.Call) *snapshot.Event {
	given := call.Arguments
	e := &snapshot.Event{Call: call.Name, CommID: call.CommID, Root: given.Root, Operator: given.Operator, Thread: -1}
	e.File, e.Line = call.File, call.Line
	if size := commlib.SizeOf(given.Datatype); given.Count != nil && size > 0 {
		e.Count, e.Datatype, e.Bytes = int64(*given.Count), given.Datatype, int64(*given.Count)*size
	}
	return e
}

// disputed takes out the knots that disputes account for, and explains them.
func (a *analysis) disputed(knots [][]node) (causes []cause, rest [][]node) {
	index := map[*proof.Dispute]int{}
	for _, knot := range knots {
		d := a.disputeBehind(knot)
		if d == nil {
			rest = append(rest, knot)
			continue
		}
		if _, seen := index[d]; !seen {
			index[d], causes = len(causes), append(causes, cause{Finding: a.explainDispute(d)})
		}
		causes[index[d]].roots = append(causes[index[d]].roots, knot...)
	}
	return causes, rest
}

func wordStance(e *snapshot.Event, about proof.Matter) string {
	switch about {
	case proof.Function:
		return "called " + e.Call
	case proof.Root:
		return fmt.Sprint("named root ", *e.Root)
	case proof.Size:
		return "gave " + cmp.Or(wording.Data(e.Count, e.Datatype), "data") + " (" + wording.Bytes(e.Bytes) + ")"
	case proof.Datatype:
		return "gave " + wording.Data(e.Count, e.Datatype)
	}
	return "gave " + e.Operator
}

var disputeAdvice = map[proof.Matter]string{
	proof.Function: "All members of a communicator must call the same collectives in the same order. Look for a branch or a loop count that depends on the rank.",
	proof.Root:     "All members must name the same root. Look for a root that depends on the rank, or is a rank of another communicator.",
	proof.Size:     "All members must give the same amount of data, also one that has none of its own. Look for a count or a datatype that depends on the rank.",
	proof.Datatype: "All members must give data of the same basic types.",
	proof.Operator: "All members must give the same operator.",
}

func (a *analysis) explainDispute(d *proof.Dispute) snapshot.Finding {
	a.reported[d] = true
	last := len(d.Sides) - 1
	all, odd := snapshot.NewRankSet(slices.Concat(d.Sides...)...), snapshot.NewRankSet(slices.Concat(d.Sides[:last]...)...)
	if len(d.Sides[last]) == len(d.Sides[last-1]) {
		odd = all
	}
	var parts []string
	for _, side := range d.Sides {
		parts = append(parts, wording.Ranks(snapshot.NewRankSet(side...))+" "+wordStance(d.Events[side[0]], d.About))
	}
	one := d.Events[d.Sides[0][0]]
	where := " on " + a.job.CommName(d.Comm, one.Comm)
	if row := commlib.CallOf(one.Call); row.Object == commlib.Window && !row.MakesComm {
		where = " on a window"
	}
	switch {
	case d.Number == 0:
		where = one.Call + where
	case d.About == proof.Function:
		where = "collective " + wording.Number(d.Number) + where
	default:
		where = one.Call + ", collective " + wording.Number(d.Number) + where
	}
	f := a.finding(snapshot.CollectiveMismatch, odd)
	f.Summary, f.Advice = "In "+where+", "+wording.List(parts[:last], 3)+", but "+parts[last]+".", disputeAdvice[d.About]
	describe := func(rank int) snapshot.Evidence {
		e, r := d.Events[rank], a.Rank(rank)
		row := snapshot.Evidence{Text: a.job.Event(e), File: e.File, Line: e.Line, Function: e.Function}
		if now := a.job.Rank(r.Rank); e.Thread != 0 && r.Call != nil {
			row = snapshot.Evidence{Text: wording.Through(r.Call, row.Text), File: now.File, Line: now.Line, Function: now.Function}
		} else if r.State != snapshot.StateExited {
			row.Details = []string{"now: " + now.Text + "  " + wording.Line(now.File, now.Line)}
		}
		return row
	}
	f.Evidence = append(a.fold(odd, describe), a.fold(all.Minus(odd), describe)...)
	return f
}

// disputeWarnings are for the disputes that no finding explains, one for each line. They
// wait until the job stands still, since a new communicator may have the ID of one
// that was freed between the looks at two ranks.
func (a *analysis) disputeWarnings() (warnings []snapshot.Finding) {
	if len(a.AllDisputes) == 0 || a.AnyRank(func(r *proof.Class) bool {
		return r.Moved || (!a.LookedTwice() && r.Role != proof.Left && a.job.Failure == nil)
	}) {
		return nil
	}
	type site struct {
		snapshot.Posting
		call  string
		about proof.Matter
	}
	siteOf := func(d *proof.Dispute) site {
		e := d.Events[d.Sides[0][0]]
		return site{snapshot.Posting{File: e.File, Line: e.Line, Function: e.Function}, e.Call, d.About}
	}
	seen := map[site]bool{}
	for d := range a.reported {
		seen[siteOf(d)] = true
	}
	for _, d := range a.AllDisputes {
		if !seen[siteOf(d)] {
			seen[siteOf(d)], warnings = true, append(warnings, a.explainDispute(d))
		}
	}
	return warnings
}
