package proof

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// CollectiveKey is a collective function on a communicator.
type CollectiveKey struct{ Name, Comm string }

// Collective is the ranks that are inside one blocking collective.
type Collective struct {
	CollectiveKey
	// Inside are all that have entered it; Busy, those of them that do not wait.
	Inside, Busy []int
	// Absent is the wait on the members that hold the collective up. It is nil
	// if only the library's own messages tell whom each rank needs.
	Absent *SharedWait
	// Complete is set if every member is inside and waits.
	Complete bool

	// unsteady is set if a member may be on its way out, so that an absent one may
	// have left already.
	unsteady bool
	// uncounted is set if a member waits without the engine's messages, so that no
	// counter would show it going round a loop.
	uncounted bool
	// hidden is set if it is not known who its members are, or where one of them is.
	hidden bool
	// root is one that a member has named, and rootsDiffer is set if another has named another.
	root        *int
	rootsDiffer bool
	still       *SharedWait
}

// CollectiveOf returns the collective that a call is in, or nil.
func (a *Analysis) CollectiveOf(call *snapshot.Call) *Collective {
	return a.Collectives[CollectiveKey{call.Name, call.CommID}]
}

// findCollectives groups the ranks by the collective that they are in.
func (a *Analysis) findCollectives() {
	a.Collectives = map[CollectiveKey]*Collective{}
	var inTurn []*Collective
	isCollective := func(name, comm string) bool {
		class := commlib.ClassOf(name)
		return class.IsCollective() || (class == commlib.Dynamic && a.comms[comm] != nil)
	}
	inside := a.Where(func(c *Class) bool {
		return slices.ContainsFunc(c.Calls, func(call *classes.Call) bool { return isCollective(call.Name, call.CommID) })
	})
	for rank, r := range a.scan(inside) {
		for _, t := range commlib.Callers(r.Rank) {
			if !isCollective(t.Call.Name, t.Call.CommID) {
				continue
			}
			key := CollectiveKey{t.Call.Name, t.Call.CommID}
			g := a.Collectives[key]
			if g == nil {
				g = &Collective{CollectiveKey: key}
				a.Collectives[key], inTurn = g, append(inTurn, g)
			}
			g.Inside = append(g.Inside, rank)
			if given := t.Call.Arguments; given != nil && given.Root != nil {
				g.root, g.rootsDiffer = given.Root, g.rootsDiffer || (g.root != nil && *g.root != *given.Root)
			}
			w := r.waitOf(t.ID)
			if w == nil {
				g.Busy = append(g.Busy, rank)
				continue
			}
			counted := w.Len() > 0
			g.uncounted = g.uncounted || !counted
			g.unsteady = g.unsteady || r.Moved || r.Doubt != Certain || (!counted && !hasLittleData(t.Call) && !a.seenInWaitLoop(rank, r, t))
		}
	}
	for _, g := range inTurn {
		a.findAbsent(g)
	}
}

// hasLittleData reports whether a collective has too little to copy or reduce for that
// to last from one look to the next.
func hasLittleData(call *snapshot.Call) bool {
	const fewElements = 1024
	given := call.Arguments
	return call.Name == "MPI_Barrier" || (given != nil && given.Operator != "" && given.Count != nil && *given.Count <= fewElements)
}

// seenInWaitLoop reports whether a thread of a rank was visibly waiting at either look.
func (a *Analysis) seenInWaitLoop(rank int, r *Rank, t *snapshot.Thread) bool {
	if a.now.of(t).inWaitLoop {
		return true
	}
	return a.LookedTwice() && slices.ContainsFunc(a.recall(rank, r.Rank).Threads, func(then snapshot.Thread) bool {
		return then.ID == t.ID && a.before.of(&then).inWaitLoop
	})
}

// Members returns who takes part in the collectives on a communicator, and whether that is certain.
func (a *Analysis) Members(comm string) (snapshot.RankSet, bool) {
	c := a.comms[comm]
	if c == nil {
		return a.World(), false
	}
	return c.Members.Union(c.Remote).Intersect(a.World()), !c.Foreign && c.Remote.IsZero()
}

