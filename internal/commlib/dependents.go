package commlib

import (
	"path/filepath"
	"slices"
	"strings"
)

// IsPluginPath reports whether a file lies where a library or Python keeps its own plug-ins.
func IsPluginPath(path string) bool {
	folder := filepath.Base(filepath.Dir(path))
	return folder == "lib-dynload" || strings.Contains(filepath.Base(path), "mca_") ||
		anyLibrary(func(l *Library) bool { return slices.Contains(l.PluginFolders, folder) })
}

// Dependents returns the modules that were linked with one, in order. In place of a library's
// own layer, such as MPI's for Fortran, it returns those that were linked with that.
func (p *Process) Dependents(of Module) []Module {
	layers, found := []Module{of}, map[Module]bool{}
	for i := 0; i < len(layers); i++ {
		name := NameForLoader(layers[i])
		for _, m := range p.modules {
			if _, needed := m.Dependencies(); !slices.Contains(needed, name) || slices.Contains(layers, m) {
				continue
			}
			// Python's binding is the user's choice, unlike the library's other parts.
			if m != p.modules[0] && p.owner(m) != nil && !m.Exports("PyInit_MPI") {
				layers = append(layers, m)
			} else {
				found[m] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(p.modules), func(m Module) bool { return !found[m] })
}

// NameForLoader returns the name by which other modules ask for one.
func NameForLoader(m Module) string {
	if soname, _ := m.Dependencies(); soname != "" {
		return soname
	}
	return fileName(m)
}

// LoadedAtStart reports whether a module is the executable, or came in for it. Only then
// is it certain that every other module sees its symbols.
func (p *Process) LoadedAtStart(m Module) bool {
	return slices.ContainsFunc(p.modules[max(0, slices.Index(p.modules, m)):], func(later Module) bool {
		return later == p.modules[0] || p.loadedFor(p.modules[0], later)
	})
}
