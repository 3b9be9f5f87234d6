package proof

import (
	"iter"
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// pairing tells which of a job's operations have found their other end.
type pairing struct {
	// posted holds the receives and probes of the ranks that a message is for, wildcards as they are,
	// and arrived the unexpected messages, each at the receiver. sent holds the sends, at the sender.
	posted, arrived, sent envelopes
	// hasPair marks the ranks that have an operation which is paired. It is nil if none has.
	hasPair []bool
	// commNumbers makes envelopes small.
	commNumbers map[string]int32
	lastComm    string
	lastNumber  int32
}

// Operation is an entry of one of a rank's queues.
type Operation struct {
	*snapshot.Op
	Rank     int
	List     snapshot.List
	Internal bool
}

// envelopeOf returns an operation's envelope, as the rank that has the operation sees it.
func (p *pairing) envelopeOf(o Operation) envelope {
	if o.CommID != p.lastComm {
		number, known := p.commNumbers[o.CommID]
		if !known {
			number = int32(len(p.commNumbers))
			p.commNumbers[o.CommID] = number
		}
		p.lastComm, p.lastNumber = o.CommID, number
	}
	return envelope{peer: o.Peer, tag: o.Tag, comm: p.lastNumber, internal: o.Internal}
}

// hasMessages reports whether some receive could be paired with an operation of the rank's.
func hasMessages(r *Rank) bool {
	q := &r.Queues
	return len(q.Sends)+len(q.Unexpected)+len(q.Internal) > 0 || q.Cut != nil
}

// hasMatched reports whether the library has matched some send or receive of the rank's.
func hasMatched(r *Rank) bool {
	q, matched := &r.Queues, func(op snapshot.Op) bool { return op.Matched }
	return slices.ContainsFunc(q.Sends, matched) || slices.ContainsFunc(q.Receives, matched) ||
		slices.ContainsFunc(q.Internal, func(op snapshot.InternalOp) bool { return op.Matched })
}

// operations yields one list of a rank, the library's own traffic included.
func operations(rank int, r *Rank, list snapshot.List) iter.Seq[Operation] {
	return func(yield func(Operation) bool) {
		q := &r.Queues
		ops := q.Unexpected
		switch list {
		case snapshot.ListSends:
			ops = q.Sends
		case snapshot.ListReceives:
			ops = q.Receives
		}
		for i := range ops {
			if ops[i].PeerJob == "" && !yield(Operation{&ops[i], rank, list, false}) {
				return
			}
		}
		for i := range q.Internal {
			if op := &q.Internal[i]; op.List == list && op.PeerJob == "" && !yield(Operation{&op.Op, rank, list, true}) {
				return
			}
		}
	}
}

func (a *Analysis) pair() pairing {
	p := pairing{commNumbers: map[string]int32{"": 0}}
	for rank, r := range a.scan(a.Where(func(c *Class) bool { return c.hasMessages })) {
		p.addMessages(rank, a.Len(), r)
	}
	for rank, r := range a.scan(p.addressees(a.Len()).Intersect(a.Where(func(c *Class) bool {
		return c.Queues.Receives+c.Queues.Probes+c.Queues.Internal > 0
	}))) {
		p.addReceives(rank, a.Len(), r)
	}
	if p.posted.byRank == nil {
		return p
	}
	p.hasPair = make([]bool, a.Len())
	for to, message := range p.arrived.all() {
		p.offer(message.envelope, message.peer, to)
	}
	for from, send := range p.sent.all() {
		send.paired = p.offer(send.envelope, from, send.peer)
		p.hasPair[from] = p.hasPair[from] || send.paired
	}
	return p
}

// addressees returns the ranks, of so many, that some message is for.
func (p *pairing) addressees(ranks int) snapshot.RankSet {
	addressed := make([]bool, ranks)
	for to := range p.arrived.all() {
		addressed[to] = true
	}
	for _, send := range p.sent.all() {
		if send.peer >= 0 && send.peer < ranks {
			addressed[send.peer] = true
		}
	}
	return ranksWhere(ranks, func(rank int) bool { return addressed[rank] })
}

func (p *pairing) addMessages(rank, ranks int, r *Rank) {
	for o := range operations(rank, r, snapshot.ListSends) {
		p.sent.add(p.envelopeOf(o))
	}
	for o := range operations(rank, r, snapshot.ListUnexpected) {
		p.arrived.add(p.envelopeOf(o))
	}
	// Of a list that was cut, the envelopes are still known.
	if cut := r.Queues.Cut; cut != nil {
		for _, group := range cut.UnexpectedBy {
			p.arrived.add(p.envelopeOf(Operation{Op: &snapshot.Op{CommID: group.CommID, Peer: group.Peer, Tag: group.Tag}}))
		}
	}
	p.sent.finish(rank, ranks)
	p.arrived.finish(rank, ranks)
}

func (p *pairing) addReceives(rank, ranks int, r *Rank) {
	for o := range operations(rank, r, snapshot.ListReceives) {
		p.posted.add(p.envelopeOf(o))
	}
	for i := range r.Queues.Probes {
		p.posted.add(p.envelopeOf(Operation{Op: &r.Queues.Probes[i]}))
	}
	p.posted.finish(rank, ranks)
}

func (p *pairing) isInPair(rank int) bool {
	return rank >= 0 && rank < len(p.hasPair) && p.hasPair[rank]
}

// offer pairs a message with the receives that it matches, and reports whether there is one.
func (p *pairing) offer(message envelope, from, to int) (met bool) {
	for _, peer := range [...]int{from, snapshot.Any} {
		for _, tag := range [...]int{message.tag, snapshot.Any} {
			receive := p.posted.find(to, envelope{peer: peer, tag: tag, comm: message.comm, internal: message.internal})
			if receive != nil && (tag == message.tag || !message.internal) {
				receive.paired, receive.sender, p.hasPair[to], met = true, from, true, true
			}
		}
	}
	return met
}

// hasArrived reports whether the receiver of a send has a message with its envelope.
func (p *pairing) hasArrived(send Operation) bool {
	e := p.envelopeOf(send)
	e.peer = send.Rank
	return p.arrived.find(send.Peer, e) != nil
}

// Partner returns the rank at the other end of an operation, if the two ends
// have matched or are about to.
func (p *pairing) Partner(o Operation) (rank int, ok bool) {
	if o.Unanswered {
		return o.Peer, false
	}
	if !p.isInPair(o.Rank) {
		return o.Peer, o.Matched
	}
	if o.List == snapshot.ListSends {
		send := p.sent.find(o.Rank, p.envelopeOf(o))
		return o.Peer, o.Matched || (send != nil && send.paired)
	}
	if receive := p.posted.find(o.Rank, p.envelopeOf(o)); receive != nil && receive.paired {
		return receive.sender, true
	}
	return o.Peer, o.Matched
}

// doubtTransfers keeps both ends of every matching send and receive out of proofs,
// awaited or not: a rank that is busy with a transfer may be slow to see another
// message. An operation may match whenever its peer's queues are not known.
// Neither matters where the wait is proven by counts.
func (a *Analysis) doubtTransfers() {
	unread := a.Where(func(c *Class) bool { return c.Role != Left && c.pendingDoubt != Certain })
	affected := ranksWhere(a.Len(), func(rank int) bool {
		c := a.Class(rank)
		return c.Role != Left && c.Doubt.Kind != WorldDiffers && !c.isCounted && (c.hasMatched || a.isInPair(rank) || !unread.IsZero())
	})
	for rank, r := range a.scan(affected) {
		d := r.Doubt
		for _, list := range [...]snapshot.List{snapshot.ListSends, snapshot.ListReceives} {
			for o := range operations(rank, r, list) {
				if _, matched := a.Partner(o); matched {
					d = doubt(Matched)
				} else if unread.Contains(o.Peer) || (o.Peer == snapshot.Any && !unread.IsZero()) {
					d = d.or(doubt(PeerUnread))
				}
			}
		}
		a.setDoubt(rank, d)
	}
}
