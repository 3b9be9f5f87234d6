// Package eval reads and shows the variables of C, C++, Fortran and Python programs,
// and evaluates expressions over them. It never runs the program's code.
package eval

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

// Scope is what can be named in one frame.
type Scope struct {
	Unit *debuginfo.Unit
	// Blocks are the frame's function and the blocks within it, the outermost
	// first. Function is the real function that they were compiled into.
	Blocks   []*debuginfo.Entry
	Function *debuginfo.Entry
	PC       uint64
	CFA      uint64
	// InCall is set if PC is the last byte of a call that is under way.
	InCall bool
	// Register returns one of the frame's, by its number in DWARF.
	Register func(number uint64) ([]byte, error)
	// Caller returns the frame that has called Function, or nil, and the address that the call returns to.
	Caller func() (caller *Scope, returnTo uint64)
	// Rank is the process's number, or below 0 if that is unknown.
	Rank   int
	Memory io.ReaderAt
	// Modules are searched for global variables.
	Modules []*debuginfo.Module
	// Host returns the frame of the function that this one is nested in, or nil.
	Host func() *Scope
	// SymbolAt names an address. Write changes memory, and is nil for a core file.
	SymbolAt func(address uint64) string
	Write    func(address uint64, data []byte) error
	// Exported reports whether some library defines a symbol.
	Exported func(symbol string) bool
	// Handle says what the library holds for an MPI handle of some kind, or returns "". It may be nil.
	Handle func(kind string, handle uint64) string
	// Python is set in place of Unit for a frame of Python code.
	Python *PythonFrame
	// HideSecrets leaves unread the variables and members whose names suggest a secret.
	HideSecrets bool

	// nested counts the DWARF expressions under way.
	nested int
	// computed is set if Memory is not the process's, but the elements of an array that pdbg works out.
	computed bool
}

// in returns the scope of another unit's global names.
func (s *Scope) in(u *debuginfo.Unit) *Scope {
	return &Scope{Unit: u, Rank: s.Rank, Memory: s.Memory, Modules: s.Modules, SymbolAt: s.SymbolAt, Exported: s.Exported, Handle: s.Handle, HideSecrets: s.HideSecrets}
}

func isVariable(e *debuginfo.Entry) bool {
	return e.Tag == dwarf.TagVariable || e.Tag == dwarf.TagFormalParameter || e.Tag == dwarf.TagConstant
}

// locals returns the frame's variables, those of the innermost block last.
func (s *Scope) locals() []*debuginfo.Entry {
	var found []*debuginfo.Entry
	for _, block := range s.Blocks {
		debuginfo.Walk(block, "", func(e *debuginfo.Entry, _ string) bool {
			declaration, _ := e.Val(dwarf.AttrDeclaration).(bool)
			if isVariable(e) && debuginfo.Name(e) != "" && !declaration {
				found = append(found, e)
			}
			return e.Tag == dwarf.TagCommonDwarfBlock
		})
	}
	return found
}

// lookup finds a name among the locals, the members of this, and the globals.
func (s *Scope) lookup(name string) (value, error) {
	if name == "$rank" && s.Rank >= 0 {
		return integerValue(int64(s.Rank)), nil
	} else if name[0] == '$' {
		return value{}, fmt.Errorf("there is no %s; pdbg has only $rank, and `gdb RANK` shows registers", name)
	}
	if s.Python != nil {
		if err := s.checkPython(); err != nil {
			return value{}, err
		}
		return s.pythonLookup(name)
	}
	locals := s.locals()
	for _, e := range slices.Backward(locals) {
		if s.Unit.Matches(name, "", debuginfo.Name(e)) {
			return s.variable(e)
		}
	}
	// A lambda keeps what it captured in members of its closure.
	for _, holder := range [][2]string{{"this", name}, {"__closure", "__" + name}} {
		if i := slices.IndexFunc(locals, func(e *debuginfo.Entry) bool { return debuginfo.Name(e) == holder[0] }); i >= 0 {
			if object, err := s.variable(locals[i]); err == nil {
				if member, err := object.member(holder[1]); !errors.Is(err, errNoMember) {
					return member, err
				}
			}
		}
	}
	if s.Host != nil {
		if host := s.Host(); host != nil {
			return host.lookup(name)
		}
	}
	if v, found := s.localEnumerator(name); found {
		return v, nil
	}
	for u := range s.units(name) {
		if v, found, err := s.in(u).global(name); found {
			return v, err
		}
	}
	if v, known := constants[name]; known {
		return v, nil
	}
	return value{}, fmt.Errorf("there is no %s here", name)
}

