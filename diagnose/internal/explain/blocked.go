package explain

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file explains waits outside MPI.

func (x *Explainer) blocked(c Cause) snapshot.Finding {
	f := snapshot.Finding{Evidence: x.fold(c.Culprits, x.describeWorker)}
	first := f.Evidence[0]
	f.Summary = wording.Subject(first.Ranks, "is ", "are ") + first.Text + atLine(first) + "."
	if x.ReadsNoLibrary() { // their stacks are all that there is to compare
		const most = 3
		for _, e := range f.Evidence[1:min(len(f.Evidence), most)] {
			f.Summary += " " + wording.Subject(e.Ranks, "is ", "are ") + e.Text + atLine(e) + "."
		}
	} else if rest := c.Culprits.Minus(first.Ranks); !rest.IsZero() {
		f.Summary += " " + wording.Subject(rest, "is", "are") + " blocked outside " + x.terms.Name + " too."
	}
	f.Advice = blockerAdvice(x.Rank(first.Ranks.Min()).Worker)
	if f.Advice == "" && x.ReadsNoLibrary() && len(f.Evidence) > 1 {
		f.Advice = "pdbg does not read this job's library, and goes by the stacks. If these lines wait for other ranks, look for a call that only some ranks make."
	}
	x.addChild(&f, x.Rank(first.Ranks.Min()))
	return f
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
		return "With num_workers=0 the dataset runs in the rank itself, which tells whether the workers' fork is to blame."
	case b.Kind == snapshot.BlockerUnit && b.Thread == t.ID:
		return "This I/O statement runs inside another on the same unit, as when a function in a print list prints. Call the function first."
	case b.Kind == snapshot.BlockerMutex && b.Thread == t.ID:
		return "The thread takes a mutex that it has not released. Look for a path without an unlock, or a call made with the mutex held."
	case b.Kind == snapshot.BlockerChild:
		return "If the child's output goes to a pipe, read that before waiting for it."
	case b.Kind == snapshot.BlockerFile && t.State == snapshot.StateIO:
		return "Check the file system that holds the file."
	}
	return ""
}

func (x *Explainer) heldLock(c Cause, d detect.HeldLock) snapshot.Finding {
	f := snapshot.Finding{Cycle: d.Path, Evidence: x.evidence(c.Culprits, nil)}
	if d.Holder == nil {
		e := x.describeWorker(d.Rank)
		f.Summary = fmt.Sprintf("Rank %d is %s%s. %s", d.Rank, e.Text, atLine(e), x.waitOnEachOther(c, d.Path))
		f.Advice = "A rank waits in " + x.terms.Name + " before it does what another needs outside it. Release the lock, or serve the other end, before that call."
		return f
	}
	r, kind := x.Rank(d.Rank).Rank, d.Waiter.Blocker.Kind
	f.Summary = fmt.Sprintf("Rank %d holds %s in %s%s, and another of its threads waits for that%s. %s", d.Rank, wording.Lock(kind),
		d.Holder.Call.Name, atLine(x.job.Thread(r, d.Holder)), atLine(x.job.Thread(r, d.Waiter)), x.waitOnEachOther(c, d.Path))
	f.Advice = "Release it before the call, so that the other thread can do its part."
	if kind == snapshot.BlockerGIL {
		f.Advice = "The binding that makes this call must release the GIL around it, as with ctypes.CDLL or pybind11's gil_scoped_release."
	}
	return f
}

// lockDetails lists the threads of a waiting rank that wait for a lock.
func (x *Explainer) lockDetails(r *proof.Rank) (lines []string) {
	for i := range r.Threads {
		if t := &r.Threads[i]; t.Blocker != nil && t.Call == nil && wording.Lock(t.Blocker.Kind) != "" && len(lines) < mostRequests {
			e := x.job.Thread(r.Rank, t)
			lines = append(lines, "another thread: "+e.Text+"  "+wording.Line(e.File, e.Line))
		}
	}
	return slices.Compact(lines)
}
