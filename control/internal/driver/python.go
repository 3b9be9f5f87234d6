package driver

import (
	"slices"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/control/internal/eval"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// interpreted returns a thread with its frames of Python code, if it has any.
func (r *Rank) interpreted(id int) *attach.Thread {
	threads := r.frozen
	if threads == nil && r.process.RunsPython() {
		for _, id := range r.threadList() {
			threads = append(threads, attach.Thread{ID: id, Frames: r.unwind(id)})
		}
		r.process.AddScripts(threads)
	}
	if i := slices.IndexFunc(threads, func(t attach.Thread) bool { return t.ID == id && len(t.Script) > 0 }); i >= 0 {
		return &threads[i]
	}
	return nil
}

// wholeStack is stack, with each frame of Python code before the interpreter's
// frame that runs it.
func (r *Rank) wholeStack(thread int) []frame {
	t := r.interpreted(thread)
	if t == nil {
		return r.stack(thread)
	}
	var frames []frame
	scripts, placed := t.ScriptByFrame(), 0
	for _, f := range r.describe(t.Frames) {
		for _, script := range scripts[f.real] {
			minor, address, code := t.ScriptFrame(placed)
			inner := f
			inner.Frame, inner.python = script, &eval.PythonFrame{Minor: minor, Frame: address, Code: code}
			inner.Origin = commlib.ScriptOrigin(script.File)
			frames, placed = append(frames, inner), placed+1
		}
		delete(scripts, f.real)
		if f.real.Module == t.Interpreter {
			f.Origin = snapshot.OriginSystem
		}
		frames = append(frames, f)
	}
	return frames
}
