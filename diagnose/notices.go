package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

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

// checked reports whether the job ran under `pdbg run --check`.
func (a *analysis) checked() bool {
	return a.AnyRank(func(r *proof.Class) bool { return r.Queues.Checked })
}

// mistakes are the errors that need not hang a job.
func (a *analysis) mistakes() []snapshot.Finding {
	return slices.Concat(a.disputeWarnings(), a.unevenCounts(), a.sidesDiffer(), a.mistyped(), a.leftOpen(), a.neverReceived())
}

// byLine makes a finding of the notices of a kind that come from each line.
func (a *analysis) byLine(kind snapshot.NoticeKind, explain func(snapshot.RankSet, *snapshot.Notice) snapshot.Finding) (findings []snapshot.Finding) {
	type site struct {
		call, file string
		line       int
	}
	var sites []site
	noticed := map[site]map[int]*snapshot.Notice{}
	for rank := range a.Len() {
		for _, n := range noticesOf(a.Trace(rank), kind) {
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
		f.Evidence = a.fold(ranks, func(rank int) snapshot.Evidence { return a.noticeRow(noticed[s][rank]) })
		findings = append(findings, f)
	}
	return findings
}

func (a *analysis) noticeRow(n *snapshot.Notice) snapshot.Evidence {
	return snapshot.Evidence{Text: a.job.Event(&n.Event), File: n.File, Line: n.Line, Function: n.Function}
}

func (a *analysis) leftOpen() []snapshot.Finding {
	return a.byLine(snapshot.NoticeLeftOpen, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
		f := a.finding(snapshot.LeftOpen, ranks)
		what := "the request of an " + n.Call
		f.Advice = "Every request needs a wait, or a test that succeeds. Cancel a receive that nothing will match, and then wait for it."
		switch {
		case commlib.IsTransfer(n.Call):
			what, f.Advice = "the epoch of an "+n.Call, "A transfer between fences is finished only by the next MPI_Win_fence."
		case commlib.CallOf(n.Call).Object == commlib.Window:
			what, f.Advice = "the epoch of an "+n.Call, "Close it first, with MPI_Win_unlock, MPI_Win_complete or MPI_Win_wait."
		}
		f.Summary = fmt.Sprintf("%s %s with %s%s still open.", wording.Subject(ranks, "called", "called"), n.Text, what, around(" (", wording.Line(n.File, n.Line), ")"))
		return f
	})
}

func (a *analysis) sidesDiffer() []snapshot.Finding {
	return a.byLine(snapshot.NoticeSidesDiffer, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
		f := a.finding(snapshot.CollectiveMismatch, ranks)
		f.Summary = fmt.Sprintf("In %s, %s gave %s for one side of the exchange and %s for the other.", n.Call, wording.Ranks(ranks), n.Text, wording.Data(n.Count, n.Datatype))
		f.Advice = "Both counts are those of one member's share, and the two datatypes must hold the same basic types."
		return f
	})
}

