package commlib

import (
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// Polls returns the addresses of the functions that the program could poll with, the
// likeliest first. Those that one of the callers names come before all others, and
// named says whether there are any.
func (p *Process) Polls(callers []Module) (functions []uint64, named bool) {
	var near, far []uint64
	for _, l := range p.Loaded {
		for _, name := range l.Polls {
			names := func(m Module) bool { return p.namesFunction(l, m, name) }
			switch addr, _, ok := l.Core.Symbol("P" + name); {
			case !ok:
			case slices.ContainsFunc(callers, names):
				near = append(near, addr)
			case l.static || slices.ContainsFunc(p.modules, names):
				far = append(far, addr)
			}
		}
	}
	return append(near, far...), len(near) > 0
}

// namesFunction reports whether a module of the program, or Python's bindings, imports a
// function of the library.
func (p *Process) namesFunction(l *Loaded, m Module, name string) bool {
	if p.imported[m] == nil {
		p.imported[m] = map[string]bool{}
		if p.Origin(m) == snapshot.OriginProgram || l.Scripts.MatchString(m.Path()) {
			for symbol := range m.Imports() {
				p.imported[m][CallNamed(symbol)] = true
			}
		}
	}
	return p.imported[m][name]
}

// Uses reports whether the program imports a function of a library.
func (p *Process) Uses(function string) bool {
	return slices.ContainsFunc(p.Loaded, func(l *Loaded) bool {
		return slices.ContainsFunc(p.modules, func(m Module) bool { return p.namesFunction(l, m, function) })
	})
}
