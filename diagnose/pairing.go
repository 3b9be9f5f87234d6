package diagnose

import (
	"iter"
	"sync"

	"github.com/pdbg/pdbg/snapshot"
)

// envelope is what MPI matches a message by.
type envelope struct {
	comm          string
	to, from, tag int
	internal      bool
}

// pairing tells which of a job's operations have found their other end.
type pairing struct {
	// answered holds the receives and probes that a send matches, wildcards as
	// they are, with the rank of that send.
	answered map[envelope]int
	// met holds the sends that a receive matches; arrived, the unexpected messages.
	met, arrived map[envelope]bool
}

// operation is an entry of one of a rank's queues.
type operation struct {
	*snapshot.Op
	rank     int
	list     snapshot.List
	internal bool
}

func (o operation) envelope() envelope {
	if o.list == snapshot.ListSends {
		return envelope{o.CommID, o.Peer, o.rank, o.Tag, o.internal}
	}
	return envelope{o.CommID, o.rank, o.Peer, o.Tag, o.internal}
}

// operations yields one list of every rank, the library's own traffic included.
func (a *analysis) operations(list snapshot.List) iter.Seq[operation] {
	return func(yield func(operation) bool) {
		for rank := range a.ranks {
			q := &a.ranks[rank].Queues
			ops := q.Unexpected
			switch list {
			case snapshot.ListSends:
				ops = q.Sends
			case snapshot.ListReceives:
				ops = q.Receives
			}
			for i := range ops {
				if ops[i].PeerJob == "" && !yield(operation{&ops[i], rank, list, false}) {
					return
				}
			}
			for i := range q.Internal {
				if op := &q.Internal[i]; op.List == list && op.PeerJob == "" && !yield(operation{&op.Op, rank, list, true}) {
					return
				}
			}
		}
	}
}

// posted returns the receives and probes.
func (a *analysis) posted() map[envelope]bool {
	posted := map[envelope]bool{}
	for o := range a.operations(snapshot.ListReceives) {
		posted[o.envelope()] = true
	}
	for rank := range a.ranks {
		for _, op := range a.ranks[rank].Queues.Probes {
			posted[operation{Op: &op, rank: rank}.envelope()] = true
		}
	}
	return posted
}

func (a *analysis) pair() pairing {
	p := pairing{answered: map[envelope]int{}, met: map[envelope]bool{}, arrived: make(map[envelope]bool, len(a.ranks))}
	posted := sync.OnceValue(a.posted)
	offer := func(e envelope) (met bool) {
		for _, from := range [...]int{e.from, snapshot.Any} {
			for _, tag := range [...]int{e.tag, snapshot.Any} {
				if key := (envelope{e.comm, e.to, from, tag, e.internal}); posted()[key] && (tag == e.tag || !e.internal) {
					p.answered[key], met = e.from, true
				}
			}
		}
		return met
	}
	for o := range a.operations(snapshot.ListUnexpected) {
		p.arrived[o.envelope()] = true
		offer(o.envelope())
	}
	for o := range a.operations(snapshot.ListSends) {
		if offer(o.envelope()) {
			p.met[o.envelope()] = true
		}
	}
	return p
}

// partner returns the rank at the other end of an operation, if the two ends
// have matched or are about to.
func (p *pairing) partner(o operation) (rank int, ok bool) {
	if o.list == snapshot.ListSends {
		return o.Peer, o.Matched || p.met[o.envelope()]
	}
	if sender, ok := p.answered[o.envelope()]; ok {
		return sender, true
	}
	return o.Peer, o.Matched
}
