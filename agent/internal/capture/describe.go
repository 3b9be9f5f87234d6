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
// if LibraryLines is set.
func (r *Rank) describe(t *attach.Thread, s *commlib.Stack) (frames []snapshot.Frame, call *snapshot.Call) {
	caller, scripts := -1, t.ScriptByFrame()
	inHandler := slices.ContainsFunc(s.Frames, func(f commlib.SortedFrame) bool { return f.IsSignal() })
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
			for _, script := range scripts[f] {
				script.Origin = commlib.ScriptOrigin(script.File)
				script.Installed = isProgram(script) && r.isInstalledCode(nil, script.File)
				frames = append(frames, script)
			}
			continue
		}
		for _, named := range f.Describe(r.LibraryLines || whose == snapshot.OriginProgram) {
			named.Origin, named.Unexplained = commlib.InlineOrigin(named.Function, whose), sorted.Unexplained
			// The instruction that a live thread runs changes all the time, and would split the ranks
			// that poll in a library, or hide that one stays in a handler.
			if r.death != nil || !r.live || (isProgram(named) && (i > 0 || !inHandler)) {
				f.AddAddress(&named)
			}
			named.Installed = isProgram(named) && r.isInstalledCode(f.Module, named.File)
			frames = append(frames, named)
		}
	}
	if s.Call == "" {
		return frames, nil
	}
	call = &snapshot.Call{Name: s.Call, Library: commlib.Defining(s.Call).ID, Callback: s.Callback}
	if caller >= 0 {
		commlib.Place(call, frames[caller:])
		call.Name = commlib.ScriptCall(call.Name, frames[caller:])
		// Python code that runs inside the call is a callback as well.
		call.Callback = call.Callback || slices.ContainsFunc(frames[:caller], isProgram)
	}
	return frames, call
}

// blocker says what a thread waits for outside the libraries' own waits. It leaves out
// the idle threads that libraries keep.
func (r *Rank) blocker(v *attach.View, t *attach.Thread, frames []snapshot.Frame, call *snapshot.Call) *snapshot.Blocker {
	if call != nil && !call.Callback && commlib.CallOf(call.Name).Object != commlib.File {
		return nil
	}
	if t.ID != r.Process.PID && len(t.Script) == 0 && !slices.ContainsFunc(frames, commlib.IsUsers) {
		return nil
	}
	b := r.Process.Blocker(v, t)
	if b != nil && b.Kind == snapshot.BlockerPythonLock && commlib.ScriptOrigin(t.Script[0].File) == snapshot.OriginSystem {
		b.Kind = snapshot.BlockerCondition
	}
	if slices.ContainsFunc(t.Script, func(f snapshot.Frame) bool { return f.Function == "cmdloop" && filepath.Base(f.File) == "cmd.py" }) &&
		slices.ContainsFunc(t.Script, func(f snapshot.Frame) bool { return filepath.Base(f.File) == "pdb.py" }) && b != nil {
		b = &snapshot.Blocker{Kind: snapshot.BlockerPrompt}
	}
	if b != nil && slices.ContainsFunc(t.Script, commlib.WaitsForLoader) {
		b = &snapshot.Blocker{Kind: snapshot.BlockerLoader} // its time limit only starts the wait again
	}
	return b
}

// isInstalledCode reports whether the user has not written the code of a file in a module, which is nil for a script.
func (r *Rank) isInstalledCode(m *attach.Module, file string) bool {
	return commlib.IsInstalledPath(file) || (m != nil && (r.isInstalled(m) || r.isOfApplication(m)))
}

func isProgram(f snapshot.Frame) bool { return f.Origin == snapshot.OriginProgram }

// runsAtExit reports whether Python itself has called a function of the user's or of a package, as it does at its exit.
func runsAtExit(main *attach.Thread) bool {
	return len(main.Script) > 0 && commlib.ScriptOrigin(main.Script[len(main.Script)-1].File) == snapshot.OriginProgram
}
