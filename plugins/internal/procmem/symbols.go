package procmem

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/msgq"
)

// Scope is the modules in which to look for symbols, in load order. Keeping it
// small saves reading the symbol tables of unrelated libraries.
type Scope []msgq.Module

// Named returns the executable, and the libraries whose file name contains one
// of parts. The executable comes first because a copy relocation moves a
// library's variable there, and a static link puts everything there.
func Named(p *msgq.Process, parts ...string) Scope {
	var scope Scope
	for i, m := range p.Modules {
		name := filepath.Base(m.Path())
		if i == 0 || slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) }) {
			scope = append(scope, m)
		}
	}
	return scope
}

// Definer returns the first module that defines a symbol, or nil.
func (s Scope) Definer(name string) msgq.Module {
	for _, m := range s {
		if _, _, ok := m.Symbol(name); ok {
			return m
		}
	}
	return nil
}

// Lookup returns a symbol's address and size, which are 0 if there is none.
func (s Scope) Lookup(name string) (addr, size uint64) {
	for _, m := range s {
		if addr, size, ok := m.Symbol(name); ok {
			return addr, size
		}
	}
	return 0, 0
}

// Optional returns a symbol's address, or 0.
func (s Scope) Optional(name string) uint64 {
	addr, _ := s.Lookup(name)
	return addr
}

// Must returns the address of a symbol that the walk cannot do without.
func (s Scope) Must(name string) uint64 {
	addr := s.Optional(name)
	if addr == 0 {
		Fail("the symbol %s is missing", name)
	}
	return addr
}
