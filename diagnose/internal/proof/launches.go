package proof

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file has the waits for collectives that a GPU runs. They are always in doubt.

// Member is a rank's part in a communicator whose operations a GPU runs.
type Member struct {
	// Rank is in the job.
	Rank  int
	Group snapshot.Group
}

// Launch is such a collective.
type Launch struct {
	// Collective is as one member has it.
	snapshot.Collective
	// Behind are the members that have not launched it, or of which that is not known. Elsewhere
	// are those that have, but whose GPUs have something else to end first.
	Behind, Elsewhere snapshot.RankSet

	wait *SharedWait
}

type launches struct {
	// DeviceMembers are by communicator, in the order of their ranks.
	DeviceMembers map[string][]Member
	// Unfinished has the collective of each TransferNode that stands for one which all members have launched.
	Unfinished map[node]*Launch

	byTurn map[turn]*Launch
}

// deviceDoubt is that of any rank which waits in a call of such a library.
func deviceDoubt(r *Rank) Doubt {
	if slices.ContainsFunc(r.Waits, func(w Wait) bool { return commlib.Defining(w.Call.Name).OnDevice() }) {
		return doubt(OnDevice)
	}
	return Certain
}

func (a *Analysis) findLaunches() {
	a.launches = launches{DeviceMembers: map[string][]Member{}, Unfinished: map[node]*Launch{}, byTurn: map[turn]*Launch{}}
	for rank, r := range a.scan(a.Where(func(c *Class) bool { return c.Queues.Groups > 0 })) {
		for _, g := range r.Queues.Groups {
			if g.OnDevice {
				a.DeviceMembers[g.CommID] = append(a.DeviceMembers[g.CommID], Member{rank, g})
			}
		}
	}
}

// LaunchOf returns what is known of a collective that some rank waits for, or nil.
func (a *Analysis) LaunchOf(c *snapshot.Collective) *Launch {
	return a.byTurn[turn{c.CommID, c.Number}]
}

// launchNode returns the node that ends a collective on a rank's GPU.
func (a *Analysis) launchNode(rank int, w *Wait, c *snapshot.Collective) node {
	if c.Number == 0 { // sends or receives, with unknown peers
		return a.add(NodeInfo{Rank: rank, Guess: true, Doubt: doubt(OnDevice)}, waitgraph.Any, a.through(rank, w, a.anyMemberOf(c.CommID)))
	}
	if a.LaunchOf(c) == nil {
		a.byTurn[turn{c.CommID, c.Number}] = a.newLaunch(c)
	}
	return a.through(rank, w, a.LaunchOf(c).wait)
}

func (a *Analysis) newLaunch(c *snapshot.Collective) *Launch {
	var launched, behind, elsewhere []int
	moved := false
	for _, m := range a.DeviceMembers[c.CommID] {
		moved = moved || a.Class(m.Rank).Moved
		if m.Group.Enqueued < c.Number {
			behind = append(behind, m.Rank)
		} else if launched = append(launched, m.Rank); m.Group.Completed < c.Number && a.isHeldElsewhere(m.Rank, c) {
			elsewhere = append(elsewhere, m.Rank)
		}
	}
	members, whole := a.Members(c.CommID)
	l := &Launch{Collective: *c, Elsewhere: snapshot.NewRankSet(elsewhere...)}
	l.Behind = members.Minus(snapshot.NewRankSet(launched...)).Union(snapshot.NewRankSet(behind...))
	switch {
	case !l.Behind.IsZero():
		l.wait = a.share(waitgraph.All, l.Behind, Certain)
	case !l.Elsewhere.IsZero():
		l.wait = a.share(waitgraph.All, l.Elsewhere, Certain)
	case !whole:
		l.wait = &SharedWait{Node: a.outside}
	default:
		l.wait = &SharedWait{Node: a.stillNode(NoRank, moved, doubt(OnDevice))}
		a.Unfinished[l.wait.Node] = l
	}
	return l
}

// isHeldElsewhere reports whether a member's GPU has another operation to end before a collective. Where
// their order is unknown, that is one which lacks its counterpart: any other could end.
func (a *Analysis) isHeldElsewhere(rank int, c *snapshot.Collective) bool {
	ahead := commlib.AheadOnDevice(&a.Rank(rank).Queues)
	for list, ops := range map[snapshot.List][]*snapshot.Op{snapshot.ListSends: ahead.Sends, snapshot.ListReceives: ahead.Receives} {
		for _, op := range ops {
			if _, paired := a.Partner(Operation{Op: op, Rank: rank, List: list}); !paired {
				return true
			}
		}
	}
	return slices.ContainsFunc(ahead.Collectives, func(other *snapshot.Collective) bool {
		if other.Position > 0 {
			return c.Position > 0 && (other.CommID != c.CommID || other.Number != c.Number)
		}
		return other.CommID != c.CommID && slices.ContainsFunc(a.DeviceMembers[other.CommID], func(m Member) bool { return m.Group.Enqueued < other.Number })
	})
}
