// Package readers binds the plug-ins to a process, with no stop. Both finding a rank and
// looking at it need that.
package readers

import (
	"slices"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// longestFile bounds the files that a plug-in reads.
const longestFile = 64 << 10

// ForPlugins returns a process in the form that the plug-ins take.
func ForPlugins(p *attach.Process) *msgq.Process {
	mp := &msgq.Process{Memory: p.Memory(), Getenv: p.Getenv, ScriptFrame: p.ScriptFrame}
	if p.Alive() {
		mp.PID = p.PID
	}
	mp.ReadFile = func(path string) ([]byte, error) {
		if p.Alive() {
			path = procfs.Path(p.ProcID(), "root") + path
		}
		return procfs.Read(path, longestFile)
	}
	for _, m := range p.Modules() {
		mp.Modules = append(mp.Modules, m)
	}
	p.Writable(func(start, end uint64) { mp.Writable = append(mp.Writable, msgq.Range{Start: start, End: end}) })
	return mp
}

// Preload reads a process's libraries and learns their layouts, so that looks find that done.
func Preload(pid int) {
	if p, err := attach.Open(pid); err == nil && p.Readable() == nil { // otherwise a look says why not
		commlib.Inspect(p.Modules())
		Bind(ForPlugins(p))
	}
}

// AtRendezvous returns the rank and size with which a process waits for the others to start, or nil. It does not stop the process.
func AtRendezvous(pid int) *snapshot.World {
	p, err := attach.Open(pid)
	if err != nil {
		return nil
	}
	for _, t := range p.RunningScripts() {
		if given := Rendezvous(p, &t, p.Memory()); given != nil {
			return &snapshot.World{Rank: given.Rank, Size: given.Size}
		}
	}
	return nil
}

// Importing reports whether a Python process is importing a module, or runs too fast to tell. It does not stop the process.
func Importing(pid int) bool {
	p, err := attach.Open(pid)
	if err != nil {
		return false
	}
	threads := p.RunningScripts()
	if len(threads) == 0 {
		return p.HasInterpreter()
	}
	main := threads[len(threads)-1].Script
	return slices.ContainsFunc(main, commlib.IsImporting) ||
		!slices.Contains([]string{"<module>", "_run_module_as_main"}, main[len(main)-1].Function)
}

// World returns the rank and size that a process's own library has, or nil. It starts
// from what some threads sleep on, and from so many bytes of their stacks. It does not stop the process.
func World(pid int, threads []int, depth uint64) *snapshot.World {
	p, err := attach.Open(pid)
	if err != nil {
		return nil
	}
	var sleepers []msgq.Thread
	for _, id := range threads {
		if futex, sp, ok := attach.Sleep(pid, id); ok {
			sleepers = append(sleepers, msgq.Thread{ID: id, Futex: futex, Frames: []msgq.Frame{{Stack: msgq.Range{Start: sp, End: sp + depth}}}})
		}
	}
	return plugins.World(ForPlugins(p), sleepers)
}
