package attach

import (
	"slices"
	"strings"

	"github.com/pdbg/pdbg/attach/internal/python"
)

// scriptReader finds the process's Python interpreter, if it has one, and
// returns a function that adds its frames to a view.
func (p *Process) scriptReader() func(*View) {
	for _, m := range p.Modules() {
		if m.Path() != p.Exe && !strings.HasPrefix(m.Name(), "libpython") {
			continue
		}
		if interpreter := python.Recognize(p.Memory(), m.Symbol); interpreter != nil {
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
			t.Script, t.Interpreter = scripts[best].Frames, interpreter
			scripts = slices.Delete(scripts, best, best+1)
		}
	}
}
