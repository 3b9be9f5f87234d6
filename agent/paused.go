package agent

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/pdbg/pdbg/agent/internal/node"
	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// lookPaused takes a look at jobs that have ranks under control. A rank that has
// another tracer can be read only while it stands still, so those that run are
// paused for it.
func (s *Session) lookPaused(ctx context.Context) (*snapshot.Snapshot, error) {
	toAll := func(ctx context.Context, op control.Op) []control.Reply {
		answer, _ := s.command(ctx, node.Command{Request: control.Request{Op: op, Ranks: snapshot.RankRange(0, snapshot.MaxRanks)}})
		return answer.Replies // the look reports the nodes that do not answer
	}
	replies := toAll(ctx, control.Pause)
	snap, err := s.gather(ctx, false)
	toAll(context.WithoutCancel(ctx), control.Unpause)
	if err != nil {
		return nil, err
	}
	for i := range snap.Jobs {
		job := &snap.Jobs[i]
		classes.UpdateTogether(job, func() {
			for _, reply := range replies {
				if reply.Job != job.ID || reply.Rank >= len(job.Ranks) || (reply.State != control.Running && reply.State != control.Stopped) {
					continue
				}
				r := &job.Ranks[reply.Rank]
				useTracerStack(job, r, reply)
				if !commlib.Unread(r) {
					r.Error = "" // that it has another tracer is no news
				}
				useTracerState(r, reply)
			}
		})
	}
	return snap, nil
}

// useTracerState gives a rank the state that its tracer knows. The kernel says
// "stopped" also of a rank that was paused only for this look.
func useTracerState(r *snapshot.Rank, reply control.Reply) {
	if r.State != snapshot.StateStopped || reply.State != control.Running {
		return
	}
	r.State = snapshot.StateRunning
	for i := range r.Threads {
		r.Threads[i].State = snapshot.StateRunning
	}
}

// useTracerStack gives a rank the stack that its tracer sees, if the look saw another.
// A look gets only two registers of a rank that has another tracer, and may
// be misled by stale return addresses.
func useTracerStack(job *snapshot.Job, r *snapshot.Rank, reply control.Reply) {
	selected := slices.IndexFunc(reply.Threads, func(t control.Thread) bool { return t.Selected })
	own := slices.IndexFunc(reply.Frames, func(f snapshot.Frame) bool { return f.Origin == snapshot.OriginProgram })
	if selected < 0 || own < 0 {
		return
	}
	i := slices.IndexFunc(r.Threads, func(t snapshot.Thread) bool { return t.ID == reply.Threads[selected].ID })
	if i < 0 {
		return
	}
	t, at := &r.Threads[i], reply.Frames[own]
	var call *snapshot.Call
	for _, f := range reply.Frames[:own] {
		if name := commlib.CallNamed(f.Function); name != "" {
			call = &snapshot.Call{Name: name, Library: commlib.Defining(name).ID, File: path.Base(at.File), Line: at.Line, Path: at.File, Function: at.Function}
		}
	}
	seen := job.Frames(t)
	if k := slices.IndexFunc(seen, func(f snapshot.Frame) bool { return f.Origin == snapshot.OriginProgram }); k >= 0 &&
		seen[k].File == at.File && seen[k].Line == at.Line && (call == nil || t.Call != nil) {
		return
	}
	self := snapshot.NewRankSet(r.Rank)
	if seen != nil {
		job.Stacks[t.Stack].Ranks = job.Stacks[t.Stack].Ranks.Minus(self)
	}
	t.Stack, t.Call, t.Error, r.Call = len(job.Stacks), call, "", nil
	job.Stacks = append(job.Stacks, snapshot.Stack{Ranks: self, Frames: reply.Frames})
	for _, other := range r.Threads {
		r.Call = cmp.Or(r.Call, other.Call)
	}
}
