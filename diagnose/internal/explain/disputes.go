package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file explains members of a collective that disagree about it.

func wordStance(e *snapshot.Event, about proof.Matter) string {
	switch about {
	case proof.Function:
		return "called " + e.Call
	case proof.Root:
		return fmt.Sprint("named root ", *e.Root)
	case proof.Size:
		if e.Datatype == "" && e.Bytes == 0 {
			return "gave " + wording.Data(e.Count, "")
		}
		return "gave " + cmp.Or(wording.Data(e.Count, e.Datatype), "data") + " (" + wording.Bytes(e.Bytes) + ")"
	case proof.Datatype:
		return "gave " + wording.Data(e.Count, e.Datatype)
	}
	return "gave " + e.Operator
}

var disputeAdvice = map[proof.Matter]string{
	proof.Root:     "All members must name the same root. Look for a root that depends on the rank, or is a rank in another group.",
	proof.Size:     "All members must give the same amount of data, also one that has none of its own. Look for a count or a datatype that depends on the rank.",
	proof.Datatype: "All members must give data of the same basic types.",
	proof.Operator: "All members must give the same operator.",
}

func (x *Explainer) dispute(d *proof.Dispute) snapshot.Finding {
	x.reported[d] = true
	last := len(d.Sides) - 1
	all, odd := snapshot.NewRankSet(slices.Concat(d.Sides...)...), d.Odd()
	var parts []string
	for _, side := range d.Sides {
		parts = append(parts, wording.Ranks(snapshot.NewRankSet(side...))+" "+wordStance(d.Events[side[0]], d.About))
	}
	one := d.Events[d.Sides[0][0]]
	where := " on " + x.job.CommName(d.Comm, one.Comm)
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
	f := x.finding(snapshot.CollectiveMismatch, odd)
	f.Summary, f.Advice = "In "+where+", "+wording.List(parts[:last], 3)+", but "+parts[last]+".", cmp.Or(disputeAdvice[d.About], x.sameOrderAdvice())
	describe := func(rank int) snapshot.Evidence {
		e, r := d.Events[rank], x.Rank(rank)
		if e.File == "" && x.AwaitsLaunchOn(rank, d.Comm) { // the line of the wait is all that is known
			return x.describe(rank, map[*proof.Collective]string{})
		}
		row := snapshot.Evidence{Text: x.job.Event(e), File: e.File, Line: e.Line, Function: e.Function}
		if now := x.job.Rank(r.Rank); e.Thread != 0 && r.Call != nil {
			row = snapshot.Evidence{Text: wording.Through(r.Call, row.Text), File: now.File, Line: now.Line, Function: now.Function}
		} else if r.State != snapshot.StateExited {
			row.Details = []string{"now: " + now.Text + "  " + wording.Line(now.File, now.Line)}
		}
		return row
	}
	f.Evidence = append(x.fold(odd, describe), x.fold(all.Minus(odd), describe)...)
	return f
}

// disputeWarnings are for the disputes that no finding explains, one for each line. They
// wait until the job stands still, since a new communicator may have the ID of one
// that was freed between the looks at two ranks.
func (x *Explainer) disputeWarnings() (warnings []snapshot.Finding) {
	if len(x.AllDisputes) == 0 || x.AnyRank(func(r *proof.Class) bool {
		return r.Moved || (!x.LookedTwice() && r.Role != proof.Left && x.job.Failure == nil)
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
	for d := range x.reported {
		seen[siteOf(d)] = true
	}
	for _, d := range x.AllDisputes {
		if !seen[siteOf(d)] {
			seen[siteOf(d)], warnings = true, append(warnings, x.dispute(d))
		}
	}
	return warnings
}
