package commlib

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// Frame is a frame of a live stack, before it has been named.
type Frame interface {
	// Module is nil for generated code.
	Module() Module
	// Symbol is the function's name as the linker knows it, or "".
	Symbol() string
	// Callee is the symbol that the frame's call instruction names, or "".
	Callee() string
	// IsSignal is set on the frame that returns from a signal handler.
	IsSignal() bool
	// TailCall recovers the frame of a function that this one called, and that
	// jumped on to a function for which wanted holds.
	TailCall(wanted func(symbol string) bool) (lost Frame, target string, ok bool)
}

// SortedFrame is a frame and what is known of whose it is.
type SortedFrame struct {
	Frame
	Origin snapshot.Origin
	// Unexplained is as in snapshot.Frame.
	Unexplained bool

	// owner is nil unless the frame is a library's.
	owner *Loaded
	// call is set if the function is one of the library's interface.
	call string
	// wrapper is set for a profiler or the like, which defines such functions anew.
	wrapper bool
}

// Stack is a thread's frames, sorted into the program's and the others.
type Stack struct {
	// Frames are innermost first.
	Frames []SortedFrame
	// Call is the innermost function of a library that the program has called, or "".
	Call string
	// Caller is the index of the frame that called it: len(Frames) if the stack
	// was cut short before that.
	Caller int
	// Entered is unset when that function left no frame with its name.
	Entered bool
	// Callback is set when the program's code runs inside the call.
	Callback bool
	// Service is set on a thread that an embedded library has started for itself.
	Service bool
	// Library is the one whose call the thread is in, or else that has started it; or empty.
	Library snapshot.Library
}

// Classify sorts a stack, given innermost first. It needs no debug information,
// and is quick enough to run while the rank is stopped.
func (p *Process) Classify(frames []Frame) Stack { return p.ClassifyThread("", frames) }

// ClassifyThread is Classify for a thread whose name is known.
func (p *Process) ClassifyThread(name string, frames []Frame) Stack {
	s := Stack{Frames: make([]SortedFrame, len(frames))}
	var starter *Loaded
	for _, l := range p.Loaded {
		runs := func(f Frame) bool { return f.Module() == l.Core && l.Threads.MatchString(f.Symbol()) }
		if l.Threads != nil && (l.Threads.MatchString(name) || slices.ContainsFunc(frames, runs)) {
			starter = l
		}
	}
	for i, f := range slices.Backward(frames) {
		s.Frames[i] = p.sort(f, s.Frames[i+1:])
		if starter != nil && starter.runsThreadsIn(f.Module()) {
			s.Frames[i].owner, s.Frames[i].Origin, s.Service = starter, starter.Origin, true
			s.Library = starter.ID
		}
	}
	if s.Service && !slices.ContainsFunc(s.Frames, func(f SortedFrame) bool { return f.Origin == snapshot.OriginProgram }) {
		return s // the calls that it makes are the library's own
	}
	s.findCall()
	if s.Call != "" {
		s.Library = Defining(s.Call).ID
		s.examineCall()
	}
	for _, l := range p.Loaded {
		if l.OnDevice() && (s.Library == "" || s.Call == storeWait) { // PyTorch passes a new communicator's id through its store
			s.findDeviceCall(l)
		}
	}
	return s
}

// function is one of a module's, by its symbol.
type function struct {
	module Module
	symbol string
}

// standing is what a function's name says of it, whoever calls it.
type standing struct {
	// owner, call and wrapper are as in SortedFrame.
	owner   *Loaded
	call    string
	wrapper bool
	// system is set for a language's or the system's own code.
	system bool
}

// standingOf remembers its answers, as a profile asks about the same functions many times a second.
func (p *Process) standingOf(m Module, symbol string) standing {
	s, known := p.standings[function{m, symbol}]
	if known {
		return s
	}
	s.owner = p.owner(m)
	for _, l := range p.Loaded {
		if name := l.callName(symbol); name != "" && (s.owner == nil || s.owner == l) {
			s.call, s.wrapper, s.owner = name, s.owner == nil && m != l.Core, l
		} else if s.owner == nil && m == l.Core && l.Internals.MatchString(symbol) {
			s.owner = l
		}
	}
	s.system = s.owner == nil && linkedRuntime.MatchString(symbol)
	p.standings[function{m, symbol}] = s
	return s
}

// sort says whose a frame is, given those around it, the nearest first.
func (p *Process) sort(frame Frame, outer []SortedFrame) SortedFrame {
	f, m := SortedFrame{Frame: frame, Origin: snapshot.OriginSystem}, frame.Module()
	if m == nil || isRuntime(m) {
		return f
	}
	s := p.standingOf(m, f.Symbol())
	if s.system {
		return f
	}
	f.owner, f.call, f.wrapper = s.owner, s.call, s.wrapper
	if f.owner == nil && len(outer) > 0 && outer[0].owner != nil && p.worksFor(frame, outer) {
		f.owner, f.wrapper = outer[0].owner, outer[0].wrapper
	}
	f.Origin = snapshot.OriginProgram
	if f.owner != nil {
		f.Origin = f.owner.Origin
	}
	return f
}

