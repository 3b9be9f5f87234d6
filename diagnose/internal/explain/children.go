package explain

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file explains a wait for child processes by what those do.

// tellingChild returns the one of a thread's children to look at first, or nil: the last of a
// chain of waits and, among the workers of a pool, one in a library's call or in the user's code.
func tellingChild(t *snapshot.Thread) *snapshot.Child {
	var best *snapshot.Child
	score := func(c *snapshot.Child) int {
		switch at := slices.IndexFunc(c.Frames, func(f snapshot.Frame) bool { return f.Origin == snapshot.OriginProgram }); {
		case slices.ContainsFunc(t.Processes(), func(below snapshot.Child) bool { return below.Parent == c.PID }):
			return 0
		case c.Call != nil:
			return 4
		case at >= 0 && commlib.IsUsers(c.Frames[at]):
			return 3
		case c.Frames != nil:
			return 2
		}
		return 1
	}
	for i := range t.Processes() {
		if c := &t.Processes()[i]; best == nil || score(c) > score(best) {
			best = c
		}
	}
	return best
}

// childRow says what a child is doing, and where.
func childRow(c *snapshot.Child) snapshot.Evidence {
	if c.Frames == nil {
		return snapshot.Evidence{Text: "not read"}
	}
	own := wording.NewJob(&snapshot.Job{Stacks: []snapshot.Stack{{Frames: c.Frames}}})
	t := &snapshot.Thread{State: c.State, Blocker: c.Blocker}
	f := own.ProgramFrame(t)
	e := snapshot.Evidence{Text: own.Activity(&snapshot.Rank{State: c.State, PID: -1, Threads: []snapshot.Thread{*t}}, t), File: f.File, Line: f.Line, Function: f.Function}
	if c.Call != nil {
		e.Text = "in " + c.Call.Name
	}
	return e
}

// childDetails gives the telling child of a thread, with its stack.
func childDetails(t *snapshot.Thread) (lines []string) {
	const mostFrames = 4
	c := tellingChild(t)
	if c == nil {
		return nil
	}
	lines = []string{fmt.Sprintf("its child `%s`: %s", c.Command, childRow(c).Text)}
	for _, f := range wording.FoldRecursion(c.Frames) {
		if commlib.IsUsers(f) && len(lines) <= mostFrames {
			lines = append(lines, "  at "+wording.FrameLine(f))
		}
	}
	return lines
}

// addChild says, in a finding about a rank that waits outside the library, what its children do.
func (x *Explainer) addChild(f *snapshot.Finding, r *proof.Rank) {
	if r.Worker == nil || r.Worker.Children == nil {
		return
	}
	c, whose := tellingChild(r.Worker), fmt.Sprintf(" Rank %d's ", r.Rank.Rank)
	if proof.Restarts(r.Worker, r.Threads, x.EarlierThreads(r.Rank.Rank)) {
		f.Summary += whose + "workers end as they start, with no result, and are started again."
		f.Advice, whose = "A worker's own error is in the job's output.", " One such "
	}
	if e := childRow(c); c.Frames != nil {
		f.Summary += whose + "child is " + e.Text + atLine(e) + "."
	}
	if b := c.Blocker; c.Forked && b != nil && !b.Timed && wording.Lock(b.Kind) != "" && b.Thread == 0 {
		f.Advice = "The child is a fork of the rank. If another thread held that lock at the fork, nothing ever releases the child's copy. " +
			`Make the lock in the child, or start it with "spawn", as a DataLoader's multiprocessing_context does.`
	}
	if c.Call != nil && commlib.ClassOf(c.Call.Name) == commlib.Init && commlib.Defining(c.Call.Name).Terms.MustFinalize {
		f.Advice = "A child inherits its parent's rank, and cannot start " + x.terms.Name + ` again. In Python, import mpi4py.MPI only under if __name__ == "__main__".`
	}
}
