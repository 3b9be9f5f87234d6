package trace

import (
	"cmp"
	"math"
	"slices"

	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/snapshot"
)

// These bound what a snapshot holds of each rank.
const (
	mostFinished  = 8
	mostReturning = 32
	mostComms     = 8
	mostEpochs    = 64
	mostUnstarted = 64
	mostStarted   = 64
)

func (r *reading) event(c *call) snapshot.Event {
	commOrWindow := r.commOrWindow(c)
	e := snapshot.Event{Call: r.function(c), Posting: r.posting(c)}
	e.Comm, e.CommID = r.label(commOrWindow)
	switch c.Kind {
	case kindCollective:
		e.Number, e.Datatype, e.Count, e.Bytes = c.Number, r.datatype(c), c.Count, c.Bytes
		if o := r.object(sortDatatype, c.Type, c); o != nil {
			e.Signature = signature(o.Basics)
		}
		if c.Tag >= 0 && int(c.Tag) < len(operators) {
			e.Operator = operators[c.Tag]
		}
		root := r.worldRank(commOrWindow, c.Peer)
		if c.Peer == myself {
			root = int(r.Rank)
		}
		if root >= 0 {
			e.Root = &root
		}
	case kindSend, kindReceive, kindProbe:
		op := &snapshot.Op{
			Comm: e.Comm, CommID: e.CommID, Peer: r.worldRank(commOrWindow, c.Peer), Tag: int(c.Tag), Bytes: c.Bytes, Mode: modes[c.Mode],
			Persistent: c.has(flagPersistent), Datatype: r.datatype(c), Count: c.Count, Partitions: c.Partitions,
		}
		if c.Kind == kindSend {
			e.Send, op.Ready = op, c.Partitions
		} else {
			e.Receive = op
		}
	}
	return e
}

// finishedCall is a finished call, and a time at which it had not finished yet.
type finishedCall struct {
	*call
	after int64
}

// lastFinished picks the most recent calls. Those of each thread must be in order.
func (r *reading) lastFinished(calls []finishedCall) (events []snapshot.Event) {
	calls = slices.DeleteFunc(calls, func(c finishedCall) bool { return c.Peer == nobody && c.Kind <= kindProbe })
	slices.SortStableFunc(calls, func(c, d finishedCall) int { return cmp.Compare(c.after, d.after) })
	for _, c := range calls[max(0, len(calls)-mostFinished):] {
		events = append(events, r.event(c.call))
	}
	return events
}

// collectiveKey is a collective, by its number on a communicator or a window.
type collectiveKey struct {
	commOrWindow *known
	number       int64
}

// member is the thread that is inside a collective, and whether the checks hold it there.
type member struct {
	thread int
	forced bool
}

// lastCollectives lists the histories of the communicators and windows that
// were used last. inside has the thread of each collective that one is in.
func (r *reading) lastCollectives(inside map[collectiveKey]member) (events []snapshot.Event) {
	var homes []*known
	for _, o := range r.objects {
		// A window's free may have been taken for another rank's fence.
		if (o.Node.Part == sortWindow || (o.Node.Part == sortComm && o.Died == 0)) && o.Collectives > 0 {
			homes = append(homes, o)
			if inside[collectiveKey{o, o.Collectives}].thread != 0 {
				o.LastUse = math.MaxInt64
			}
		}
	}
	slices.SortFunc(homes, func(o, p *known) int { return cmp.Or(cmp.Compare(o.LastUse, p.LastUse), cmp.Compare(o.Born, p.Born)) })
	homes = homes[max(0, len(homes)-mostComms):]
	slices.SortFunc(homes, func(o, p *known) int { return cmp.Compare(o.Born, p.Born) })
	for _, o := range homes {
		for back := min(o.Collectives, history) - 1; back >= 0; back-- {
			t := collectiveKey{o, o.Collectives - back}
			c := load[call](r.View, o.at+sizeOf[object]()+uint64(t.number%history)*callSize)
			if c.is(statusDone) && c.Number == t.number {
				e := r.event(c)
				e.Thread, e.Forced = inside[t].thread, inside[t].forced
				returns := load[callers](r.View, o.at+sizeOf[object]()+history*callSize+uint64(t.number%history)*sizeOf[callers]())
				e.Callers = &snapshot.Callers{Returns: slices.DeleteFunc(returns[:], func(address uint64) bool { return address == 0 })}
				events = append(events, e)
			}
		}
	}
	return events
}

// started counts the collectives on the communicators and windows that were used
// or made last.
func (r *reading) started() map[string]int64 {
	var homes []*known
	for _, o := range r.objects {
		if o.Node.Part <= sortWindow && o.Died == 0 {
			homes = append(homes, o)
		}
	}
	slices.SortFunc(homes, func(o, p *known) int { return cmp.Or(cmp.Compare(p.LastUse, o.LastUse), cmp.Compare(p.Born, o.Born)) })
	counts := map[string]int64{}
	for _, o := range homes[:min(len(homes), mostStarted)] {
		id := idOf(o.Identity)
		if comm := r.engineComm(o); comm != nil {
			id = comm.ID
		}
		counts[id] = o.Collectives
	}
	return counts
}

func (r *reading) openEpochs(calls []*call) (epochs []snapshot.Epoch) {
	for _, c := range calls {
		window := r.commOrWindow(c)
		if window == nil || window.Died != 0 || len(epochs) == mostEpochs {
			continue
		}
		e := snapshot.Epoch{Call: r.function(c), Exclusive: c.has(flagExclusive), Opening: c.has(flagOpening), Number: c.Number, Posting: r.posting(c)}
		e.Window, e.WindowID = r.label(window)
		peers := []int{r.worldRank(window, c.Peer)}
		if group := r.object(sortGroup, c.Type, c); group != nil {
			peers = r.members(group.Local)
		}
		e.Peers = snapshot.NewRankSet(slices.DeleteFunc(peers, func(rank int) bool { return rank < 0 })...)
		epochs = append(epochs, e)
	}
	return epochs
}

// unplacedSends returns, oldest first, the recorded sends that have no request.
// Join uses them to give lines to the sends that the engine shows.
func (m *merger) unplacedSends() (events []snapshot.Event) {
	tags := map[int]bool{}
	for i := range m.tally.Ops {
		if op := &m.tally.Ops[i]; op.Kind == collect.Send && op.Owner == collect.Program && op.Site == 0 {
			tags[op.Tag] = true
		}
	}
	if len(tags) == 0 {
		return nil
	}
	var calls []*call
	for back := min(m.Unplaced.Used, maxUnplaced); back > 0; back-- {
		calls = append(calls, load[call](m.View, m.Unplaced.Rows+(m.Unplaced.Used-back)%maxUnplaced*callSize))
	}
	for _, c := range append(calls, m.unplaced...) {
		if c.is(statusLive) && c.Kind == kindSend && (tags[int(c.Tag)] || tags[snapshot.UnknownTag]) {
			events = append(events, m.event(c))
		}
	}
	return events
}
