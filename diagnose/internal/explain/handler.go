package explain

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// stuckInHandler returns the thread of a rank that has stayed in the handler of a fatal
// signal, or nil. Some run-times pass through such handlers all the time.
func (x *Explainer) stuckInHandler(rank int) *snapshot.Thread {
	r := x.Rank(rank)
	for i := range r.Threads {
		t := &r.Threads[i]
		if t.Handling == nil || r.Moved {
			continue
		}
		if !x.LookedTwice() && t.Wait == snapshot.WaitFutex {
			return t
		}
		if slices.ContainsFunc(x.EarlierThreads(rank), func(then snapshot.Thread) bool {
			earlier := snapshot.Job{Stacks: x.job.Earlier.Stacks}
			return then.ID == t.ID && then.Handling != nil && *then.Handling == *t.Handling &&
				(t.Call != nil || slices.Equal(earlier.Frames(&then), x.job.Frames(t)))
		}) {
			return t
		}
	}
	return nil
}

// CrashInHandler explains the ranks that have crashed without ending.
func (x *Explainer) CrashInHandler() (snapshot.Finding, bool) {
	handling := x.Where(func(r *proof.Class) bool { return r.InHandler })
	ranks := snapshot.NewRankSet(slices.DeleteFunc(handling.Slice(), func(rank int) bool { return x.stuckInHandler(rank) == nil })...)
	if ranks.IsZero() {
		return snapshot.Finding{}, false
	}
	t, r := x.stuckInHandler(ranks.Min()), x.Rank(ranks.Min())
	struck, fault := x.faultSite(t), &snapshot.Failure{Signal: t.Handling.Signal, Address: t.Handling.Address}
	f := x.finding(snapshot.Crash, ranks)
	f.Summary = wording.Subject(snapshot.NewRankSet(ranks.Min()), "crashed", "") + bySignal(fault) + struck.Text + atLine(struck) +
		", and is stuck in its signal handler, " + x.inHandler(r, t).Text + "."
	if rest := ranks.Minus(snapshot.NewRankSet(ranks.Min())); !rest.IsZero() {
		f.Summary += " " + wording.Subject(rest, "is", "are") + " stuck in a handler too."
	}
	f.Evidence = x.fold(ranks, func(rank int) snapshot.Evidence {
		t := x.stuckInHandler(rank)
		e, now := x.faultSite(t), x.inHandler(x.Rank(rank), t)
		e.Text, e.Details = t.Handling.Signal+e.Text, []string{"the handler: " + now.Text + "  " + wording.Place(now.File, now.Line, now.Function)}
		return e
	})
	f.Advice = "The first signal is the fault to mend. A handler must not allocate, print or call " + x.terms.Name + ": let it write and then call _exit."
	f.Waiting = x.Where(func(other *proof.Class) bool { return len(other.Waits) > 0 }).Minus(ranks)
	f.Proven = x.SleepsForGood(x.Rank(ranks.Min())) || len(x.ProvenKnots()) > 0
	return x.withOddNodes(f, ranks), true
}

// outermostSignal returns the index of the frame that returns from the first handler.
func outermostSignal(frames []snapshot.Frame) int {
	for i, f := range slices.Backward(frames) {
		if f.Signal {
			return i
		}
	}
	return -1
}

// faultSite says where the signal struck. Its text is like " in free".
func (x *Explainer) faultSite(t *snapshot.Thread) snapshot.Evidence {
	frames := x.job.Frames(t)
	frames = frames[outermostSignal(frames)+1:]
	at := commlib.UserFrame(frames)
	if at < 0 {
		return snapshot.Evidence{}
	}
	e := wording.EvidenceAt(frames[at])
	if at > 0 {
		e.Text = " in " + wording.Name(cmp.Or(commlib.Via(frames, at), wording.Function(frames[at-1])))
	}
	return e
}

// inHandler says what the handler does, and where if that is the user's code.
func (x *Explainer) inHandler(r *proof.Rank, t *snapshot.Thread) snapshot.Evidence {
	frames := x.job.Frames(t)
	frames = frames[:max(0, outermostSignal(frames))]
	var e snapshot.Evidence
	if at := commlib.UserFrame(frames); at >= 0 {
		e = wording.EvidenceAt(frames[at])
	} else if len(frames) > 0 {
		e.Function = wording.Function(frames[len(frames)-1])
	}
	e.Text = x.job.Activity(r.Rank, t)
	if t.Call != nil && !t.Call.Callback {
		e.Text = "in " + t.Call.Name
	}
	return e
}
