package trace

import (
	"cmp"
	"debug/elf"
	"path/filepath"
	"strings"
)

// symbols is the set of names that a shared library exports.
type symbols map[string]bool

// readExports returns the functions of MPI's interface that a shared library exports,
// and the name by which programs ask for it. There are none in any other kind of file.
func readExports(path string) (exported symbols, soname string) {
	f, err := elf.Open(path)
	if err != nil {
		return nil, ""
	}
	defer f.Close()
	all, _ := f.DynamicSymbols() // none if they cannot be read
	exported = symbols{}
	for _, s := range all {
		if s.Section != elf.SHN_UNDEF && strings.HasPrefix(strings.TrimPrefix(s.Name, "P"), "MPI_") {
			exported[s.Name] = true
		}
	}
	names, _ := f.DynString(elf.DT_SONAME) // a library need not have one
	return exported, cmp.Or(strings.Join(names, ""), filepath.Base(path))
}

// isMPI reports whether the symbols are those of MPI's C library. A layer on the
// profiling interface may define the PMPI_ names of the calls that it wraps, but
// has no reason to wrap all of these.
func (s symbols) isMPI() bool {
	return s["PMPI_Init"] && s["PMPI_Get_version"] && s["PMPI_Get_processor_name"] && s["PMPI_Error_class"]
}

// IsMPI reports whether a file is MPI's C library.
func IsMPI(path string) bool {
	exported, _ := readExports(path)
	return exported.isMPI()
}

// linkedMPI finds MPI's C library among the files that a linker has listed for --trace.
func linkedMPI(listing string) (exported symbols, soname string) {
	for line := range strings.Lines(listing) {
		path := strings.TrimSpace(line)
		if _, inner, found := strings.Cut(path, " ("); found { // older linkers write "-lmpi (PATH)"
			path = strings.TrimSuffix(inner, ")")
		}
		if exported, soname := readExports(path); exported.isMPI() {
			return exported, soname
		}
	}
	return nil, ""
}

// macros returns the compiler's flags that turn on each group of wrappers of which
// the library has some function.
func (s symbols) macros() (flags []string) {
	if s["PMPI_Allreduce_init"] || s["PMPI_Psend_init"] || s["PMPI_Isendrecv"] || s["PMPI_Comm_idup_with_info"] {
		flags = append(flags, "-DHAS_MPI_4")
	}
	if s["PMPI_Send_c"] || s["PMPI_Bcast_c"] || s["PMPI_Win_create_c"] {
		flags = append(flags, "-DHAS_LARGE_COUNTS")
	}
	if s["PMPI_Type_get_envelope_c"] {
		flags = append(flags, "-DHAS_LARGE_DATATYPES")
	}
	return flags
}

// without returns the names that another library lacks.
func (s symbols) without(other symbols) (names []string) {
	for name := range s {
		if !other[name] {
			names = append(names, name)
		}
	}
	return names
}
