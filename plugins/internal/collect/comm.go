package collect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// WorldID is the identity of MPI_COMM_WORLD.
const WorldID = "c0"

// Member is a process.
type Member struct {
	// Job is empty for the job of the rank being read.
	Job string
	// Rank is in the job's MPI_COMM_WORLD, or snapshot.UnknownPeer.
	Rank int
}

// Unknown is the member that could not be told.
var Unknown = Member{Rank: snapshot.UnknownPeer}

// Group is an ordered set of processes. Communicators may share one.
type Group struct {
	Members []Member
	// ranks and digest sum up Members; foreign is set if ranks leaves some out.
	ranks   snapshot.RankSet
	digest  procmem.Digest
	foreign bool
}

// NewGroup returns the group of members, as seen by a rank of the job ownJob.
func NewGroup(members []Member, ownJob string) *Group {
	g := &Group{Members: members}
	ranks := make([]int, 0, len(members))
	for _, m := range members {
		if m.Job != "" || m.Rank < 0 || m.Rank >= snapshot.MaxRanks {
			g.foreign = true
		} else {
			ranks = append(ranks, m.Rank)
		}
		// A sum does not depend on the order, and names the same processes
		// whichever job looks at them.
		var d procmem.Digest
		for _, b := range []byte(cmp.Or(m.Job, ownJob)) {
			d.Add(uint64(b))
		}
		d.Add(uint64(m.Rank), 0)
		g.digest += d
	}
	g.ranks = snapshot.NewRankSet(ranks...)
	return g
}

// Contains reports whether a rank of the own job is a member.
func (g *Group) Contains(rank int) bool { return g.ranks.Contains(rank) }

// Comm is a communicator.
type Comm struct {
	ID, Name string
	// Rank is that of the process being read.
	Rank int
	// Remote is Local, except in an inter-communicator.
	Local, Remote *Group
}

// Identify sets the communicator's ID from its context, a number on which all
// members agree and which no other communicator of theirs has. Communicators
// with no member in common can share a context, so the members count too.
func (c *Comm) Identify(context uint64) {
	sides := []uint64{uint64(c.Local.digest), uint64(c.Remote.digest)}
	slices.Sort(sides)
	var d procmem.Digest
	d.Add(sides...)
	c.ID = fmt.Sprintf("c%d-%08x", context, uint64(d)>>32)
}

// Peer returns the process that a rank stands for in a send or a receive.
func (c *Comm) Peer(rank int) Member {
	if rank == snapshot.Any {
		return Member{Rank: snapshot.Any}
	}
	procmem.Require(rank >= 0 && rank < len(c.Remote.Members), "a peer is a member of its communicator")
	return c.Remote.Members[rank]
}

// covers reports whether every member of part is a member of c.
func (c *Comm) covers(part *Comm) bool {
	return part.Local.ranks.Minus(c.Local.ranks).Minus(c.Remote.ranks).IsZero()
}

func (c *Comm) summary() snapshot.Comm {
	s := snapshot.Comm{ID: c.ID, Name: c.Name, Members: c.Local.ranks, Foreign: c.Local.foreign || c.Remote.foreign}
	if c.Remote != c.Local {
		s.Remote = c.Remote.ranks
	}
	return s
}
