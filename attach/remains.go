package attach

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/attach/internal/elfx"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/snapshot"
)

// This file rebuilds the stacks of threads that died untraced. Their registers are lost,
// but their memory is not, and it shows where a thread was in one of these ways:
//
//   - The frame that the kernel made for a handler of the fatal signal has all registers.
//   - With no handler, Process.LastFault has them if the signal came of a bad access.
//   - A call of a function that never returns, such as exit or abort, was still under way.
//   - Any other return address that unwinds is of the last call made, which may have returned.

const (
	// UnknownThread is the ID of a rebuilt thread other than the main one.
	UnknownThread = -1

	// These bound the bytes that are searched: of the main stack, at the top of any other,
	// below a signal frame, and in all for signal frames.
	mainStackSearch, threadStackSearch, handlerSearch, signalFrameSearch = 256 << 20, 1 << 20, 64 << 10, 1 << 30
	// maxRebuiltFrames bounds the frames that are unwound in the search for the last call.
	maxRebuiltFrames = 1 << 17
)

var (
	neverReturn = strings.Fields("exit _exit _Exit quick_exit abort __assert_fail __stack_chk_fail")
	raisers     = strings.Fields("raise gsignal kill pthread_kill abort")

	errRegistersLost = errors.New("the thread ended untraced, and its memory does not show where")
)

// remains is what the memory of a dead process shows.
type remains struct {
	// threads has the main one, and then the one that ended the process if that is another.
	threads []Thread
	// death has the details of the fatal signal, if a handler's frame holds them.
	death Death
}

// onlyWatchedThreadLeft reports whether all that is left of the process is its watched thread.
func (p *Process) onlyWatchedThreadLeft() bool {
	w := p.watch
	if w == nil || w.thread == 0 || w.Ended() {
		return false
	}
	// That thread may still need a processor to get to its own exit.
	if stat, _ := procfs.ReadStat(procfs.Path(p.PID, "stat")); stat.Exiting && (stat.Status != 0 || stat.Threads <= 2) {
		select {
		case <-w.died:
		case <-w.done:
		case <-time.After(tracerTimeout):
		}
	}
	return isClosed(w.died)
}

// SearchStack returns the submatches of a pattern in the main stack of a dead process, the
// part that no frame uses any more included; or nil.
func (p *Process) SearchStack(pattern *regexp.Regexp) []string {
	r := p.newRebuilder(p.Memory())
	for _, data := range r.chunks(r.mainStack.top(mainStackSearch)) {
		if at := pattern.FindIndex(data); at != nil {
			return pattern.FindStringSubmatch(string(data[at[0]:at[1]]))
		}
	}
	return nil
}

// span is a range of addresses.
type span struct{ start, end uint64 }

func (s span) holds(addr uint64) bool { return s.start <= addr && addr < s.end }

// top returns at most so many bytes at the span's end.
func (s span) top(bytes uint64) span { return span{s.end - min(bytes, s.end-s.start), s.end} }

// lastPart returns the part of a stack that a thread reaches only as it is about to overflow.
func (s span) lastPart() span { return span{s.start, s.start + min((s.end-s.start)/32, 256<<10)} }

// rebuilder searches the memory of one dead process.
type rebuilder struct {
	*Process
	mem       io.ReaderAt
	mainStack span
	// stacks may be those of other threads, and private is all private data, the smallest first.
	stacks, private []span
}

func (p *Process) rebuildThreads(d Death, mem io.ReaderAt) *remains {
	awaitOtherThreadsExit(p.PID)
	r := p.newRebuilder(mem)
	main := Thread{ID: p.PID, State: snapshot.StateRunning, Err: errRegistersLost}
	last, found := r.faulted(&d)
	if !found {
		last, found = r.atBadAccess(&d)
	}
	if !found && (d.Signal == 0 || ptrace.IsFatal(d.Signal)) {
		last, found = r.inFinalCall()
	}
	if !found && d.Signal == unix.SIGSEGV {
		last, found = r.atEndOfStack()
	}
	if found && r.mainStack.holds(last.Frames[len(last.Frames)-1].SP) {
		last.ID, d.Thread = p.PID, p.PID
		return &remains{[]Thread{last}, d}
	}
	if rebuilt, ok := r.lastCall(r.mainStack.top(mainStackSearch)); ok {
		main.Frames, main.Err, main.LastCall = rebuilt.Frames, rebuilt.Err, true
	}
	if !found {
		return &remains{[]Thread{main}, d}
	}
	last.ID, d.Thread = UnknownThread, UnknownThread
	return &remains{[]Thread{main, last}, d}
}

