package diagnose

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// collectiveKey is a collective function on a communicator.
type collectiveKey struct{ name, comm string }

// collective is the ranks that are inside one collective.
type collective struct {
	collectiveKey
	// inside are all that have entered it; busy, those of them that do not wait.
	inside, busy []int
	// unsteady is set if one of them may be on its way out, so that an absent
	// member may have left already.
	unsteady bool
	// uncounted is set if one of them waits without the engine's messages, so
	// that no counter would show it going round a loop.
	uncounted bool
	// absent is the wait on the members that hold the collective up. It is nil
	// if only the library's own messages tell whom each rank needs.
	absent *sharedWait
	// complete is set if every member is inside and waits.
	complete bool
	still    *sharedWait
}

// findCollectives groups the ranks by the collective that they are in.
func (a *analysis) findCollectives() {
	a.collectives = map[collectiveKey]*collective{}
	var inTurn []*collective
	for rank := range a.ranks {
		r := &a.ranks[rank]
		for _, t := range commlib.Callers(r.Rank) {
			if !classOf(t).IsCollective() {
				continue
			}
			key := collectiveKey{t.Call.Name, t.Call.CommID}
			g := a.collectives[key]
			if g == nil {
				g = &collective{collectiveKey: key}
				a.collectives[key], inTurn = g, append(inTurn, g)
			}
			g.inside = append(g.inside, rank)
			i := slices.IndexFunc(r.waits, func(w wait) bool { return w.ID == t.ID })
			if i < 0 {
				g.busy = append(g.busy, rank)
				continue
			}
			counted := r.waits[i].Len() > 0
			g.uncounted = g.uncounted || !counted
			g.unsteady = g.unsteady || r.moved || r.doubt != "" || (!counted && !a.seenInProgressLoop(rank, t))
		}
	}
	for _, g := range inTurn {
		a.findAbsent(g)
	}
}

// seenInProgressLoop reports whether a thread was visibly waiting at either look.
func (a *analysis) seenInProgressLoop(rank int, t *snapshot.Thread) bool {
	if commlib.InWaitLoop(a.job.Frames(t)) {
		return true
	}
	return a.before != nil && slices.ContainsFunc(a.before.job.Ranks[rank].Threads, func(then snapshot.Thread) bool {
		return then.ID == t.ID && commlib.InWaitLoop(a.before.job.Frames(&then))
	})
}

// members returns who takes part in a collective, and whether that is certain.
func (a *analysis) members(g *collective) (snapshot.RankSet, bool) {
	c := a.job.Comm(g.comm)
	if c == nil {
		return a.world(), false
	}
	return c.Members.Union(c.Remote).Intersect(a.world()), !c.Foreign && c.Remote.IsZero()
}

// findAbsent decides whether the ranks in a collective wait on all the members
// that are not in it.
func (a *analysis) findAbsent(g *collective) {
	members, certain := a.members(g)
	absent := members.Minus(snapshot.NewRankSet(g.inside...))
	c := a.job.Comm(g.comm)
	g.complete = absent.IsZero() && len(g.busy) == 0 && (c == nil || !c.Foreign)
	if g.complete {
		return
	}
	// While one member is at work inside, others may have left for good. That
	// one may be a rank that was not read, or was still inside at the earlier
	// look; or it may be in the same function on another communicator, since
	// libraries run collectives over communicators of their own.
	perhapsInside, uncounted := false, false
	for rank := range absent.All() {
		r := &a.ranks[rank]
		perhapsInside = perhapsInside || mayBeIn(r.Rank, g.name) || (a.before != nil && mayBeIn(&a.before.job.Ranks[rank], g.name))
		uncounted = uncounted || slices.ContainsFunc(r.waits, func(w wait) bool { return w.class.IsCollective() && w.Len() == 0 })
	}
	sound := certain && !perhapsInside && len(g.busy) == 0 && commlib.ClassOf(g.name) == commlib.Synchronizing
	if !sound && !g.uncounted {
		return
	}
	doubt := ""
	switch {
	case !sound || (g.uncounted && uncounted):
		doubt = "whom " + g.name + " waits for could not be read"
	case g.unsteady:
		doubt = "not every rank in " + g.name + " stood still"
	}
	if len(g.busy) > 0 {
		absent = snapshot.NewRankSet(g.busy...)
	}
	g.absent = a.share(waitgraph.All, absent, doubt)
	if c != nil && c.Foreign {
		a.Wait(g.absent.node, a.outside)
	}
}

