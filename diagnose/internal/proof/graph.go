package proof

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

type node = waitgraph.Node

// Meaning is what a node of the wait-for graph stands for.
type Meaning uint8

// The meanings.
const (
	LinkNode     Meaning = iota // part of a wait: a wildcard, a collective, a request list
	RankNode                    // a rank that waits; node i is rank i
	WorkerNode                  // a rank or thread that runs outside the library
	UnseenNode                  // a rank that was not read, or another job
	AbsenceNode                 // a rank that will never send or receive again
	TransferNode                // an operation that has all it needs, and yet stands still
	StartUpNode                 // the end of start-up
)

// NoRank is the rank of a node that belongs to none.
const NoRank = -1

// NodeInfo is what the graph itself does not know about a node.
type NodeInfo struct {
	Meaning Meaning
	// Guess is set when the node's edges only bound what it waits on.
	Guess bool
	// free is set when the node can go on whatever it waits on.
	free bool
	// Rank is the rank that the node belongs to, or NoRank.
	Rank  int
	Doubt Doubt
}

// graph is a job's wait-for graph. Whatever many ranks wait on is one shared
// node, so that its size is linear in the number of ranks and operations.
type graph struct {
	waitgraph.Graph
	pairing
	locks
	launches
	Nodes []NodeInfo
	// Collectives are the blocking ones that some rank is in.
	Collectives map[CollectiveKey]*Collective
	// Transfers has the operation of each TransferNode that stands for one.
	Transfers map[node]Operation
	// StartUp and ShutDown are nil unless a rank waits for them.
	StartUp, ShutDown *SharedWait

	// target is the node to wait on for a message from each rank.
	target []node
	// outside stands for every process that is not in the job.
	outside    node
	anyMember  map[string]*SharedWait
	background map[commOfRank]*backgroundWork
	edges      savedEdges
}

// SharedWait is a node that many ranks wait through, and the ranks behind it.
type SharedWait struct {
	Node node
	On   snapshot.RankSet
	need waitgraph.Need
}

func (a *Analysis) add(info NodeInfo, need waitgraph.Need, on ...node) node {
	a.Nodes = append(a.Nodes, info)
	return a.Add(need, on...)
}

// link adds a node that only joins others, and so has no doubt of its own.
func (a *Analysis) link(rank int, need waitgraph.Need, on ...node) node {
	return a.add(NodeInfo{Rank: rank, Doubt: Certain}, need, on...)
}

// share adds a node that waits on a set of ranks.
func (a *Analysis) share(need waitgraph.Need, on snapshot.RankSet, d Doubt) *SharedWait {
	s := &SharedWait{a.add(NodeInfo{Rank: NoRank, Doubt: d}, need), on.Intersect(a.World()), need}
	for rank := range s.On.All() {
		a.Wait(s.Node, a.target[rank])
	}
	return s
}

