package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// traces is what the ranks' traces say together. It is empty without --trace.
type traces struct {
	// disputes has the earliest one of each communicator and window.
	disputes map[string]*dispute
	// reached is the number of each rank's latest collective on a communicator.
	reached map[backgroundKey]int64
	behind  map[turn]*sharedWait
	// locks has the ranks that have asked for each.
	locks map[lock][]int
}

// turn is a collective, by its number on a communicator.
type turn struct {
	comm   string
	number int64
}

type lock struct {
	window string
	target int
}

// dispute is a turn at which members called different collectives, or named
// different roots.
type dispute struct {
	turn
	// sides are the members that agree, the fewest first.
	sides    [][]int
	events   map[int]*snapshot.Event
	reported bool
}

func (a *analysis) readTraces() {
	a.traces = traces{map[string]*dispute{}, map[backgroundKey]int64{}, map[turn]*sharedWait{}, map[lock][]int{}}
	turns := map[turn]map[int]*snapshot.Event{}
	for rank := range a.ranks {
		t := a.ranks[rank].Queues.Trace
		if t == nil {
			continue
		}
		for i := range t.Collectives {
			e := &t.Collectives[i]
			at, key := turn{e.CommID, e.Number}, backgroundKey{rank, e.CommID}
			if turns[at] == nil {
				turns[at] = map[int]*snapshot.Event{}
			}
			turns[at][rank], a.reached[key] = e, max(a.reached[key], e.Number)
		}
		for _, e := range t.Epochs {
			if key := (lock{e.WindowID, e.Peers.Min()}); e.Call == "MPI_Win_lock" {
				a.locks[key] = append(a.locks[key], rank)
			}
		}
	}
	for at, events := range turns {
		if first := a.disputes[at.comm]; at.comm != "" && (first == nil || at.number < first.number) {
			if sides := sidesOf(events); len(sides) > 1 {
				a.disputes[at.comm] = &dispute{turn: at, sides: sides, events: events}
			}
		}
	}
}

// sidesOf groups members by their function or, if they agree on that, by their
// root. Some members of an inter-communicator name none.
func sidesOf(events map[int]*snapshot.Event) [][]int {
	byCall, byRoot := map[string][]int{}, map[int][]int{}
	for _, rank := range slices.Sorted(maps.Keys(events)) {
		e := events[rank]
		byCall[e.Call] = append(byCall[e.Call], rank)
		if e.Root != nil {
			byRoot[*e.Root] = append(byRoot[*e.Root], rank)
		}
	}
	sides := slices.Collect(maps.Values(byCall))
	if len(sides) == 1 {
		sides = slices.Collect(maps.Values(byRoot))
	}
	slices.SortFunc(sides, func(s, t []int) int { return cmp.Or(cmp.Compare(len(s), len(t)), cmp.Compare(s[0], t[0])) })
	return sides
}

// disputeBehind returns the dispute that accounts for a knot whose ranks are all
// in collectives, or nil.
func (a *analysis) disputeBehind(knot []node) (found *dispute) {
	if len(a.disputes) == 0 {
		return nil
	}
	ranks := a.owners(knot)
	if a.info[knot[0]].meaning == aTransfer {
		ranks = a.directWaiters(knot)
	}
	for rank := range ranks.All() {
		key, ok := a.collectiveOf(rank)
		if !ok {
			return nil
		}
		found = cmp.Or(found, a.disputes[key.comm])
	}
	return found
}

// disputed takes out the knots that disputes account for, and explains them.
func (a *analysis) disputed(knots [][]node) (causes []cause, rest [][]node) {
	index := map[*dispute]int{}
	for _, knot := range knots {
		d := a.disputeBehind(knot)
		if d == nil {
			rest = append(rest, knot)
			continue
		}
		if _, seen := index[d]; !seen {
			index[d], causes = len(causes), append(causes, cause{Finding: a.explainDispute(d)})
		}
		causes[index[d]].roots = append(causes[index[d]].roots, knot...)
	}
	return causes, rest
}

func (a *analysis) explainDispute(d *dispute) snapshot.Finding {
	d.reported = true
	last := len(d.sides) - 1
	all, odd := snapshot.NewRankSet(slices.Concat(d.sides...)...), snapshot.NewRankSet(slices.Concat(d.sides[:last]...)...)
	if len(d.sides[last]) == len(d.sides[last-1]) {
		odd = all
	}
	one, other := d.events[d.sides[0][0]], d.events[d.sides[last][0]]
	var parts []string
	for _, side := range d.sides {
		e, ranks := d.events[side[0]], snapshot.NewRankSet(side...)
		if one.Call == other.Call && e.Root != nil {
			parts = append(parts, fmt.Sprintf("%s named root %d", wording.Ranks(ranks), *e.Root))
		} else {
			parts = append(parts, wording.Ranks(ranks)+" called "+e.Call)
		}
	}
	f := a.finding(snapshot.CollectiveMismatch, odd)
	where := "collective " + wording.Number(d.number) + " on " + a.job.CommName(d.comm, one.Comm)
	f.Advice = "All members of a communicator must call the same collectives in the same order. Look for a branch or a loop count that depends on the rank."
	if one.Call == other.Call {
		where, f.Advice = one.Call+", "+where, "All members must name the same root. Look for a root that depends on the rank, or is a rank of another communicator."
	}
	f.Summary = "In " + where + ", " + wording.List(parts[:last], 3) + ", but " + parts[last] + "."
	describe := func(rank int) snapshot.Evidence {
		e, r := d.events[rank], &a.ranks[rank]
		row := snapshot.Evidence{Text: a.job.Event(e), File: e.File, Line: e.Line}
		if now := a.job.Rank(r.Rank); e.Thread != 0 {
			row.Function = now.Function
		} else if r.State != snapshot.StateExited {
			row.Details = []string{"now: " + now.Text + "  " + wording.Line(now.File, now.Line)}
		}
		return row
	}
	f.Evidence = append(a.fold(odd, describe), a.fold(all.Minus(odd), describe)...)
	return f
}

