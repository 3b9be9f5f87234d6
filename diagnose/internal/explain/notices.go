package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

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
	return slices.Concat(x.disputeWarnings(), x.unevenCounts(), x.sidesDiffer(), x.mistyped(), x.forbidden(), x.overruns(), x.buffersInUse(),
		x.wrongEpochs(), x.races(true), x.leftOpen(), x.neverReceived())
}

// byLine makes a finding of the notices of a kind that come from each line.
func (x *Explainer) byLine(kind snapshot.NoticeKind, explain func(snapshot.RankSet, *snapshot.Notice) snapshot.Finding) (findings []snapshot.Finding) {
	type site struct {
		call, file, rule string
		line             int
	}
	var sites []site
	noticed := map[site]map[int]*snapshot.Notice{}
	for rank := range x.Remarkable() {
		for _, n := range noticesOf(x.Trace(rank), kind) {
			s := site{n.Call, n.File + n.Function, "", n.Line}
			if kind == snapshot.NoticeForbidden {
				s.rule = n.Text
			}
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
		if others := facts.Filter(ranks, func(rank int) bool { return noticed[s][rank].Other != nil }); !others.IsZero() {
			f.Evidence = append(f.Evidence, x.fold(others, func(rank int) snapshot.Evidence { return x.noticeRow(&snapshot.Notice{Event: *noticed[s][rank].Other}) })...)
		}
		findings = append(findings, f)
	}
	return findings
}

func (x *Explainer) noticeRow(n *snapshot.Notice) snapshot.Evidence {
	text := x.job.Event(&n.Event)
	if n.Kind == snapshot.NoticePiledUp {
		text = n.Call + ": " + wording.Number(n.Amount) + " not freed"
	} else if n.Kind == "" && n.CommID == "" && n.Send == nil && n.Receive == nil { // as a wait
		text = n.Call
	} else if n.Target != nil {
		text += " on rank " + strconv.Itoa(*n.Target)
	}
	return snapshot.Evidence{Text: text, File: n.File, Line: n.Line, Function: n.Function}
}

// callAt writes "MPI_Recv (halo.c:88)".
func callAt(e *snapshot.Event) string {
	if e == nil {
		return "another call"
	}
	return e.Call + lineAround(e.Posting)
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
		f.Summary = fmt.Sprintf("%s %s with %s%s still open.", wording.Subject(ranks, "called", "called"), n.Text, what, lineAround(n.Posting))
		return f
	})
}

func (x *Explainer) sidesDiffer() []snapshot.Finding {
	return x.byLine(snapshot.NoticeSidesDiffer, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
		if commlib.IsTransfer(n.Call) {
			return x.transferSides(ranks, n)
		}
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
	for rank := range x.Remarkable() {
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
	for rank := range x.Remarkable() {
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

// CauseOfFailure returns a mistake as the cause of the job's failure, if it can be that: any that damages
// memory, an argument of the call that failed, and a mismatch of types behind a message that was truncated, if there is one.
func (x *Explainer) CauseOfFailure(f snapshot.Finding, truncated *snapshot.Truncated) (snapshot.Finding, bool) {
	receiver, call := x.job.Failure.Rank, x.job.Failure.Call
	if f.Kind == snapshot.InvalidArgument && call != nil && call.Line != 0 {
		return f, slices.Contains(f.Ranks, receiver) && f.Evidence[0].File == call.File && f.Evidence[0].Line == call.Line
	}
	if f.Kind != snapshot.TypeMismatch || truncated == nil || truncated.Internal || x.Trace(truncated.Peer) == nil {
		return f, f.Kind == snapshot.BufferOverrun
	}
	isIt := slices.ContainsFunc(x.Trace(truncated.Peer).Mistyped, func(m snapshot.Mistyped) bool {
		return m.Sent.Peer == receiver && (m.Sent.Tag == truncated.Tag || truncated.Tag == snapshot.Any) &&
			m.Sent.Line == f.Evidence[0].Line && m.Received.Line == f.Evidence[1].Line
	})
	if isIt {
		f.Summary += " So the message did not fit, and was truncated."
	}
	return f, isIt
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
	for t := range x.TracesOfClasses() {
		for comm, n := range t.Started {
			if least, seen := fewest[comm]; !seen || n < least {
				fewest[comm] = n
			}
		}
	}
	for _, comm := range slices.Sorted(maps.Keys(fewest)) {
		extra := func(rank int) int {
			return slices.IndexFunc(x.TraceOfClass(rank).Collectives, func(e snapshot.Event) bool { return e.CommID == comm && e.Number > fewest[comm] })
		}
		ahead := facts.Filter(x.World(), func(rank int) bool { return extra(rank) >= 0 })
		if ahead.IsZero() || x.Disputes[comm] != nil {
			continue
		}
		behind := facts.Filter(x.World(), func(rank int) bool {
			n, member := x.TraceOfClass(rank).Started[comm]
			return member && n == fewest[comm]
		})
		eventOf := func(rank int) *snapshot.Event { return &x.TraceOfClass(rank).Collectives[extra(rank)] }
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