// Build makes the wait-for graph.
func (a *Analysis) Build() {
	a.graph = graph{
		pairing: a.pair(), target: make([]node, a.Len()), anyMember: map[string]*SharedWait{},
		Transfers: map[node]Operation{}, edges: newSavedEdges(a.Len()),
	}
	room := 2*a.Len() + 1 // most ranks have a node for themselves and one for their call
	edges := room
	for _, c := range a.classes {
		for i := range c.Waits {
			edges += c.size * c.Waits[i].Len()
		}
	}
	a.Grow(room, edges)
	a.Nodes = make([]NodeInfo, 0, room)
	a.readTraces()
	a.doubtTransfers()
	for i := range a.Len() {
		c := a.Class(i)
		info := NodeInfo{Meaning: RankNode, Rank: i, free: c.Moved, Doubt: c.Doubt}
		switch c.Role {
		case Active:
			info.Meaning, info.free = WorkerNode, true
			if c.blockedOn != NoRank {
				info = NodeInfo{Meaning: RankNode, Rank: i, Doubt: doubt(Outside)}
			}
		case Unseen:
			info.Meaning, info.free = UnseenNode, true
		case Left:
			info.Meaning = AbsenceNode
		}
		a.target[i] = a.add(info, waitgraph.Any) // any one thread will do
	}
	a.outside = a.add(NodeInfo{Meaning: UnseenNode, Rank: NoRank, free: true}, waitgraph.Any)
	for i := range a.Len() {
		if c := a.Class(i); c.losesPackets {
			a.target[i] = a.add(NodeInfo{Meaning: TransferNode, Rank: i, free: c.Moved, Doubt: doubt(Undelivered)}, waitgraph.Any)
		} else if c.Role == Finalizing {
			a.target[i] = a.add(NodeInfo{Meaning: AbsenceNode, Rank: i, free: c.Moved, Doubt: c.Doubt}, waitgraph.Any)
		}
	}
	a.findBackgroundWork()
	a.findCollectives()
	a.findLocks()
	a.findLaunches()
	for i, r := range a.scan(a.Where(func(c *Class) bool { return len(c.Waits) > 0 || c.Blocked })) {
		for k := range r.Waits {
			a.Wait(node(i), a.waitNode(i, &r.Waits[k]))
		}
		if other := a.BlockedOn(r); other != NoRank {
			a.Wait(node(i), node(other))
			a.edges.add(i, r.Worker.Syscall, snapshot.NewRankSet(other), waitgraph.Any)
		}
		if r.Role == Waiting && r.Worker != nil {
			a.Wait(node(i), a.add(NodeInfo{Meaning: WorkerNode, Rank: i, free: true}, waitgraph.Any))
		}
	}
}

// losesPackets reports whether the network keeps failing to deliver what a rank
// has sent. One retry is common, and a receiver that does not read causes none.
func losesPackets(r *Rank) bool { return r.Undelivered != nil && r.Undelivered.Retries > 1 }

// IsLoss reports whether a TransferNode stands for all the messages of such a rank.
func (a *Analysis) IsLoss(n node) bool {
	rank := a.Nodes[n].Rank
	return rank != NoRank && a.target[rank] == n
}

// waitNode returns the node that releases one thread's call.
func (a *Analysis) waitNode(rank int, w *Wait) node {
	switch {
	case w.Class == commlib.Init:
		return a.through(rank, w, a.startUpWait())
	case w.Class == commlib.Finalize:
		return a.through(rank, w, a.shutDownWait())
	case w.Class == commlib.Dynamic:
		// Such a call is collective within the job too.
		if c := a.CollectiveOf(w.Call); c != nil && c.Absent != nil {
			return a.uncertainIfCounted(rank, w, a.through(rank, w, c.Absent))
		}
		return a.outside
	case w.Class.IsCollective():
		if behind := a.awaitedByNumber(rank, a.blockingEvent(rank, w)); behind != nil {
			return a.through(rank, w, behind)
		}
		return a.uncertainIfCounted(rank, w, a.collectiveNode(rank, w))
	case w.Class == commlib.OneSided && w.Len() == 0:
		return a.uncertainIfCounted(rank, w, a.epochNode(rank, w))
	case w.Len() == 0:
		return a.guessNode(rank, w)
	}
	return a.requestsNode(rank, w)
}

// through records that a call waits through a shared node, and returns that.
func (a *Analysis) through(rank int, w *Wait, s *SharedWait) node {
	a.edges.addShared(rank, w.Call.Name, s)
	return s.Node
}

// guessNode stands for a wait whose object is unknown: anyone might end it.
func (a *Analysis) guessNode(rank int, w *Wait) node {
	info := NodeInfo{Rank: rank, Guess: true, Doubt: Doubt{WaitUnread, w.Call.Name}}
	// With all queues read, a single look has probably met a call on its way out.
	info.free = !a.LookedTwice() && w.Class != commlib.OneSided && w.Class != commlib.Unknown && a.Class(rank).Queues.Coverage == snapshot.CoverageComplete
	return a.add(info, waitgraph.Any, a.through(rank, w, a.anyMemberOf(w.Call.CommID)))
}

