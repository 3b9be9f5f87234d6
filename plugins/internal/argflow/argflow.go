// Package argflow recovers the arguments of a call from its frame, without
// debug information.
//
// It follows every path through the function's machine code, and keeps track of
// the registers and stack slots that hold a copy of an argument. Only a copy
// that is there on all paths counts. It reads x86-64.
package argflow

import (
	"runtime"
	"slices"
	"sync"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// Count is how many arguments are passed in registers.
const Count = 6

// Values is the low 32 bits of a call's first arguments, as far as they are known.
type Values struct {
	value [Count]uint32
	known [Count]bool
}

// Int returns an argument, counting from 0.
func (v Values) Int(i int) (value int, ok bool) { return int(int32(v.value[i])), v.known[i] }

// Bits returns the low half of an argument that is a pointer or a handle.
func (v Values) Bits(i int) (value uint32, ok bool) { return v.value[i], v.known[i] }

// neverReturn are functions whose calls are followed by unrelated code.
var neverReturn = []string{"__assert_fail", "__stack_chk_fail", "abort", "exit", "_exit"}

// flows has the result of follow for each function, by library and name.
var flows sync.Map

// Of returns the arguments of the function of a library's that a frame is in.
func Of(v *procmem.View, library msgq.Module, frame *msgq.Frame) (values Values) {
	entry, size, ok := library.Symbol(frame.Function)
	if !ok || runtime.GOARCH != "amd64" || frame.Register == nil {
		return values
	}
	once, _ := flows.LoadOrStore([2]string{library.ID(), frame.Function}, sync.OnceValue(func() map[int]*state {
		text, start := library.Section(".text")
		if entry < start || entry-start >= uint64(len(text)) {
			return nil
		}
		named, _ := library.(interface{ CalleeBefore(ret uint64) string })
		return follow(text, int(entry-start), int(size), func(ret int) bool {
			return named == nil || !slices.Contains(neverReturn, named.CalleeBefore(entry+uint64(ret)))
		})
	}))
	s := once.(func() map[int]*state)()[int(frame.PC-entry)]
	if s == nil {
		return values
	}
	var conflict [Count]bool
	note := func(c holder, value uint32) {
		i := c - 1
		conflict[i] = conflict[i] || (values.known[i] && values.value[i] != value)
		values.value[i], values.known[i] = value, true
		if conflict[i] {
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
		if addr := frame.Stack.End - procmem.WordSize + uint64(slot.offset); frame.Stack.Contains(addr) {
			note(slot.holder, v.U32(addr))
		}
	}
	return values
}
