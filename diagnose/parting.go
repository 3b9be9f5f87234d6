package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file finds where the stacks of waiting ranks part. In a program that calls MPI
// through functions and libraries, that says more than the MPI calls do.

// route is the way by which some ranks came to their call.
type route struct {
	// frames are the program's, outermost first.
	frames []snapshot.Frame
	call   string
	// ended is set for a Python rank that has left its script.
	ended bool
	ranks []int
}

// branch is the routes that go the same way at a parting.
type branch struct {
	ranks  snapshot.RankSet
	routes []*route
	// from is the last frame that all branches share, at this one's line, and callee what
	// it called there.
	from   snapshot.Frame
	callee string
	// direct is set if that is the MPI function itself.
	direct, ended bool
	// inLibrary is set if both are an installed library's.
	inLibrary bool
}

// parting is where ranks went different ways. The odd branch is the smallest.
type parting struct {
	odd    branch
	others []branch
	// aside is set if the odd ranks only exchange messages, which may be their job.
	aside bool
}

func (p *parting) rest() (ranks snapshot.RankSet) {
	for _, b := range p.others {
		ranks = ranks.Union(b.ranks)
	}
	return ranks
}

// tied reports whether the odd branch is no smaller than the rest together.
func (p *parting) tied() bool { return p.odd.ranks.Len() >= p.rest().Len() }

