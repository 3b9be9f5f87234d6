package diagnose

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file explains waits outside MPI.

// allBlocked reports whether every rank that is left is blocked outside MPI.
func (a *analysis) allBlocked() bool {
	return a.AnyRank(func(r *proof.Class) bool { return r.Blocked }) &&
		!a.AnyRank(func(r *proof.Class) bool { return !r.Blocked && r.State != snapshot.StateExited })
}

// blocked explains the blocked ranks that no finding accounts for.
func (a *analysis) blocked(explained []bool) []snapshot.Finding {
	all := a.Where(func(r *proof.Class) bool { return r.Blocked }).Slice()
	ranks := snapshot.NewRankSet(slices.DeleteFunc(all, func(rank int) bool { return explained[rank] })...)
	if ranks.IsZero() {
		return nil
	}
	f := a.finding(snapshot.Blocked, ranks)
	f.Evidence = a.fold(ranks, a.describeWorker)
	first := f.Evidence[0]
	f.Summary = wording.Subject(first.Ranks, "is ", "are ") + first.Text + atLine(first) + "."
	if rest := ranks.Minus(first.Ranks); !rest.IsZero() {
		f.Summary += " " + wording.Subject(rest, "is", "are") + " blocked outside MPI too."
	}
	f.Advice = blockerAdvice(a.Rank(first.Ranks.Min()).Worker)
	return []snapshot.Finding{f}
}

func atLine(e snapshot.Evidence) string {
	if e.File == "" {
		return ""
	}
	return ", at " + wording.Line(e.File, e.Line)
}

// blockerAdvice is empty where the evidence suggests nothing.
func blockerAdvice(t *snapshot.Thread) string {
	switch b := t.Blocker; {
	case b.Kind == snapshot.BlockerInput:
		return "Launchers give standard input to rank 0 at most, and a batch job has none. Read a file instead."
	case b.Kind == snapshot.BlockerPrompt:
		return "Remove the breakpoint() or pdb.set_trace() on that line: a rank has no terminal."
	case b.Kind == snapshot.BlockerLoader:
		return "See what the loader's workers do: they are the rank's children. With num_workers=0 the dataset runs in the rank, where pdbg shows its line."
	case b.Kind == snapshot.BlockerUnit && b.Thread == t.ID:
		return "This I/O statement runs inside another on the same unit, as when a function in a print list prints. Call the function first."
	case b.Kind == snapshot.BlockerMutex && b.Thread == t.ID:
		return "The thread takes a mutex that it has not released. Look for a path without an unlock, or a call made with the mutex held."
	case b.Kind == snapshot.BlockerChild:
		return "See what the child does. If its output goes to a pipe, read that before waiting for it."
	case b.Kind == snapshot.BlockerFile && t.State == snapshot.StateIO:
		return "Check the file system that holds the file."
	}
	return ""
}

// explainHeldLock says, before a finding's summary, that one of its ranks waits in MPI
// while it holds something that is needed.
func (a *analysis) explainHeldLock(f *snapshot.Finding) {
	for _, rank := range f.Ranks {
		if c := a.Class(rank); !c.HasBlocker && !c.Blocked {
			continue
		}
		r := a.Rank(rank)
		if a.BlockedOn(r) != proof.NoRank {
			e := a.describeWorker(rank)
			f.Summary = fmt.Sprintf("Rank %d is %s%s. %s", rank, e.Text, atLine(e), f.Summary)
			f.Advice = "A rank waits in MPI before it does what another needs outside it. Release the lock, or serve the other end, before that call."
			return
		}
		for i := range r.Threads {
			t := &r.Threads[i]
			holder := wording.Holder(r.Rank, t)
			if holder == nil || wording.Lock(t.Blocker.Kind) == "" || !slices.ContainsFunc(r.Waits, func(w proof.Wait) bool { return w.ID == holder.ID }) {
				continue
			}
			f.Summary = fmt.Sprintf("Rank %d holds %s in %s%s, and another of its threads waits for that%s. %s", rank, wording.Lock(t.Blocker.Kind),
				holder.Call.Name, atLine(a.job.Thread(r.Rank, holder)), atLine(a.job.Thread(r.Rank, t)), f.Summary)
			f.Advice = "Release it before the call, so that the other thread can do its part."
			if t.Blocker.Kind == snapshot.BlockerGIL {
				f.Advice = "The binding that makes this call must release the GIL around it, as with ctypes.CDLL or pybind11's gil_scoped_release."
			}
			return
		}
	}
}

// lockDetails lists the threads of a waiting rank that wait for a lock.
func (a *analysis) lockDetails(r *proof.Rank) (lines []string) {
	for i := range r.Threads {
		if t := &r.Threads[i]; t.Blocker != nil && t.Call == nil && wording.Lock(t.Blocker.Kind) != "" && len(lines) < mostRequests {
			e := a.job.Thread(r.Rank, t)
			lines = append(lines, "another thread: "+e.Text+"  "+wording.Line(e.File, e.Line))
		}
	}
	return slices.Compact(lines)
}
