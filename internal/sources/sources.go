// Package sources finds the user's own code, and tells it from the rest, by the folders that --source names.
package sources

import (
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Mark says that the user's own code is that in the given folders, and moves each
// call to the user's line accordingly. It leaves alone the stacks that have no such code,
// and reports whether there are others. Diagnose the snapshot afterwards.
func Mark(s *snapshot.Snapshot, folders []string) (changed bool) {
	isOwn := func(f snapshot.Frame) bool {
		return f.Origin == snapshot.OriginProgram && slices.ContainsFunc(folders, func(folder string) bool {
			return strings.HasPrefix(f.File, strings.TrimSuffix(folder, "/")+"/")
		})
	}
	return len(folders) > 0 && Rewrite(s, func(frames []snapshot.Frame) []snapshot.Frame {
		if !slices.ContainsFunc(frames, isOwn) {
			return nil
		}
		frames = slices.Clone(frames)
		for i, f := range frames {
			frames[i].Installed = f.Origin == snapshot.OriginProgram && !isOwn(f)
		}
		return frames
	})
}

// Rewrite replaces the frames of each stack for which rewrite returns some, places the calls
// on those stacks anew, and reports whether there are any. Diagnose the snapshot afterwards.
func Rewrite(s *snapshot.Snapshot, rewrite func([]snapshot.Frame) []snapshot.Frame) (changed bool) {
	for i := range s.Jobs {
		job := &s.Jobs[i]
		var marked []bool
		job.Stacks, marked = rewriteStacks(job.Stacks, rewrite)
		changed = changed || slices.Contains(marked, true)
		for k := 0; job.Profile != nil && k < len(job.Profile.Stacks); k++ {
			if frames := rewrite(job.Profile.Stacks[k].Frames); frames != nil {
				job.Profile.Stacks[k].Frames, changed = frames, true
			}
		}
		classes.Update(job, func(c *classes.Class) bool { return len(c.Calls) > 0 || job.Failure != nil }, func(r *snapshot.Rank) {
			r.Threads = placeCalls(r.Threads, job.Stacks, marked)
			if callers := commlib.Callers(r); len(callers) > 0 {
				r.Call = callers[0].Call
			}
			if at := slices.IndexFunc(r.Threads, func(t snapshot.Thread) bool {
				return job.Failure != nil && job.Failure.Rank == r.Rank && t.ID == job.Failure.Thread
			}); at >= 0 && r.Threads[at].Call != nil {
				failure := *job.Failure
				failure.Call, job.Failure = r.Threads[at].Call, &failure
			}
		})
		if e := job.Earlier; e != nil {
			e.Stacks, marked = rewriteStacks(e.Stacks, rewrite)
			if e.Classes != nil {
				e.Classes = placedEarlier{e.Classes, e.Stacks, marked}
			}
			for k := range e.Ranks {
				e.Ranks[k].Threads = placeCalls(e.Ranks[k].Threads, e.Stacks, marked)
			}
		}
	}
	return changed
}

// placedEarlier moves the calls of an earlier look as its ranks are read.
type placedEarlier struct {
	ranks  snapshot.EarlierClasses
	stacks []snapshot.Stack
	marked []bool
}

func (p placedEarlier) At(rank int) *snapshot.EarlierRank {
	r := *p.ranks.At(rank)
	r.Threads = placeCalls(r.Threads, p.stacks, p.marked)
	return &r
}

// rewriteStacks returns a copy of the stacks, as whoever watches the job may share them, and which have changed.
func rewriteStacks(stacks []snapshot.Stack, rewrite func([]snapshot.Frame) []snapshot.Frame) (rewritten []snapshot.Stack, marked []bool) {
	rewritten, marked = slices.Clone(stacks), make([]bool, len(stacks))
	for i := range stacks {
		if frames := rewrite(stacks[i].Frames); frames != nil {
			rewritten[i].Frames, marked[i] = frames, true
		}
	}
	return rewritten, marked
}

func placeCalls(threads []snapshot.Thread, stacks []snapshot.Stack, marked []bool) []snapshot.Thread {
	threads = slices.Clone(threads)
	for i, t := range threads {
		if t.Call != nil && !t.Call.Callback && t.Stack >= 0 && t.Stack < len(stacks) && marked[t.Stack] {
			call := *t.Call
			commlib.Place(&call, stacks[t.Stack].Frames)
			threads[i].Call = &call
		}
	}
	return threads
}