// routesOf groups ranks by the program's part of their stacks, unless that is the same for all.
func (a *analysis) routesOf(ranks snapshot.RankSet) (routes []*route) {
	type key struct {
		stack int
		ended bool
	}
	byStack, byFrames := map[key]*route{}, map[string]*route{}
	routeOf := func(r *proof.Class) *route {
		if len(r.Waits) == 0 || a.job.Stack(r.Waits[0].Stack) == nil {
			return nil
		}
		w := &r.Waits[0]
		k := key{w.Stack, r.ScriptEnded}
		if byStack[k] == nil {
			frames := slices.DeleteFunc(slices.Clone(a.job.Stack(w.Stack)), func(f snapshot.Frame) bool { return f.Origin != snapshot.OriginProgram })
			slices.Reverse(frames)
			own := route{frames: frames, call: w.Call.Name, ended: r.ScriptEnded}
			text := fmt.Sprintf("%#v", own)
			if byFrames[text] == nil {
				byFrames[text], routes = &own, append(routes, &own)
			}
			byStack[k] = byFrames[text]
		}
		return byStack[k]
	}
	for r := range a.ClassesAmong(ranks) {
		routeOf(r)
	}
	if len(routes) < 2 {
		return nil
	}
	for rank := range ranks.All() {
		if r := routeOf(a.Class(rank)); r != nil {
			r.ranks = append(r.ranks, rank)
		}
	}
	// Beside a rank that has left its script, the others' own lines say the most.
	if slices.ContainsFunc(routes, func(r *route) bool { return r.ended }) {
		for _, r := range routes {
			for i, f := range slices.Backward(r.frames) {
				if commlib.IsUsers(f) && f.File != "" && !r.ended {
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

// branchesAt divides routes that agree above a depth. Frames of one function part by line.
func branchesAt(routes []*route, depth int) (branches []branch) {
	index, functions := map[step]int{}, map[step]bool{}
	for _, r := range routes {
		s := r.step(depth)
		if _, seen := index[s]; !seen {
			index[s], branches = len(branches), append(branches, branch{ended: r.ended})
		}
		branches[index[s]].routes = append(branches[index[s]].routes, r)
		s.Line = 0
		functions[s] = true
	}
	byLine := len(functions) == 1 || slices.ContainsFunc(routes, func(r *route) bool { return r.ended })
	for i := range branches {
		b := &branches[i]
		var ranks []int
		for _, r := range b.routes {
			ranks = append(ranks, r.ranks...)
		}
		b.ranks = snapshot.NewRankSet(ranks...)
		r, below := b.routes[0], depth
		if byLine && !b.ended {
			below++
		}
		below = min(below, len(r.frames))
		if below > 0 && !b.ended {
			b.from = r.frames[below-1]
		}
		b.callee, b.direct = r.call, true
		if at := slices.IndexFunc(r.frames[below:], commlib.IsTelling); at >= 0 {
			b.callee, b.direct = wording.Name(r.frames[below+at].Function), false
			b.inLibrary = b.from.Installed && !slices.ContainsFunc(r.frames[below:], commlib.IsUsers)
			if b.from.Installed && !b.inLibrary { // a framework has called the user's code
				b.from = snapshot.Frame{}
			}
		} else {
			b.inLibrary = b.from.Installed
		}
	}
	return branches
}

// findParting returns the first parting among ranks that divides the roots of their
// trouble, or nil.
func (a *analysis) findParting(ranks, roots snapshot.RankSet) *parting {
	routes := a.routesOf(ranks)
	for depth := 0; len(routes) > 1; depth++ {
		if !slices.ContainsFunc(routes, func(r *route) bool { return depth <= len(r.frames) }) {
			return nil
		}
		branches := branchesAt(routes, depth)
		involved := slices.DeleteFunc(slices.Clone(branches), func(b branch) bool { return b.ranks.Intersect(roots).IsZero() })
		switch len(involved) {
		case 0:
			return nil
		case 1: // any others only wait for these, and may have other work by design
			routes = involved[0].routes
			continue
		}
		if depth == 0 && branches[0].from == (snapshot.Frame{}) && !slices.ContainsFunc(routes, func(r *route) bool { return r.ended }) {
			return nil // these are different threads, or different programs
		}
		// Neighbours of the odd rank may be as few as it, but they wait for a message.
		odd := slices.MinFunc(involved, func(b, c branch) int {
			return cmp.Or(cmp.Compare(b.ranks.Len(), c.ranks.Len()), cmp.Compare(a.suspicion(c), a.suspicion(b)))
		})
		others := slices.DeleteFunc(branches, func(b branch) bool { return b.ranks.Equal(odd.ranks) })
		slices.SortStableFunc(others, func(b, c branch) int { return cmp.Compare(c.ranks.Len(), b.ranks.Len()) })
		return &parting{odd: odd, others: others}
	}
	return nil
}

// suspicion is higher for ranks that have left or are in a collective than for others.
func (a *analysis) suspicion(b branch) int {
	switch _, collective := a.collectiveOf(b.ranks.Min()); {
	case b.ended, a.Class(b.ranks.Min()).Waits[0].Class == commlib.Finalize:
		return 2
	case collective:
		return 1
	}
	return 0
}

// telling reports whether a parting says more than the MPI calls do, and is likely a mistake.
// Ranks that only send and receive in different functions often do so by design.
func (a *analysis) telling(p *parting) bool {
	if p == nil {
		return false
	}
	branches := append([]branch{p.odd}, p.others...)
	if !slices.ContainsFunc(branches, func(b branch) bool { return !b.direct || b.ended }) {
		return false
	}
	if a.hasClass(p.odd.ranks.Union(p.rest()), commlib.OneSided) {
		return false
	}
	inLibrary := func(b branch) bool { return a.Class(b.ranks.Min()).Waits[0].Call.Via != "" }
	suspect := func(b branch) bool { return a.suspicion(b) > 0 || inLibrary(b) }
	p.aside = !suspect(p.odd)
	if p.aside {
		return !p.tied() && a.suspicion(p.others[0]) == 1 && p.others[0].isBefore(&p.odd)
	}
	return !p.tied() || p.odd.ended || suspect(p.others[0])
}

// partingOf returns the telling parting behind some nodes of the graph, or nil.
func (a *analysis) partingOf(nodes []node) *parting {
	roots, waiters := a.owners(nodes), a.allWaiters(nodes)
	if !slices.ContainsFunc(nodes, a.isRank) {
		direct := a.directWaiters(nodes).Minus(a.Where(func(r *proof.Class) bool { return r.Role == proof.Finalizing }))
		// A rank may have finished just because it is far from one that went astray.
		if p := a.findParting(waiters.Minus(roots), waiters.Minus(roots)); a.telling(p) && p.odd.ranks.Equal(direct) && a.suspicion(p.odd) == 1 && !p.tied() {
			return p
		}
		roots = roots.Union(direct)
	}
	if p := a.findParting(roots.Union(waiters), roots); a.telling(p) {
		return p
	}
	return nil
}

// outranks reports whether a parting explains near misses. An early message from another
// neighbour is normal, and so is one of a library's with another tag.
func (a *analysis) outranks(p *parting, misses []nearMiss) bool {
	if p == nil || a.suspicion(p.odd) == 0 {
		return false
	}
	return !slices.ContainsFunc(misses, func(m nearMiss) bool {
		waits := a.Class(m.rank).Waits
		inLibrary := len(waits) > 0 && waits[0].Call.Via != ""
		return !inLibrary && (p.tied() || m.receive.Peer == m.message.Peer || !p.odd.ranks.Contains(m.receive.Peer))
	})
}
