package capture

import (
	"cmp"
	"path"
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Traced is what pdbg's own debugger knows of a rank that it has paused for a look.
type Traced struct {
	// Running is set if the rank ran until then. The kernel says "stopped" of it too.
	Running bool
	// Frames are the stack of the thread with the id Thread. A look gets only two registers
	// of a rank that has another tracer, and may be misled by stale return addresses.
	Thread int
	Frames []snapshot.Frame
}

// complete adds those facts to a rank's entry, and to the stacks of its part of the job.
func (traced *Traced) complete(part *snapshot.Job, r *snapshot.Rank) {
	traced.useStack(part, r)
	if !commlib.Unread(r) {
		r.Error = "" // that it has another tracer is no news
	}
	r.Debugged = !traced.Running
	if traced.Running && r.State == snapshot.StateStopped {
		r.State = snapshot.StateRunning
		for i := range r.Threads {
			r.Threads[i].State = snapshot.StateRunning
		}
	}
}

// useStack gives the thread the debugger's stack, unless its own has the same line and a call.
func (traced *Traced) useStack(part *snapshot.Job, r *snapshot.Rank) {
	isProgram := func(f snapshot.Frame) bool { return f.Origin == snapshot.OriginProgram }
	own := slices.IndexFunc(traced.Frames, isProgram)
	i := slices.IndexFunc(r.Threads, func(t snapshot.Thread) bool { return t.ID == traced.Thread })
	if own < 0 || i < 0 {
		return
	}
	t, at := &r.Threads[i], traced.Frames[own]
	var call *snapshot.Call
	for _, f := range traced.Frames[:own] {
		if name := commlib.CallNamed(f.Function); name != "" {
			call = &snapshot.Call{Name: name, Library: commlib.Defining(name).ID, File: path.Base(at.File), Line: at.Line, Path: at.File, Function: at.Function}
		}
	}
	seen := part.Frames(t)
	k := slices.IndexFunc(seen, isProgram)
	if sameLine := k >= 0 && seen[k].File == at.File && seen[k].Line == at.Line; sameLine && (call == nil || t.Call != nil) {
		return
	}
	if seen == nil {
		t.Stack, part.Stacks = len(part.Stacks), append(part.Stacks, snapshot.Stack{Ranks: snapshot.NewRankSet(r.Rank)})
	}
	part.Stacks[t.Stack].Frames = traced.Frames
	t.Call, t.Error, r.Call = call, "", nil
	for _, other := range r.Threads {
		r.Call = cmp.Or(r.Call, other.Call)
	}
}
