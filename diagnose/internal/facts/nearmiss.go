package facts

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/snapshot"
)

// NearMiss is a receive of a rank and a message that would match but for one field.
type NearMiss struct {
	Kind             snapshot.Kind
	Rank             int
	Receive, Message *snapshot.Op
	// Awaited is set if the rank's call waits on the receive.
	Awaited bool
}

// missOf returns the near miss of two operations of a rank.
func (j *Job) missOf(kind snapshot.Kind, rank int, r *proof.Rank, receive, message *snapshot.Op) NearMiss {
	return NearMiss{kind, rank, receive, message, slices.ContainsFunc(r.Waits, func(w proof.Wait) bool {
		return slices.Contains(w.Receives, receive) || slices.Contains(w.Probes, receive)
	})}
}

// envelope is what a near miss compares.
type envelope struct {
	comm      string
	from, tag int
}

// missKinds are the kinds of near miss, the closest first.
var missKinds = []snapshot.Kind{snapshot.TagMismatch, snapshot.CommMismatch, snapshot.SourceMismatch}

// blanked returns an operation's envelope without the field that kind is about.
func blanked(op *snapshot.Op, kind snapshot.Kind) envelope {
	e := envelope{comm: op.CommID, from: op.Peer, tag: op.Tag}
	switch kind {
	case snapshot.TagMismatch:
		e.tag = snapshot.Any
	case snapshot.CommMismatch:
		e.comm = ""
	default:
		e.from = snapshot.Any
	}
	return e
}

// NearMiss returns the closest miss among a rank's receives and messages. One
// of the two must be what a rank is waiting on.
func (j *Job) NearMiss(rank int) (NearMiss, bool) {
	c := j.Class(rank)
	if c.Queues.Unclaimed == 0 || (c.Queues.Receives == 0 && !slices.ContainsFunc(c.Waits, receives)) {
		return NearMiss{}, false
	}
	r := j.Rank(rank)
	var awaited, posted []*snapshot.Op
	for _, w := range r.Waits {
		awaited = slices.Concat(awaited, w.Receives, w.Probes)
	}
	for i := range r.Queues.Receives {
		posted = append(posted, &r.Queues.Receives[i])
	}
	for _, kind := range missKinds {
		if miss, ok := j.findMiss(kind, rank, r, awaited, func(*snapshot.Op) bool { return true }); ok {
			return miss, true
		}
		if miss, ok := j.findMiss(kind, rank, r, posted, func(m *snapshot.Op) bool { return j.holdsUpSender(rank, m) }); ok {
			return miss, true
		}
	}
	return j.renumbered(rank, r, awaited)
}

func receives(w proof.ClassWait) bool { return w.Receives+w.Probes > 0 }

// renumbered finds a rank's only message, sent on another communicator with the same members.
// The source that the receive names may be the sender's number there.
func (j *Job) renumbered(rank int, r *proof.Rank, awaited []*snapshot.Op) (NearMiss, bool) {
	messages := r.Queues.Unclaimed()
	if len(messages) != 1 || len(awaited) != 1 {
		return NearMiss{}, false
	}
	m, receive := &messages[0], awaited[0]
	theirs, own := j.Snapshot.Comm(m.CommID), j.Snapshot.Comm(receive.CommID)
	fits := theirs != nil && own != nil && theirs != own && theirs.Members.Equal(own.Members) && m.Tag == receive.Tag && m.Tag >= 0
	if !fits || m.PeerJob != "" || !j.InJob(m.Peer) || !j.InJob(receive.Peer) || receive.Matched {
		return NearMiss{}, false
	}
	return j.missOf(snapshot.CommMismatch, rank, r, receive, m), true
}

// holdsUpSender reports whether the sender of a message to rank waits on it alone.
func (j *Job) holdsUpSender(rank int, message *snapshot.Op) bool {
	sendsOne := func(w proof.ClassWait) bool { return w.Sends == 1 }
	return slices.ContainsFunc(j.Class(message.Peer).Waits, sendsOne) && slices.ContainsFunc(j.Rank(message.Peer).Waits, func(w proof.Wait) bool {
		return len(w.Sends) == 1 && w.Sends[0].Peer == rank && w.Sends[0].Tag == message.Tag && w.Sends[0].CommID == message.CommID
	})
}

func (j *Job) findMiss(kind snapshot.Kind, rank int, r *proof.Rank, receives []*snapshot.Op, counts func(*snapshot.Op) bool) (NearMiss, bool) {
	if len(receives) == 0 {
		return NearMiss{}, false
	}
	// Each message is filed under every receive envelope that it would satisfy.
	messages := map[envelope]*snapshot.Op{}
	several := map[envelope]bool{}
	unexpected := r.Queues.Unclaimed()
	for i := range unexpected {
		m := &unexpected[i]
		if m.PeerJob != "" || m.Tag == snapshot.UnknownTag || !j.InJob(m.Peer) || !counts(m) {
			continue
		}
		e := blanked(m, kind)
		for _, key := range [...]envelope{e, {comm: e.comm, from: snapshot.Any, tag: e.tag}, {comm: e.comm, from: e.from, tag: snapshot.Any}, {comm: e.comm, from: snapshot.Any, tag: snapshot.Any}} {
			if first := messages[key]; first == nil {
				messages[key] = m
			} else if first.Peer != m.Peer {
				several[key] = true
			}
		}
	}
	for _, receive := range receives {
		if _, paired := j.Partner(proof.Operation{Op: receive, Rank: rank, List: snapshot.ListReceives}); paired || receive.PeerJob != "" || receive.Tag == snapshot.UnknownTag || receive.Peer == snapshot.UnknownPeer {
			continue
		}
		// Messages from several other ranks are a loop over sources, waiting its turn.
		if key := blanked(receive, kind); messages[key] != nil && (kind != snapshot.SourceMismatch || !several[key]) {
			return j.missOf(kind, rank, r, receive, messages[key]), true
		}
	}
	return NearMiss{}, false
}

// HeldBack reports whether the message of a near miss holds up its sender only because
// of --strict-sends. The one that is awaited may then be the next to be sent.
func (j *Job) HeldBack(m NearMiss) bool {
	_, w := j.ForcedWait(snapshot.NewRankSet(m.Message.Peer))
	return w != nil && !w.Class.IsCollective() && j.holdsUpSender(m.Rank, m.Message)
}
