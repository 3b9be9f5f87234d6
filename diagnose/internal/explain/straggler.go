package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

func (x *Explainer) straggler(c Cause) snapshot.Finding {
	ranks, waiters := c.Culprits, x.Stuck(c.Trouble).Minus(c.Culprits)
	var f snapshot.Finding
	f.Evidence = x.fold(ranks, x.describeWorker)
	doing := "not waiting in " + x.terms.Name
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
			wording.Agree(ranks, "it", "them"), x.callNames(waiters))
	}
	f.Summary += "."
	halted := ranks.Minus(x.Halted()).IsZero()
	if halted {
		f.Summary += x.haltedProcess(ranks)
	}
	// The straggler may yet send the right message, so a near miss is only a hint.
	f.Evidence = append(f.Evidence, x.evidence(waiters, func(rank int) []string {
		if miss, ok := x.NearMiss(rank); ok && miss.Kind != snapshot.SourceMismatch {
			return x.missDetails(miss)
		}
		return nil
	})...)
	f.Advice = "If that takes longer than it should, look there for an endless loop, a lock or slow I/O. Otherwise the job is only out of balance."
	switch r := x.Rank(ranks.Min()); {
	case r.Frozen:
		f.Advice = "Its cgroup is frozen, as by `docker pause` or a scheduler that has suspended the job. It goes on once that is thawed."
	case r.Debugged:
		f.Advice = "pdbg's debugger holds it, so that is no fault of the job's. `continue` or `detach` lets it go on."
	case r.State == snapshot.StateStopped:
		f.Advice = "A signal or a debugger stopped it. Resume it with kill -CONT, or detach the debugger."
	case halted:
		f.Advice = "Check the file system or the device on that node, and the kernel's log (dmesg)."
	case r.Worker == nil:
	case r.Worker.Call != nil && commlib.ClassOf(r.Worker.Call.Name) == commlib.Device:
		f.Advice = "pdbg cannot see what a GPU is running. It may be a long kernel or, between the GPUs of one node, an operation that lacks its counterpart."
	case r.Worker.Blocker != nil:
		f.Advice = blockerAdvice(r.Worker)
		x.addChild(&f, r)
	case x.stayedInTransfer(ranks.Min()):
		f.Summary += " " + r.Worker.Call.Name + " should not wait for other ranks, and yet it was there at both looks."
		f.Advice = "Check the buffer, count and datatype of that call: a library may try a transfer from a bad address for ever."
	}
	return f
}

// stayedInTransfer reports whether a rank spent both looks in a call that only starts a transfer.
func (x *Explainer) stayedInTransfer(rank int) bool {
	r := x.Rank(rank)
	call := r.Worker.Call
	if call == nil || call.Callback || !commlib.IsTransfer(call.Name) || !x.LookedTwice() {
		return false
	}
	return slices.ContainsFunc(x.EarlierThreads(rank), func(then snapshot.Thread) bool {
		return then.ID == r.Worker.ID && then.Call != nil && then.Call.Name == call.Name && then.Call.Line == call.Line
	})
}

// describeWorker says what the thread that holds others up is doing.
func (x *Explainer) describeWorker(rank int) snapshot.Evidence {
	r := x.Rank(rank)
	worker := cmp.Or(r.Worker, r.Sleeper)
	if worker == nil {
		return x.job.Rank(r.Rank)
	}
	f := x.job.ProgramFrame(worker)
	e := snapshot.Evidence{Text: x.job.Activity(r.Rank, worker), File: f.File, Line: f.Line, Function: f.Function}
	if len(r.Waits) > 0 {
		e.Text += " on another thread"
		e.Details = []string{"while one thread waits in " + r.Waits[0].Call.Name}
	}
	e.Details = slices.Concat(e.Details, x.job.Holders(r.Rank, worker), childDetails(worker), x.epochDetails(rank))
	return e
}

func (x *Explainer) unseenPeer(c Cause, d detect.Unseen) snapshot.Finding {
	ranks, waiters := d.Unread, x.Stuck(c.Trouble)
	var f snapshot.Finding
	waits := wording.Subject(waiters, "waits", "wait") + " in " + x.callNames(waiters)
	if !ranks.IsZero() {
		f.Summary = fmt.Sprintf("%s for %s, which could not be read.", waits, wording.Ranks(ranks))
		f.Evidence = append(x.evidence(ranks, nil), x.evidence(waiters, nil)...)
		f.Advice = "Run pdbg doctor to see what stands in the way."
		return f
	}
	jobs := map[string]bool{}
	for rank := range waiters.All() {
		for _, w := range x.Rank(rank).Waits {
			for _, op := range slices.Concat(w.Sends, w.Receives, w.Probes) {
				if op.PeerJob != "" {
					jobs["job "+op.PeerJob] = true
				}
			}
		}
	}
	f.Summary = waits + " for a process outside this job."
	if len(jobs) > 0 {
		f.Summary = waits + " for " + wording.List(slices.Sorted(maps.Keys(jobs)), 3) + "."
	}
	f.Evidence = x.evidence(waiters, nil)
	f.Advice = "Look at the other job too: pdbg dump takes several targets."
	return f
}
