package explain

import (
	"maps"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// mostRows bounds the rows of evidence about one set of ranks.
	mostRows = 8
	// mostRequests bounds the requests listed for one call.
	mostRequests = 4
)

func (x *Explainer) finding(kind snapshot.Kind, ranks snapshot.RankSet) snapshot.Finding {
	return snapshot.Finding{Kind: kind, Job: x.job.ID, Ranks: ranks.Slice()}
}

// evidence says what the ranks are doing, with the details that more adds.
func (x *Explainer) evidence(ranks snapshot.RankSet, more func(rank int) []string) []snapshot.Evidence {
	if more == nil {
		return x.ownEvidence(ranks, func(int) []string { return nil })
	}
	return x.fold(ranks, x.describer(more))
}

// evidenceOf is evidence about some ranks first, and then about the rest of others.
func (x *Explainer) evidenceOf(first, others snapshot.RankSet) []snapshot.Evidence {
	return append(x.evidence(first, nil), x.evidence(others.Minus(first), nil)...)
}

// callNames lists the functions that the ranks wait in.
func (x *Explainer) callNames(ranks snapshot.RankSet) string {
	names := map[string]bool{}
	for r := range x.ClassesAmong(ranks) {
		if r.Blocked {
			names[r.WorkerSyscall] = true
		}
		for _, w := range r.Waits {
			if w.Len() == 1 && w.Collectives == 1 && w.FirstCollective.Name != "" {
				names[w.FirstCollective.Name] = true // all that the call waits on
			} else {
				names[w.Call.Name] = true
			}
		}
	}
	return wording.List(slices.Sorted(maps.Keys(names)), 3)
}

// ownEvidence is evidence with details that come from a rank's own waits alone.
func (x *Explainer) ownEvidence(ranks snapshot.RankSet, more func(rank int) []string) []snapshot.Evidence {
	return bounded(x.job.FoldAlike(ranks.Slice(), mostRows, x.ClassNumber, x.describer(more)))
}

func (x *Explainer) describer(more func(rank int) []string) func(rank int) snapshot.Evidence {
	absent := map[*proof.Collective]string{}
	return func(rank int) snapshot.Evidence {
		e := x.describe(rank, absent)
		e.Details = append(e.Details, more(rank)...)
		return e
	}
}

// fold describes the ranks in a bounded number of rows.
func (x *Explainer) fold(ranks snapshot.RankSet, describe func(rank int) snapshot.Evidence) []snapshot.Evidence {
	return bounded(x.job.Fold(ranks.Slice(), mostRows, describe))
}

func bounded(rows []snapshot.Evidence, relative bool) []snapshot.Evidence {
	if len(rows) > mostRows {
		rest, lead := rows[mostRows-1:], "in "
		if rows[len(rows)-1].Text == wording.OtherStates {
			lead = "in at least "
		}
		rows = append(rows[:mostRows-1:mostRows-1], snapshot.Evidence{Ranks: wording.RanksOf(rest), Text: lead + wording.Count(len(rest), "other state")})
	}
	if relative {
		last := &rows[len(rows)-1]
		last.Details = append(last.Details, "("+wording.Relative+")")
	}
	return rows
}

// describe says what a rank waits in and for. absent caches what is said of
// each collective.
func (x *Explainer) describe(rank int, absent map[*proof.Collective]string) snapshot.Evidence {
	r := x.Rank(rank)
	if len(r.Waits) == 0 {
		e := x.job.Rank(r.Rank)
		if r.Error != "" && r.Role == proof.Unseen {
			e.Details = []string{r.Error}
		}
		if r.Worker != nil {
			e.Details = append(e.Details, x.job.Holders(r.Rank, r.Worker)...)
		}
		return e
	}
	var e snapshot.Evidence
	for i := range r.Waits {
		w := &r.Waits[i]
		text, whole := x.job.Call(w.Call, &w.Awaited)
		if w.Class.Polls() {
			text = "polling with " + text
		}
		if i == 0 {
			e = snapshot.Evidence{Text: text, File: w.Call.File, Line: w.Call.Line, Function: w.Call.Function}
		} else {
			e.Details = append(e.Details, "another thread: "+text+"  "+wording.Line(w.Call.File, w.Call.Line))
		}
		if !whole {
			e.Details = append(e.Details, x.job.Requests(&w.Awaited, mostRequests)...)
		}
		if purpose := x.purpose(rank, w); purpose != "" {
			e.Details = append(e.Details, "waits "+purpose)
		}
		if g := x.CollectiveOf(w.Call); g != nil {
			if _, done := absent[g]; !done {
				absent[g] = x.wordAbsent(g)
			}
			e.Details = append(e.Details, absent[g])
		}
	}
	e.Details = slices.DeleteFunc(slices.Concat(e.Details, x.lockDetails(r), x.epochDetails(rank), x.noticeDetails(r)), func(line string) bool { return line == "" })
	return e
}

func (x *Explainer) wordAbsent(g *proof.Collective) string {
	members, _ := x.Members(g.Comm)
	absent := members.Minus(snapshot.NewRankSet(g.Inside...))
	switch {
	case absent.IsZero() || x.job.Comm(g.Comm) == nil:
		return ""
	}
	if passed, behind := x.byTurn(g, absent); passed.Union(behind).Equal(absent) {
		return strings.Trim(led("has passed it: ", passed)+"; "+led("never came: ", behind), "; ")
	}
	// The calls on a window are made of the same messages, so that one may end another.
	if row := commlib.CallOf(g.Name); row.Class == commlib.Synchronizing && g.Absent != nil && len(g.Busy) == 0 && (row.Object != commlib.Window || row.MakesComm) {
		return "never came: " + wording.Ranks(absent)
	}
	return "not in it: " + wording.Ranks(absent)
}

func led(lead string, ranks snapshot.RankSet) string {
	if ranks.IsZero() {
		return ""
	}
	return lead + wording.Ranks(ranks)
}

// byTurn divides the members that are absent from a collective, as far as the trace tells.
func (x *Explainer) byTurn(g *proof.Collective, absent snapshot.RankSet) (passed, behind snapshot.RankSet) {
	inside := x.TracedCollective(g.Inside[0])
	if inside == nil {
		return passed, behind
	}
	var made, lacking []int
	for rank := range absent.All() {
		t := x.TraceOfClass(rank)
		if t == nil {
			continue
		}
		at := slices.IndexFunc(t.Collectives, func(e snapshot.Event) bool { return e.CommID == inside.CommID && e.Number == inside.Number })
		switch started, known := t.Started[inside.CommID]; {
		case at >= 0 && t.Collectives[at].Call == inside.Call, at < 0 && started > inside.Number:
			made = append(made, rank)
		case at >= 0, known:
			lacking = append(lacking, rank)
		}
	}
	return snapshot.NewRankSet(made...), snapshot.NewRankSet(lacking...)
}
