package driver

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/go-delve/delve/pkg/dwarf/op"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/control/internal/debuginfo"
	"github.com/pdbg/pdbg/control/internal/eval"
	"github.com/pdbg/pdbg/control/internal/locate"
	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// frame is a function on a stack, inlined or not.
type frame struct {
	snapshot.Frame
	real *attach.Frame
	// returnTo is where the real function returns to, 0 for the outermost.
	returnTo uint64
	// pc is an address within the current instruction or call.
	pc uint64
	// depth is the number of functions that it is inlined into.
	depth int
	// innermost is set if the thread's own registers are the frame's.
	innermost bool
	// inProgram is set for the program's code, with debug information or without, but for that which starts main.
	inProgram bool
	// python is set for a frame of Python code, whose real frame is the interpreter's.
	python *eval.PythonFrame
}

// is reports whether a frame is the same call as one from an earlier stack, which may be nil.
func (f *frame) is(earlier *frame) bool {
	return earlier != nil && f.real.CFA == earlier.real.CFA && f.returnTo == earlier.returnTo && f.depth == earlier.depth && f.Function == earlier.Function &&
		(f.python == nil) == (earlier.python == nil) && (f.python == nil || f.python.Frame == earlier.python.Frame)
}

func (f *frame) own() bool { return f.Origin == snapshot.OriginProgram }

// origin classifies a module. Generated code has no module, and counts as system code.
func (r *Rank) origin(m *attach.Module) snapshot.Origin {
	if m == nil {
		return snapshot.OriginSystem
	}
	if _, known := r.origins[m]; !known {
		libraries := commlib.Inspect(r.process.Modules())
		for _, loaded := range r.process.Modules() {
			r.origins[loaded] = libraries.Origin(loaded)
		}
	}
	return r.origins[m]
}

// registers returns what reads those of a frame. A caller has lost all that its callees need not keep.
// But GCC names such a register only where it knows that they leave it alone, so it is then the innermost frame's.
func (r *Rank) registers(thread int, frames []frame, f *frame, byGCC bool) func(number uint64) ([]byte, error) {
	live := sync.OnceValue(func() *op.DwarfRegisters {
		if r.tracee == nil {
			return nil
		}
		regs, _ := r.tracee.Registers(thread) // nil if the thread has ended
		return regs
	})
	return func(number uint64) ([]byte, error) {
		holders := []*frame{f}
		if byGCC && !slices.ContainsFunc(frames, func(f frame) bool { return f.Signal }) {
			holders = append(holders, &frames[0])
		}
		for _, holder := range holders {
			if holder.innermost && live() != nil && live().Reg(number) != nil {
				return live().Bytes(number), nil
			} else if value, known := holder.real.Register(min(number, ptrace.RegPC)); known && number <= ptrace.RegPC {
				return binary.LittleEndian.AppendUint64(nil, value), nil
			}
		}
		// Of the vector registers, callees keep some on arm64.
		if f.innermost || byGCC || (number > ptrace.RegPC && runtime.GOARCH == "arm64") {
			return nil, locate.Unreadable("it is in a register that pdbg has not got for this frame; try gdb")
		}
		return nil, locate.ErrOptimizedOut
	}
}

// GeneralRegisters returns a live thread's by DWARF number, and then its PC.
func (r *Rank) GeneralRegisters(thread int) (values []uint64) {
	regs, err := r.tracee.Registers(thread)
	for n := uint64(0); err == nil && n <= regs.PCRegNum; n++ {
		values = append(values, regs.Uint64Val(n))
	}
	return values
}

// unwind returns a thread's real frames. A stack that cannot be unwound in full is cut short.
func (r *Rank) unwind(thread int) []attach.Frame {
	if i := slices.IndexFunc(r.frozen, func(t attach.Thread) bool { return t.ID == thread }); i >= 0 {
		return r.frozen[i].Frames
	} else if r.tracee == nil {
		return nil
	}
	regs, err := r.tracee.Registers(thread)
	if err != nil {
		return nil
	}
	unwound, _ := r.process.Unwind(regs.PC(), func(n uint64) (uint64, bool) { return regs.Uint64Val(n), regs.Reg(n) != nil })
	return unwound
}

// stack returns a thread's frames of compiled code.
func (r *Rank) stack(thread int) []frame { return r.describe(r.unwind(thread)) }

