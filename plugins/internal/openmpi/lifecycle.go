package openmpi

import (
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// statePastSelf is ompi_mpi_state once MPI_COMM_SELF's attributes are deleted.
const statePastSelf = 4

// phases are the values of ompi_mpi_state.
var phases = []snapshot.Phase{
	snapshot.PhaseBeforeInit, snapshot.PhaseInitializing, snapshot.PhaseInitialized,
	snapshot.PhaseFinalizing, snapshot.PhaseFinalizing, snapshot.PhaseFinalized,
}

func (w *Walk) phase() snapshot.Phase {
	if w.symbol("ompi_mpi_state") == 0 {
		procmem.Fail("%w Open MPI before 3.1", collect.ErrUnsupported)
	}
	state := w.Int(w.symbol("ompi_mpi_state"))
	procmem.Require(state >= 0 && state < len(phases), "the library is in a known phase")
	// A session sets the library up without MPI_Init, and can outlive MPI_Finalize.
	if sessions := w.symbol("ompi_instance_count"); (state == 0 || state == len(phases)-1) && sessions != 0 && w.Int(sessions) > 0 {
		if w.Word(w.symbol("ompi_mpi_comm_null")) == 0 {
			return snapshot.PhaseInitializing
		}
		return snapshot.PhaseInitialized
	}
	return phases[state]
}

// pastCallbacks reports whether MPI_Finalize has run the callbacks that may
// communicate.
//
// It deletes the attributes of MPI_COMM_SELF, waits for all ranks to get that
// far, and then destroys MPI_COMM_SELF and MPI_COMM_WORLD. Up to 4.1 the world's
// attributes are deleted between those two, when no rank can still be waiting
// outside MPI_Finalize, unless the user has turned the wait off.
func (w *Walk) pastCallbacks(phase snapshot.Phase) bool {
	if phase != snapshot.PhaseFinalizing || w.Int(w.symbol("ompi_mpi_state")) != statePastSelf {
		return phase == snapshot.PhaseFinalized
	}
	// MPI_Init counts as one instance. Any other is a session, which lives on.
	if instances := w.symbol("ompi_instance_count"); instances != 0 && w.Int(instances) > 1 {
		return false
	}
	if noWait := w.symbol("ompi_async_mpi_finalize"); noWait != 0 && w.U8(noWait) != 0 {
		return false
	}
	waiting := false
	_ = procmem.Try(func() { // it fails once the communicators are gone
		w.learnLayout()
		waiting = w.Comms()[selfIndex] != 0
	})
	return waiting
}

// world returns the rank's place in MPI_COMM_WORLD, or nil if it has only sessions.
func (w *Walk) world() *snapshot.World {
	w.learnLayout()
	addr := w.Comms()[worldIndex]
	if addr != w.symbol("ompi_mpi_comm_world") {
		return nil
	}
	world := w.Comm(addr)
	return &snapshot.World{Rank: world.Rank, Size: len(world.Local.Members)}
}
