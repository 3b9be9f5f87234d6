package driver

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/op"
	"github.com/go-delve/delve/pkg/proc"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/control/internal/debuginfo"
	"github.com/pdbg/pdbg/internal/control/internal/eval"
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

func (r *Rank) registers(thread int) (*op.DwarfRegisters, error) {
	t, ok := r.target.FindThread(thread)
	if !ok {
		return nil, errors.New("the thread has ended")
	}
	regs, err := t.Registers()
	if err != nil {
		return nil, err
	}
	return r.target.BinInfo().Arch.RegistersToDwarfRegisters(0, regs), nil
}

// stack unwinds a thread. One that cannot be unwound in full is cut short.
func (r *Rank) stack(thread int) []frame {
	regs, err := r.registers(thread)
	if err != nil {
		return nil
	}
	unwound, _ := r.process.Unwind(regs.PC(), func(n uint64) (uint64, bool) { return regs.Uint64Val(n), regs.Reg(n) != nil })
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

// innermostOwn returns the index of the program's innermost frame, or 0.
func innermostOwn(frames []frame) int {
	return max(0, slices.IndexFunc(frames, func(f frame) bool { return f.own() && !inSystemHeader(f.File) }))
}

func inSystemHeader(file string) bool {
	return strings.HasPrefix(file, "/usr/include/") || strings.Contains(file, "/include/c++/")
}

// selected returns the selected thread's stack.
func (r *Rank) selected() []frame {
	if r.frames == nil {
		_, _ = r.process.Refresh() // if this fails, frames in new libraries have no names
		if _, alive := r.target.FindThread(r.thread); !alive {
			r.thread = r.target.Pid()
		}
		r.frames = r.stack(r.thread)
		r.frame = innermostOwn(r.frames)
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
	r.frame = number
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
		thread := Thread{ID: t.ThreadID(), Selected: t.ThreadID() == r.thread}
		if frames := r.stack(thread.ID); len(frames) > 0 {
			thread.Frame = frames[innermostOwn(frames)].Frame
		}
		threads = append(threads, thread)
	}
	return threads
}

func (r *Rank) threadList() []proc.Thread {
	order := func(t proc.Thread) uint32 { return uint32(t.ThreadID() - r.target.Pid()) } // ids wrap round
	return slices.SortedFunc(slices.Values(r.target.ThreadList()), func(a, b proc.Thread) int { return cmp.Compare(order(a), order(b)) })
}

// busiestThread returns the first thread that the program has called MPI on,
// or else the main one.
func (r *Rank) busiestThread() int {
	for _, t := range r.threadList() {
		frames := r.stack(t.ThreadID())
		if i := innermostOwn(frames); i > 0 && frames[i-1].Origin == snapshot.OriginMPI {
			return t.ThreadID()
		}
	}
	return r.target.Pid()
}

// SelectThread selects a thread by its place among Threads.
func (r *Rank) SelectThread(number int) error {
	threads := r.threadList()
	if number < 0 || number >= len(threads) {
		return fmt.Errorf("there is no thread %d; the rank has threads 0 to %d", number, len(threads)-1)
	}
	r.thread, r.frames = threads[number].ThreadID(), nil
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

// Scope returns what can be named in the selected frame.
func (r *Rank) Scope() (*eval.Scope, error) {
	if len(r.selected()) == 0 {
		return nil, errors.New("the thread's stack could not be read")
	}
	return r.scope(r.thread, &r.frames[r.frame])
}

func (r *Rank) scope(thread int, f *frame) (*eval.Scope, error) {
	unit, scopes := r.code(f)
	if len(scopes) == 0 {
		return nil, fmt.Errorf("%s has no debug information; select one of the program's frames with `up`", cmp.Or(f.Function, f.Module))
	}
	s := &eval.Scope{Unit: unit, Function: scopes[0], PC: f.pc, Memory: r.process.Memory(), Modules: r.ownModules()}
	depth := -1
	for _, scope := range scopes {
		if debuginfo.IsFunction(scope) {
			depth++
		}
		if depth == f.depth {
			s.Blocks = append(s.Blocks, scope)
		}
	}
	regs, err := r.registers(thread)
	if err != nil {
		return nil, err
	}
	if !f.innermost {
		const generalRegisters = 32
		regs = op.NewDwarfRegisters(0, nil, binary.LittleEndian, regs.PCRegNum, regs.SPRegNum, regs.BPRegNum, regs.LRRegNum)
		for n := range uint64(generalRegisters) {
			if value, known := f.real.Register(n); known {
				regs.AddReg(n, op.DwarfRegisterFromUint64(value))
			}
		}
	}
	s.Registers = *regs
	s.Registers.CFA = int64(f.real.CFA)
	return s, nil
}