// notANumber names the ranks that were the first to give a reduction a NaN.
func (a *analysis) notANumber() []snapshot.Finding {
	var earliest *snapshot.Notice
	first := map[int]*snapshot.Notice{}
	for rank := range a.Len() {
		for _, n := range noticesOf(a.Trace(rank), snapshot.NoticeNaN) {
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
	f := a.finding(snapshot.NotANumber, ranks)
	f.Summary = fmt.Sprintf("%s %s a NaN%s.", wording.Subject(ranks, "gave", "gave"), earliest.Call, atLine(a.noticeRow(earliest)))
	f.Evidence = a.fold(ranks, func(rank int) snapshot.Evidence { return a.noticeRow(first[rank]) })
	f.Advice = "A reduction passes it on to other ranks, and every comparison with it is false, so a loop that tests for convergence may never end."
	return []snapshot.Finding{f}
}

func (a *analysis) mistyped() (findings []snapshot.Finding) {
	seen := map[[2]snapshot.Posting]bool{}
	for rank := range a.Len() {
		t := a.Trace(rank)
		for i := 0; t != nil && i < len(t.Mistyped) && len(findings) < mostOfKind; i++ {
			sent, received := &t.Mistyped[i].Sent, &t.Mistyped[i].Received
			lines := [2]snapshot.Posting{sent.Posting, received.Posting}
			if seen[lines] {
				continue
			}
			seen[lines] = true
			f := a.finding(snapshot.TypeMismatch, snapshot.NewRankSet(rank, sent.Peer))
			f.Summary = fmt.Sprintf("Rank %d sent %s with tag %d, but rank %d received that as %s.", rank, sent.Signature, sent.Tag, sent.Peer, received.Signature)
			f.Evidence = []snapshot.Evidence{
				{Ranks: snapshot.NewRankSet(rank), Text: "sent " + sent.Signature + " on " + a.job.CommName(sent.CommID, sent.Comm), File: sent.File, Line: sent.Line},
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
func (a *analysis) unevenCounts() (findings []snapshot.Finding) {
	if a.AnyRank(func(r *proof.Class) bool {
		return r.Phase != snapshot.PhaseFinalized || !r.Queues.Counted
	}) {
		return nil
	}
	fewest := map[string]int64{}
	for i := range a.Len() {
		for comm, n := range a.Trace(i).Started {
			if least, seen := fewest[comm]; !seen || n < least {
				fewest[comm] = n
			}
		}
	}
	for _, comm := range slices.Sorted(maps.Keys(fewest)) {
		extra := func(rank int) int {
			return slices.IndexFunc(a.Trace(rank).Collectives, func(e snapshot.Event) bool { return e.CommID == comm && e.Number > fewest[comm] })
		}
		ahead := filter(a.World(), func(rank int) bool { return extra(rank) >= 0 })
		if ahead.IsZero() || a.Disputes[comm] != nil {
			continue
		}
		behind := filter(a.World(), func(rank int) bool {
			n, member := a.Trace(rank).Started[comm]
			return member && n == fewest[comm]
		})
		eventOf := func(rank int) *snapshot.Event { return &a.Trace(rank).Collectives[extra(rank)] }
		e := eventOf(ahead.Min())
		f := a.finding(snapshot.MissingParticipant, behind)
		f.Summary = fmt.Sprintf("%s the %s that %s made on %s.", wording.Subject(behind, "never called", "never called"), e.Call, wording.Ranks(ahead), a.job.CommName(comm, e.Comm))
		f.Evidence = a.fold(ahead, func(rank int) snapshot.Evidence { return a.noticeRow(&snapshot.Notice{Event: *eventOf(rank)}) })
		f.Advice = "The job ended only because that call did not wait. Every member must make every collective."
		findings = append(findings, f)
	}
	return findings
}

// noticeDetails gives a rank's last MPI error, and a receive that it took for a message.
func (a *analysis) noticeDetails(r *proof.Rank) (lines []string) {
	for _, n := range noticesOf(r.Queues.Trace, snapshot.NoticeFailed) {
		lines = append(lines, "last MPI error: "+wording.Error(n.Text)+", in "+a.job.Event(&n.Event)+a.job.Posted(n.Posting))
	}
	for _, n := range noticesOf(r.Queues.Trace, snapshot.NoticeNullSource) {
		lines = append(lines, "its last "+n.Call+" was from MPI_PROC_NULL, and so got no message"+a.job.Posted(n.Posting))
	}
	return lines
}

// forcedWait returns a call of the ranks that waits because pdbg has made it synchronous, or nil.
func (a *analysis) forcedWait(ranks snapshot.RankSet) (rank int, w *proof.Wait) {
	for rank := range ranks.All() {
		t := a.Trace(rank)
		if t == nil || len(a.Class(rank).Waits) == 0 {
			continue
		}
		w := &a.Rank(rank).Waits[0]
		standard := slices.ContainsFunc(w.Sends, func(op *snapshot.Op) bool { return op.Mode == snapshot.ModeStandard })
		if e := a.tracedCollective(rank); (t.StrictSends && standard && w.Class != commlib.Exchange) || (e != nil && e.Forced && w.Class == commlib.Collective) {
			return rank, w
		}
	}
	return proof.NoRank, nil
}

// explainForced says that a hang needs a call which pdbg has made wait.
func (a *analysis) explainForced(f *snapshot.Finding, ranks snapshot.RankSet) {
	rank, w := a.forcedWait(ranks)
	if w == nil {
		return
	}
	flag, otherwise := "--strict-sends", "Without it MPI may buffer a small message, and the job go on."
	if a.checked() {
		flag = "--check"
	}
	if w.Class.IsCollective() {
		otherwise = "Without it the call may return early, and the job go on."
	}
	f.Summary += fmt.Sprintf(" It is %s that makes rank %d's %s wait. %s", flag, rank, w.Call.Name, otherwise)
}

// heldBack reports whether the message of a near miss holds up its sender only because
// of --strict-sends. The one that is awaited may then be the next to be sent.
func (a *analysis) heldBack(m nearMiss) bool {
	_, w := a.forcedWait(snapshot.NewRankSet(m.message.Peer))
	return w != nil && !w.Class.IsCollective() && a.holdsUpSender(m.rank, m.message)
}
