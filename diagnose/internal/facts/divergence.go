package facts

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file finds where the stacks of waiting ranks diverge. In a program that communicates
// through functions and libraries, that says more than the calls themselves do.

// route is the way by which some ranks came to their call.
type route struct {
	// frames are the program's, outermost first.
	frames []snapshot.Frame
	call   string
	// ended is set for a Python rank that has left its script.
	ended bool
	ranks []int
}

// Activity is what the ranks of a branch wait for.
type Activity int

// The activities. A rank that has gone astray is likelier to be found in a later one: those
// that it has left behind wait for its messages.
const (
	Exchanging Activity = iota
	InCollective
	Leaving
)

// Branch is the ranks that go the same way at a divergence.
type Branch struct {
	Ranks snapshot.RankSet
	Doing Activity
	// From is the last frame that all branches share, at this one's line, and Callee what it called there.
	From   snapshot.Frame
	Callee string
	// Direct is set if that is the library's function itself, and Ended if the ranks have left their script.
	Direct, Ended bool
	// Installed is set if both are an installed library's.
	Installed bool
	// Below are the frames inside From, outermost first.
	Below []snapshot.Frame

	routes []*route
}

// IsBefore reports whether a branch is on an earlier line of the same function.
func (b *Branch) IsBefore(c *Branch) bool {
	return b.From.File != "" && b.From.File == c.From.File && b.From.Line < c.From.Line
}

// InLibrary reports whether the user's last line has called a library, installed or linked in, which made the call that the ranks wait in.
func (b *Branch) InLibrary() bool {
	return !b.Direct && commlib.IsUsersLine(b.From) && !slices.ContainsFunc(b.Below, commlib.IsUsersLine)
}

// Divergence is where ranks went different ways.
type Divergence struct {
	// Odd is the smallest branch with a root of the trouble. Others are the largest first.
	Odd    Branch
	Others []Branch
}

// Rest returns the ranks of the other branches.
func (d *Divergence) Rest() (ranks snapshot.RankSet) {
	for _, b := range d.Others {
		ranks = ranks.Union(b.Ranks)
	}
	return ranks
}

// Tied reports whether the odd branch is no smaller than the rest together.
func (d *Divergence) Tied() bool { return d.Odd.Ranks.Len() >= d.Rest().Len() }

// AllDirect reports whether the divergence says no more than the ranks' calls do.
func (d *Divergence) AllDirect() bool {
	indirect := func(b Branch) bool { return !b.Direct || b.Ended }
	return !indirect(d.Odd) && !slices.ContainsFunc(d.Others, indirect)
}

// Diverge returns the first divergence among ranks that divides the roots of their trouble, or nil.
func (j *Job) Diverge(ranks, roots snapshot.RankSet) *Divergence {
	routes := j.routesOf(ranks)
	for depth := 0; len(routes) > 1; depth++ {
		if !slices.ContainsFunc(routes, func(r *route) bool { return depth <= len(r.frames) }) {
			return nil
		}
		branches := j.branchesAt(routes, depth)
		involved := slices.DeleteFunc(slices.Clone(branches), func(b Branch) bool { return b.Ranks.Intersect(roots).IsZero() })
		switch len(involved) {
		case 0:
			return nil
		case 1: // any others only wait for these, and may have other work by design
			routes = involved[0].routes
			continue
		}
		if depth == 0 && branches[0].From == (snapshot.Frame{}) && !slices.ContainsFunc(routes, hasEnded) {
			return nil // these are different threads, or different programs
		}
		odd := slices.MinFunc(involved, func(b, c Branch) int {
			return cmp.Or(cmp.Compare(b.Ranks.Len(), c.Ranks.Len()), cmp.Compare(c.Doing, b.Doing))
		})
		others := slices.DeleteFunc(slices.Clone(branches), func(b Branch) bool { return b.Ranks.Equal(odd.Ranks) })
		slices.SortStableFunc(others, func(b, c Branch) int { return cmp.Compare(c.Ranks.Len(), b.Ranks.Len()) })
		d := &Divergence{odd, others}
		d.leaveInterpreter()
		return d
	}
	return nil
}

// leaveInterpreter names the branches by the library's calls if all run one function that calls itself, as an
// interpreter does, and there is no line to tell them apart.
func (d *Divergence) leaveInterpreter() {
	recurs := func(b Branch) bool { return b.From.File == "" && b.Callee == b.From.Function }
	if !recurs(d.Odd) && !slices.ContainsFunc(d.Others, recurs) {
		return
	}
	direct := func(b *Branch) { b.From, b.Callee, b.Direct = snapshot.Frame{}, b.routes[0].call, true }
	direct(&d.Odd)
	for i := range d.Others {
		direct(&d.Others[i])
	}
}