func mayBeIn(r *snapshot.Rank, function string) bool {
	return commlib.Unread(r) || slices.ContainsFunc(commlib.Callers(r), func(t *snapshot.Thread) bool { return t.Call.Name == function })
}

// collectiveNode returns the node that releases a rank from a blocking collective.
func (a *analysis) collectiveNode(rank int, w *wait) node {
	const noProof = "all members are in the same collective"
	g := a.collectives[collectiveKey{w.Call.Name, w.Call.CommID}]
	switch {
	case g.absent != nil:
		return a.through(rank, w, g.absent)
	case !g.complete, !g.uncounted && a.disputes[g.comm] != nil: // then they are not in the same one
		return a.requestsNode(rank, w)
	case !g.uncounted:
		return a.add(nodeInfo{rank: rank, doubt: noProof}, waitgraph.All, a.requestsNode(rank, w))
	case g.still == nil:
		moved := slices.ContainsFunc(g.inside, func(member int) bool { return a.ranks[member].moved })
		g.still = &sharedWait{node: a.stillNode(noRank, moved, noProof)}
	}
	return g.still.node
}

// backgroundKey is a rank and a communicator.
type backgroundKey struct {
	rank int
	comm string
}

// backgroundWork is a rank's nonblocking collectives on one communicator. They
// advance in whatever MPI call the rank waits, so they have nodes of their own.
type backgroundWork struct {
	byTag map[int]*backgroundCollective
	// next is the node that makes the rank start a further collective.
	next node
}

type backgroundCollective struct {
	node  node
	peers []int
}

// findBackgroundWork adds the nodes of all nonblocking collectives.
func (a *analysis) findBackgroundWork() {
	a.background = map[backgroundKey]*backgroundWork{}
	for rank := range a.ranks {
		r := &a.ranks[rank]
		for _, c := range r.Queues.Collectives {
			key := backgroundKey{rank, c.CommID}
			work := a.background[key]
			if work == nil {
				work = &backgroundWork{map[int]*backgroundCollective{}, a.add(nodeInfo{rank: noRank}, waitgraph.Any, a.target[rank])}
				a.background[key] = work
			}
			if work.byTag[c.Tag] == nil {
				n := a.add(nodeInfo{rank: rank, free: r.moved, doubt: r.doubt}, waitgraph.All)
				work.byTag[c.Tag] = &backgroundCollective{node: n}
				a.Wait(work.next, n) // as the stages of MPI_Comm_idup follow each other
			}
		}
	}
	for rank := range a.ranks {
		a.linkBackgroundWork(rank)
	}
}

// linkBackgroundWork makes each nonblocking collective of a rank wait on its
// own messages. One whose messages are unknown waits on the members that the
// trace shows not to have started it, or else on nothing.
func (a *analysis) linkBackgroundWork(rank int) {
	r := &a.ranks[rank]
	if r.role != waiting {
		for _, c := range r.Queues.Collectives { // nothing drives them but the rank itself
			a.Wait(a.background[backgroundKey{rank, c.CommID}].byTag[c.Tag].node, a.target[rank])
		}
		return
	}
	for i := range r.Queues.Internal {
		op := &r.Queues.Internal[i]
		work := a.background[backgroundKey{rank, op.CommID}]
		if op.List == snapshot.ListUnexpected || work == nil || work.byTag[op.Tag] == nil {
			continue
		}
		c := work.byTag[op.Tag]
		a.Wait(c.node, a.operationNode(operation{&op.Op, rank, op.List, true}, func(peer int) node {
			c.peers = append(c.peers, peer)
			switch theirs := a.background[backgroundKey{peer, op.CommID}]; {
			case theirs == nil:
				return a.target[peer]
			case theirs.byTag[op.Tag] == nil:
				return theirs.next
			default:
				return theirs.byTag[op.Tag].node
			}
		}))
	}
	for i := range r.Queues.Collectives {
		traced := &r.Queues.Collectives[i]
		if c := a.background[backgroundKey{rank, traced.CommID}].byTag[traced.Tag]; traced.Number > 0 && len(a.Awaited(c.node)) == 0 {
			if s := a.notStarted(traced); !s.on.IsZero() {
				a.Wait(c.node, s.node)
				c.peers = append(c.peers, s.on.Min())
			}
		}
	}
}
