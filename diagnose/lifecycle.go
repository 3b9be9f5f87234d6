package diagnose

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

func starting(r *rankState) bool { return r.role == waiting && r.waits[0].class == commlib.Init }

// started reports whether a rank is known to be through start-up.
func started(r *rankState) bool {
	switch r.Phase {
	case snapshot.PhaseInitialized, snapshot.PhaseFinalizing, snapshot.PhaseFinalized:
		return !starting(r)
	}
	return !starting(r) && (r.role == waiting || r.role == finalizing)
}

// startUpWait returns the wait of the ranks in MPI_Init for those not yet there.
func (a *analysis) startUpWait() *sharedWait {
	if a.startUp != nil {
		return a.startUp
	}
	late := a.where(func(r *rankState) bool { return !starting(r) && !started(r) })
	info := nodeInfo{meaning: aStartUp, rank: noRank, doubt: "start-up may still be completed"}
	// A rank that exited while every other is still in MPI_Init never joined.
	gone := slices.ContainsFunc(a.ranks, func(r rankState) bool { return r.role == left && !r.moved && r.doubt == "" })
	if gone && !slices.ContainsFunc(a.ranks, func(r rankState) bool {
		return started(&r) || r.role == unseen || (starting(&r) && r.waits[0].Call.Name == "MPI_Session_init")
	}) {
		info.doubt = ""
	}
	a.startUp = &sharedWait{node: a.add(info, waitgraph.Any), on: late}
	return a.startUp
}

// shutDownWait returns the wait of the ranks in MPI_Finalize for the others.
func (a *analysis) shutDownWait() *sharedWait {
	if a.shutDown != nil {
		return a.shutDown
	}
	behind := a.where(func(r *rankState) bool { return r.role != finalizing && r.role != left })
	vanished := a.where(func(r *rankState) bool { return r.role == left && r.Phase != snapshot.PhaseFinalized })
	const doubt = "MPI_Finalize may still return"
	switch {
	case !behind.IsZero():
		a.shutDown = a.share(waitgraph.All, behind, doubt)
	case !vanished.IsZero():
		a.shutDown = a.share(waitgraph.All, vanished, doubt)
	default:
		a.shutDown = &sharedWait{node: a.stillNode(noRank, false, doubt)}
	}
	return a.shutDown
}

// stuckInInit names the ranks or the daemon that start-up waits for.
func (a *analysis) stuckInInit() snapshot.Finding {
	inInit, late := a.where(starting), a.startUp.on
	call := a.ranks[inInit.Min()].waits[0].Call.Name
	waitThere := fmt.Sprintf("%s %s in %s", wording.Ranks(inInit), wording.Agree(inInit, "waits", "wait"), call)
	var halted []string
	for _, d := range a.job.Daemons {
		if d.State == snapshot.StateStopped || d.State == snapshot.StateExited || d.State == snapshot.StateIO {
			state := map[snapshot.State]string{snapshot.StateStopped: "stopped", snapshot.StateExited: "gone", snapshot.StateIO: "stuck in I/O"}[d.State]
			halted = append(halted, fmt.Sprintf("%s (pid %d on %s) is %s", d.Name, d.PID, d.Host, state))
		}
	}
	f := a.finding(snapshot.StuckInInit, late)
	f.Evidence = a.evidence(late, nil)
	switch {
	case len(halted) > 0:
		f.Summary = fmt.Sprintf("%s, but the launcher's process %s.", wording.Capital(waitThere), wording.List(halted, 3))
		f.Advice = "Start-up needs every daemon of the launcher. Resume it (kill -CONT) or check its node."
	case !late.IsZero():
		f.Summary = fmt.Sprintf("%s not joined start-up, while %s.", wording.Subject(late, "has", "have"), waitThere)
		f.Advice = "Every rank must call " + call + ". Check what these do before it, and that they were started at all."
	default:
		f = a.finding(snapshot.StuckInInit, inInit)
		f.Evidence = a.evidence(inInit, nil)
		f.Summary = wording.Capital(waitThere) + ", though no rank is missing."
		f.Advice = "If this lasts, suspect the launcher's PMIx or PMI service, or the set-up of the network."
	}
	return f
}
