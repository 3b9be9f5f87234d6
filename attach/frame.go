package attach

import (
	"slices"
	"strings"

	"github.com/pdbg/pdbg/attach/internal/elfx"
	"github.com/pdbg/pdbg/snapshot"
)

// Frame is one call on a stack.
type Frame struct {
	PC uint64
	// SP and CFA bound the frame's part of the stack.
	SP, CFA uint64
	// Module is nil for code that no file holds.
	Module *Module
	// Signal is set on the frame that returns from a signal handler.
	Signal bool

	regs registers
	// returned is set when PC is a return address, which may belong to the
	// line or even the function after the call.
	returned bool
	// searched is set when CFA was found by a search for the return address.
	searched bool
}

// site is the file's address of the instruction that the frame is in.
func (f *Frame) site() uint64 {
	if f.returned {
		return f.PC - f.Module.bias - 1
	}
	return f.PC - f.Module.bias
}

// Symbol returns the name of the frame's function as the linker knows it, or
// "" if no symbol covers it.
func (f *Frame) Symbol() string {
	if f.Module == nil {
		return ""
	}
	return f.Module.file.Function(f.site()).Name
}

// Registers returns the values of the general registers known in this frame.
func (f *Frame) Registers() []uint64 {
	values := make([]uint64, 0, regPC)
	for r := range uint64(regPC) {
		if v, ok := f.regs.get(r); ok && r != regSP {
			values = append(values, v)
		}
	}
	return values
}

// Register returns a register by its DWARF number, if it is known here.
func (f *Frame) Register(number uint64) (value uint64, ok bool) { return f.regs.get(number) }

func (f *Frame) callee() elfx.Symbol {
	if f.Module == nil || !f.returned {
		return elfx.Symbol{}
	}
	callee, _ := f.Module.file.CallBefore(f.PC - f.Module.bias)
	return callee
}

// Callee returns the symbol that the frame's call instruction names, or "".
// The function may have jumped on, and have no frame of its own.
func (f *Frame) Callee() string { return f.callee().Name }

// TailCall recovers a frame that the compiler optimised away. If f called a
// function of its own module that has exactly one jump to a function for which
// wanted holds, it returns that function's frame at the jump, and the target.
func (f *Frame) TailCall(wanted func(symbol string) bool) (lost Frame, target string, ok bool) {
	callee := f.callee()
	if callee.Size == 0 {
		return Frame{}, "", false
	}
	jumps := slices.DeleteFunc(f.Module.file.TailCalls(callee), func(b elfx.Branch) bool { return !wanted(b.Target.Name) })
	if len(jumps) != 1 {
		return Frame{}, "", false
	}
	lost = Frame{PC: jumps[0].After + f.Module.bias, SP: f.SP, CFA: f.SP, Module: f.Module, returned: true}
	return lost, jumps[0].Target.Name, true
}

// Describe names the frame. With source set it reads the debug information,
// for files and lines and a frame for each inlined function, innermost first.
// A frame that then has no line, or has no name, gives the address of its call.
func (f *Frame) Describe(source bool) []snapshot.Frame {
	if f.Module == nil {
		return []snapshot.Frame{{Signal: f.Signal}}
	}
	frames := describe(f.Module.file, f.Module.Name(), f.site(), source)
	outer := &frames[len(frames)-1]
	outer.Signal = f.Signal
	if f.returned && (source || outer.Function == "") {
		f.AddAddress(outer)
	}
	if outer.Function == "" {
		outer.Offset = f.site()
		if row := f.Module.file.Row(f.site()); row != nil {
			outer.Offset = row.Start
		}
	}
	return frames
}

// AddAddress says in a description of the frame just where it is, unless that has a line.
func (f *Frame) AddAddress(described *snapshot.Frame) {
	if f.Module != nil && described.File == "" {
		described.CallAt, described.BuildID = f.site(), f.Module.file.BuildID
	}
}

// describe names an address of a file, as Describe does.
func describe(file *elfx.File, module string, address uint64, source bool) (frames []snapshot.Frame) {
	symbol := file.Function(address).Name
	outer := snapshot.Frame{Function: elfx.Demangle(symbol), Module: module}
	if !source {
		return []snapshot.Frame{outer}
	}
	places := file.Places(address)
	for i, at := range places {
		if i < len(places)-1 {
			frames = append(frames, snapshot.Frame{Function: at.Function, File: at.File, Line: at.Line, Module: module, Inlined: true})
			continue
		}
		outer.File, outer.Line = at.File, at.Line
		// A C++ symbol says more than DWARF's name of a local function.
		if at.Function != "" && !strings.HasPrefix(symbol, "_Z") {
			outer.Function = at.Function
		}
	}
	return append(frames, outer)
}
