package attach

import (
	"bytes"
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// This file reads the stacks of a dying process for what has gone wrong in them.

// ThreadStack is the stack of a thread other than the main one.
type ThreadStack struct {
	Size uint64
	// Modules have code in its outermost calls. A thread that has not run yet has none.
	Modules []*Module
}

// Overflow returns the stack overflow that the process is dying of, or nil. If it is that of a
// thread other than the main one, it also returns that thread's stack.
func (p *Process) Overflow(d Death) (*snapshot.Overflow, ThreadStack) {
	// A function may write so far below its stack pointer, as it makes a call or probes the stack.
	const belowSP = 8 << 10
	if d.Signal != unix.SIGSEGV || d.Sender != 0 {
		return nil, ThreadStack{}
	}
	t, frames := p.faultingThread(d)
	if len(frames) == 0 {
		return nil, ThreadStack{}
	}
	r, sp, outermost := p.newRebuilder(p.Memory()), frames[0].SP, frames[len(frames)-1].SP
	o := &snapshot.Overflow{Stack: snapshot.StackOfThread, Inferred: t.LastCall}
	var room span
	var stack ThreadStack
	if i := slices.IndexFunc(r.stacks, func(s span) bool { return s.holds(outermost) }); i >= 0 {
		room = r.stacks[i]
		stack, o.Size = r.threadStack(room), room.end-room.start
	} else if r.mainStack.holds(outermost) {
		room = r.mainStack
		o.Stack, o.Size = snapshot.StackOfMain, procfs.ReadLimits(p.liveThread()).Of(procfs.StackSize)
		if o.Size > 0 && o.Size < room.end {
			room.start = room.end - o.Size
		}
	} else {
		return nil, ThreadStack{}
	}
	switch {
	case t.LastCall && o.Size > 0 && room.lastPart().holds(sp):
	case !t.LastCall && d.hasAddress() && d.Address < room.start && d.Address+belowSP >= sp:
		o.Needed = room.end - min(sp, d.Address)
	case !t.LastCall && o.Stack == snapshot.StackOfThread && sp < room.start: // it has run on in another's memory
		o.Needed = room.end - sp
	default:
		return nil, ThreadStack{}
	}
	return o, stack
}

// MainThreadDidNotFault reports whether the main thread is known to have made no bad access.
func (p *Process) MainThreadDidNotFault() bool {
	if p.LastFault == nil {
		return false
	}
	registers, address := p.LastFault()
	_, err := readWord(p.uncached(), address&^7)
	return registers == nil || err == nil
}

// ThreadStacks returns the stacks that threads other than the main one have, or had.
func (p *Process) ThreadStacks() (stacks []ThreadStack) {
	r := p.newRebuilder(p.Memory())
	for _, s := range r.stacks {
		stacks = append(stacks, r.threadStack(s))
	}
	return stacks
}

// threadStack names the code of the first calls on a stack. They lie below the thread's own variables.
func (r *rebuilder) threadStack(s span) ThreadStack {
	const firstCalls = 4
	stack := ThreadStack{Size: s.end - s.start}
	for _, data := range r.chunks(s.top(threadStackSearch)) {
		for at := len(data) - 8; at >= 0 && len(stack.Modules) < firstCalls; at -= 8 {
			if word := codeAddress(binary.LittleEndian.Uint64(data[at:])); word != 0 && r.isReturnAddress(word) {
				stack.Modules = append(stack.Modules, r.moduleAt(word))
			}
		}
	}
	return stack
}

// TextsOnStack returns those of some texts that the main stack holds, the part that no frame uses any more
// included. A pointer to the C library's copy of a text counts too, as strerror returns one.
func (p *Process) TextsOnStack(texts []string) []string {
	pointers := map[string][]byte{}
	if libc := p.CLibrary(); libc != nil {
		constants, start := libc.Section(".rodata")
		for _, text := range texts {
			if at := bytes.Index(constants, []byte("\x00"+text+"\x00")); at >= 0 {
				pointers[text] = binary.LittleEndian.AppendUint64(nil, start+uint64(at)+1)
			}
		}
	}
	r, missing := p.newRebuilder(p.Memory()), slices.Clone(texts)
	for _, data := range r.chunks(r.mainStack.top(mainStackSearch)) {
		missing = slices.DeleteFunc(missing, func(text string) bool {
			return bytes.Contains(data, []byte(text)) || (pointers[text] != nil && bytes.Contains(data, pointers[text]))
		})
	}
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return slices.Contains(missing, text) })
}

// CLibrary returns the module that holds glibc, or nil.
func (p *Process) CLibrary() *Module {
	if i := slices.IndexFunc(p.modules, func(m *Module) bool { return m.Exports("__libc_start_main") }); i >= 0 {
		return p.modules[i]
	}
	return nil
}
