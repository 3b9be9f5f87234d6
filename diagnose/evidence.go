package diagnose

import (
	"slices"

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

func (a *analysis) finding(kind snapshot.Kind, ranks snapshot.RankSet) snapshot.Finding {
	return snapshot.Finding{Kind: kind, Job: a.job.ID, Ranks: ranks.Slice()}
}

// evidence says what the ranks are doing, with the details that more adds.
func (a *analysis) evidence(ranks snapshot.RankSet, more func(rank int) []string) []snapshot.Evidence {
	absent := map[*collective]string{}
	return a.fold(ranks, func(rank int) snapshot.Evidence {
		e := a.describe(rank, absent)
		if more != nil {
			e.Details = append(e.Details, more(rank)...)
		}
		return e
	})
}

// fold describes the ranks in a bounded number of rows.
func (a *analysis) fold(ranks snapshot.RankSet, describe func(rank int) snapshot.Evidence) []snapshot.Evidence {
	rows, relative := a.job.Fold(ranks.Slice(), mostRows, describe)
	if len(rows) > mostRows {
		rest := rows[mostRows-1:]
		rows = append(rows[:mostRows-1:mostRows-1], snapshot.Evidence{Ranks: wording.RanksOf(rest), Text: "in " + wording.Count(len(rest), "other state")})
	}
	if relative {
		last := &rows[len(rows)-1]
		last.Details = append(last.Details, "("+wording.Relative+")")
	}
	return rows
}

// describe says what a rank waits in and for. absent caches what is said of
// each collective.
func (a *analysis) describe(rank int, absent map[*collective]string) snapshot.Evidence {
	r := &a.ranks[rank]
	if len(r.waits) == 0 {
		e := a.job.Rank(r.Rank)
		if r.Error != "" && r.role == unseen {
			e.Details = []string{r.Error}
		}
		return e
	}
	var e snapshot.Evidence
	for i := range r.waits {
		w := &r.waits[i]
		text, whole := a.job.Call(w.Call, &w.Awaited)
		if w.class.Polls() {
			text = "polling with " + text
		}
		if i == 0 {
			e = snapshot.Evidence{Text: text, File: w.Call.File, Line: w.Call.Line, Function: w.Call.Function}
		} else {
			e.Details = append(e.Details, "another thread: "+text+"  "+wording.Line(w.Call.File, w.Call.Line))
		}
		if !whole {
			e.Details = append(e.Details, a.job.Requests(&w.Awaited, mostRequests)...)
		}
		if purpose := wording.Purpose(w.Call.Name); purpose != "" {
			e.Details = append(e.Details, "waits "+purpose)
		}
		if g := a.collectives[collectiveKey{w.Call.Name, w.Call.CommID}]; g != nil {
			if _, done := absent[g]; !done {
				absent[g] = a.wordAbsent(g)
			}
			e.Details = append(e.Details, absent[g])
		}
	}
	e.Details = slices.DeleteFunc(append(e.Details, a.epochDetails(rank)...), func(line string) bool { return line == "" })
	return e
}

func (a *analysis) wordAbsent(g *collective) string {
	members, _ := a.members(g)
	absent := members.Minus(snapshot.NewRankSet(g.inside...))
	switch {
	case absent.IsZero() || a.job.Comm(g.comm) == nil:
		return ""
	case commlib.ClassOf(g.name) == commlib.Synchronizing && g.absent != nil && len(g.busy) == 0:
		return "never came: " + wording.Ranks(absent)
	}
	return "not in it: " + wording.Ranks(absent)
}
