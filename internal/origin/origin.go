// Package origin tells the program's modules from MPI's and the system's.
package origin

import (
	"regexp"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/snapshot"
)

var (
	// mpiModule matches the MPI library, its bindings and what lies under it.
	mpiModule = regexp.MustCompile(`^(lib(p?mpi|mpich)(fort|cxx|f90|_\w+)?[.-]|lib(open-pal|open-rte|pmix?|pmi2|prrte|uc[cmpst](_\w+)?|fabric|mca_\w+|event(_core|_pthreads)?|hwloc|ibverbs|mlx[45]|psm[23]?|psm_infinipath|rdmacm|hcoll|sharp(_coll)?|xpmem|cxi|pals|pdbg\w*)[.-]|(pmix_)?mca_|MPI\.\S*so$)`)
	// systemModule matches libc and the language and device run-times.
	systemModule = regexp.MustCompile(`^(lib(c|m|z|dl|rt|numa|pthread|stdc\+\+|c\+\+|c\+\+abi|gcc_s|gfortran|quadmath|gomp|omp|iomp5|ifcore|ffi|cuda|cudart|amdhip64|hsa-runtime64|ze_loader)[.-]|ld-|\[vdso\]|(lib)?python[\d.]*[dt]?(\.so|$))`)

	known sync.Map // of snapshot.Origin, by name
)

// Of says whose a module is, by its name.
func Of(m *attach.Module) snapshot.Origin {
	if m == nil {
		return snapshot.OriginSystem // generated code
	}
	name := m.Name()
	if origin, ok := known.Load(name); ok {
		return origin.(snapshot.Origin)
	}
	origin := snapshot.OriginProgram
	if mpiModule.MatchString(name) {
		origin = snapshot.OriginMPI
	} else if systemModule.MatchString(name) || strings.Contains(m.Path(), "/lib-dynload/") {
		origin = snapshot.OriginSystem
	}
	known.Store(name, origin)
	return origin
}