// disputeWarnings are for the disputes that no finding explains. They wait
// until the job stands still, since a new communicator may have the ID of one
// that was freed between the looks at two ranks.
func (a *analysis) disputeWarnings() (warnings []snapshot.Finding) {
	if len(a.disputes) == 0 || slices.ContainsFunc(a.ranks, func(r rankState) bool { return r.moved || (a.before == nil && r.role != left) }) {
		return nil
	}
	for _, comm := range slices.Sorted(maps.Keys(a.disputes)) {
		if d := a.disputes[comm]; !d.reported {
			warnings = append(warnings, a.explainDispute(d))
		}
	}
	return warnings
}

// notStarted returns the wait on the members that are known not to have started
// a nonblocking collective.
func (a *analysis) notStarted(c *snapshot.Collective) *sharedWait {
	at := turn{c.CommID, c.Number}
	if a.behind[at] == nil {
		var ranks []int
		members, _ := a.members(&collective{collectiveKey: collectiveKey{comm: c.CommID}})
		for rank := range members.All() {
			if n, known := a.reached[backgroundKey{rank, c.CommID}]; known && n < c.Number {
				ranks = append(ranks, rank)
			}
		}
		a.behind[at] = a.share(waitgraph.All, snapshot.NewRankSet(ranks...), "the messages of a nonblocking collective could not be read")
	}
	return a.behind[at]
}

// epochDetails lists a rank's epochs, and who else wants the locks among them.
func (a *analysis) epochDetails(rank int) []string {
	t := a.ranks[rank].Queues.Trace
	lines := a.job.Epochs(t, mostRequests)
	for i := range min(len(lines), mostRequests) {
		e := &t.Epochs[i]
		if rivals := a.locks[lock{e.WindowID, e.Peers.Min()}]; e.Exclusive && len(rivals) > 1 {
			lines[i] += "; asked for by " + wording.Ranks(snapshot.NewRankSet(rivals...))
		}
	}
	return lines
}

// unreadyPartitions explains a transfer that waits for MPI_Pready.
func (a *analysis) unreadyPartitions(f *snapshot.Finding, from, to int) {
	for _, op := range a.ranks[from].Queues.Sends {
		if op.Peer == to && op.Ready < op.Partitions {
			f.Summary = fmt.Sprintf("A partitioned send of rank %d to rank %d has only %s.", from, to, wording.Partitions(&op, snapshot.ListSends))
			f.Advice = "Every partition needs its MPI_Pready before the transfer can finish."
		}
	}
}

// neverReceived warns of the messages that were left over at MPI_Finalize.
func (a *analysis) neverReceived() []snapshot.Finding {
	const mostEnvelopes = 8
	var total int64
	var receivers []int
	senders := a.where(func(r *rankState) bool { return r.Queues.Trace != nil && len(r.Queues.Trace.Unreceived) > 0 })
	if senders.IsZero() {
		return nil
	}
	for rank := range senders.All() {
		for _, t := range a.ranks[rank].Queues.Trace.Unreceived {
			total, receivers = total+t.Messages, append(receivers, t.Peer)
		}
	}
	f := a.finding(snapshot.NeverReceived, senders)
	f.Summary = fmt.Sprintf("%s sent %s that %s had not received by MPI_Finalize.", wording.Capital(wording.Ranks(senders)),
		wording.Count(int(total), "message"), wording.Ranks(snapshot.NewRankSet(slices.DeleteFunc(receivers, func(r int) bool { return !a.inJob(r) })...)))
	f.Evidence = a.fold(senders, func(rank int) snapshot.Evidence {
		left := a.ranks[rank].Queues.Trace.Unreceived
		e := snapshot.Evidence{Text: a.job.Traffic(&left[0]), File: left[0].File, Line: left[0].Line}
		for i := 1; i < min(len(left), mostEnvelopes); i++ {
			e.Details = append(e.Details, a.job.Traffic(&left[i])+a.job.Posted(left[i].Posting))
		}
		if len(left) > mostEnvelopes {
			e.Details = append(e.Details, "and "+wording.Count(len(left)-mostEnvelopes, "more envelope"))
		}
		return e
	})
	f.Advice = "The job ended only because MPI buffered them. Look for a missing receive, or a wrong tag, destination or loop count."
	return []snapshot.Finding{f}
}
