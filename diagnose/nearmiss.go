package diagnose

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// nearMiss is a receive and a message that would match but for one field.
type nearMiss struct {
	kind             snapshot.Kind
	rank             int
	receive, message *snapshot.Op
	// awaited is set if the rank's call waits on the receive.
	awaited bool
}

// missOf returns the near miss of two operations of a rank.
func (a *analysis) missOf(kind snapshot.Kind, rank int, r *proof.Rank, receive, message *snapshot.Op) nearMiss {
	return nearMiss{kind, rank, receive, message, slices.ContainsFunc(r.Waits, func(w proof.Wait) bool {
		return slices.Contains(w.Receives, receive) || slices.Contains(w.Probes, receive)
	})}
}

// envelope is what a near miss compares.
type envelope struct {
	comm      string
	from, tag int
}

// missKinds are the kinds of near miss, in order of precedence.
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

// nearMiss returns the closest miss among a rank's receives and messages. One
// of the two must be what a rank is waiting on.
func (a *analysis) nearMiss(rank int) (nearMiss, bool) {
	c := a.Class(rank)
	if c.Queues.Unclaimed == 0 || (c.Queues.Receives == 0 && !slices.ContainsFunc(c.Waits, receives)) {
		return nearMiss{}, false
	}
	r := a.Rank(rank)
	var awaited, posted []*snapshot.Op
	for _, w := range r.Waits {
		awaited = slices.Concat(awaited, w.Receives, w.Probes)
	}
	for i := range r.Queues.Receives {
		posted = append(posted, &r.Queues.Receives[i])
	}
	for _, kind := range missKinds {
		if miss, ok := a.findMiss(kind, rank, r, awaited, func(*snapshot.Op) bool { return true }); ok {
			return miss, true
		}
		if miss, ok := a.findMiss(kind, rank, r, posted, func(m *snapshot.Op) bool { return a.holdsUpSender(rank, m) }); ok {
			return miss, true
		}
	}
	return a.renumbered(rank, r, awaited)
}

func receives(w proof.ClassWait) bool { return w.Receives+w.Probes > 0 }

// renumbered finds a rank's only message, sent on another communicator with the same members.
// The source that the receive names may be the sender's number there.
func (a *analysis) renumbered(rank int, r *proof.Rank, awaited []*snapshot.Op) (nearMiss, bool) {
	messages := r.Queues.Unclaimed()
	if len(messages) != 1 || len(awaited) != 1 {
		return nearMiss{}, false
	}
	m, receive := &messages[0], awaited[0]
	theirs, own := a.job.Comm(m.CommID), a.job.Comm(receive.CommID)
	fits := theirs != nil && own != nil && theirs != own && theirs.Members.Equal(own.Members) && m.Tag == receive.Tag && m.Tag >= 0
	if !fits || m.PeerJob != "" || !a.InJob(m.Peer) || !a.InJob(receive.Peer) || receive.Matched {
		return nearMiss{}, false
	}
	return a.missOf(snapshot.CommMismatch, rank, r, receive, m), true
}

// holdsUpSender reports whether the sender of a message to rank waits on it alone.
func (a *analysis) holdsUpSender(rank int, message *snapshot.Op) bool {
	sendsOne := func(w proof.ClassWait) bool { return w.Sends == 1 }
	return slices.ContainsFunc(a.Class(message.Peer).Waits, sendsOne) && slices.ContainsFunc(a.Rank(message.Peer).Waits, func(w proof.Wait) bool {
		return len(w.Sends) == 1 && w.Sends[0].Peer == rank && w.Sends[0].Tag == message.Tag && w.Sends[0].CommID == message.CommID
	})
}

