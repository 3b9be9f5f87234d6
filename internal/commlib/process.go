package commlib

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// Module is an executable or a shared library of a process. Modules are compared with ==.
type Module interface {
	Path() string
	// Symbol finds a symbol that the module defines, exported or not.
	Symbol(name string) (addr, size uint64, ok bool)
	// Exports reports whether other modules can link to a symbol of this one.
	Exports(name string) bool
	// Dependencies returns the name by which other modules ask the loader for this
	// one, and the names that this one asks for.
	Dependencies() (soname string, needed []string)
	// Imports returns the symbols that it takes from other modules.
	Imports() iter.Seq[string]
}

// Loaded is a library that a process has loaded.
type Loaded struct {
	*Library
	// Core is the module with the library's interface.
	Core Module
	// static is set if Core may hold the program's own code too.
	static bool
}

func (l *Loaded) callName(symbol string) string {
	return l.CallName(symbol, func(name string) bool { return defines(l.Core, name) })
}

func (l *Loaded) runsThreadsIn(m Module) bool {
	return m == l.Core || (m != nil && l.BackendPrefix != "" && strings.HasPrefix(fileName(m), l.BackendPrefix))
}

func defines(m Module, symbol string) bool {
	_, _, ok := m.Symbol(symbol)
	return ok
}

// Process says whose each module of a process is. It is not safe for concurrent use.
type Process struct {
	// Loaded is in the order of Libraries.
	Loaded []*Loaded

	modules []Module
	owners  map[Module]*Loaded
	// needs holds all the modules that the loader brought in for a module.
	needs map[Module]map[Module]bool
	// imported has the functions of the libraries that each module names.
	imported  map[Module]map[string]bool
	standings map[function]standing
}

// Inspect finds the libraries among a process's modules, of which the first is
// the executable.
func Inspect[M Module](modules []M) *Process {
	p := &Process{owners: map[Module]*Loaded{}, needs: map[Module]map[Module]bool{}, imported: map[Module]map[string]bool{},
		standings: map[function]standing{}}
	for _, m := range modules {
		p.modules = append(p.modules, m)
	}
	for _, l := range Libraries {
		if loaded := p.findCore(l); loaded != nil {
			p.Loaded = append(p.Loaded, loaded)
		}
	}
	return p
}

// Has reports whether the process has loaded a library.
func (p *Process) Has(library *Library) bool {
	return slices.ContainsFunc(p.Loaded, func(l *Loaded) bool { return l.Library == library })
}

func fileName(m Module) string { return filepath.Base(m.Path()) }

// findCore tries the likely names first, which saves reading the others' symbols.
func (p *Process) findCore(l *Library) *Loaded {
	for i, m := range p.modules {
		if i > 0 && l.namesFile(fileName(m)) && slices.ContainsFunc(l.Markers, m.Exports) {
			return &Loaded{Library: l, Core: m, static: l.Embedded}
		}
	}
	if l.Embedded {
		return nil
	}
	for i, m := range p.modules {
		// Reading every library's full symbol table is worth it only for MPI itself.
		hasMarker := func(marker string) bool { return m.Exports(marker) || ((i == 0 || !l.Layered) && defines(m, marker)) }
		// pdbg's tracing library and other parts may forward the interface.
		if !isRuntime(m) && slices.ContainsFunc(l.Markers, hasMarker) && !strings.HasPrefix(fileName(m), "libpdbg") {
			return &Loaded{Library: l, Core: m, static: true}
		}
	}
	return nil
}

// isRuntime is also true of Python's own extension modules.
func isRuntime(m Module) bool {
	return RuntimeOf(fileName(m)) != NoRuntime || strings.Contains(m.Path(), "/lib-dynload/")
}

// owner returns the library that a whole module belongs to, or nil: one that
// exports a symbol of the library's, or a plug-in of such a module.
func (p *Process) owner(m Module) *Loaded {
	owner, known := p.owners[m]
	if known {
		return owner
	}
	for _, l := range p.Loaded {
		if owner == nil && (p.isPart(l, m) || p.isPlugin(l, m)) {
			owner = l
		}
	}
	p.owners[m] = owner
	return owner
}

func (p *Process) isPart(l *Loaded, m Module) bool {
	if m == l.Core {
		return !l.static
	}
	return m != p.modules[0] && !isRuntime(m) && (slices.ContainsFunc(l.Markers, m.Exports) || slices.ContainsFunc(l.Parts, m.Exports))
}

// isPlugin reports whether one of the library's parts has loaded m. The loader
// keeps no public record of that. But a plug-in exports a component that is named
// after its file, or lies in a folder for plug-ins beside a part.
func (p *Process) isPlugin(l *Loaded, m Module) bool {
	if m == p.modules[0] {
		return false
	}
	stem, _, _ := strings.Cut(fileName(m), ".")
	if strings.Contains(stem, "mca_") && (m.Exports(stem+"_component") || m.Exports(strings.TrimPrefix(stem, "pmix_")+"_component")) {
		return true
	}
	folder := filepath.Dir(m.Path())
	return slices.Contains(l.PluginFolders, filepath.Base(folder)) && slices.ContainsFunc(p.modules, func(part Module) bool {
		return filepath.Dir(part.Path()) == filepath.Dir(folder) && p.isPart(l, part)
	})
}

// loadedFor reports whether the loader brought m in for another module, directly or not.
func (p *Process) loadedFor(by, m Module) bool {
	if p.needs[by] == nil {
		bySoname := map[string]Module{}
		for _, other := range p.modules {
			bySoname[NameForLoader(other)] = other
		}
		found, queue := map[Module]bool{}, []Module{by}
		for i := 0; i < len(queue); i++ {
			_, needed := queue[i].Dependencies()
			for _, name := range needed {
				if next := bySoname[name]; next != nil && !found[next] {
					found[next], queue = true, append(queue, next)
				}
			}
		}
		p.needs[by] = found
	}
	return p.needs[by][m]
}

// Origin says whose a module is, where there is no stack to tell. A helper such
// as libevent is then the library's, though the program may use it too.
func (p *Process) Origin(m Module) snapshot.Origin {
	if isRuntime(m) {
		return snapshot.OriginSystem
	}
	if owner := p.owner(m); owner != nil {
		return owner.Origin
	}
	for _, l := range p.Loaded {
		if !l.static && p.loadedFor(l.Core, m) {
			return l.Origin
		}
	}
	return snapshot.OriginProgram
}

// IsInternal reports whether a function of a module is a library's own, as in a static link.
func (p *Process) IsInternal(m Module, function string) bool {
	return slices.ContainsFunc(p.Loaded, func(l *Loaded) bool { return m == l.Core && l.Internals.MatchString(function) })
}

// ServesLibrary reports whether the loader brought a module in for a part or plug-in of a library.
func (p *Process) ServesLibrary(m Module) bool {
	return slices.ContainsFunc(p.modules, func(by Module) bool { return p.owner(by) != nil && p.loadedFor(by, m) })
}
