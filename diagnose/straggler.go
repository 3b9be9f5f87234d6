package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// stragglers finds what holds up the waiting ranks that are not stuck for good.
func (a *analysis) stragglers(suspect, explained []bool) []cause {
	var start, workers, hidden []node
	for rank := range a.Len() {
		r := a.Class(rank)
		stoppedInMPI := r.State == snapshot.StateStopped && r.Call != nil
		if (len(r.Waits) > 0 && !suspect[rank] && !explained[rank]) || stoppedInMPI {
			start = append(start, node(rank))
		}
	}
	waitgraph.Flood(start, a.Awaited, func(n node) bool {
		switch a.Nodes[n].Meaning {
		case proof.WorkerNode:
			workers = append(workers, n)
		case proof.UnseenNode:
			hidden = append(hidden, n)
		}
		return !suspect[n]
	})
	var causes []cause
	if len(workers) > 0 {
		causes = append(causes, cause{a.straggler(workers), workers})
	}
	if len(hidden) > 0 {
		causes = append(causes, cause{a.unseenPeer(hidden), hidden})
	}
	return causes
}

func (a *analysis) straggler(workers []node) snapshot.Finding {
	ranks := a.owners(workers)
	waiters := a.directWaiters(workers).Minus(ranks)
	f := a.finding(snapshot.Straggler, ranks)
	f.Evidence = a.fold(ranks, a.describeWorker)
	doing := "not waiting in MPI"
	if first := f.Evidence[0]; !slices.ContainsFunc(f.Evidence, func(e snapshot.Evidence) bool { return e.Text != first.Text }) {
		doing = first.Text
		if len(f.Evidence) == 1 && first.File != "" {
			if strings.Contains(doing, ",") {
				doing += ","
			}
			doing += " at " + wording.Line(first.File, first.Line)
		}
	}
	f.Summary = wording.Subject(ranks, "is ", "are ") + doing
	if !waiters.IsZero() {
		f.Summary += fmt.Sprintf(", while %s %s for %s in %s", wording.Ranks(waiters), wording.Agree(waiters, "waits", "wait"),
			wording.Agree(ranks, "it", "them"), a.callNames(waiters))
	}
	f.Summary += "."
	// The straggler may yet send the right message, so a near miss is only a hint.
	f.Evidence = append(f.Evidence, a.evidence(waiters, func(rank int) []string {
		if miss, ok := a.nearMiss(rank); ok && miss.kind != snapshot.SourceMismatch {
			return a.missDetails(miss)
		}
		return nil
	})...)
	f.Advice = "If that takes longer than it should, look there for an endless loop, a lock or slow I/O. Otherwise the job is only out of balance."
	switch r := a.Rank(ranks.Min()); {
	case r.Frozen:
		f.Advice = "Its cgroup is frozen, as by `docker pause` or a scheduler that has suspended the job. It goes on once that is thawed."
	case r.State == snapshot.StateStopped:
		f.Advice = "A signal or a debugger stopped it. Resume it with kill -CONT, or detach the debugger."
	case r.Worker == nil:
	case r.Worker.Blocker != nil:
		f.Advice = blockerAdvice(r.Worker)
	case a.stayedInTransfer(ranks.Min()):
		f.Summary += " " + r.Worker.Call.Name + " should not wait for other ranks, and yet it was there at both looks."
		f.Advice = "Check the buffer, count and datatype of that call: a library may try a transfer from a bad address for ever."
	}
	return f
}

// stayedInTransfer reports whether a rank spent both looks in a call that only starts a transfer.
func (a *analysis) stayedInTransfer(rank int) bool {
	r := a.Rank(rank)
	call := r.Worker.Call
	if call == nil || call.Callback || !commlib.IsTransfer(call.Name) || !a.LookedTwice() {
		return false
	}
	return slices.ContainsFunc(a.EarlierThreads(rank), func(then snapshot.Thread) bool {
		return then.ID == r.Worker.ID && then.Call != nil && then.Call.Name == call.Name && then.Call.Line == call.Line
	})
}

// describeWorker says what the thread that holds others up is doing.
func (a *analysis) describeWorker(rank int) snapshot.Evidence {
	r := a.Rank(rank)
	if r.Worker == nil {
		return a.job.Rank(r.Rank)
	}
	f := a.job.ProgramFrame(r.Worker)
	e := snapshot.Evidence{Text: a.job.Activity(r.Rank, r.Worker), File: f.File, Line: f.Line, Function: f.Function}
	if len(r.Waits) > 0 {
		e.Text += " on another thread"
		e.Details = []string{"while one thread waits in " + r.Waits[0].Call.Name}
	}
	e.Details = slices.Concat(e.Details, a.job.Holders(r.Rank, r.Worker), a.epochDetails(rank))
	return e
}

func (a *analysis) unseenPeer(hidden []node) snapshot.Finding {
	ranks, waiters := a.owners(hidden), a.directWaiters(hidden)
	waits := wording.Subject(waiters, "waits", "wait") + " in " + a.callNames(waiters)
	if !ranks.IsZero() {
		f := a.finding(snapshot.UnseenPeer, ranks)
		f.Summary = fmt.Sprintf("%s for %s, which could not be read.", waits, wording.Ranks(ranks))
		f.Evidence = append(a.evidence(ranks, nil), a.evidence(waiters, nil)...)
		f.Advice = "Run pdbg doctor to see what stands in the way."
		return f
	}
	jobs := map[string]bool{}
	for rank := range waiters.All() {
		for _, w := range a.Rank(rank).Waits {
			for _, op := range slices.Concat(w.Sends, w.Receives, w.Probes) {
				if op.PeerJob != "" {
					jobs["job "+op.PeerJob] = true
				}
			}
		}
	}
	f := a.finding(snapshot.UnseenPeer, waiters)
	f.Summary = waits + " for a process outside this job."
	if len(jobs) > 0 {
		f.Summary = waits + " for " + wording.List(slices.Sorted(maps.Keys(jobs)), 3) + "."
	}
	f.Evidence = a.evidence(waiters, nil)
	f.Advice = "Look at the other job too: pdbg dump takes several targets."
	return f
}