func (r *Rank) describe(unwound []attach.Frame) []frame {
	var frames []frame
	for i := range unwound {
		f := frame{real: &unwound[i], pc: unwound[i].PC, innermost: i == 0}
		if i > 0 && !unwound[i-1].Signal {
			f.pc--
		}
		if i+1 < len(unwound) {
			f.returnTo = unwound[i+1].PC
		}
		whose := r.origin(f.real.Module)
		f.inProgram = whose == snapshot.OriginProgram && f.returnTo != 0
		described := f.real.Describe(whose == snapshot.OriginProgram)
		for k, d := range described {
			f.Frame, f.depth = d, len(described)-1-k
			f.Origin = whose
			if whose == snapshot.OriginProgram && d.File == "" {
				f.Origin = snapshot.OriginSystem // there is nothing to debug in it
			}
			frames = append(frames, f)
		}
	}
	return frames
}

// innermostOwn returns the index of the program's innermost frame, or 0. One with a line comes first.
func innermostOwn(frames []frame) int {
	if i := slices.IndexFunc(frames, func(f frame) bool { return f.own() && !inSystemHeader(f.File) }); i >= 0 {
		return i
	}
	return max(0, slices.IndexFunc(frames, func(f frame) bool { return f.inProgram && f.File == "" }))
}

func inSystemHeader(file string) bool {
	return strings.HasPrefix(path.Clean(file), "/usr/include/") || strings.Contains(file, "/include/c++/")
}

// selected returns the selected thread's stack.
func (r *Rank) selected() []frame {
	if r.frames == nil {
		_, _ = r.process.Refresh() // if this fails, frames in new libraries have no names
		if threads := r.threadList(); len(threads) > 0 && !slices.Contains(threads, r.thread) {
			r.thread = threads[0]
		}
		r.frames = r.wholeStack(r.thread)
		r.frame = innermostOwn(r.frames)
		if i := slices.IndexFunc(r.frames, func(f frame) bool { return f.is(r.chosen) }); i >= 0 {
			r.frame = i
		}
	}
	return r.frames
}

// Selected returns the selected frame and its number.
func (r *Rank) Selected() (f snapshot.Frame, number int, ok bool) {
	if frames := r.selected(); len(frames) > 0 {
		return frames[r.frame].Frame, r.frame, true
	}
	return f, 0, false
}

// Backtrace returns the selected thread's frames, the innermost first.
func (r *Rank) Backtrace() []snapshot.Frame {
	var frames []snapshot.Frame
	for _, f := range r.selected() {
		frames = append(frames, f.Frame)
	}
	return frames
}

// SelectFrame selects a frame by its number.
func (r *Rank) SelectFrame(number int) error {
	if n := len(r.selected()); number < 0 || number >= n {
		return fmt.Errorf("there is no frame %d; the stack has frames 0 to %d", number, n-1)
	}
	r.frame, r.chosen = number, new(r.frames[number])
	return nil
}

// Thread is one of the process's threads.
type Thread struct {
	ID       int
	Selected bool
	Frame    snapshot.Frame
}

// Threads lists the threads, the main one first.
func (r *Rank) Threads() []Thread {
	var threads []Thread
	for _, t := range r.threadList() {
		thread := Thread{ID: t, Selected: t == r.thread}
		if frames := r.wholeStack(thread.ID); len(frames) > 0 {
			thread.Frame = frames[innermostOwn(frames)].Frame
		}
		threads = append(threads, thread)
	}
	return threads
}

func (r *Rank) threadList() (ids []int) {
	if r.tracee != nil {
		return r.tracee.Threads()
	}
	for _, t := range r.frozen {
		ids = append(ids, t.ID)
	}
	return ids
}

// busiestThread returns the first thread that the program has called MPI on,
// or else the main one.
func (r *Rank) busiestThread() int {
	for _, t := range r.threadList() {
		frames := r.stack(t)
		if i := innermostOwn(frames); i > 0 && frames[i-1].Origin == snapshot.OriginMPI {
			return t
		}
	}
	return r.process.PID
}

// SelectThread selects a thread by its place among Threads.
func (r *Rank) SelectThread(number int) error {
	threads := r.threadList()
	if number < 0 || number >= len(threads) {
		return fmt.Errorf("there is no thread %d; the rank has threads 0 to %d", number, len(threads)-1)
	}
	r.thread, r.frames, r.chosen = threads[number], nil, nil
	return nil
}

