package proof

import (
	"iter"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/snapshot"
)

// traces is what the ranks' traces say together. It is empty without --trace.
type traces struct {
	// traceOf has those that Trace has read, by rank.
	traceOf []*snapshot.Trace
	// Disputes has, for each communicator and window, the earliest that can cause a hang.
	Disputes map[string]*Dispute
	// AllDisputes are in the order of their turns.
	AllDisputes []*Dispute
	behind      map[turn]*SharedWait
	// awaited has the waits that awaitedByNumber has made.
	awaited map[numberedWait]*SharedWait
}

// turn is a collective, by its number on a communicator.
type turn struct {
	Comm   string
	Number int64
}

// Trace returns a rank's own trace, or nil. It may be kept, and costs nothing after the first call.
func (a *Analysis) Trace(rank int) *snapshot.Trace {
	if !a.Class(rank).Queues.Traced {
		return nil
	}
	if a.traceOf == nil {
		a.traceOf = make([]*snapshot.Trace, a.Len())
	}
	if a.traceOf[rank] == nil {
		a.traceOf[rank] = a.Rank(rank).Queues.Trace
	}
	return a.traceOf[rank]
}

// TraceOfClass returns the trace of some rank of the same class, or nil, at no cost. Its ages and threads, and
// the peers, tags and sizes of its messages, may not be the rank's own.
func (a *Analysis) TraceOfClass(rank int) *snapshot.Trace { return a.classes[a.numberOf[rank]].trace }

// TracesOfClasses yields one such trace for each class that has one.
func (a *Analysis) TracesOfClasses() iter.Seq[*snapshot.Trace] {
	return func(yield func(*snapshot.Trace) bool) {
		for _, c := range a.classes {
			if c.size > 0 && c.trace != nil && !yield(c.trace) {
				return
			}
		}
	}
}

// Remarkable yields the ranks whose traces hold more than past calls and counts.
func (a *Analysis) Remarkable() iter.Seq[int] {
	return a.Where(func(c *Class) bool { return c.Queues.Remarkable }).All()
}

// collectivesOf yields those that a trace, which may be nil, has.
func collectivesOf(t *snapshot.Trace) iter.Seq[*snapshot.Event] {
	return func(yield func(*snapshot.Event) bool) {
		if t == nil {
			return
		}
		for i := range t.Notices {
			if t.Notices[i].Kind == snapshot.NoticeDisagreed && !yield(&t.Notices[i].Event) {
				return
			}
		}
		for i := range t.Collectives {
			if !yield(&t.Collectives[i]) {
				return
			}
		}
	}
}

// readTraces compares the classes at each turn, and lists the members only where those differ.
func (a *Analysis) readTraces() {
	a.traces = traces{Disputes: map[string]*Dispute{}, behind: map[turn]*SharedWait{}, awaited: map[numberedWait]*SharedWait{}}
	turns, class := map[turn]map[int]*snapshot.Event{}, 0
	for t := range a.TracesOfClasses() {
		for e := range collectivesOf(t) {
			at := turn{e.CommID, e.Number}
			if turns[at] == nil {
				turns[at] = map[int]*snapshot.Event{}
			}
			turns[at][class] = e
		}
		class++
	}
	for at, events := range turns {
		if NewDispute(at.Comm, at.Number, events) == nil {
			delete(turns, at)
		}
		clear(events)
	}
	for rank := 0; rank < a.Len() && len(turns) > 0; rank++ {
		for e := range collectivesOf(a.TraceOfClass(rank)) {
			if events := turns[turn{e.CommID, e.Number}]; events != nil {
				events[rank] = e
			}
		}
	}
	a.findDisputes(turns)
}

// reached returns the number of a rank's latest collective on a communicator.
func (a *Analysis) reached(rank int, comm string) (number int64, known bool) {
	if !a.InJob(rank) {
		return 0, false
	}
	for e := range collectivesOf(a.TraceOfClass(rank)) {
		if e.CommID == comm {
			number, known = max(number, e.Number), true
		}
	}
	return number, known
}

// notStarted returns the wait on the members that are known not to have started
// a nonblocking collective.
func (a *Analysis) notStarted(c *snapshot.Collective) *SharedWait {
	at := turn{c.CommID, c.Number}
	if a.behind[at] == nil {
		var ranks []int
		members, _ := a.Members(c.CommID)
		for rank := range members.All() {
			if n, known := a.reached(rank, c.CommID); known && n < c.Number {
				ranks = append(ranks, rank)
			}
		}
		a.behind[at] = a.share(waitgraph.All, snapshot.NewRankSet(ranks...), doubt(NonblockingUnread))
	}
	return a.behind[at]
}
