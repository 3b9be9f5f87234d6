// Package argflow recovers the arguments of a call from its frame, without
// debug information.
//
// It follows every path through the function's machine code, and keeps track of
// the registers and stack slots that hold a copy of an argument. Only a copy
// that is there on all paths counts. It reads x86-64. MPICH's error messages
// give more: see argumentsFromErrorMessage.
package argflow

import (
	"runtime"
	"slices"
	"sync"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// Count is how many of a call's arguments are followed.
const Count = 12

// Values is the low 32 bits of a call's first arguments, as far as they are known.
type Values struct {
	value [Count]uint32
	known [Count]bool
	// late is set for those that are known only from the error message.
	late [Count]bool
}

// Int returns an argument, counting from 0.
func (v Values) Int(i int) (value int, ok bool) { return int(int32(v.value[i])), v.known[i] }

// Bits returns the low half of an argument that is a pointer or a handle.
func (v Values) Bits(i int) (value uint32, ok bool) { return v.value[i], v.known[i] }

// Late reports whether an argument is known only as the function has it now, which
// differs from what it was given if it has assigned to it.
func (v Values) Late(i int) bool { return v.late[i] }

// neverReturn are functions whose calls are followed by unrelated code.
var neverReturn = []string{"__assert_fail", "__stack_chk_fail", "abort", "exit", "_exit"}

// function is what is known of one function of a library's.
type function struct {
	code
	// entry is an offset in the text.
	entry uint64
	// states has the result of follow, and fromMessages that of argumentsFromErrorMessage, by offset.
	states       map[int]*state
	fromMessages sync.Map
}

// functions has the result of readFunction, by library and name.
var functions sync.Map

func readFunction(library msgq.Module, entry, size uint64) *function {
	f := &function{}
	f.text, f.start = library.Section(".text")
	f.constants, f.constantsStart = library.Section(".rodata")
	f.entry = entry - f.start
	if f.entry >= uint64(len(f.text)) {
		return f
	}
	named, _ := library.(interface{ CalleeBefore(ret uint64) string })
	f.returns = func(ret int) bool {
		return named == nil || !slices.Contains(neverReturn, named.CalleeBefore(f.start+uint64(ret)))
	}
	f.states = follow(&f.code, int(f.entry), int(size))
	return f
}

// Of returns the arguments of a library's function, given its frame or that of a
// function that it has jumped to. It reports whether the frame is either.
func Of(v *procmem.View, library msgq.Module, name string, frame *msgq.Frame) (values Values, reached bool) {
	entry, size, ok := library.Symbol(name)
	if !ok || runtime.GOARCH != "amd64" || frame.Register == nil {
		return values, false
	}
	once, _ := functions.LoadOrStore([2]string{library.ID(), name}, sync.OnceValue(func() *function {
		return readFunction(library, entry, size)
	}))
	f, at := once.(func() *function)(), int(frame.PC-entry)
	s := f.states[at]
	if s == nil {
		return values, false
	}
	values, conflicts := s.values(v, frame)
	once, _ = f.fromMessages.LoadOrStore(at, sync.OnceValue(func() *state { return argumentsFromErrorMessage(&f.code, name, int(f.entry)+at, s) }))
	if shown := once.(func() *state)(); shown != nil {
		late, _ := shown.values(v, frame)
		for i := range Count {
			if late.known[i] && !values.known[i] && !conflicts[i] {
				values.value[i], values.known[i], values.late[i] = late.value[i], true, true
			}
		}
	}
	return values, true
}

// values reads the arguments from a frame. One whose copies differ is unknown.
func (s *state) values(v *procmem.View, frame *msgq.Frame) (values Values, conflicts [Count]bool) {
	note := func(c holder, value uint32) {
		i := c - 1
		conflicts[i] = conflicts[i] || (values.known[i] && values.value[i] != value)
		values.value[i], values.known[i] = value, true
		if conflicts[i] {
			values.value[i], values.known[i] = 0, false
		}
	}
	for r, c := range s.registers {
		if value, ok := frame.Register(dwarfNumbers[r]); ok && c != nothing {
			note(c, uint32(value))
		}
	}
	for _, slot := range s.slots {
		// The call pushed the return address at the end of the frame.
		if addr := frame.Stack.End - procmem.WordSize + uint64(slot.offset); frame.Stack.Contains(addr) || slot.offset > 0 {
			note(slot.holder, v.U32(addr))
		}
	}
	return values, conflicts
}