func (a *analysis) findMiss(kind snapshot.Kind, rank int, r *proof.Rank, receives []*snapshot.Op, counts func(*snapshot.Op) bool) (nearMiss, bool) {
	if len(receives) == 0 {
		return nearMiss{}, false
	}
	// Each message is filed under every receive envelope that it would satisfy.
	messages := map[envelope]*snapshot.Op{}
	several := map[envelope]bool{}
	unexpected := r.Queues.Unclaimed()
	for i := range unexpected {
		m := &unexpected[i]
		if m.PeerJob != "" || m.Tag == snapshot.UnknownTag || !a.InJob(m.Peer) || !counts(m) {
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
		if _, paired := a.Partner(proof.Operation{Op: receive, Rank: rank, List: snapshot.ListReceives}); paired || receive.PeerJob != "" || receive.Tag == snapshot.UnknownTag || receive.Peer == snapshot.UnknownPeer {
			continue
		}
		// Messages from several other ranks are a loop over sources, waiting its turn.
		if key := blanked(receive, kind); messages[key] != nil && (kind != snapshot.SourceMismatch || !several[key]) {
			return a.missOf(kind, rank, r, receive, messages[key]), true
		}
	}
	return nearMiss{}, false
}

// nearMisses returns the closest misses of a set of ranks.
func (a *analysis) nearMisses(ranks snapshot.RankSet) []nearMiss {
	var found []nearMiss
	for rank := range ranks.All() {
		if miss, ok := a.nearMiss(rank); ok {
			found = append(found, miss)
		}
	}
	return closest(found)
}

// closest keeps the misses of the kind that takes precedence.
func closest(misses []nearMiss) []nearMiss {
	for _, kind := range missKinds {
		if slices.ContainsFunc(misses, func(m nearMiss) bool { return m.kind == kind }) {
			return slices.DeleteFunc(misses, func(m nearMiss) bool { return m.kind != kind })
		}
	}
	return nil
}

// missList gathers near misses by kind, with the nodes that they explain.
type missList [3]struct {
	misses []nearMiss
	roots  []node
}

func (l *missList) add(misses []nearMiss, roots []node) {
	entry := &l[slices.Index(missKinds, misses[0].kind)]
	entry.misses, entry.roots = append(entry.misses, misses...), append(entry.roots, roots...)
}

// mismatches makes one cause of each kind of near miss.
func (a *analysis) mismatches(list missList) []cause {
	var causes []cause
	for _, entry := range list {
		if len(entry.misses) == 0 {
			continue
		}
		var receivers, senders []int
		byRank := map[int]nearMiss{}
		for _, m := range entry.misses {
			receivers, senders, byRank[m.rank] = append(receivers, m.rank), append(senders, m.message.Peer), m
		}
		receiving, sending := snapshot.NewRankSet(receivers...), snapshot.NewRankSet(senders...)
		first := byRank[receiving.Min()]
		f := a.finding(first.kind, receiving.Union(sending))
		f.Summary, f.Advice = a.wordMiss(first)
		if rest := receiving.Minus(snapshot.NewRankSet(first.rank)); !rest.IsZero() {
			f.Summary += " " + wording.Subject(rest, "has", "have") + " the same trouble."
		}
		f.Evidence = a.evidence(receiving, func(rank int) []string { return a.missDetails(byRank[rank]) })
		f.Evidence = append(f.Evidence, a.evidence(sending.Minus(receiving), nil)...)
		causes = append(causes, cause{f, entry.roots})
	}
	return causes
}

func (a *analysis) missDetails(m nearMiss) []string {
	arrived := "arrived, unmatched: " + a.job.Op(m.message, snapshot.ListUnexpected)
	if a.Rank(m.rank).Queues.Unexpected == nil {
		arrived = "sent, unmatched: " + a.job.Op(m.message, snapshot.ListUnexpected)
	}
	if m.awaited {
		return []string{arrived}
	}
	return []string{"posted: " + a.job.Op(m.receive, snapshot.ListReceives), arrived}
}

func (a *analysis) wordMiss(m nearMiss) (summary, advice string) {
	j, sender := a.job, a.job.Peer(m.message)
	waits := fmt.Sprintf("Rank %d waits for %s from %s", m.rank, j.Tag(m.receive), j.Peer(m.receive))
	switch m.kind {
	case snapshot.TagMismatch:
		return fmt.Sprintf("%s, but %s sent %s.", waits, sender, j.Tag(m.message)),
			fmt.Sprintf("Check the tags of this receive and of %s's send.", sender)
	case snapshot.CommMismatch:
		if m.receive.Peer != m.message.Peer && m.receive.Peer != snapshot.Any {
			return fmt.Sprintf("%s on %s, but %s sent that tag on %s.", waits, j.CommName(m.receive.CommID, m.receive.Comm), sender, j.CommName(m.message.CommID, m.message.Comm)),
				"The two communicators may number their ranks differently; these are numbers in MPI_COMM_WORLD. Send and receive on the same one."
		}
		return fmt.Sprintf("%s on %s, but %s sent it on %s.", waits, j.CommName(m.receive.CommID, m.receive.Comm), sender, j.CommName(m.message.CommID, m.message.Comm)),
			fmt.Sprintf("Check the communicators of this receive and of %s's send.", sender)
	}
	return fmt.Sprintf("%s, but that message came from %s.", waits, sender),
		fmt.Sprintf("Check the source of this receive and the destination of %s's send.", sender)
}
