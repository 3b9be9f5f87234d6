package node

import (
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// This file finds the ranks at the other end of what a rank waits for outside MPI.

// nameOtherEnds says which of the processes that threads are blocked on are ranks.
func (n *Node) nameOtherEnds(own *job, ranks []snapshot.Rank) {
	for i := range ranks {
		for _, t := range ranks[i].Threads {
			if t.Blocker != nil && t.Blocker.PID != 0 {
				n.nameOtherEnd(own, t.Blocker)
			}
		}
	}
}

func (n *Node) nameOtherEnd(own *job, b *snapshot.Blocker) {
	for _, j := range n.jobs {
		for _, r := range j.ranks {
			if r.PID != b.PID {
				continue
			}
			b.Rank = new(int)
			*b.Rank = r.number
			if j != own {
				b.Job = j.found.ID
			}
		}
	}
}

// noteConnections lists the TCP connections of ranks that may be tied to another job:
// all if the node has several jobs, and otherwise those that sleep outside MPI.
func (n *Node) noteConnections(all networks, ranks []snapshot.Rank) {
	const most = 64
	for i := range ranks {
		r := &ranks[i]
		if len(r.Threads) == 0 || (len(n.jobs) == 1 && (r.Call != nil || r.State != snapshot.StateSleeping)) {
			continue
		}
		for _, s := range slices.Backward(all.socketsOf(r.PID)) { // MPI's own are the oldest
			if s.Remote.Port() != 0 && len(r.Connections) < most {
				r.Connections = append(r.Connections, snapshot.Connection{Local: s.Local.String(), Remote: s.Remote.String()})
			}
		}
	}
}
