package proof

import (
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
	// reached is the number of each rank's latest collective on a communicator.
	reached map[commOfRank]int64
	behind  map[turn]*SharedWait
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

func (a *Analysis) readTraces() {
	a.traces = traces{Disputes: map[string]*Dispute{}, reached: map[commOfRank]int64{}, behind: map[turn]*SharedWait{}, awaited: map[numberedWait]*SharedWait{}}
	turns := map[turn]map[int]*snapshot.Event{}
	add := func(rank int, e *snapshot.Event) {
		at, key := turn{e.CommID, e.Number}, commOfRank{rank, e.CommID}
		if turns[at] == nil {
			turns[at] = map[int]*snapshot.Event{}
		}
		turns[at][rank], a.reached[key] = e, max(a.reached[key], e.Number)
	}
	for rank := range a.Len() {
		t := a.Trace(rank)
		if t == nil {
			continue
		}
		for i := range t.Notices {
			if t.Notices[i].Kind == snapshot.NoticeDisagreed {
				add(rank, &t.Notices[i].Event)
			}
		}
		for i := range t.Collectives {
			add(rank, &t.Collectives[i])
		}
	}
	a.findDisputes(turns)
}

// notStarted returns the wait on the members that are known not to have started
// a nonblocking collective.
func (a *Analysis) notStarted(c *snapshot.Collective) *SharedWait {
	at := turn{c.CommID, c.Number}
	if a.behind[at] == nil {
		var ranks []int
		members, _ := a.Members(c.CommID)
		for rank := range members.All() {
			if n, known := a.reached[commOfRank{rank, c.CommID}]; known && n < c.Number {
				ranks = append(ranks, rank)
			}
		}
		a.behind[at] = a.share(waitgraph.All, snapshot.NewRankSet(ranks...), doubt(NonblockingUnread))
	}
	return a.behind[at]
}
