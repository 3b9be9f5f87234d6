package detect

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/snapshot"
)

// This file finds the one message that lies where it should not. Several such are a program's way of working.

// Leftover is a message of a collective that no rank is in any more, which a rank has never taken.
type Leftover struct {
	detail
	Rank    int
	Message snapshot.InternalOp
}

func leftover(j *facts.Job, t facts.Trouble) []Hypothesis {
	var found []Leftover
	// Inside a collective the library may well make another for itself.
	exchanging := j.Where(func(c *proof.Class) bool {
		return c.Queues.Internal > 0 && slices.ContainsFunc(c.Waits, facts.ForMessage)
	})
	for rank := range j.Stuck(t).Intersect(exchanging).All() {
		for _, m := range j.Rank(rank).Queues.Internal {
			over := m.Collective != "" && j.Collectives[proof.CollectiveKey{Name: m.Collective, Comm: m.CommID}] == nil
			// A sender that is elsewhere may just be ahead.
			if m.List == snapshot.ListUnexpected && over && m.PeerJob == "" && j.InJob(m.Peer) && j.InSameFunction(rank, m.Peer) {
				found = append(found, Leftover{Rank: rank, Message: m})
			}
		}
		if len(found) > 1 {
			break
		}
	}
	if len(found) != 1 {
		return nil
	}
	return one(snapshot.CollectiveMismatch, snapshot.NewRankSet(found[0].Rank, found[0].Message.Peer), Waits, found[0])
}

// Misdirected is a message that a rank waits for, and that its sender has sent to another.
type Misdirected struct {
	detail
	Receive proof.Operation
	Holder  int
}

func misdirected(j *facts.Job, t facts.Trouble) []Hypothesis {
	type envelope struct {
		comm      string
		from, tag int
		bytes     int64
	}
	if !j.AnyWait(j.Stuck(t), func(w proof.ClassWait) bool { return w.Receives > 0 }) {
		return nil
	}
	holders := map[envelope][]int{}
	for rank := range j.Where(func(c *proof.Class) bool { return c.Queues.Unclaimed > 0 }).All() {
		for _, m := range j.Rank(rank).Queues.Unclaimed() {
			e := envelope{m.CommID, m.Peer, m.Tag, m.Bytes}
			holders[e] = append(holders[e], rank)
		}
	}
	var found []Misdirected
	for rank := range j.Stuck(t).All() {
		if len(holders) == 0 || len(found) > 1 || !slices.ContainsFunc(j.Class(rank).Waits, facts.ForMessage) {
			continue
		}
		for _, w := range j.Rank(rank).Waits {
			for _, op := range w.Receives {
				if at := holders[envelope{op.CommID, op.Peer, op.Tag, op.Bytes}]; len(at) == 1 && at[0] != rank && op.PeerJob == "" && waitsToReceive(j, op.Peer) {
					found = append(found, Misdirected{Receive: proof.Operation{Op: op, Rank: rank, List: snapshot.ListReceives}, Holder: at[0]})
				}
			}
		}
	}
	if len(found) != 1 {
		return nil
	}
	return one(snapshot.SourceMismatch, snapshot.NewRankSet(found[0].Receive.Rank, found[0].Receive.Peer), Waits, found[0])
}

// waitsToReceive reports whether a rank is in the middle of an exchange, with all its sends made. One that
// still sends may come to the awaited message, and one in a collective has sent to every neighbour.
func waitsToReceive(j *facts.Job, rank int) bool {
	return j.InJob(rank) && slices.ContainsFunc(j.Class(rank).Waits, func(w proof.ClassWait) bool { return w.Receives > 0 && w.Sends == 0 })
}
