package attach

import (
	"io"
	"strconv"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// ScriptLocal returns a variable of the frame with an index in Script, if that is a string or a small integer.
func (p *Process) ScriptLocal(t *Thread, i int, name string, mem io.ReaderAt) (value string, ok bool) {
	return p.interpreter.Local(mem, t.script.Objects[i], t.script.Code[i], name)
}

// Rendezvous returns what a thread has told a library that waits for the other ranks to start, or nil.
func (p *Process) Rendezvous(t *Thread, mem io.ReaderAt) *snapshot.Rendezvous {
	for i, f := range t.Script {
		names := commlib.RendezvousIn(f)
		if names == nil {
			continue
		}
		number := func(name string) int {
			text, _ := p.ScriptLocal(t, i, name, mem)
			n, err := strconv.Atoi(text)
			if err != nil {
				return -1
			}
			return n
		}
		r := &snapshot.Rendezvous{Rank: number(names.Rank), Size: number(names.Size), Port: max(number(names.Port), 0)}
		if r.Host, _ = p.ScriptLocal(t, i, names.Host, mem); r.Rank >= 0 && r.Rank < r.Size && r.Size <= snapshot.MaxRanks {
			return r
		}
	}
	return nil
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