// constants are names that a program has from macros or keywords.
var constants = map[string]value{"NULL": integerValue(0), "nullptr": integerValue(0), "NAN": floatValue(math.NaN()), "INFINITY": floatValue(math.Inf(1))}

// units goes through those in which to look for a name, the scope's own first.
func (s *Scope) units(name string) iter.Seq[*debuginfo.Unit] {
	return func(yield func(*debuginfo.Unit) bool) {
		if s.Unit == nil || !yield(s.Unit) {
			return
		}
		for _, m := range s.Modules {
			for _, u := range m.UnitsDefining(name) {
				if !yield(u) {
					return
				}
			}
		}
	}
}

// enumerator finds a name in an enumeration. It may be given with the enumeration's own name or without.
func (s *Scope) enumerator(name, prefix string, t *debuginfo.Entry) (v value, found bool) {
	for _, e := range t.Children {
		constant, isConstant := e.Val(dwarf.AttrConstValue).(int64)
		if isConstant && (s.Unit.Matches(name, prefix, debuginfo.Name(e)) || s.Unit.Matches(name, prefix+debuginfo.Name(t)+"::", debuginfo.Name(e))) {
			v, err := s.valueOf(t, 0, integerValue(constant).data)
			if err != nil || v.size == 0 || s.Unit.Fortran() {
				v = integerValue(constant)
			}
			return v, true
		}
	}
	return v, false
}

func (s *Scope) localEnumerator(name string) (v value, found bool) {
	for _, block := range slices.Backward(s.Blocks) {
		for _, e := range block.Children {
			if e.Tag == dwarf.TagEnumerationType && !found {
				v, found = s.enumerator(name, "", e)
			}
		}
	}
	return v, found
}

// global finds a variable or an enumerator among those of the scope's unit.
func (s *Scope) global(name string) (v value, found bool, err error) {
	declared := map[dwarf.Offset]bool{} // declarations in a namespace or a class, defined outside it
	var scoped *value                   // an enumerator of an enum class hides no variable
	visit := func(e *debuginfo.Entry, prefix string) bool {
		specification, _ := e.Val(dwarf.AttrSpecification).(dwarf.Offset)
		declaration, _ := e.Val(dwarf.AttrDeclaration).(bool)
		switch {
		case found:
		case e.Tag == dwarf.TagEnumerationType:
			if v, found = s.enumerator(name, prefix, e); found && e.Val(dwarf.AttrEnumClass) != nil {
				scoped, found = cmp.Or(scoped, new(v)), false
			}
		case !isVariable(e) && (e.Tag != dwarf.TagMember || !declaration):
		case !s.Unit.Matches(name, prefix, debuginfo.Name(e)) && !declared[specification]:
		case declaration && specification == 0 && e.Val(dwarf.AttrConstValue) == nil:
			declared[e.Offset] = true
		default:
			v, err = s.variable(e)
			found = true
		}
		return !found && !debuginfo.IsFunction(e)
	}
	debuginfo.Walk(s.Unit.Tree(), "", visit)
	if !found && len(declared) > 0 { // clang puts the definition first
		debuginfo.Walk(s.Unit.Tree(), "", visit)
	}
	if !found && scoped != nil {
		return *scoped, true, nil
	}
	return v, found, err
}
