package diagnose

import (
	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

type node = waitgraph.Node

// meaning is what a node of the wait-for graph stands for.
type meaning uint8

const (
	aLink     meaning = iota // part of a wait: a wildcard, a collective, a request list
	aRank                    // a rank that waits; node i is rank i
	aWorker                  // a rank or thread that runs outside MPI
	anUnseen                 // a rank that was not read, or another job
	anAbsence                // a rank that will never send or receive again
	aTransfer                // an operation that has all it needs, and yet stands still
	aStartUp                 // the end of start-up
)

const noRank = -1

// nodeInfo is what the graph itself does not know about a node.
type nodeInfo struct {
	meaning meaning
	// free is set when the node can go on whatever it waits on.
	free bool
	// guess is set when the node's edges only bound what it waits on.
	guess bool
	// rank is the rank that the node belongs to, or noRank.
	rank int
	// doubt says why the node can be no part of a proof.
	doubt string
}

// graph is a job's wait-for graph. Whatever many ranks wait on is one shared
// node, so that its size is linear in the number of ranks and operations.
type graph struct {
	waitgraph.Graph
	pairing
	info []nodeInfo
	// target is the node to wait on for a message from each rank.
	target []node
	// outside stands for every process that is not in the job.
	outside     node
	anyMember   map[string]*sharedWait
	collectives map[collectiveKey]*collective
	background  map[backgroundKey]*backgroundWork
	transfers   map[node]operation
	startUp     *sharedWait
	shutDown    *sharedWait
	edges       savedEdges
}

// sharedWait is a node that many ranks wait through, and the ranks behind it.
type sharedWait struct {
	node node
	on   snapshot.RankSet
	need waitgraph.Need
}

func (a *analysis) add(info nodeInfo, need waitgraph.Need, on ...node) node {
	a.info = append(a.info, info)
	return a.Add(need, on...)
}

// share adds a node that waits on a set of ranks.
func (a *analysis) share(need waitgraph.Need, on snapshot.RankSet, doubt string) *sharedWait {
	s := &sharedWait{a.add(nodeInfo{rank: noRank, doubt: doubt}, need), on.Intersect(a.world()), need}
	for rank := range s.on.All() {
		a.Wait(s.node, a.target[rank])
	}
	return s
}

func (a *analysis) world() snapshot.RankSet { return snapshot.RankRange(0, len(a.ranks)) }

func (a *analysis) inJob(rank int) bool { return rank >= 0 && rank < len(a.ranks) }

// where returns the ranks that a condition holds for.
func (a *analysis) where(holds func(*rankState) bool) snapshot.RankSet {
	var ranks []int
	for i := range a.ranks {
		if holds(&a.ranks[i]) {
			ranks = append(ranks, i)
		}
	}
	return snapshot.NewRankSet(ranks...)
}

// build makes the wait-for graph.
func (a *analysis) build() {
	a.graph = graph{
		pairing: a.pair(), target: make([]node, len(a.ranks)), anyMember: map[string]*sharedWait{},
		transfers: map[node]operation{}, edges: newSavedEdges(len(a.ranks)),
	}
	room := 2*len(a.ranks) + 1 // most ranks have a node for themselves and one for their call
	a.Grow(room)
	a.info = make([]nodeInfo, 0, room)
	a.readTraces()
	a.doubtTransfers()
	for i := range a.ranks {
		r := &a.ranks[i]
		info := nodeInfo{meaning: aRank, rank: i, free: r.moved, doubt: r.doubt}
		switch r.role {
		case active:
			info.meaning, info.free = aWorker, true
		case unseen:
			info.meaning, info.free = anUnseen, true
		case left:
			info.meaning = anAbsence
		}
		a.target[i] = a.add(info, waitgraph.Any) // any one thread will do
	}
	a.outside = a.add(nodeInfo{meaning: anUnseen, rank: noRank, free: true}, waitgraph.Any)
	for i := range a.ranks {
		if r := &a.ranks[i]; losesPackets(r) {
			a.target[i] = a.add(nodeInfo{meaning: aTransfer, rank: i, free: r.moved, doubt: undeliveredDoubt}, waitgraph.Any)
		} else if r.role == finalizing {
			a.target[i] = a.add(nodeInfo{meaning: anAbsence, rank: i, free: r.moved, doubt: r.doubt}, waitgraph.Any)
		}
	}
	a.findBackgroundWork()
	a.findCollectives()
	for i := range a.ranks {
		r := &a.ranks[i]
		for k := range r.waits {
			a.Wait(node(i), a.waitNode(i, &r.waits[k]))
		}
		if r.role == waiting && r.worker != nil {
			a.Wait(node(i), a.add(nodeInfo{meaning: aWorker, rank: i, free: true}, waitgraph.Any))
		}
	}
}

// doubtTransfers keeps both ends of every matching send and receive out of proofs.
func (a *analysis) doubtTransfers() {
	for _, list := range []snapshot.List{snapshot.ListSends, snapshot.ListReceives} {
		for o := range a.operations(list) {
			if _, ok := a.partner(o); ok && a.ranks[o.rank].role != left {
				a.ranks[o.rank].doubt = "a send and a receive match, so a transfer may be under way"
			}
		}
	}
}

// waitNode returns the node that releases one thread's call.
func (a *analysis) waitNode(rank int, w *wait) node {
	switch {
	case w.class == commlib.Init:
		return a.through(rank, w, a.startUpWait())
	case w.class == commlib.Finalize:
		return a.through(rank, w, a.shutDownWait())
	case w.class == commlib.Dynamic:
		return a.outside
	case w.class.IsCollective():
		return a.collectiveNode(rank, w)
	case w.Len() == 0:
		return a.guessNode(rank, w)
	}
	return a.requestsNode(rank, w)
}

// through records that a call waits through a shared node, and returns that.
func (a *analysis) through(rank int, w *wait, s *sharedWait) node {
	a.edges.add(rank, w.Call.Name, s.on, s.need, s)
	return s.node
}

// guessNode stands for a wait whose object is unknown: anyone might end it.
func (a *analysis) guessNode(rank int, w *wait) node {
	info := nodeInfo{rank: rank, guess: true, doubt: "what " + w.Call.Name + " waits for could not be read"}
	// With all queues read, a single look has probably met a call on its way out.
	info.free = a.before == nil && w.class != commlib.OneSided && a.ranks[rank].Queues.Coverage == snapshot.CoverageComplete
	return a.add(info, waitgraph.Any, a.through(rank, w, a.anyMemberOf(w.Call.CommID)))
}

// anyMemberOf returns the wait for a message from whoever can send one on a
// communicator.
func (a *analysis) anyMemberOf(id string) *sharedWait {
	c := a.job.Comm(id)
	if c == nil {
		id = ""
	}
	s := a.anyMember[id]
	if s != nil {
		return s
	}
	if c == nil {
		s = a.share(waitgraph.Any, a.world(), "the members of a communicator are unknown")
	} else if s = a.share(waitgraph.Any, c.Members.Union(c.Remote), ""); c.Foreign || s.on.IsZero() || max(c.Members.Max(), c.Remote.Max()) >= len(a.ranks) {
		a.Wait(s.node, a.outside)
	}
	a.anyMember[id] = s
	return s
}

// requestsNode returns the node of a call that waits on known operations.
func (a *analysis) requestsNode(rank int, w *wait) node {
	need := waitgraph.Any
	if w.All {
		need = waitgraph.All
	}
	n := a.add(nodeInfo{rank: rank}, need)
	var peers []int
	await := func(o operation) {
		if _, paired := a.partner(o); o.Peer == snapshot.Any && o.list != snapshot.ListSends && !paired {
			a.Wait(n, a.through(rank, w, a.anyMemberOf(o.CommID)))
			return
		}
		a.Wait(n, a.operationNode(o, func(peer int) node { return a.target[peer] }))
		if o.PeerJob == "" && a.inJob(o.Peer) {
			peers = append(peers, o.Peer)
		}
	}
	for _, op := range w.Sends {
		await(operation{op, rank, snapshot.ListSends, false})
	}
	for _, op := range w.Receives {
		await(operation{op, rank, snapshot.ListReceives, false})
	}
	for _, op := range w.Probes {
		await(operation{op, rank, snapshot.ListReceives, false})
	}
	for _, op := range w.Internal {
		await(operation{&op.Op, rank, op.List, true})
	}
	for _, c := range w.Collectives {
		work := a.background[backgroundKey{rank, c.CommID}].byTag[c.Tag]
		a.Wait(n, work.node)
		peers = append(peers, work.peers...)
	}
	if on := snapshot.NewRankSet(peers...); !on.IsZero() {
		need = need && on.Len() > 1
		a.edges.add(rank, w.Call.Name, on, need, nil)
	}
	return n
}

// operationNode returns the node that completes an operation with one peer.
// helper gives the node that makes the peer do its part.
func (a *analysis) operationNode(o operation, helper func(peer int) node) node {
	peer, paired := a.partner(o)
	switch {
	case o.PeerJob != "":
		return a.outside
	case !a.inJob(peer):
		return a.add(nodeInfo{rank: o.rank, guess: true, doubt: "the peer of an operation is unknown"}, waitgraph.Any, a.anyMemberOf(o.CommID).node)
	}
	other := &a.ranks[peer]
	if paired && other.role != active && other.role != unseen {
		n := a.stillNode(o.rank, other.moved, "a send and a receive match, so a transfer may be under way")
		a.transfers[n] = operation{Op: o.Op, rank: o.rank, list: o.list, internal: o.internal}
		return n
	}
	// A rank that waits in MPI takes in whatever is sent to it.
	q := &other.Queues
	listsAll := q.Unexpected != nil && (q.Cut == nil || q.Cut.Unexpected == 0)
	if o.list == snapshot.ListSends && !o.internal && other.role == waiting && listsAll && !a.arrived[o.envelope()] {
		return a.add(nodeInfo{rank: o.rank, doubt: "a message that was sent has not reached its receiver yet"}, waitgraph.All, helper(peer))
	}
	return helper(peer)
}

// stillNode adds a node for an operation that lacks no participant. It is
// suspect only if two looks show it standing still.
func (a *analysis) stillNode(rank int, moved bool, doubt string) node {
	return a.add(nodeInfo{meaning: aTransfer, rank: rank, free: moved || a.before == nil, doubt: doubt}, waitgraph.Any)
}
