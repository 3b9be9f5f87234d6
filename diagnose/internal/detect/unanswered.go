package detect

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/snapshot"
)

// This file is about ranks that wait for a message while their peer waits for them in a
// collective. Either the peer has left out its end, or the rank has left out the collective.

// unansweredOps returns the sends and receives of a trouble's ranks whose peers are in a collective.
func unansweredOps(j *facts.Job, t facts.Trouble) (ops []proof.Operation) {
	stuck := j.Stuck(t)
	if !j.AnyWait(stuck, facts.ForMessage) || facts.Filter(stuck, j.InCollective).IsZero() {
		return nil
	}
	exchanging := stuck.Intersect(j.Where(func(c *proof.Class) bool { return slices.ContainsFunc(c.Waits, facts.ForMessage) }))
	for rank := range exchanging.All() {
		add := func(list snapshot.List, awaited []*snapshot.Op) {
			for _, op := range awaited {
				o := proof.Operation{Op: op, Rank: rank, List: list}
				// Whoever may answer a wildcard is in a collective, if no other rank of the knot exchanges messages.
				goneOn := (j.InJob(op.Peer) && j.InCollective(op.Peer)) || (op.Peer == snapshot.Any && exchanging.Len() == 1)
				if _, paired := j.Partner(o); goneOn && !paired && op.PeerJob == "" {
					ops = append(ops, o)
				}
			}
		}
		for _, w := range j.Rank(rank).Waits {
			add(snapshot.ListReceives, slices.Concat(w.Receives, w.Probes))
			add(snapshot.ListSends, w.Sends)
		}
	}
	return ops
}

// ends returns the ranks that have the operations, and their peers.
func ends(ops []proof.Operation) (waiting, awaited snapshot.RankSet) {
	var ranks, peers []int
	for _, o := range ops {
		ranks, peers = append(ranks, o.Rank), append(peers, o.Peer)
	}
	return snapshot.NewRankSet(ranks...), snapshot.NewRankSet(peers...)
}

// Unanswered is a send or a receive whose other end has not been started by a peer that is in a collective.
type Unanswered struct {
	detail
	// Example is the lowest rank's. Waiting have such an operation, and Awaited are the peers.
	Example          proof.Operation
	Waiting, Awaited snapshot.RankSet
	Path             []int
}

func unanswered(j *facts.Job, t facts.Trouble) []Hypothesis {
	ops := unansweredOps(j, t)
	if len(ops) == 0 {
		return nil
	}
	d := Unanswered{Example: ops[0], Path: j.CyclePath(t.Knots[0])}
	d.Waiting, d.Awaited = ends(ops)
	if slices.ContainsFunc(ops, func(o proof.Operation) bool { return o.Peer == snapshot.Any }) {
		d.Awaited = facts.Filter(j.Stuck(t), j.InCollective)
	}
	return one(snapshot.Cycle, d.Waiting.Union(d.Awaited), Waits, d)
}

// Ahead is a rank that has left out the collective that the others are in.
type Ahead struct {
	detail
	Crowd
	// Unread are members that hold messages which it has sent since.
	Unread snapshot.RankSet
}

// ahead needs a sign that the rank has begun what comes after the collective. One that was left
// behind lacks a single message, and all that it has sent has been received; or one peer has left its request unread.
func ahead(j *facts.Job, t facts.Trouble) []Hypothesis {
	ops := unansweredOps(j, t)
	waiting, awaited := ends(ops)
	if waiting.Len() != 1 || awaited.IsZero() {
		return nil
	}
	rank := waiting.Min()
	key, _ := j.CollectiveIn(awaited.Min())
	d := Ahead{Crowd: crowds(j)[key]}
	members, _ := j.Members(key.Comm)
	if !members.Minus(d.Ranks).Equal(waiting) || d.Ranks.Len() < 2 {
		return nil
	}
	d.Unread = facts.Filter(d.Ranks, func(member int) bool {
		stillSending := slices.ContainsFunc(ops, func(o proof.Operation) bool { return o.List == snapshot.ListSends && o.Peer == member })
		return j.Class(member).Queues.Unclaimed > 0 && !stillSending &&
			slices.ContainsFunc(j.Rank(member).Queues.Unclaimed(), func(m snapshot.Op) bool { return m.Peer == rank && m.PeerJob == "" })
	})
	if d.Unread.Union(awaited).Len() < 2 {
		return nil
	}
	return one(snapshot.CollectiveMismatch, waiting, Stacks, d)
}
