package proof

import (
	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/snapshot"
)

// commOfRank is a rank and a communicator.
type commOfRank struct {
	rank int
	comm string
}

// backgroundWork is a rank's nonblocking collectives on one communicator. They
// advance in whatever MPI call the rank waits, so they have nodes of their own.
type backgroundWork struct {
	byTag map[int]*backgroundCollective
	// next is the node that makes the rank start a further collective.
	next node
	// running stands for any one of those that are not queued. It is nil until needed.
	running *backgroundCollective
}

type backgroundCollective struct {
	node node
	// messages is the wait for any one of its messages, which may be what lets it
	// send to a peer. It is 0 until one is known.
	messages node
	peers    []int
}

// findBackgroundWork adds the nodes of all nonblocking collectives.
func (a *Analysis) findBackgroundWork() {
	a.background = map[commOfRank]*backgroundWork{}
	busy := a.Where(func(c *Class) bool { return c.Queues.Collectives > 0 })
	for rank, r := range a.scan(busy) {
		for _, c := range r.Queues.Collectives {
			if c.OnDevice {
				continue
			}
			key := commOfRank{rank, c.CommID}
			work := a.background[key]
			if work == nil {
				work = &backgroundWork{byTag: map[int]*backgroundCollective{}, next: a.link(NoRank, waitgraph.Any, a.target[rank])}
				a.background[key] = work
			}
			if work.byTag[c.Tag] == nil {
				n := a.add(NodeInfo{Rank: rank, free: r.Moved, Doubt: r.Doubt}, waitgraph.All)
				work.byTag[c.Tag] = &backgroundCollective{node: n}
				// The end of one can start the next with no call: MPI_Comm_idup is a chain of them.
				a.Wait(work.next, n)
			}
		}
	}
	for rank, r := range a.scan(busy) {
		a.linkBackgroundWork(rank, r)
	}
}

// linkBackgroundWork makes each nonblocking collective of a rank wait on its
// own messages. One whose messages are unknown waits on the members that the
// trace shows not to have started it, or else on nothing.
func (a *Analysis) linkBackgroundWork(rank int, r *Rank) {
	if r.Role != Waiting {
		for _, c := range r.Queues.Collectives { // nothing drives them but the rank itself
			if !c.OnDevice {
				a.Wait(a.background[commOfRank{rank, c.CommID}].byTag[c.Tag].node, a.target[rank])
			}
		}
		return
	}
	for i := range r.Queues.Internal {
		op := &r.Queues.Internal[i]
		work := a.background[commOfRank{rank, op.CommID}]
		if op.List == snapshot.ListUnexpected || work == nil || work.byTag[op.Tag] == nil {
			continue
		}
		c := work.byTag[op.Tag]
		if c.messages == 0 {
			c.messages = a.link(rank, waitgraph.Any)
			a.Wait(c.node, c.messages)
		}
		a.Wait(c.messages, a.operationNode(Operation{&op.Op, rank, op.List, true}, func(peer int) node {
			c.peers = append(c.peers, peer)
			switch theirs := a.background[commOfRank{peer, op.CommID}]; {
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
		listed := &r.Queues.Collectives[i]
		if listed.OnDevice {
			continue
		}
		work := a.background[commOfRank{rank, listed.CommID}]
		switch c := work.byTag[listed.Tag]; {
		case listed.Queued:
			a.awaitTurn(rank, r, work, listed)
		case listed.Number > 0 && c.messages == 0 && r.Queues.Trace != nil:
			if s := a.notStarted(listed); !s.On.IsZero() {
				a.Wait(c.node, s.Node)
				c.peers = append(c.peers, s.On.Min())
			}
		}
	}
}

// awaitTurn makes a queued collective wait for the end of any that runs on its communicator.
func (a *Analysis) awaitTurn(rank int, r *Rank, work *backgroundWork, queued *snapshot.Collective) {
	if work.running == nil {
		var nodes []node
		var peers []int
		for _, other := range r.Queues.Collectives {
			if other.CommID == queued.CommID && !other.Queued {
				nodes, peers = append(nodes, work.byTag[other.Tag].node), append(peers, work.byTag[other.Tag].peers...)
			}
		}
		if len(nodes) == 0 {
			return // its turn has come
		}
		work.running = &backgroundCollective{node: a.link(rank, waitgraph.Any, nodes...), peers: peers}
	}
	c := work.byTag[queued.Tag]
	a.Wait(c.node, work.running.node)
	c.peers = work.running.peers
}