func (p *Process) newRebuilder(mem io.ReaderAt) *rebuilder {
	r := &rebuilder{Process: p, mem: mem}
	maps, _ := procfs.ReadMaps(p.liveThread()) // without them no stack is found
	for i, m := range maps {
		if !m.Writable || m.Shared {
			continue
		}
		s := span{m.Start, m.End}
		r.private = append(r.private, s)
		hasGuard := i > 0 && maps[i-1].End == m.Start && !maps[i-1].Writable && maps[i-1].Path == ""
		if m.Path == "[stack]" {
			r.mainStack = s
		} else if m.Path == "" && hasGuard {
			r.stacks = append(r.stacks, s)
		}
	}
	slices.SortStableFunc(r.private, func(a, b span) int { return cmp.Compare(a.end-a.start, b.end-b.start) })
	return r
}

// chunks yields the parts of a span that can be read, with their addresses.
func (r *rebuilder) chunks(s span) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		buf := make([]byte, min(s.end-s.start, 1<<20))
		for at := s.start; at < s.end; at += uint64(len(buf)) {
			n, _ := r.uncached().ReadAt(buf[:min(uint64(len(buf)), s.end-at)], int64(at)) // the rest holds no frame
			if !yield(at, buf[:n]) {
				return
			}
		}
	}
}

// calls yields each place in a span that holds a return address, the lowest first, as the
// registers of the caller and the name of the function that it called.
func (r *rebuilder) calls(s span) iter.Seq2[registers, string] {
	return func(yield func(registers, string) bool) {
		for start, data := range r.chunks(s) {
			for at := 0; at+8 <= len(data); at += 8 {
				word := codeAddress(binary.LittleEndian.Uint64(data[at:]))
				if word == 0 {
					continue
				}
				callee, isCall := r.callBefore(word)
				if isCall && !yield(callerAt(start+uint64(at), word, r.mem), callee.Name) {
					return
				}
			}
		}
	}
}

// unwound returns the thread that has the registers, if its stack unwinds to where a thread begins.
func (r *rebuilder) unwound(regs registers, returned bool) (Thread, bool) {
	t := Thread{State: snapshot.StateRunning, regs: regs}
	r.unwindFrom(&t, returned, r.mem)
	if len(t.Frames) == maxFrames {
		return t, true
	}
	if t.Err != nil || len(t.Frames) < 2 {
		return t, false
	}
	outermost := &t.Frames[len(t.Frames)-1]
	if outermost.Module == nil {
		return t, false
	}
	row := outermost.Module.file.Row(outermost.site())
	return t, row != nil && row.Outermost
}

// faulted returns the thread for which a handler of the fatal signal ran, as it was at the
// signal, and adds the signal's details to d.
func (r *rebuilder) faulted(d *Death) (Thread, bool) {
	mark, toSP := r.signalFrameMark()
	if mark == 0 || !ptrace.IsFatal(d.Signal) {
		return Thread{}, false
	}
	var frames []uint64 // that name the signal, though no handler is seen to raise it again
	d.NoHandlerRan = true
	for at := range r.occurrences(mark) {
		sp := at + uint64(toSP)
		if r.raisedAgain(sp) {
			frames, d.NoHandlerRan = []uint64{sp}, false
			break
		}
		if r.signalAt(sp, d.Signal).Signal != d.Signal {
			continue
		}
		d.NoHandlerRan = false
		if _, whole := r.interrupted(mark, sp); whole {
			frames = append(frames, sp)
		}
	}
	if len(frames) != 1 { // a program that handles faults all the time leaves many
		return Thread{}, false
	}
	t, whole := r.interrupted(mark, frames[0])
	if details := r.signalAt(frames[0], d.Signal); whole && details.Signal == d.Signal {
		d.Fault, d.Address, d.Sender = details.Fault, details.Address, details.Sender
		d.SignalCode, d.Exceptions = details.SignalCode, details.Exceptions
		if isSelf(r.PID, d.Sender) {
			d.Sender = r.PID
		}
	}
	return t, whole
}

// atBadAccess returns the main thread at its last page fault, if that can have been the
// fatal one, and adds its address to d.
func (r *rebuilder) atBadAccess(d *Death) (Thread, bool) {
	if r.LastFault == nil || (d.Signal != unix.SIGSEGV && d.Signal != unix.SIGBUS) {
		return Thread{}, false
	}
	values, address := r.LastFault()
	if _, err := r.uncached().ReadAt(make([]byte, 1), int64(address)); values == nil || err == nil {
		return Thread{}, false
	}
	var regs registers
	for n, value := range values {
		regs.set(uint64(n), value)
	}
	t, whole := r.unwound(regs, false)
	if whole {
		d.Fault, d.Address = true, address
	}
	return t, whole
}

// occurrences yields the addresses in private data that hold a word. A handler may run
// on a stack of its own, which can be anywhere.
func (r *rebuilder) occurrences(word uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		needle, left := binary.LittleEndian.AppendUint64(nil, word), uint64(signalFrameSearch)
		others := slices.DeleteFunc(slices.Clone(r.private), func(s span) bool { return s == r.mainStack })
		for _, s := range slices.Insert(others, 0, r.mainStack.top(mainStackSearch)) {
			s = s.top(left)
			left -= s.end - s.start
			for start, data := range r.chunks(s) {
				for at := 0; ; at += len(needle) {
					i := bytes.Index(data[at:], needle)
					if at += i; i < 0 {
						break
					}
					if !yield(start + uint64(at)) {
						return
					}
				}
			}
		}
	}
}

