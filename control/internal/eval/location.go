package eval

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
	"github.com/pdbg/pdbg/control/internal/locate"
)

// This file finds variables, and the bounds of arrays, by their DWARF expressions.

var errOptimizedOut = locate.ErrOptimizedOut

// frame answers the questions of an expression in a scope.
type frame struct {
	scope *Scope
	// object is the array or string that the expression belongs to, if any.
	object *value
}

// objectAt stands for the address of an object that is not in memory.
const objectAt = 1 << 62

// mostNested bounds the expressions that wait for others, as an entry value does for its caller's.
const mostNested = 32

func (s *Scope) frame(object *value) (frame, error) {
	if s.nested == mostNested {
		return frame{}, locate.Unreadable("its DWARF expressions refer to each other without end")
	}
	inner := *s
	inner.nested++
	return frame{&inner, object}, nil
}

func (f frame) Register(number uint64) ([]byte, error) {
	if f.scope.Register == nil {
		return nil, errOptimizedOut
	}
	return f.scope.Register(number)
}

func (f frame) Read(into []byte, address uint64) error {
	if f.object != nil && f.object.data != nil && address-objectAt < uint64(len(f.object.data)) {
		return f.object.read(into, int64(address-objectAt))
	}
	return value{scope: f.scope, place: place{address: address}}.read(into, 0)
}

func (f frame) CFA() (uint64, error) {
	if f.scope.CFA == 0 {
		return 0, locate.Unreadable("the frame's place on the stack is unknown")
	}
	return f.scope.CFA, nil
}

func (f frame) Base() (uint64, error) {
	if f.scope.Function == nil || f.scope.Function.Val(dwarf.AttrFrameBase) == nil {
		return 0, locate.Unreadable("its function's frame is not at hand")
	}
	n, _, err := f.scope.number(f.scope.Function, dwarf.AttrFrameBase, nil)
	return uint64(n), err
}

func (f frame) Object() (uint64, error) {
	if f.object == nil {
		return 0, locate.Unreadable("its DWARF expression asks for an object that is not there")
	} else if f.object.data != nil {
		return objectAt, nil
	}
	return f.object.address, nil
}

func (f frame) Bias() uint64 { return f.scope.Unit.Module.Bias() }

func (f frame) Indexed(index uint64) (uint64, error) {
	address, found := f.scope.Unit.Indexed(index)
	if !found {
		return 0, locate.Unreadable("its address is missing from .debug_addr")
	}
	return address, nil
}

func (f frame) BaseType(offset uint64) (locate.Type, error) {
	t := f.scope.Unit.Module.EntryAt(f.scope.Unit.Offset(offset))
	if t == nil || t.Tag != dwarf.TagBaseType {
		return locate.Type{}, locate.Unreadable("its DWARF expression names no base type")
	}
	size, _ := t.Val(dwarf.AttrByteSize).(int64)
	encoding, _ := t.Val(dwarf.AttrEncoding).(int64)
	return locate.Type{Size: size, Float: encoding == encodedFloat, Unsigned: encoding != encodedSigned && encoding != encodedChar}, nil
}

func (f frame) Variable(offset dwarf.Offset) (uint64, error) {
	n, err := integerOf(func() (value, error) { return f.scope.variable(f.scope.entryAt(offset)) })
	return uint64(n), err
}

// AtEntry asks the caller what it has passed. That must have called this very function, and not one that jumped here.
func (f frame) AtEntry(wanted locate.Argument) (uint64, error) {
	s := f.scope
	if s.Caller == nil || s.Function == nil {
		return 0, errOptimizedOut
	}
	caller, returnTo := s.Caller()
	if caller == nil {
		return 0, errOptimizedOut
	}
	caller.nested = s.nested
	outer, err := caller.frame(nil)
	call, found := caller.Unit.CallReturningTo(caller.Function, returnTo)
	if err != nil || !found || s.Unit.MayJumpToItself(s.Function) {
		return 0, cmp.Or(err, errOptimizedOut)
	}
	if !caller.Unit.Calls(call, s.Function) {
		if target, err := locate.Number(outer, call.Target()); err != nil || target != s.Unit.Start(s.Function) {
			return 0, errOptimizedOut
		}
	}
	for _, passed := range call.Arguments() {
		register, inRegister := locate.RegisterOf(passed.Location)
		switch {
		case wanted.Parameter != 0 && passed.Parameter != s.Unit.Offset(wanted.Parameter):
		case wanted.Parameter == 0 && (!inRegister || register != wanted.Register):
		case wanted.Pointee:
			return locate.Number(outer, passed.Pointee)
		default:
			return locate.Number(outer, passed.Value)
		}
	}
	return 0, errOptimizedOut
}

// expression returns that of an attribute, and the frame to run it in.
func (s *Scope) expression(e *debuginfo.Entry, attr dwarf.Attr, object *value) (frame, []byte, error) {
	code, err := s.Unit.Expression(e, attr, s.PC)
	if err != nil {
		return frame{}, nil, locate.Unreadable("%v", err)
	}
	f, err := s.frame(object)
	return f, code, err
}

