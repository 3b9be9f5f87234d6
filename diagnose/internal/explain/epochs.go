package explain

import (
	"fmt"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// engineEpochs lists the epochs that the engine holds of a rank.
func (x *Explainer) engineEpochs(rank int) []string {
	var known snapshot.Trace
	for _, window := range x.Rank(rank).Queues.Windows {
		for _, e := range window.Epochs {
			if !e.Opening {
				e.Exclusive = x.IsExclusive(&e, e.Peers.Min())
				known.Epochs = append(known.Epochs, e)
			}
		}
	}
	return x.job.Epochs(&known, mostRequests)
}

// purpose completes "waits ..." for a one-sided call. It is empty for others.
func (x *Explainer) purpose(rank int, w *proof.Wait) string {
	if e, ok := x.EpochWaitOf(rank, w); ok {
		return forEpoch(e)
	}
	return wording.Purpose(w.Call.Name)
}

func forEpoch(e facts.EpochWait) string {
	holds := ", which " + wording.Ranks(e.Holders) + wording.Agree(e.Holders, " holds", " hold")
	switch {
	case e.Opener == commlib.WinStart:
		return "for " + wording.Ranks(e.Holders) + " to call MPI_Win_complete"
	case e.Holders.IsZero():
		return "for one of the locks on " + wording.Ranks(e.Targets) + ", holding the rest"
	case e.Targets.IsZero():
		return "for a lock" + holds
	}
	return "for the lock on " + wording.Ranks(e.Targets) + holds
}

func (x *Explainer) openEpoch(c Cause, d detect.OpenEpoch) snapshot.Finding {
	f := snapshot.Finding{Evidence: x.evidenceOf(c.Culprits, x.Stuck(c.Trouble))}
	opened := " (taken at "
	switch {
	case d.Opener == commlib.WinStart:
		opened, f.Advice = " (started at ", "Close the epoch of MPI_Win_start with MPI_Win_complete before any call that waits for its target."
	case d.Holders.IsZero(), x.AnyWait(d.Holders, func(w proof.ClassWait) bool { return w.Call.Name == commlib.WinLock }):
		f.Advice = "Take the locks in the same order on every rank, or hold one at a time."
	default:
		f.Advice = "Release the lock (MPI_Win_unlock) before any call that waits for a rank which needs it."
	}
	f.Advice += x.traceWould(d.Holders, "gives the line that opened the epoch")
	f.Summary = fmt.Sprintf("%s in %s %s%s.%s", wording.Subject(d.Waiting, "waits", "wait"), d.Call, forEpoch(d.EpochWait),
		wording.Around(opened, x.openedAt(d.EpochWait), ")"), wording.Around(" "+wording.Subject(d.Holders, "is", "are")+" in ", x.callNames(d.Holders), "."))
	return f
}

// openedAt returns the line that opened the epoch, if it has one holder, whose trace has just one that fits.
func (x *Explainer) openedAt(wait facts.EpochWait) (place string) {
	if wait.Holders.Len() != 1 || x.Trace(wait.Holders.Min()) == nil {
		return ""
	}
	for _, e := range x.Trace(wait.Holders.Min()).Epochs {
		fits := e.Call == wait.Opener && (e.Peers.Contains(wait.Targets.Min()) || wait.Targets.IsZero())
		if e.Opening || (!fits && (e.Call != commlib.WinLockAll || wait.Opener != commlib.WinLock)) {
			continue
		}
		if place != "" {
			return ""
		}
		place = wording.Line(e.File, e.Line)
	}
	return place
}
