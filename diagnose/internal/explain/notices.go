package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file words what the tracing library has noticed, hang or no hang.

// mostOfKind bounds the findings about one kind of notice.
const mostOfKind = 16

func noticesOf(t *snapshot.Trace, kind snapshot.NoticeKind) (notices []*snapshot.Notice) {
	if t != nil {
		for i := range t.Notices {
			if t.Notices[i].Kind == kind {
				notices = append(notices, &t.Notices[i])
			}
		}
	}
	return notices
}

// Mistakes are the errors that need not hang a job.
func (x *Explainer) Mistakes() []snapshot.Finding {
	return slices.Concat(x.disputeWarnings(), x.unevenCounts(), x.sidesDiffer(), x.mistyped(), x.leftOpen(), x.neverReceived())
}

// byLine makes a finding of the notices of a kind that come from each line.
func (x *Explainer) byLine(kind snapshot.NoticeKind, explain func(snapshot.RankSet, *snapshot.Notice) snapshot.Finding) (findings []snapshot.Finding) {
	type site struct {
		call, file string
		line       int
	}
	var sites []site
	noticed := map[site]map[int]*snapshot.Notice{}
	for rank := range x.Len() {
		for _, n := range noticesOf(x.Trace(rank), kind) {
			s := site{n.Call, n.File + n.Function, n.Line}
			if noticed[s] == nil {
				sites, noticed[s] = append(sites, s), map[int]*snapshot.Notice{}
			}
			noticed[s][rank] = cmp.Or(noticed[s][rank], n)
		}
	}
	for _, s := range sites[:min(len(sites), mostOfKind)] {
		ranks := snapshot.NewRankSet(slices.Collect(maps.Keys(noticed[s]))...)
		f := explain(ranks, noticed[s][ranks.Min()])
		f.Evidence = x.fold(ranks, func(rank int) snapshot.Evidence { return x.noticeRow(noticed[s][rank]) })
		findings = append(findings, f)
	}
	return findings
}

func (x *Explainer) noticeRow(n *snapshot.Notice) snapshot.Evidence {
	return snapshot.Evidence{Text: x.job.Event(&n.Event), File: n.File, Line: n.Line, Function: n.Function}
}

func (x *Explainer) leftOpen() []snapshot.Finding {
	return x.byLine(snapshot.NoticeLeftOpen, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
		f := x.finding(snapshot.LeftOpen, ranks)
		what := "the request of an " + n.Call
		f.Advice = "Every request needs a wait, or a test that succeeds. Cancel a receive that nothing will match, and then wait for it."
		switch {
		case commlib.IsTransfer(n.Call):
			what, f.Advice = "the epoch of an "+n.Call, "A transfer between fences is finished only by the next MPI_Win_fence."
		case commlib.CallOf(n.Call).Object == commlib.Window:
			what, f.Advice = "the epoch of an "+n.Call, "Close it first, with MPI_Win_unlock, MPI_Win_complete or MPI_Win_wait."
		}
		f.Summary = fmt.Sprintf("%s %s with %s%s still open.", wording.Subject(ranks, "called", "called"), n.Text, what, wording.Around(" (", wording.Line(n.File, n.Line), ")"))
		return f
	})
}

func (x *Explainer) sidesDiffer() []snapshot.Finding {
	return x.byLine(snapshot.NoticeSidesDiffer, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
		f := x.finding(snapshot.CollectiveMismatch, ranks)
		f.Summary = fmt.Sprintf("In %s, %s gave %s for one side of the exchange and %s for the other.", n.Call, wording.Ranks(ranks), n.Text, wording.Data(n.Count, n.Datatype))
		f.Advice = "Both counts are those of one member's share, and the two datatypes must hold the same basic types."
		return f
	})
}

// notANumber names the ranks that were the first to give a reduction a NaN.
func (x *Explainer) notANumber() []snapshot.Finding {
	var earliest *snapshot.Notice
	first := map[int]*snapshot.Notice{}
	for rank := range x.Len() {
		for _, n := range noticesOf(x.Trace(rank), snapshot.NoticeNaN) {
			if earliest == nil || (n.CommID == earliest.CommID && n.Number < earliest.Number) {
				earliest = n
			}
			first[rank] = n
		}
	}
	if earliest == nil {
		return nil
	}
	maps.DeleteFunc(first, func(_ int, n *snapshot.Notice) bool { return n.CommID == earliest.CommID && n.Number > earliest.Number })
	ranks := snapshot.NewRankSet(slices.Collect(maps.Keys(first))...)
	f := x.finding(snapshot.NotANumber, ranks)
	f.Summary = fmt.Sprintf("%s %s a NaN%s.", wording.Subject(ranks, "gave", "gave"), earliest.Call, atLine(x.noticeRow(earliest)))
	f.Evidence = x.fold(ranks, func(rank int) snapshot.Evidence { return x.noticeRow(first[rank]) })
	f.Advice = "A reduction passes it on to other ranks, and every comparison with it is false, so a loop that tests for convergence may never end."
	return []snapshot.Finding{f}
}