// number returns an attribute that is a constant, a variable, or an expression
// over an object, as the bounds of arrays are.
func (s *Scope) number(e *debuginfo.Entry, attr dwarf.Attr, object *value) (n int64, present bool, err error) {
	if debuginfo.HasExpression(e, attr) {
		var bits uint64
		f, code, err := s.expression(e, attr, object)
		if err == nil {
			bits, err = locate.Number(f, code)
		}
		return int64(bits), true, err
	}
	switch v := e.Val(attr).(type) {
	case int64:
		return v, true, nil
	case uint64:
		return int64(v), true, nil
	case dwarf.Offset:
		var bits uint64
		f, err := s.frame(nil)
		if err == nil {
			bits, err = f.Variable(v)
		}
		return int64(bits), true, err
	}
	return 0, false, nil
}

// entryAt returns a variable by its offset: this frame's copy of it, if it is of an inlined function.
func (s *Scope) entryAt(offset dwarf.Offset) *debuginfo.Entry {
	for _, block := range s.Blocks {
		for _, child := range block.Children {
			if origin, ok := child.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); ok && origin == offset {
				return child
			}
		}
	}
	return s.Unit.Module.EntryAt(offset)
}

// variable returns the value of a variable, an argument or a constant.
func (s *Scope) variable(e *debuginfo.Entry) (value, error) {
	at, err := s.placeOf(e)
	if err != nil {
		return value{}, err
	}
	return s.valueAt(s.follow(e), at)
}

func (s *Scope) placeOf(e *debuginfo.Entry) (place, error) {
	if e == nil {
		return place{}, locate.Unreadable("its debug information is damaged")
	}
	switch constant := e.Val(dwarf.AttrConstValue).(type) {
	case int64:
		return place{data: binary.LittleEndian.AppendUint64(nil, uint64(constant))}, nil
	case []byte:
		return place{data: constant}, nil
	case string:
		return place{data: append([]byte(constant), 0)}, nil
	}
	f, code, err := s.expression(e, dwarf.AttrLocation, nil)
	if err != nil {
		return place{}, err
	}
	pieces, err := locate.Run(f, code)
	if errors.Is(err, errOptimizedOut) && s.InCall && code != nil {
		pieces, err = locate.Run(f, s.afterCall(e))
	}
	if err != nil {
		return place{}, err
	}
	if whole := pieces[0]; whole.Size == 0 && whole.Lost == nil {
		return place{address: whole.Address, data: whole.Bytes}, nil
	}
	return assemble(f, pieces)
}

// afterCall returns where an argument is once the frame's call has returned, or nil if it may have changed by then.
// LLVM leaves it in its first register through the call that overwrites that. It gives an entry value only to one that is unchanged.
func (s *Scope) afterCall(e *debuginfo.Entry) []byte {
	after, _ := s.Unit.Expression(e, dwarf.AttrLocation, s.PC+1) // nil gives the same answer as before
	end := s.Function.Ranges[len(s.Function.Ranges)-1][1] + s.Unit.Module.Bias()
	if last, _ := s.Unit.Expression(e, dwarf.AttrLocation, end-1); locate.StartsAtEntry(after) || (locate.StartsAtEntry(last) && !s.Unit.ByGCC()) {
		return after
	}
	return nil
}

// assemble puts a value together. Those of its parts that are left can be read without the others.
func assemble(f frame, pieces []locate.Piece) (place, error) {
	const pointerSize, largest = 8, 1 << 20
	var whole place
	for _, piece := range pieces {
		part, lost := make([]byte, cmp.Or(piece.Size, pointerSize)), piece.Lost
		if len(whole.data)+len(part) > largest {
			return whole, locate.Unreadable("its pieces are too large")
		}
		if lost == nil && piece.Bytes == nil {
			lost = f.Read(part, piece.Address)
		}
		copy(part, piece.Bytes)
		whole.data, whole.lost = append(whole.data, part...), append(whole.lost, slices.Repeat([]error{lost}, len(part))...)
	}
	return whole, nil
}

// place is where a value is: in data or, if that is nil, at address.
type place struct {
	address uint64
	data    []byte
	// lost, if set, says for each byte of data why it is missing.
	lost []error
}

// from returns the place at an offset in another.
func (p place) from(offset int64) place {
	if p.data == nil {
		return place{address: p.address + uint64(offset)}
	}
	if offset < 0 || offset > int64(len(p.data)) {
		return place{data: []byte{}}
	}
	return place{data: p.data[offset:], lost: p.lost[min(offset, int64(len(p.lost))):]}
}

func (v value) read(into []byte, offset int64) error {
	at := v.from(offset)
	switch {
	case at.data == nil && v.scope.computed:
		_, err := v.scope.Memory.ReadAt(into, int64(at.address))
		return err
	case at.data == nil:
		if _, err := v.scope.Memory.ReadAt(into, int64(at.address)); err != nil {
			return fmt.Errorf("cannot read address %#x", at.address)
		}
		return nil
	case len(into) > len(at.data):
		return errOptimizedOut
	}
	copy(into, at.data)
	return cmp.Or(at.lost[:min(len(into), len(at.lost))]...)
}

// implicitTarget returns what a pointer that is gone points to, if the reason for its loss knows that.
func (v value) implicitTarget(lost error) (value, error) {
	pointer, ok := errors.AsType[locate.ImplicitPointer](lost)
	if !ok {
		return value{}, lost
	}
	at, err := v.scope.placeOf(v.scope.entryAt(pointer.Target))
	if err != nil {
		return value{}, err
	}
	return v.scope.valueAt(v.element, at.from(pointer.Offset))
}
