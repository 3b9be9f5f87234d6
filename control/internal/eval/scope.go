// Package eval reads and shows the variables of C, C++, Fortran and Python programs,
// and evaluates expressions over them. It never runs the program's code.
package eval

import (
	"bytes"
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/op"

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
	// Registers have the frame's CFA set.
	Registers op.DwarfRegisters
	Memory    io.ReaderAt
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
}

// in returns the scope of another unit's global names.
func (s *Scope) in(u *debuginfo.Unit) *Scope {
	return &Scope{Unit: u, Registers: s.Registers, Memory: s.Memory, Modules: s.Modules, SymbolAt: s.SymbolAt, Exported: s.Exported, Handle: s.Handle, HideSecrets: s.HideSecrets}
}

// run runs a DWARF expression.
func (s *Scope) run(code []byte) (int64, []op.Piece, error) {
	regs := s.Registers
	regs.StaticBase = s.Unit.Module.Bias()
	read := func(into []byte, address uint64) (int, error) { return s.Memory.ReadAt(into, int64(address)) }
	if s.Function != nil {
		if base, _, err := op.ExecuteStackProgram(regs, s.Unit.Expression(s.Function, dwarf.AttrFrameBase, s.PC), 8, read); err == nil {
			regs.FrameBase = base
		}
	}
	return op.ExecuteStackProgram(regs, code, 8, read)
}

// number returns an attribute that is a constant, a variable, or an expression
// over the object at an address, as the bounds of arrays are.
func (s *Scope) number(e *debuginfo.Entry, attr dwarf.Attr, object uint64) (n int64, present bool, err error) {
	switch v := e.Val(attr).(type) {
	case int64:
		return v, true, nil
	case uint64:
		return int64(v), true, nil
	case dwarf.Offset:
		holder, err := s.variable(s.concrete(s.Unit.Module.Follow(e, attr)))
		if err == nil {
			n, err = holder.integer()
		}
		return n, true, err
	case []byte:
		inner := *s
		if push := []byte{byte(op.DW_OP_push_object_address)}; bytes.Contains(v, push) && v[0] != byte(op.DW_OP_fbreg) && v[0] != byte(op.DW_OP_addr) {
			// Delve lacks that operation, but has another that pushes a given
			// address. The operands in a descriptor are multiples of 8.
			v = bytes.ReplaceAll(v, push, []byte{byte(op.DW_OP_call_frame_cfa)})
			inner.Registers.CFA = int64(object)
		}
		n, pieces, err := inner.run(v)
		if err != nil || pieces != nil {
			err = errOptimizedOut
		}
		return n, true, err
	}
	return 0, false, nil
}

// concrete returns this frame's copy of a variable of an inlined function.
func (s *Scope) concrete(e *debuginfo.Entry) *debuginfo.Entry {
	for _, block := range s.Blocks {
		for _, child := range block.Children {
			if origin, ok := child.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); ok && e != nil && origin == e.Offset {
				return child
			}
		}
	}
	return e
}

// variable returns the value of a variable, an argument or a constant.
func (s *Scope) variable(e *debuginfo.Entry) (value, error) {
	if e == nil {
		return value{}, errOptimizedOut
	}
	declared := s.follow(e)
	switch constant := e.Val(dwarf.AttrConstValue).(type) {
	case int64:
		return s.valueOf(declared, 0, binary.LittleEndian.AppendUint64(nil, uint64(constant)))
	case []byte:
		return s.valueOf(declared, 0, constant)
	}
	code := s.Unit.Expression(e, dwarf.AttrLocation, s.PC)
	if n := len(code); n > 0 && (code[n-1] == byte(op.DW_OP_form_tls_address) || code[n-1] == 0xe0) && code[0] == byte(op.DW_OP_const8u) {
		return value{}, errors.New("thread-local variables cannot be read")
	}
	address, pieces, err := s.run(code)
	if err != nil {
		return value{}, whyNotLocated(err)
	}
	if pieces == nil {
		return s.valueOf(declared, uint64(address), nil)
	}
	var data []byte
	for _, piece := range pieces {
		part := piece.Bytes
		switch {
		case piece.Kind == op.AddrPiece:
			part = make([]byte, piece.Size)
			if _, err := s.Memory.ReadAt(part, int64(piece.Val)); err != nil {
				return value{}, err
			}
		case piece.Kind == op.RegPiece:
			part = s.Registers.Bytes(piece.Val)
			if part == nil {
				return value{}, errOptimizedOut
			}
		case part == nil && len(pieces) > 1 && piece.Val == 0: // Delve gives a missing piece as zero
			return value{}, errOptimizedOut
		case part == nil:
			part = binary.LittleEndian.AppendUint64(nil, piece.Val)
		}
		if piece.Size > 0 {
			part = part[:min(len(part), piece.Size)]
		}
		data = append(data, part...)
	}
	return s.valueOf(declared, 0, data)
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
	if s.Python != nil {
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

// global finds a variable or an enumerator among those of the scope's unit.
func (s *Scope) global(name string) (v value, found bool, err error) {
	declared := map[dwarf.Offset]bool{} // declarations in a namespace, defined outside it
	debuginfo.Walk(s.Unit.Tree(), "", func(e *debuginfo.Entry, prefix string) bool {
		specification, _ := e.Val(dwarf.AttrSpecification).(dwarf.Offset)
		declaration, _ := e.Val(dwarf.AttrDeclaration).(bool)
		switch constant, isConstant := e.Val(dwarf.AttrConstValue).(int64); {
		case found || (!s.Unit.Matches(name, prefix, debuginfo.Name(e)) && !declared[specification]):
		case e.Tag == dwarf.TagEnumerator && isConstant:
			v, found = integerValue(constant), true
		case isVariable(e) && declaration && specification == 0 && !isConstant:
			declared[e.Offset] = true
		case isVariable(e):
			v, err = s.variable(e)
			found = true
		}
		return !found && !debuginfo.IsFunction(e)
	})
	return v, found, err
}