// findAbsent decides whether the ranks in a collective wait on all the members
// that are not in it.
func (a *Analysis) findAbsent(g *Collective) {
	members, certain := a.Members(g.Comm)
	absent := members.Minus(snapshot.NewRankSet(g.Inside...))
	c := a.comms[g.Comm]
	g.Complete = absent.IsZero() && len(g.Busy) == 0 && (c == nil || !c.Foreign)
	if g.Complete {
		return
	}
	// While one member is at work inside, others may have left for good. That
	// one may be a rank that was not read, or was still inside at the earlier
	// look; or it may be in the same function on another communicator, since
	// libraries run collectives over communicators of their own.
	perhapsInside, uncounted := false, false
	g.hidden = c == nil || c.Foreign
	if commlib.CallOf(g.Name).Object == commlib.Group {
		// It has no communicator to know. But a rank that is through with MPI_Finalize
		// may yet start a session and join it.
		g.hidden = a.AnyRank(func(c *Class) bool {
			return c.Role == Finalizing || (c.Role == Left && c.State != snapshot.StateExited)
		})
	}
	for rank, r := range a.scan(absent) {
		g.hidden = g.hidden || a.atEitherLook(rank, r.Rank, func(r *snapshot.Rank) bool { return mayHideCall(r, g.Name) })
		perhapsInside = perhapsInside || a.atEitherLook(rank, r.Rank, func(r *snapshot.Rank) bool { return isIn(r, g.Name) })
		uncounted = uncounted || slices.ContainsFunc(r.Waits, func(w Wait) bool { return w.Class.IsCollective() && w.Len() == 0 })
	}
	sound := certain && !g.hidden && !perhapsInside && len(g.Busy) == 0 && commlib.ClassOf(g.Name) == commlib.Synchronizing
	if !sound && !g.uncounted {
		return
	}
	d := Certain
	switch {
	case !sound || (g.uncounted && uncounted):
		d = Doubt{AbsentUnknown, g.Name}
	case g.unsteady:
		d = Doubt{CollectiveUnsteady, g.Name}
	}
	if len(g.Busy) > 0 {
		absent = snapshot.NewRankSet(g.Busy...)
	}
	g.Absent = a.share(waitgraph.All, absent, d)
	if c != nil && c.Foreign {
		a.Wait(g.Absent.Node, a.outside)
	}
}

func isIn(r *snapshot.Rank, function string) bool {
	return slices.ContainsFunc(commlib.Callers(r), func(t *snapshot.Thread) bool { return t.Call.Name == function })
}

// mayHideCall reports whether a rank could be in a function on any communicator,
// for all that the look shows.
func mayHideCall(r *snapshot.Rank, function string) bool {
	return commlib.Unread(r) || slices.ContainsFunc(commlib.Callers(r), func(t *snapshot.Thread) bool {
		return t.Call.Name == function && t.Call.CommID == ""
	}) || slices.ContainsFunc(r.Threads, func(t snapshot.Thread) bool {
		return t.Call == nil && (t.Stack < 0 || t.Error != "") && (r.Call == nil || !oneCallAtATime(r))
	})
}

func (a *Analysis) atEitherLook(rank int, is *snapshot.Rank, holds func(*snapshot.Rank) bool) bool {
	if !a.LookedTwice() {
		return holds(is)
	}
	var was snapshot.Rank
	restore(&was, a.recall(rank, is), is)
	return holds(is) || holds(&was)
}

// collectiveNode returns the node that releases a rank from a blocking collective.
func (a *Analysis) collectiveNode(rank int, w *Wait) node {
	g := a.CollectiveOf(w.Call)
	switch {
	case g.Absent != nil:
		return a.through(rank, w, g.Absent)
	case g.hidden:
		return a.add(NodeInfo{Rank: rank, Doubt: Doubt{AbsentUnknown, g.Name}}, waitgraph.All, a.requestsNode(rank, w))
	case !g.Complete, !g.uncounted && (a.apart(g.Comm) || g.rootsDiffer): // then they are not in the same one
		return a.requestsNode(rank, w)
	case !g.uncounted:
		return a.add(NodeInfo{Rank: rank, Doubt: doubt(AllInside)}, waitgraph.All, a.requestsNode(rank, w))
	case g.still == nil:
		moved := slices.ContainsFunc(g.Inside, func(member int) bool { return a.Class(member).Moved })
		g.still = &SharedWait{Node: a.stillNode(NoRank, moved, Doubt{ProgressUnseen, g.Name})}
	}
	return g.still.Node
}