// worksFor reports whether a frame that a library's frame has called is that
// library's own work, and not a callback.
func (p *Process) worksFor(f Frame, outer []SortedFrame) bool {
	caller, m := &outer[0], f.Module()
	if caller.owner.Embedded { // the program's code is in other modules
		return m == caller.owner.Core || p.loadedFor(caller.owner.Core, m)
	}
	if m == caller.Module() && m == caller.owner.Core {
		// In a static link, the program's functions are those called through pointers.
		if f.Symbol() != "" && caller.Callee() == f.Symbol() {
			return true
		}
		_, _, jumpedTo := caller.TailCall(func(symbol string) bool { return symbol == f.Symbol() })
		return jumpedTo
	}
	if caller.wrapper {
		return m == caller.Module() && m != p.modules[0]
	}
	// A helper such as libevent is the library's only while the library uses it.
	for i := 0; i < len(outer) && outer[i].owner != nil; i++ {
		if by := outer[i].Module(); p.owner(by) != nil && p.loadedFor(by, m) {
			return true
		}
	}
	return false
}

// findCall looks, from the inside out, for the place where code that is not a
// library's calls one of its functions.
func (s *Stack) findCall() {
	named := "" // by the outermost frame so far of a run of the library's frames
	for i := 0; i <= len(s.Frames); i++ {
		if i < len(s.Frames) && s.Frames[i].owner != nil {
			f := &s.Frames[i]
			if f.call != "" {
				named = f.call
			} else if name := cmp.Or(f.owner.JumpTargets[f.Symbol()], f.owner.callName(f.Callee())); name != "" {
				named = name
			}
			continue
		}
		if i == 0 || s.Frames[i-1].owner == nil {
			continue
		}
		if i < len(s.Frames) {
			named = s.nameAtCaller(i, named)
		}
		if named != "" {
			s.Call, s.Caller = named, i
			s.Entered = slices.ContainsFunc(s.Frames[:i], func(f SortedFrame) bool { return f.call == named })
			// In a static link, a function of the library's own can look like a caller.
			if i == len(s.Frames) || s.Frames[i].Module() != s.Frames[i-1].owner.Core || ClassOf(named) == Abort {
				return
			}
			named = ""
		}
	}
}

// nameAtCaller returns the function that frame i has called, which may have
// jumped on and left no frame. It puts back a frame of the program that a tail
// call has removed.
func (s *Stack) nameAtCaller(i int, named string) string {
	caller, library := s.Frames[i], s.Frames[i-1].owner
	if name := library.callName(caller.Callee()); name != "" {
		return name
	}
	if caller.Origin != snapshot.OriginProgram || caller.Callee() == s.Frames[i-1].Symbol() {
		return named
	}
	lost, target, ok := caller.TailCall(func(symbol string) bool { return library.callName(symbol) != "" })
	if !ok || (named != "" && named != library.callName(target)) {
		return named
	}
	s.Frames = slices.Insert(s.Frames, i, SortedFrame{Frame: lost, Origin: snapshot.OriginProgram})
	return library.callName(target)
}

// examineCall marks whatever runs inside the call and is not the library's own wait.
func (s *Stack) examineCall() {
	inside := s.Frames[:s.Caller]
	for i := range inside {
		f := &inside[i]
		s.Callback = s.Callback || f.Origin == snapshot.OriginProgram
		if i+1 < len(inside) && inside[i+1].owner != nil {
			f.Unexplained = !explains(&inside[i+1], f, s.Call)
		}
	}
	// A wrapper may wait in any way that it likes, unless it has passed the call on.
	if i := slices.IndexFunc(inside, func(f SortedFrame) bool { return f.wrapper }); i >= 0 {
		passedOn := i > 0 && (inside[i-1].call == s.Call || inside[i].owner.callName(inside[i].Callee()) == s.Call)
		inside[i].Unexplained = !passedOn
	}
}

// explains reports whether a library's frame is known to have called f itself.
// A callback that ends in a tail call leaves no frame, and all that shows of it
// is a function that the library has not called by name.
func explains(caller, f *SortedFrame, call string) bool {
	m := f.Module()
	switch {
	case f.Origin == snapshot.OriginProgram:
		return true // a callback in plain sight
	case f.owner != nil && f.owner.Embedded:
		return true
	case f.owner != nil:
		// pdbg's tracing library calls the interface through pointers.
		return f.call == "" || f.call == call || caller.owner.callName(caller.Callee()) != "" || caller.Module().Exports("pdbg_trace")
	case m == nil:
		return false
	}
	if kind := RuntimeOf(fileName(m)); kind == GPU || kind == OpenMP || kind == Python {
		return false
	} else if caller.owner.Embedded { // its callbacks are Python's, and leave frames
		return kind == Base
	}
	return fileName(m) == "[vdso]" || pollingFunction.MatchString(f.Symbol()) || (caller.Callee() != "" && m.Exports(caller.Callee()))
}
