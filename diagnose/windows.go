package diagnose

import (
	"fmt"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// engineEpochs lists the epochs that the engine holds of a rank.
func (a *analysis) engineEpochs(rank int) []string {
	var known snapshot.Trace
	for _, window := range a.Rank(rank).Queues.Windows {
		for _, e := range window.Epochs {
			if !e.Opening {
				e.Exclusive = a.IsExclusive(&e, e.Peers.Min())
				known.Epochs = append(known.Epochs, e)
			}
		}
	}
	return a.job.Epochs(&known, mostRequests)
}

// epochWait is what a one-sided call waits for.
type epochWait struct {
	// what completes "waits ...".
	what string
	// culprits are known to keep it waiting, in epochs that opener opened, on target.
	culprits snapshot.RankSet
	opener   string
	target   int
	advice   string
}

// epochWaitOf says what a rank's call waits for, as far as the engines tell.
func (a *analysis) epochWaitOf(rank int, w *proof.Wait) epochWait {
	epochs := a.AwaitedEpochs(rank, w)
	if len(epochs) == 0 {
		return epochWait{what: wording.Purpose(w.Call.Name)}
	}
	e := &epochs[0]
	switch holders := a.Holders(e); {
	case len(epochs) > 1:
		targets := e.Peers
		for _, other := range epochs {
			targets = targets.Union(other.Peers)
		}
		return epochWait{what: "for one of the locks on " + wording.Ranks(targets) + ", and holds the rest", advice: lockOrder}
	case !holders.IsZero():
		what := "for the lock on " + wording.Ranks(e.Peers)
		if e.Peers.IsZero() {
			what = "for a lock"
		}
		return epochWait{what + ", which " + wording.Ranks(holders) + wording.Agree(holders, " holds", " hold"), holders, commlib.WinLock, e.Peers.Min(),
			"Release the lock (MPI_Win_unlock) before any call that waits for a rank which needs it."}
	case e.Call == commlib.WinPost:
		if open := a.accessing(e, rank); !open.IsZero() {
			return epochWait{"for " + wording.Ranks(open) + " to call MPI_Win_complete", open, commlib.WinStart, rank,
				"Close the epoch of MPI_Win_start with MPI_Win_complete before any call that waits for its target."}
		}
	}
	return epochWait{what: wording.Purpose(w.Call.Name)}
}

const lockOrder = "Take the locks in the same order on every rank, or hold one at a time."

// accessing returns the origins of an exposure epoch that have started their access, and not completed it.
func (a *analysis) accessing(exposure *snapshot.Epoch, target int) snapshot.RankSet {
	var ranks []int
	for origin := range exposure.Peers.Intersect(a.World()).All() {
		if window := a.Rank(origin).WindowOf(exposure.WindowID); window != nil {
			for _, e := range window.Epochs {
				if e.Call == commlib.WinStart && !e.Opening && e.Peers.Contains(target) {
					ranks = append(ranks, origin)
				}
			}
		}
	}
	return snapshot.NewRankSet(ranks...)
}

// explainEpoch makes a finding name the ranks whose open epoch holds up a one-sided call.
func (a *analysis) explainEpoch(f *snapshot.Finding) {
	if !a.AnyRank(func(r *proof.Class) bool { return r.Queues.Windows > 0 }) {
		return
	}
	involved := snapshot.NewRankSet(f.Ranks...).Union(wording.RanksOf(f.Evidence)).Intersect(a.World())
	var first epochWait
	var call string
	var waiters []int
	for rank := range involved.All() {
		for i := range a.Rank(rank).Waits {
			w := &a.Rank(rank).Waits[i]
			found := a.epochWaitOf(rank, w)
			if call == "" && found.advice != "" {
				first, call = found, w.Call.Name
			}
			if w.Call.Name == call && found.what == first.what {
				waiters = append(waiters, rank)
			}
		}
	}
	if call == "" {
		return
	}
	ranks, culprits := snapshot.NewRankSet(waiters...), first.culprits.Intersect(involved)
	if culprits.IsZero() {
		f.Advice = first.advice
		return
	}
	f.Summary = fmt.Sprintf("%s in %s %s", wording.Subject(ranks, "waits", "wait"), call, first.what)
	if place := a.openedAt(culprits.Min(), first); place != "" && culprits.Len() == 1 {
		f.Summary += map[string]string{commlib.WinLock: " (taken at ", commlib.WinStart: " (started at "}[first.opener] + place + ")"
	}
	f.Summary += "."
	if calls := a.callNames(culprits); calls != "" {
		f.Summary += " " + wording.Subject(culprits, "is", "are") + " in " + calls + "."
	}
	f.Advice = first.advice
	if first.opener == commlib.WinLock && a.anyWait(culprits, func(w proof.ClassWait) bool { return w.Call.Name == commlib.WinLock }) {
		f.Advice = lockOrder
	}
	f.Advice += a.traceWould(culprits, "gives the line that opened the epoch")
}

// openedAt returns the line that opened a culprit's epoch, if the trace has just one that fits.
func (a *analysis) openedAt(rank int, wait epochWait) (place string) {
	t := a.Trace(rank)
	if t == nil {
		return ""
	}
	for _, e := range t.Epochs {
		fits := e.Call == wait.opener && (e.Peers.Contains(wait.target) || !a.InJob(wait.target))
		if e.Opening || (!fits && (e.Call != commlib.WinLockAll || wait.opener != commlib.WinLock)) {
			continue
		}
		if place != "" {
			return ""
		}
		place = wording.Line(e.File, e.Line)
	}
	return place
}
