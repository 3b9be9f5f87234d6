package capture

import (
	"regexp"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/snapshot"
)

var (
	// coreLibrary matches the library that defines the C interface.
	coreLibrary = regexp.MustCompile(`^lib(mpi|mpich|pmpi|mpi_(abi|cray|ibm|gnu\w*|intel|amd|aocc|nvidia|nvhpc|mt))[.-]`)
	// mpiModule matches that, its bindings and what lies under it.
	mpiModule = regexp.MustCompile(`^(lib(p?mpi|mpich)(fort|cxx|f90|_\w+)?[.-]|lib(open-pal|open-rte|pmix?|pmi2|prrte|uc[cmpst]|uct_|fabric|mca_|event|hwloc|ibverbs|mlx[45]|psm|rdmacm|hcoll|sharp|xpmem|cxi|pals|pdbg)|(pmix_)?mca_|MPI\.\S*so$)`)
	// systemModule matches libc and the language and device run-times.
	systemModule = regexp.MustCompile(`^(lib(c|m|dl|rt|pthread|stdc\+\+|c\+\+|c\+\+abi|gcc_s|gfortran|quadmath|gomp|omp|iomp5|ifcore|ffi|cuda|cudart|amdhip64|hsa-runtime64|ze_loader)[.-]|ld-|\[vdso\]|(lib)?python[\d.]*[dt]?(\.so|$))`)
	// systemFunction matches the start-up code that is linked into a program.
	systemFunction = regexp.MustCompile(`^(_start|__libc_\w+|start_thread|_*clone3?)$`)
	// mpiFunction matches the insides of a statically linked MPI.
	mpiFunction = regexp.MustCompile(`^(ompi_|opal_|orte_|mca_|pmix_|PMIx_|uc[pst]_|MPI[DRIL]\w*_|MPI::|event_base_|progress_engine$)`)
	// libraryScript matches Python files that are not the program's.
	libraryScript = regexp.MustCompile(`^<frozen |/lib/python[\d.]+t?/([^/]+|(concurrent|multiprocessing|importlib|asyncio)/.*)\.py$`)

	moduleOrigins sync.Map // of snapshot.Origin, by name
)

func moduleOrigin(m *attach.Module) snapshot.Origin {
	if m == nil {
		return snapshot.OriginSystem // generated code
	}
	name := m.Name()
	if origin, ok := moduleOrigins.Load(name); ok {
		return origin.(snapshot.Origin)
	}
	origin := snapshot.OriginProgram
	if mpiModule.MatchString(name) {
		origin = snapshot.OriginMPI
	} else if systemModule.MatchString(name) || strings.Contains(m.Path(), "/lib-dynload/") {
		origin = snapshot.OriginSystem
	}
	moduleOrigins.Store(name, origin)
	return origin
}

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
		if moduleOrigin(m) == snapshot.OriginMPI && coreLibrary.MatchString(m.Name()) && defines(m) {
			return m
		}
	}
	for _, m := range modules {
		if moduleOrigin(m) != snapshot.OriginSystem && !strings.HasPrefix(m.Name(), "libpdbg") && defines(m) {
			return m
		}
	}
	return nil
}
