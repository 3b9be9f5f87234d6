package driver

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/control/internal/tracee"
	"github.com/pdbg/pdbg/snapshot"
)

const fatalError = "a fatal MPI error"

// fatalFunctions are those of MPI libraries that end the job, and what each means.
var fatalFunctions = map[string]string{
	"PMPI_Abort": "MPI_Abort", "MPI_Abort": "MPI_Abort", "MPIR_Handle_fatal_error": fatalError,
	"ompi_mpi_errors_are_fatal_comm_handler": fatalError, "ompi_mpi_errors_are_fatal_win_handler": fatalError,
	"ompi_mpi_errors_are_fatal_file_handler": fatalError, "ompi_mpi_errors_abort_comm_handler": fatalError,
}

// failureTraps returns where the process is about to end the job, and why.
func (r *Rank) failureTraps() map[uint64]string {
	traps := map[uint64]string{}
	for _, m := range r.process.Modules() {
		if r.dying || (r.origin(m) != snapshot.OriginMPI && m.Path() != r.process.Exe) {
			continue
		}
		for name, meaning := range fatalFunctions {
			if address, _, ok := m.Symbol(name); ok {
				traps[address] = meaning
			}
		}
		// A stripped MPICH names only the function that calls any error handler.
		if _, _, named := m.Symbol("MPIR_Handle_fatal_error"); !named {
			if address, _, ok := m.Symbol("MPIR_Err_return_comm"); ok {
				traps[address] = "an MPI error"
			}
		}
	}
	return traps
}

func (r *Rank) fail(thread int, reason string) {
	r.stop(thread, reason)
	r.failed = true
}

// signalled stops the process at a fatal signal, unless it is one with which a
// handler passes on a failure that has been reported.
func (r *Rank) signalled(hit tracee.Hit) {
	reason := unix.SignalName(hit.Signal)
	if hit.Fault && hit.Signal != unix.SIGTRAP {
		reason += fmt.Sprintf(" at address %#x", hit.Address)
	} else if r.dying {
		return
	}
	r.fail(hit.Thread, reason)
}
