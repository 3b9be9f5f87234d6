package proof

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// lock is that of one rank's part of a window, or with NoRank of all parts.
type lock struct {
	window string
	target int
}

// holders are the ranks that hold a lock.
type holders struct{ all, exclusive []int }

// lockWait is what the ranks that ask for one lock in one way have in common.
type lockWait struct {
	lock
	exclusive bool
}

// locks is who holds the locks of a job's windows.
type locks struct {
	held map[lock]*holders
	// exclusiveIn has the holders of any exclusive lock, by window.
	exclusiveIn map[string][]int
	waits       map[lockWait]*SharedWait
}

// WindowOf returns what the engine holds of a rank's window, or nil.
func (r *Rank) WindowOf(id string) *snapshot.Window {
	if i := slices.IndexFunc(r.Queues.Windows, func(w snapshot.Window) bool { return w.ID == id }); i >= 0 {
		return &r.Queues.Windows[i]
	}
	return nil
}

// AwaitedEpochs returns the epoch that a one-sided call opens or closes, if the engine
// shows it and no transfer can hold it up. Of several it is one.
func (r *Rank) AwaitedEpochs(w *Wait) (epochs []snapshot.Epoch) {
	window := r.WindowOf(w.Call.CommID)
	if window == nil {
		return nil
	}
	for _, e := range window.Epochs {
		switch w.Call.Name {
		case commlib.WinLock, commlib.WinLockAll, commlib.WinStart:
			if e.Opening {
				epochs = append(epochs, e)
			}
		case commlib.WinWait:
			if e.Call == commlib.WinPost {
				epochs = append(epochs, e)
			}
		}
	}
	return epochs
}

// AwaitedEpochs is Rank.AwaitedEpochs, with no copy of a rank that has no window.
func (a *Analysis) AwaitedEpochs(rank int, w *Wait) []snapshot.Epoch {
	if a.Class(rank).Queues.Windows == 0 {
		return nil
	}
	return a.Rank(rank).AwaitedEpochs(w)
}

// IsExclusive reports whether an epoch is known to lock a target exclusively.
func (a *Analysis) IsExclusive(e *snapshot.Epoch, target int) bool {
	if e.Exclusive || e.Opening || e.Call != commlib.WinLock || !a.InJob(target) || a.Class(target).Queues.Windows == 0 {
		return e.Exclusive
	}
	window := a.Rank(target).WindowOf(e.WindowID)
	return window != nil && window.LockedExclusively
}

func (a *Analysis) findLocks() {
	a.locks = locks{map[lock]*holders{}, map[string][]int{}, map[lockWait]*SharedWait{}}
	hold := func(rank int, l lock, exclusive bool) {
		if a.held[l] == nil {
			a.held[l] = &holders{}
		}
		h := a.held[l]
		h.all = append(h.all, rank)
		if exclusive {
			h.exclusive, a.exclusiveIn[l.window] = append(h.exclusive, rank), append(a.exclusiveIn[l.window], rank)
		}
	}
	for rank, r := range a.scan(a.Where(func(c *Class) bool { return c.Queues.Windows > 0 })) {
		for _, window := range r.Queues.Windows {
			for _, e := range window.Epochs {
				switch {
				case e.Opening:
				case e.Call == commlib.WinLockAll:
					hold(rank, lock{window.ID, NoRank}, false)
				case e.Call == commlib.WinLock:
					for target := range e.Peers.Intersect(a.World()).All() {
						hold(rank, lock{window.ID, target}, a.IsExclusive(&e, target))
					}
				}
			}
		}
	}
}

// Holders returns the ranks whose locks keep out the one that an epoch asks for.
func (a *Analysis) Holders(e *snapshot.Epoch) snapshot.RankSet {
	if s := a.lockWait(e); s != nil {
		return s.On
	}
	return snapshot.RankSet{}
}

// lockWait returns the wait on all the holders of a lock, or nil if none is known.
func (a *Analysis) lockWait(e *snapshot.Epoch) *SharedWait {
	key := lockWait{lock{e.WindowID, NoRank}, e.Exclusive}
	if e.Call == commlib.WinLock && e.Peers.Len() == 1 {
		key.target = e.Peers.Min()
	} else if e.Call != commlib.WinLockAll {
		return nil
	}
	s, known := a.waits[key]
	if known {
		return s
	}
	var ranks []int
	own, all := a.held[key.lock], a.held[lock{e.WindowID, NoRank}]
	switch {
	case key.target == NoRank:
		ranks = a.exclusiveIn[e.WindowID]
	case own != nil && e.Exclusive:
		ranks = own.all
	case own != nil:
		ranks = own.exclusive
	}
	if all != nil && e.Exclusive {
		ranks = slices.Concat(ranks, all.all)
	}
	if len(ranks) > 0 {
		s = a.share(waitgraph.All, snapshot.NewRankSet(ranks...), Certain)
	}
	a.waits[key] = s
	return s
}

// epochNode returns the node that releases a one-sided call.
func (a *Analysis) epochNode(rank int, w *Wait) node {
	epochs := a.AwaitedEpochs(rank, w)
	if len(epochs) == 0 {
		return a.guessNode(rank, w)
	}
	e := &epochs[0]
	isLock := e.Call == commlib.WinLock || e.Call == commlib.WinLockAll
	switch {
	case len(epochs) > 1, !isLock && e.Peers.IsZero(): // only a member of the window can release it
		return a.through(rank, w, a.anyMemberOf(w.Call.CommID))
	case !isLock: // the engine counts the ranks that have come, and does not name them
		return a.through(rank, w, a.share(waitgraph.Any, e.Peers, Certain))
	}
	if s := a.lockWait(e); s != nil {
		return a.through(rank, w, s)
	}
	// MPICH's target grants a lock itself, and so must enter MPI.
	if target := e.Peers.Min(); a.InJob(target) && a.Class(target).Role == Active && a.Class(rank).Queues.Engine == "ch4" {
		return a.through(rank, w, a.share(waitgraph.All, e.Peers, doubt(OneSided)))
	}
	return a.guessNode(rank, w)
}