// InSameFunction reports whether two ranks wait in the same call, by way of the same functions.
func (j *Job) InSameFunction(rank, other int) bool {
	if len(j.Class(rank).Waits) == 0 || len(j.Class(other).Waits) == 0 {
		return false
	}
	routes := j.routesOf(snapshot.NewRankSet(rank, other))
	return routes == nil || (routes[0].call == routes[1].call && slices.EqualFunc(routes[0].frames, routes[1].frames, func(f, g snapshot.Frame) bool {
		return f.Function == g.Function && f.Offset == g.Offset
	}))
}

func hasEnded(r *route) bool { return r.ended }

// routesOf groups ranks by the program's part of their stacks, unless that is the same for all.
func (j *Job) routesOf(ranks snapshot.RankSet) (routes []*route) {
	type key struct {
		stack int
		ended bool
	}
	byStack, byInnermost := map[key]*route{}, map[step][]*route{}
	routeOf := func(r *proof.Class) *route {
		if len(r.Waits) == 0 {
			return nil
		}
		w := &r.Waits[0]
		k, stack := key{w.Stack, r.ScriptEnded}, j.Snapshot.Frames(&snapshot.Thread{Stack: w.Stack})
		if byStack[k] == nil && stack != nil {
			frames := slices.DeleteFunc(slices.Clone(stack), func(f snapshot.Frame) bool { return f.Origin != snapshot.OriginProgram })
			slices.Reverse(frames)
			own := &route{frames: frames, call: w.Call.Name, ended: r.ScriptEnded}
			innermost := step{own.step(max(0, len(frames)-1)).Frame, own.call, own.ended}
			if at := slices.IndexFunc(byInnermost[innermost], func(known *route) bool { return slices.Equal(known.frames, frames) }); at >= 0 {
				own = byInnermost[innermost][at]
			} else {
				routes, byInnermost[innermost] = append(routes, own), append(byInnermost[innermost], own)
			}
			byStack[k] = own
		}
		return byStack[k]
	}
	for r := range j.ClassesAmong(ranks) {
		routeOf(r)
	}
	if len(routes) < 2 {
		return nil
	}
	for rank := range ranks.All() {
		if r := routeOf(j.Class(rank)); r != nil {
			r.ranks = append(r.ranks, rank)
		}
	}
	// Beside a rank that has left its script, the others' own lines say the most.
	if slices.ContainsFunc(routes, hasEnded) {
		for _, r := range routes {
			for i, f := range slices.Backward(r.frames) {
				if commlib.IsUsersLine(f) && !r.ended {
					r.frames = r.frames[i:]
					break
				}
			}
		}
	}
	return routes
}

// step is what tells routes apart at one depth.
type step struct {
	snapshot.Frame
	call  string
	ended bool
}

func (r *route) step(depth int) step {
	if depth < len(r.frames) {
		return step{Frame: r.frames[depth], ended: r.ended}
	}
	return step{call: r.call, ended: r.ended}
}

// branchesAt divides routes that agree above a depth. Frames of one function diverge by line.
func (j *Job) branchesAt(routes []*route, depth int) (branches []Branch) {
	index, functions := map[step]int{}, map[step]bool{}
	for _, r := range routes {
		s := r.step(depth)
		if _, seen := index[s]; !seen {
			index[s], branches = len(branches), append(branches, Branch{Ended: r.ended})
		}
		branches[index[s]].routes = append(branches[index[s]].routes, r)
		s.Line, s.CallAt = 0, 0
		functions[s] = true
	}
	byLine := len(functions) == 1 || slices.ContainsFunc(routes, hasEnded)
	for i := range branches {
		b := &branches[i]
		var ranks []int
		for _, r := range b.routes {
			ranks, b.Doing = append(ranks, r.ranks...), max(b.Doing, j.activity(r.ranks[0]))
		}
		b.Ranks = snapshot.NewRankSet(ranks...)
		if byLine && !b.Ended {
			b.place(depth + 1)
		} else {
			b.place(depth)
		}
	}
	return branches
}

// place says where a branch leaves the others, given how many frames lie at or above that.
func (b *Branch) place(shared int) {
	r := b.routes[0]
	shared = min(shared, len(r.frames))
	if shared > 0 && !b.Ended {
		b.From = r.frames[shared-1]
	}
	below := r.frames[shared:]
	b.Callee, b.Direct, b.Installed, b.Below = r.call, true, b.From.Installed, below
	if at := slices.IndexFunc(below, commlib.IsRecognisable); at >= 0 {
		b.Callee, b.Direct = below[at].Function, false
		b.Installed = b.From.Installed && !slices.ContainsFunc(below, commlib.IsUsers)
		if b.From.Installed && !b.Installed { // a framework has called the user's code
			b.From = snapshot.Frame{}
		}
	}
}

func (j *Job) activity(rank int) Activity {
	switch r := j.Class(rank); {
	case r.ScriptEnded, r.Waits[0].Class == commlib.Finalize:
		return Leaving
	case j.InCollective(rank):
		return InCollective
	}
	return Exchanging
}