func (x *Explainer) mistyped() (findings []snapshot.Finding) {
	seen := map[[2]snapshot.Posting]bool{}
	for rank := range x.Len() {
		t := x.Trace(rank)
		for i := 0; t != nil && i < len(t.Mistyped) && len(findings) < mostOfKind; i++ {
			sent, received := &t.Mistyped[i].Sent, &t.Mistyped[i].Received
			lines := [2]snapshot.Posting{sent.Posting, received.Posting}
			if seen[lines] {
				continue
			}
			seen[lines] = true
			f := x.finding(snapshot.TypeMismatch, snapshot.NewRankSet(rank, sent.Peer))
			f.Summary = fmt.Sprintf("Rank %d sent %s with tag %d, but rank %d received that as %s.", rank, sent.Signature, sent.Tag, sent.Peer, received.Signature)
			f.Evidence = []snapshot.Evidence{
				{Ranks: snapshot.NewRankSet(rank), Text: "sent " + sent.Signature + " on " + x.job.CommName(sent.CommID, sent.Comm), File: sent.File, Line: sent.Line},
				{Ranks: snapshot.NewRankSet(sent.Peer), Text: "received " + received.Signature, File: received.File, Line: received.Line},
			}
			f.Advice = "MPI converts nothing, so the receiver has the bytes of another type. Give both ends the same one."
			findings = append(findings, f)
		}
	}
	return findings
}

// unevenCounts finds, once all ranks have finalized, a last collective that only some
// members started.
func (x *Explainer) unevenCounts() (findings []snapshot.Finding) {
	if x.AnyRank(func(r *proof.Class) bool {
		return r.Phase != snapshot.PhaseFinalized || !r.Queues.Counted
	}) {
		return nil
	}
	fewest := map[string]int64{}
	for i := range x.Len() {
		for comm, n := range x.Trace(i).Started {
			if least, seen := fewest[comm]; !seen || n < least {
				fewest[comm] = n
			}
		}
	}
	for _, comm := range slices.Sorted(maps.Keys(fewest)) {
		extra := func(rank int) int {
			return slices.IndexFunc(x.Trace(rank).Collectives, func(e snapshot.Event) bool { return e.CommID == comm && e.Number > fewest[comm] })
		}
		ahead := facts.Filter(x.World(), func(rank int) bool { return extra(rank) >= 0 })
		if ahead.IsZero() || x.Disputes[comm] != nil {
			continue
		}
		behind := facts.Filter(x.World(), func(rank int) bool {
			n, member := x.Trace(rank).Started[comm]
			return member && n == fewest[comm]
		})
		eventOf := func(rank int) *snapshot.Event { return &x.Trace(rank).Collectives[extra(rank)] }
		e := eventOf(ahead.Min())
		f := x.finding(snapshot.MissingParticipant, behind)
		f.Summary = fmt.Sprintf("%s the %s that %s made on %s.", wording.Subject(behind, "never called", "never called"), e.Call, wording.Ranks(ahead), x.job.CommName(comm, e.Comm))
		f.Evidence = x.fold(ahead, func(rank int) snapshot.Evidence { return x.noticeRow(&snapshot.Notice{Event: *eventOf(rank)}) })
		f.Advice = "The job ended only because that call did not wait. Every member must make every collective."
		findings = append(findings, f)
	}
	return findings
}

// noticeDetails gives a rank's last MPI error, and a receive that it took for a message.
func (x *Explainer) noticeDetails(r *proof.Rank) (lines []string) {
	for _, n := range noticesOf(r.Queues.Trace, snapshot.NoticeFailed) {
		lines = append(lines, "last MPI error: "+wording.Error(n.Text)+", in "+x.job.Event(&n.Event)+x.job.Posted(n.Posting))
	}
	for _, n := range noticesOf(r.Queues.Trace, snapshot.NoticeNullSource) {
		lines = append(lines, "its last "+n.Call+" was from MPI_PROC_NULL, and so got no message"+x.job.Posted(n.Posting))
	}
	return lines
}
