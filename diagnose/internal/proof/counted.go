package proof

import (
	"slices"
	"time"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file proves waits from the trace's counts, for ranks whose queues could not be
// read in full. Each wait there needs a call that another rank has not made.

// MPI may buffer a standard send, and return without its receive. It is taken to
// have decided against that once the send has stood for bufferingTime, and for as
// long again as its data would take at slowestRate.
const (
	bufferingTime = 2 * time.Second
	slowestRate   = 10 << 20 // bytes a second
	// Every library buffers a message of up to so many bytes.
	alwaysBuffered = 256
)

// isCounted reports whether a rank's trace stands in for its queues.
func isCounted(r *snapshot.Rank) bool {
	q := &r.Queues
	return q.Trace != nil && q.Trace.Counted && listDoubt(q) != Certain
}

// doubted returns a node that waits on n, and has a doubt.
func (a *Analysis) doubted(rank int, d Doubt, n node) node {
	if d == Certain || a.Nodes[n].Doubt != Certain {
		return n
	}
	return a.add(NodeInfo{Rank: rank, Doubt: d}, waitgraph.All, n)
}

// uncertainIfCounted doubts a node that was derived from a rank's queues, unless
// those were read in full.
func (a *Analysis) uncertainIfCounted(rank int, w *Wait, n node) node {
	if !a.Class(rank).isCounted {
		return n
	}
	return a.doubted(rank, Doubt{Answered, w.Call.Name}, n)
}

// byCounts doubts the node of an operation, unless the queues or the counts show
// that it needs its peer.
func (a *Analysis) byCounts(o Operation, w *Wait, n node) node {
	switch {
	case !o.Unanswered || o.Internal:
		return a.uncertainIfCounted(o.Rank, w, n)
	case o.List == snapshot.ListSends && o.Mode != snapshot.ModeSynchronous && a.mayYetBuffer(o):
		return a.doubted(o.Rank, Doubt{Buffering, w.Call.Name}, n)
	}
	return n
}

// mayYetBuffer reports whether a send that is not synchronous may end without a receive.
func (a *Analysis) mayYetBuffer(o Operation) bool {
	if o.Bytes <= alwaysBuffered {
		return true
	}
	var bytes int64 // the others may go first
	for _, send := range a.Rank(o.Rank).Queues.Sends {
		if send.Bytes < 0 {
			return true
		}
		bytes += send.Bytes
	}
	// Data may move only while both ranks are in MPI. An old send has had no time yet
	// if its receiver computed until a moment ago.
	ageMillis := a.waitedMillis(o.Rank)
	if a.InJob(o.Peer) && a.Class(o.Peer).Role == Waiting {
		ageMillis = min(ageMillis, a.waitedMillis(o.Peer))
	}
	stood := max(a.elapsed, time.Duration(ageMillis)*time.Millisecond-time.Second) // an age may be a second too high
	return (stood - bufferingTime).Seconds() < float64(bytes)/slowestRate
}

// waitedMillis returns the age of the newest operation that a rank waits for, or 0 if that is unknown.
func (a *Analysis) waitedMillis(rank int) int64 {
	var ages []int64
	addCollective := func(c *tracedCall) {
		if c == nil {
			ages = append(ages, 0)
		} else {
			ages = append(ages, c.AgeMillis)
		}
	}
	for _, w := range a.Rank(rank).Waits {
		for _, op := range slices.Concat(w.Sends, w.Receives, w.Probes) {
			ages = append(ages, op.AgeMillis)
		}
		for _, c := range w.Collectives {
			addCollective(a.nonblockingEvent(rank, c))
		}
		if w.Class.IsCollective() {
			addCollective(a.blockingEvent(rank, &w))
		}
	}
	if len(ages) == 0 {
		return 0
	}
	return slices.Min(ages)
}

// numberedWait is what the members of one collective have in common.
type numberedWait struct {
	turn
	call string
	// root is the only rank that is needed, or NoRank.
	root int
}

// tracedCall is a collective that a rank waits for.
type tracedCall struct {
	*snapshot.Event
	// members is the ID of its communicator in the queues. A window's differs from the event's.
	members string
}

func (a *Analysis) findEvent(rank int, members string, is func(snapshot.Event) bool) *tracedCall {
	if !a.Class(rank).isCounted {
		return nil
	}
	t := a.Trace(rank)
	if i := slices.IndexFunc(t.Collectives, is); i >= 0 {
		return &tracedCall{&t.Collectives[i], members}
	}
	return nil
}

func (a *Analysis) blockingEvent(rank int, w *Wait) *tracedCall {
	return a.findEvent(rank, w.Call.CommID, func(e snapshot.Event) bool { return e.Thread == w.ID && e.Call == w.Call.Name })
}

func (a *Analysis) nonblockingEvent(rank int, c *snapshot.Collective) *tracedCall {
	return a.findEvent(rank, c.CommID, func(e snapshot.Event) bool { return e.CommID == c.CommID && e.Number == c.Number && e.Call == c.Name })
}

// awaitedByNumber returns the wait of a collective on the members that it cannot
// end without and that have not started it, or nil if none is known.
func (a *Analysis) awaitedByNumber(rank int, c *tracedCall) *SharedWait {
	if c == nil {
		return nil
	}
	members, certain := a.Members(c.members)
	key := numberedWait{turn{c.CommID, c.Number}, c.Call, NoRank}
	name := commlib.Blocking(c.Call)
	switch row := commlib.CallOf(name); {
	case !certain, carriesData(name) && c.Bytes <= 0 && !c.Forced: // with no data it may return at once
		return nil
	case c.Forced, row.Class == commlib.Synchronizing, row.Flow == commlib.ToRoot && c.Root != nil && *c.Root == rank:
	case row.Flow == commlib.FromRoot && c.Root != nil && *c.Root != rank && members.Contains(*c.Root):
		key.root, members = *c.Root, snapshot.NewRankSet(*c.Root)
	default:
		return nil
	}
	s, known := a.awaited[key]
	if !known {
		var behind []int
		for member := range members.All() {
			if a.hasNotStarted(member, key) {
				behind = append(behind, member)
			}
		}
		if len(behind) > 0 {
			s = a.share(waitgraph.All, snapshot.NewRankSet(behind...), Certain)
		}
		a.awaited[key] = s
	}
	return s
}

// carriesData reports whether a blocking collective is given some of the program's data.
func carriesData(name string) bool {
	row := commlib.CallOf(name)
	return name != "MPI_Barrier" && !row.MakesComm && row.Object != commlib.Window
}

// hasNotStarted reports whether a member has yet to get to a collective, or has made
// others in its place. A library matches collectives by their function, not by their
// number, so a later call of the same function may be this one's partner.
func (a *Analysis) hasNotStarted(member int, c numberedWait) bool {
	t := a.TraceOfClass(member)
	if t == nil || !t.Counted {
		return false
	}
	started, known := t.Started[c.Comm]
	others := int64(0)
	for _, e := range t.Collectives {
		switch {
		case e.CommID != c.Comm:
		case e.Call == c.call && (e.Number >= c.Number || e.Thread != 0):
			return false
		case e.Number >= c.Number:
			others++
		}
	}
	return known && started-others < c.Number
}
