package proof

import (
	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Starting reports whether the rank waits for start-up to end.
func (r *Rank) Starting() bool { return r.Role == Waiting && r.Waits[0].Class == commlib.Init }

// Starting reports whether the ranks wait for start-up to end.
func (c *Class) Starting() bool { return c.Role == Waiting && c.Waits[0].Class == commlib.Init }

// Started reports whether the ranks are known to be through start-up.
func (c *Class) Started() bool {
	switch c.Phase {
	case snapshot.PhaseInitialized, snapshot.PhaseFinalizing, snapshot.PhaseFinalized:
		return !c.Starting()
	}
	return !c.Starting() && (c.Role == Waiting || c.Role == Finalizing)
}

// startUpWait returns the wait of the ranks in MPI_Init for those not yet there.
func (a *Analysis) startUpWait() *SharedWait {
	if a.StartUp != nil {
		return a.StartUp
	}
	late := a.Where(func(c *Class) bool { return !c.Starting() && !c.Started() })
	info := NodeInfo{Meaning: StartUpNode, Rank: NoRank, Doubt: doubt(StartUp)}
	// A rank that exited while every other is still in MPI_Init never joined. A
	// session does not need all ranks.
	gone := a.AnyRank(func(c *Class) bool { return c.Role == Left && !c.Moved && c.Doubt == Certain })
	if gone && !a.AnyRank(func(c *Class) bool {
		return c.Started() || c.Role == Unseen || (c.Starting() && commlib.CallOf(c.Waits[0].Call.Name).Object == commlib.Group)
	}) {
		info.Doubt = Certain
	}
	a.StartUp = &SharedWait{Node: a.add(info, waitgraph.Any), On: late}
	return a.StartUp
}

// shutDownWait returns the wait of the ranks in MPI_Finalize for the others.
func (a *Analysis) shutDownWait() *SharedWait {
	if a.ShutDown != nil {
		return a.ShutDown
	}
	behind := a.Where(func(c *Class) bool { return c.Role != Finalizing && c.Role != Left })
	vanished := a.Where(func(c *Class) bool { return c.Role == Left && c.Phase != snapshot.PhaseFinalized })
	switch {
	case !behind.IsZero():
		a.ShutDown = a.share(waitgraph.All, behind, doubt(ShutDown))
	case !vanished.IsZero():
		a.ShutDown = a.share(waitgraph.All, vanished, doubt(ShutDown))
	default:
		a.ShutDown = &SharedWait{Node: a.stillNode(NoRank, false, doubt(ShutDown))}
	}
	return a.ShutDown
}
