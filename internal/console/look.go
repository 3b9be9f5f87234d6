package console

import (
	"cmp"
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/control"
	"github.com/pdbg/pdbg/internal/phrase"
	"github.com/pdbg/pdbg/snapshot"
)

// lookInterval is the pause between two looks at ranks under control.
const lookInterval = 300 * time.Millisecond

var everyRank = snapshot.RankRange(0, snapshot.MaxRanks)

func controlled(r control.Reply) bool {
	return r.State == control.Running || r.State == control.Stopped
}

// Diagnose diagnoses the jobs, whether or not ranks are under control. With
// once set it may look only once.
func (c *Console) Diagnose(ctx context.Context, once bool) (*snapshot.Snapshot, error) {
	c.turn.Lock()
	replies, err := c.backend.Control(ctx, control.Request{Op: control.Status, Ranks: everyRank})
	if err == nil && !slices.ContainsFunc(replies, controlled) {
		defer c.turn.Unlock()
		return c.backend.Diagnose(ctx, once)
	}
	c.turn.Unlock()
	earlier, err := c.look(ctx)
	if err == nil {
		err = sleep(ctx, lookInterval)
	}
	if err != nil {
		return nil, err
	}
	latest, err := c.look(ctx)
	if err == nil {
		latest.Looks = 2
		diagnose.Apply(earlier, latest)
	}
	return latest, err
}

// look takes one look. A rank that has another tracer can be read only while
// it stands still, so those that run under control are paused for it.
func (c *Console) look(ctx context.Context) (*snapshot.Snapshot, error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	replies, _ := c.backend.Control(ctx, control.Request{Op: control.Pause, Ranks: everyRank}) // Look fails too if ctx has ended
	s, err := c.backend.Look(ctx)
	_, _ = c.backend.Control(context.WithoutCancel(ctx), control.Request{Op: control.Unpause, Ranks: everyRank})
	if err != nil {
		return nil, err
	}
	for _, reply := range replies {
		job := s.Job(reply.Job)
		if job == nil || reply.Rank >= len(job.Ranks) || !controlled(reply) {
			continue
		}
		r := &job.Ranks[reply.Rank]
		if mend(job, r, reply); !phrase.Unread(r) {
			r.Error = "" // that it has another tracer is no news
		}
		if r.State == snapshot.StateStopped && running(reply) {
			r.State = snapshot.StateRunning
			for i := range r.Threads {
				r.Threads[i].State = snapshot.StateRunning
			}
		}
	}
	return s, nil
}

var mpiFunction = regexp.MustCompile(`^P?(MPI_[A-Z][a-z_]+)$`)

// mend gives a rank the stack that its tracer sees, if the look saw another.
// A look gets only two registers of a rank that has another tracer, and may
// be misled by stale return addresses.
func mend(job *snapshot.Job, r *snapshot.Rank, reply control.Reply) {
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
		if m := mpiFunction.FindStringSubmatch(f.Function); m != nil {
			call = &snapshot.Call{Name: m[1], File: path.Base(at.File), Line: at.Line, Path: at.File, Function: at.Function}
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

func (c *Console) queues(ctx context.Context, _ string, result *Result) error {
	s, err := c.look(ctx)
	if err != nil {
		return err
	}
	diagnose.Apply(nil, s)
	result.Snapshot = s
	job := s.Job(c.job)
	if job == nil {
		return errors.New("the job has ended")
	}
	j := phrase.NewJob(job)
	rows, relative := j.Fold(c.focus.Intersect(snapshot.RankRange(0, len(job.Ranks))).Slice(), mostGroups, func(rank int) snapshot.Evidence {
		e := j.Rank(&job.Ranks[rank])
		e.Details = j.Queues(&job.Ranks[rank].Queues, mostGroups)
		return e
	})
	var groups []group
	for _, row := range rows {
		groups = append(groups, group{row.Ranks, strings.Join(append([]string{row.Text + "  " + phrase.Line(row.File, row.Line)}, row.Details...), "\n    ")})
	}
	if result.table("", groups); relative {
		result.printf("(%s)", phrase.Relative)
	}
	return nil
}