// anyMemberOf returns the wait for a message from whoever can send one on a
// communicator.
func (a *Analysis) anyMemberOf(id string) *SharedWait {
	c := a.comms[id]
	if c == nil {
		id = ""
	}
	s := a.anyMember[id]
	if s != nil {
		return s
	}
	if c == nil {
		s = a.share(waitgraph.Any, a.World(), doubt(MembersUnknown))
	} else {
		s = a.share(waitgraph.Any, c.Members.Union(c.Remote), Certain)
		if c.Foreign || s.On.IsZero() || max(c.Members.Max(), c.Remote.Max()) >= a.Len() {
			a.Wait(s.Node, a.outside)
		}
	}
	a.anyMember[id] = s
	return s
}

// requestsNode returns the node of a call that waits on known operations.
func (a *Analysis) requestsNode(rank int, w *Wait) node {
	need := waitgraph.Any
	if w.All {
		need = waitgraph.All
	}
	var n node
	if w.Class.IsCollective() && len(a.CollectiveOf(w.Call).Inside) > 1 {
		// A fellow member need not wait for this call to return: any one of its
		// messages may be what lets it send to that member.
		n = a.link(rank, waitgraph.Any)
	} else {
		n = a.link(rank, need)
	}
	peers := make([]int, 0, 16)
	await := func(o Operation) {
		if _, paired := a.Partner(o); o.Peer == snapshot.Any && o.List != snapshot.ListSends && !paired {
			a.Wait(n, a.byCounts(o, w, a.through(rank, w, a.anyMemberOf(o.CommID))))
			return
		}
		a.Wait(n, a.byCounts(o, w, a.operationNode(o, func(peer int) node { return a.target[peer] })))
		if o.PeerJob == "" && a.InJob(o.Peer) {
			peers = append(peers, o.Peer)
		}
	}
	for _, op := range w.Sends {
		await(Operation{op, rank, snapshot.ListSends, false})
	}
	for _, op := range w.Receives {
		await(Operation{op, rank, snapshot.ListReceives, false})
	}
	for _, op := range w.Probes {
		await(Operation{op, rank, snapshot.ListReceives, false})
	}
	for _, op := range w.Internal {
		await(Operation{&op.Op, rank, op.List, true})
	}
	for _, c := range w.Collectives {
		if c.OnDevice {
			a.Wait(n, a.launchNode(rank, w, c))
			continue
		}
		work := a.background[commOfRank{rank, c.CommID}].byTag[c.Tag]
		if behind := a.awaitedByNumber(rank, a.nonblockingEvent(rank, c)); behind != nil {
			a.Wait(n, a.through(rank, w, behind))
			continue
		}
		a.Wait(n, a.uncertainIfCounted(rank, w, work.node))
		peers = append(peers, work.peers...)
	}
	slices.Sort(peers)
	if on := snapshot.NewRankSet(peers...); !on.IsZero() {
		need = need && on.Len() > 1
		a.edges.add(rank, w.Call.Name, on, need)
	}
	return n
}

// operationNode returns the node that completes an operation with one peer.
// helper gives the node that makes the peer do its part.
func (a *Analysis) operationNode(o Operation, helper func(peer int) node) node {
	peer, paired := a.Partner(o)
	switch {
	case o.PeerJob != "":
		return a.outside
	case !a.InJob(peer):
		return a.add(NodeInfo{Rank: o.Rank, Guess: true, Doubt: doubt(PeerUnknown)}, waitgraph.Any, a.anyMemberOf(o.CommID).Node)
	}
	other := a.Class(peer)
	if paired && other.Role != Active && other.Role != Unseen {
		n := a.stillNode(o.Rank, other.Moved, doubt(Matched))
		o.Op = new(*o.Op)
		a.Transfers[n] = o
		return n
	}
	// A rank that waits in a call takes in whatever is sent to it.
	if o.List == snapshot.ListSends && !o.Internal && !o.Unanswered && other.Role == Waiting && !a.hasArrived(o) {
		return a.add(NodeInfo{Rank: o.Rank, Doubt: doubt(NotArrived)}, waitgraph.All, helper(peer))
	}
	return helper(peer)
}

// stillNode adds a node for an operation that lacks no participant. It is
// suspect only if two looks show it standing still.
func (a *Analysis) stillNode(rank int, moved bool, d Doubt) node {
	return a.add(NodeInfo{Meaning: TransferNode, Rank: rank, free: moved || !a.LookedTwice(), Doubt: d}, waitgraph.Any)
}