// module returns the debug information of one of the program's modules, or nil.
func (r *Rank) module(m *attach.Module) *debuginfo.Module {
	if _, loaded := r.modules[m]; !loaded && r.origin(m) == snapshot.OriginProgram {
		r.modules[m] = debuginfo.Load(m)
	}
	return r.modules[m]
}

func (r *Rank) ownModules() []*debuginfo.Module {
	var modules []*debuginfo.Module
	for _, m := range r.process.Modules() {
		if loaded := r.module(m); loaded != nil {
			modules = append(modules, loaded)
		}
	}
	return modules
}

// code returns the unit of a frame, and its real function followed by the
// scopes within that. The scopes are nil without debug information.
func (r *Rank) code(f *frame) (*debuginfo.Unit, []*debuginfo.Entry) {
	if m := r.module(f.real.Module); m != nil {
		if unit := m.UnitAt(f.pc); unit != nil {
			return unit, unit.Scopes(f.pc)
		}
	}
	return nil, nil
}

// Scope returns what can be named in a frame or, if that is nil, in the selected one.
func (r *Rank) Scope(number *int) (*eval.Scope, error) {
	frames := r.selected()
	return r.scope(r.thread, frames, *cmp.Or(number, &r.frame))
}

func (r *Rank) scope(thread int, frames []frame, number int) (*eval.Scope, error) {
	if len(frames) == 0 {
		return nil, errors.New("the thread's stack could not be read")
	} else if number < 0 || number >= len(frames) {
		return nil, fmt.Errorf("there is no frame %d", number)
	}
	f := &frames[number]
	s := &eval.Scope{PC: f.pc, Rank: r.Number, Memory: r.process.Memory(), SymbolAt: r.symbolAt, Python: f.python, Handle: r.describeHandles()}
	s.Exported = func(symbol string) bool {
		return slices.ContainsFunc(r.process.Modules(), func(m *attach.Module) bool { return m.Exports(symbol) })
	}
	if r.tracee != nil {
		s.Write = r.tracee.Write
	}
	if f.python != nil {
		return s, nil
	}
	unit, scopes := r.code(f)
	if len(scopes) == 0 && !slices.ContainsFunc(frames, func(f frame) bool { return f.own() }) {
		return nil, fmt.Errorf("%s has no debug information; compile it with -g to set breakpoints and print variables", r.process.Exe)
	} else if len(scopes) == 0 {
		return nil, fmt.Errorf("%s has no debug information; select one of the program's frames with `up`", cmp.Or(f.Function, f.Module))
	}
	s.Unit, s.Function, s.Modules = unit, scopes[0], r.ownModules()
	depth := -1
	for _, scope := range scopes {
		if debuginfo.IsFunction(scope) {
			depth++
		}
		if depth == f.depth {
			s.Blocks = append(s.Blocks, scope)
		}
	}
	if unit.Fortran() {
		s.Host = func() *eval.Scope { return r.hostOf(s, thread, frames[number+1:]) }
	}
	s.CFA, s.InCall, s.Register = f.real.CFA, f.pc != f.real.PC, r.registers(thread, frames, f, unit.ByGCC())
	s.Caller = func() (*eval.Scope, uint64) {
		i := number + slices.IndexFunc(frames[number:], func(outer frame) bool { return outer.real != f.real && outer.python == nil })
		if i < number {
			return nil, 0
		}
		caller, _ := r.scope(thread, frames, i) // nil if it has no debug information
		return caller, f.returnTo
	}
	return s, nil
}

// hostOf returns the nearest of the callers that a function is nested in, or nil.
func (r *Rank) hostOf(s *eval.Scope, thread int, callers []frame) *eval.Scope {
	hosts := s.Unit.Hosts(s.Function)
	for i := range callers {
		if _, scopes := r.code(&callers[i]); len(scopes) > 0 && slices.Contains(hosts, scopes[0]) {
			host, _ := r.scope(thread, callers, i) // nil if it cannot be read
			return host
		}
	}
	return nil
}

// symbolAt returns the name of the symbol that starts at an address, or "".
func (r *Rank) symbolAt(address uint64) string {
	name, known := r.symbols[address]
	if known {
		return name
	}
	for _, m := range r.process.Modules() {
		if start, end := m.Span(); start <= address && address < end {
			name = debuginfo.SymbolAt(m, address)
			r.symbols[address] = name
		}
	}
	return name
}
