package attach

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/attach/internal/python"
	"github.com/pdbg/pdbg/snapshot"
)

// scriptReader finds the process's Python interpreter, if it has one, and
// returns a function that adds its frames to a view.
func (p *Process) scriptReader() func(*View) {
	for _, m := range p.Modules() {
		if m.Path() != p.Exe && !strings.HasPrefix(m.Name(), "libpython") {
			continue
		}
		if interpreter := python.Recognize(p.Memory(), m.Symbol); interpreter != nil {
			p.interpreter = interpreter
			return func(v *View) { assignScripts(v.Threads, interpreter.Threads(v.Memory), m) }
		}
	}
	return func(*View) {}
}

// assignScripts pairs Python's threads with the kernel's. Python's own record
// of a thread's id would not do: old versions have none, and in a container it
// is another. But a pthread_t points just above its thread's stack, save for
// the main thread, which is the oldest.
func assignScripts(threads []Thread, scripts []python.Thread, interpreter *Module) {
	const mostAboveStack = 16 << 20
	for i := range slices.Backward(threads) {
		t := &threads[i]
		if !slices.ContainsFunc(t.Frames, func(f Frame) bool { return f.Module == interpreter }) {
			continue
		}
		best := len(scripts) - 1
		if i > 0 {
			top, nearest := t.Frames[len(t.Frames)-1].SP, uint64(mostAboveStack)
			best = -1
			for j, s := range scripts {
				if s.Handle-top < nearest {
					best, nearest = j, s.Handle-top
				}
			}
		}
		if best >= 0 {
			t.Script, t.Interpreter, t.script = scripts[best].Frames, interpreter, scripts[best]
			scripts = slices.Delete(scripts, best, best+1)
		}
	}
}

// evaluator is the function of CPython that runs Python code.
const evaluator = "_PyEval_EvalFrameDefault"

// ScriptByFrame divides Script among the interpreter's frames that run it. Where
// that cannot be told, the innermost of them gets it all.
func (t *Thread) ScriptByFrame() map[*Frame][]snapshot.Frame {
	var native, evaluating []*Frame
	for i := range t.Frames {
		if f := &t.Frames[i]; f.Module != nil && f.Module == t.Interpreter {
			native = append(native, f)
			if len(t.script.Entries) == 0 && f.Symbol() == evaluator {
				evaluating = append(evaluating, f)
			}
		}
	}
	if len(native) == 0 {
		return nil
	}
	parts, placed, last := map[*Frame][]snapshot.Frame{}, 0, native[0]
	give := func(f *Frame, end int) { parts[f], placed, last = append(parts[f], t.Script[placed:end]...), end, f }
	for _, entry := range t.script.Entries {
		if i := slices.IndexFunc(native, func(f *Frame) bool { return f.SP <= entry.Address && entry.Address < f.CFA }); i >= 0 {
			give(native[i], entry.End)
		}
	}
	if len(evaluating) == len(t.Script) { // until 3.10, each frame has a call of its own
		for _, f := range evaluating {
			give(f, placed+1)
		}
	}
	give(last, len(t.Script))
	return parts
}

// ScriptEnded reports whether the main thread of a Python process has left its script.
func (p *Process) ScriptEnded(main *Thread) bool {
	if p.interpreter == nil || main.Err != nil || !strings.HasPrefix(filepath.Base(p.Exe), "python") {
		return false
	}
	if len(main.Script) > 0 { // such as a function that atexit runs
		outermost := main.Script[len(main.Script)-1].Function
		return outermost != "<module>" && outermost != "_run_module_as_main" && len(main.Script) < python.MaxFrames/2
	}
	return len(main.Frames) > 0 && !slices.ContainsFunc(main.Frames, func(f Frame) bool { return f.Symbol() == evaluator })
}

// ScriptNames returns the names that the innermost functions of a thread's Script use.
func (p *Process) ScriptNames(t *Thread, mem io.ReaderAt, functions int) (names []string) {
	for _, code := range t.script.Code[:min(len(t.script.Code), functions)] {
		names = append(names, p.interpreter.Names(mem, code)...)
	}
	return names
}

// ScriptFrame names a place in Python code, given its code object and the offset in bytes
// of an instruction.
func (p *Process) ScriptFrame(mem io.ReaderAt, code uint64, offset int) (snapshot.Frame, bool) {
	if p.interpreter == nil {
		return snapshot.Frame{}, false
	}
	return p.interpreter.Frame(mem, code, offset)
}

// ScriptMayCatch reports whether an exception would run a handler of the frame with an index in Script.
func (p *Process) ScriptMayCatch(t *Thread, i int, mem io.ReaderAt) bool {
	return p.interpreter.MayCatch(mem, t.script.Objects[i], t.script.Code[i])
}

// ScriptLocal returns a variable of the frame with an index in Script, if that is a string or a small integer.
func (p *Process) ScriptLocal(t *Thread, i int, name string, mem io.ReaderAt) (value string, ok bool) {
	return p.interpreter.Local(mem, t.script.Objects[i], t.script.Code[i], name)
}

// HasInterpreter reports whether a look, or RunningScripts, has found a Python that pdbg reads.
func (p *Process) HasInterpreter() bool { return p.interpreter != nil }

// RunningScripts returns the Python threads of a process, with only their Script. It does not stop
// the process, so a thread that runs may be left out.
func (p *Process) RunningScripts() (threads []Thread) {
	if p.scriptReader(); p.interpreter == nil {
		return nil
	}
	for _, script := range p.interpreter.Threads(p.Memory()) {
		threads = append(threads, Thread{Script: script.Frames, script: script})
	}
	return threads
}
