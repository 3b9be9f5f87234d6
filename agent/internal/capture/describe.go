package capture

import (
	"path/filepath"
	"slices"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// describe names a thread's frames and places its call in the source.
// Debug information is read for the program's frames, and for the libraries'
// if libraryLines is set.
func describe(t *attach.Thread, s *commlib.Stack, libraryLines bool) (frames []snapshot.Frame, call *snapshot.Call) {
	caller, scripted := -1, false
	for i, sorted := range s.Frames {
		f, whose := unwound(sorted), sorted.Origin
		if s.Call != "" && i == s.Caller {
			if !s.Entered {
				callee := frames[len(frames)-1]
				frames = append(frames, snapshot.Frame{Function: s.Call, Module: callee.Module, Origin: callee.Origin})
			}
			caller = len(frames)
		}
		// Python's frames stand in for those of the interpreter.
		if len(t.Script) > 0 && f.Module == t.Interpreter {
			if !scripted {
				scripted = true
				for _, script := range t.Script {
					script.Origin = commlib.ScriptOrigin(script.File)
					frames = append(frames, script)
				}
			}
			continue
		}
		for _, named := range f.Describe(libraryLines || whose == snapshot.OriginProgram) {
			named.Origin, named.Unexplained = commlib.InlineOrigin(named.Function, whose), sorted.Unexplained
			frames = append(frames, named)
		}
	}
	if s.Call == "" {
		return frames, nil
	}
	call = &snapshot.Call{Name: s.Call, Callback: s.Callback}
	if caller >= 0 {
		place(call, frames[caller:])
		// Python code that runs inside the call is a callback as well.
		call.Callback = call.Callback || slices.ContainsFunc(frames[:caller], isProgram)
	}
	return frames, call
}

func isProgram(f snapshot.Frame) bool { return f.Origin == snapshot.OriginProgram }

// place puts a call at the program's innermost frame.
func place(call *snapshot.Call, frames []snapshot.Frame) {
	if i := slices.IndexFunc(frames, isProgram); i >= 0 {
		f := frames[i]
		call.Function, call.Path, call.Line = f.Function, f.File, f.Line
		if f.File != "" {
			call.File = filepath.Base(f.File)
		}
	}
}
