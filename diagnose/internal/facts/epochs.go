package facts

import (
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// EpochWait is a one-sided call that waits for the epochs of others.
type EpochWait struct {
	// Opener is the call that opens those: MPI_Win_lock or MPI_Win_start.
	Opener string
	// Targets are the ranks whose window is at stake.
	Targets snapshot.RankSet
	// Holders are known to keep it waiting. They are unknown if it has asked for several locks.
	Holders snapshot.RankSet
}

// EpochWaitOf returns what a rank's call waits for, if the engines tell.
func (j *Job) EpochWaitOf(rank int, w *proof.Wait) (EpochWait, bool) {
	epochs := j.AwaitedEpochs(rank, w)
	if len(epochs) == 0 {
		return EpochWait{}, false
	}
	e := &epochs[0]
	switch holders := j.Holders(e); {
	case len(epochs) > 1:
		targets := e.Peers
		for _, other := range epochs {
			targets = targets.Union(other.Peers)
		}
		return EpochWait{Opener: commlib.WinLock, Targets: targets}, true
	case !holders.IsZero():
		return EpochWait{commlib.WinLock, e.Peers, holders}, true
	case e.Call == commlib.WinPost:
		open := j.accessing(e, rank)
		return EpochWait{commlib.WinStart, snapshot.NewRankSet(rank), open}, !open.IsZero()
	}
	return EpochWait{}, false
}

// accessing returns the origins of an exposure epoch that have started their access, and not completed it.
func (j *Job) accessing(exposure *snapshot.Epoch, target int) snapshot.RankSet {
	var ranks []int
	for origin := range exposure.Peers.Intersect(j.World()).All() {
		if window := j.Rank(origin).WindowOf(exposure.WindowID); window != nil {
			for _, e := range window.Epochs {
				if e.Call == commlib.WinStart && !e.Opening && e.Peers.Contains(target) {
					ranks = append(ranks, origin)
				}
			}
		}
	}
	return snapshot.NewRankSet(ranks...)
}
