package capture

import (
	"regexp"
	"strings"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/origin"
	"github.com/pdbg/pdbg/snapshot"
)

var (
	// coreLibrary matches the library that defines the C interface.
	coreLibrary = regexp.MustCompile(`^lib(mpi|mpich|pmpi|mpi_(abi|cray|ibm|gnu\w*|intel|amd|aocc|nvidia|nvhpc|mt))[.-]`)
	// systemFunction matches the start-up code that is linked into a program.
	systemFunction = regexp.MustCompile(`^(_start|__libc_\w+|start_thread|_*clone3?)$`)
	// mpiFunction matches the insides of a statically linked MPI.
	mpiFunction = regexp.MustCompile(`^(ompi_|opal_|orte_|mca_|pmix_|PMIx_|uc[pst]_|MPI[DRIL]\w*_|MPI::|event_base_|progress_engine$)`)
	// libraryScript matches Python files that are not the program's.
	libraryScript = regexp.MustCompile(`^<frozen |/lib/python[\d.]+t?/([^/]+|(concurrent|multiprocessing|importlib|asyncio)/.*)\.py$`)
)

func scriptOrigin(file string) snapshot.Origin {
	switch {
	case strings.Contains(file, "/mpi4py/"):
		return snapshot.OriginMPI
	case libraryScript.MatchString(file):
		return snapshot.OriginSystem
	}
	return snapshot.OriginProgram
}

// Library returns the module that holds the process's MPI, or nil. That is
// the executable if MPI is linked statically.
func Library(p *attach.Process) *attach.Module {
	defines := func(m *attach.Module) bool {
		_, _, ok := m.Symbol("PMPI_Comm_rank")
		if !ok {
			_, _, ok = m.Symbol("PMPI_Finalize")
		}
		return ok
	}
	modules := p.Modules()
	for _, m := range modules {
		if origin.Of(m) == snapshot.OriginMPI && coreLibrary.MatchString(m.Name()) && defines(m) {
			return m
		}
	}
	for _, m := range modules {
		if origin.Of(m) != snapshot.OriginSystem && !strings.HasPrefix(m.Name(), "libpdbg") && defines(m) {
			return m
		}
	}
	return nil
}
