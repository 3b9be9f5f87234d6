package capture

import (
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// This file puts a process and its threads into the form that the plug-ins take.

// longestFile bounds the files that a plug-in reads.
const longestFile = 64 << 10

func forPlugins(p *attach.Process) *msgq.Process {
	mp := &msgq.Process{Memory: p.Memory(), Getenv: p.Getenv, ScriptFrame: p.ScriptFrame}
	mp.ReadFile = func(path string) ([]byte, error) {
		if p.Alive() {
			path = procfs.Path(p.PID, "root") + path
		}
		return procfs.Read(path, longestFile)
	}
	for _, m := range p.Modules() {
		mp.Modules = append(mp.Modules, m)
	}
	p.Writable(func(start, end uint64) { mp.Writable = append(mp.Writable, msgq.Range{Start: start, End: end}) })
	return mp
}

func queueThread(v *attach.View, from *attach.Thread, s *commlib.Stack) msgq.Thread {
	t := msgq.Thread{ID: from.ID, Name: from.Name, Library: s.Library, Call: s.Call, Asleep: from.State == snapshot.StateSleeping && from.Syscall != ""}
	t.Futex, t.TimeLeft = from.Futex(v.Memory)
	frames := s.Frames
	if s.Call != "" {
		frames = frames[:min(s.Caller+1, len(frames))]
	}
	for _, sorted := range frames {
		f := unwound(sorted)
		t.Frames = append(t.Frames, msgq.Frame{Function: f.Symbol(), PC: f.PC,
			Stack: msgq.Range{Start: f.SP, End: max(f.CFA, f.SP)}, Registers: f.Registers(), Register: f.Register})
	}
	return t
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
	return plugins.World(forPlugins(p), sleepers)
}