func (r *rebuilder) interrupted(mark, sp uint64) (Thread, bool) {
	regs, err := r.interruptedBy(mark, sp, r.mem)
	if err != nil {
		return Thread{}, false
	}
	return r.unwound(regs, false)
}

// signalAt reads the siginfo_t of the signal frame at sp. The kernel fills it in only for
// a handler that asks for it, as gfortran's does not. The saved registers then tell of the fatal signal.
func (r *rebuilder) signalAt(sp uint64, fatal unix.Signal) Death {
	var info struct {
		Signal, Errno, Code, _ int32
		Detail                 uint64
	}
	err := binary.Read(io.NewSectionReader(r.mem, int64(sp+signalInfoAt), int64(binary.Size(info))), binary.LittleEndian, &info)
	if err != nil || info.Errno != 0 || unix.Signal(info.Signal) != fatal {
		return trapAt(sp, fatal, r.mem)
	}
	d := signalDeath(fatal, info.Code, info.Detail)
	if d.Fault {
		d.Exceptions = trapAt(sp, fatal, r.mem).Exceptions
	}
	return d
}

// raisedAgain reports whether the handler of the signal frame at sp has raised a signal,
// as one does that prints a backtrace.
func (r *rebuilder) raisedAgain(sp uint64) bool {
	i := slices.IndexFunc(r.private, func(s span) bool { return s.holds(sp) })
	if i < 0 {
		return false
	}
	for regs, callee := range r.calls(span{r.private[i].start, sp &^ 7}.top(handlerSearch)) {
		if !slices.Contains(raisers, callee) {
			continue
		}
		t, whole := r.unwound(regs, true)
		outermost := slices.IndexFunc(t.Frames, func(f Frame) bool { return f.Signal && f.SP == sp })
		if whole && outermost >= 0 {
			return true
		}
	}
	return false
}

// inFinalCall returns a thread that was in a call which never returns.
func (r *rebuilder) inFinalCall() (Thread, bool) {
	stacks := []span{r.mainStack.top(mainStackSearch)}
	for _, s := range r.stacks {
		stacks = append(stacks, s.top(threadStackSearch))
	}
	for _, s := range stacks {
		for regs, callee := range r.calls(s) {
			if !slices.Contains(neverReturn, callee) {
				continue
			}
			if t, whole := r.unwound(regs, true); whole {
				return t, true
			}
		}
	}
	return Thread{}, false
}

// atEndOfStack returns a thread other than the main one whose calls reach the end of its stack.
func (r *rebuilder) atEndOfStack() (Thread, bool) {
	for _, s := range r.stacks {
		if t, found := r.lastCall(s.lastPart()); found {
			t.LastCall = true
			return t, true
		}
	}
	return Thread{}, false
}

// lastCall returns a thread as it made its last call in a part of its stack: the deepest
// stack in which each call leads to the next frame.
func (r *rebuilder) lastCall(part span) (Thread, bool) {
	budget := maxRebuiltFrames
	for regs := range r.calls(part) {
		t, whole := r.unwound(regs, true)
		if whole && linked(t.Frames) {
			return t, true
		}
		if budget -= len(t.Frames); budget < 0 {
			break
		}
	}
	return Thread{}, false
}

// linked reports whether no frame's call names another function than the one inside it. A
// frame that is left from an earlier call fails that.
func linked(frames []Frame) bool {
	for i := 1; i < len(frames); i++ {
		if frames[i-1].Signal || frames[i].Signal || !frames[i].mayHaveCalled(&frames[i-1]) {
			return false
		}
	}
	return true
}

func (f *Frame) mayHaveCalled(inner *Frame) bool {
	if f.Module == nil || inner.Module == nil {
		return false
	}
	row := inner.Module.file.Row(inner.site())
	if row == nil {
		return false
	}
	callee, target := f.callee(), f.Module.file.CallTarget(f.PC-f.Module.bias)
	switch {
	case callee.Name == "" && target == 0: // through a pointer, which fits any function that a search has found
		return !inner.searched || inner.Symbol() == "main"
	case target != 0 && f.Module == inner.Module && target == row.Start:
		return true
	case callee.Name == "":
		return false
	}
	// It is in another module, or has jumped on to the inner function.
	if callee.Addr == 0 {
		callee = inner.Module.file.Lookup(callee.Name)
		if callee.Addr == row.Start {
			return true
		}
		f = inner
	}
	return slices.ContainsFunc(f.Module.file.TailCalls(callee), func(b elfx.Branch) bool {
		return inner.Module.file.Lookup(b.Target.Name).Addr == row.Start
	})
}
