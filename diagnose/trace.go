package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// disputeBehind returns the dispute that accounts for a knot whose ranks are all
// in collectives, or nil.
func (a *analysis) disputeBehind(knot []node) (found *proof.Dispute) {
	if len(a.Disputes) == 0 {
		return nil
	}
	ranks := a.owners(knot)
	if a.Nodes[knot[0]].Meaning == proof.TransferNode {
		ranks = a.directWaiters(knot)
	}
	for rank := range ranks.All() {
		key, ok := a.collectiveOf(rank)
		if !ok {
			return nil
		}
		found = cmp.Or(found, a.Disputes[key.Comm])
	}
	return found
}

// disputed takes out the knots that disputes account for, and explains them.
func (a *analysis) disputed(knots [][]node) (causes []cause, rest [][]node) {
	index := map[*proof.Dispute]int{}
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

func (a *analysis) explainDispute(d *proof.Dispute) snapshot.Finding {
	a.reported[d] = true
	last := len(d.Sides) - 1
	all, odd := snapshot.NewRankSet(slices.Concat(d.Sides...)...), snapshot.NewRankSet(slices.Concat(d.Sides[:last]...)...)
	if len(d.Sides[last]) == len(d.Sides[last-1]) {
		odd = all
	}
	one, other := d.Events[d.Sides[0][0]], d.Events[d.Sides[last][0]]
	var parts []string
	for _, side := range d.Sides {
		e, ranks := d.Events[side[0]], snapshot.NewRankSet(side...)
		if one.Call == other.Call && e.Root != nil {
			parts = append(parts, fmt.Sprintf("%s named root %d", wording.Ranks(ranks), *e.Root))
		} else {
			parts = append(parts, wording.Ranks(ranks)+" called "+e.Call)
		}
	}
	f := a.finding(snapshot.CollectiveMismatch, odd)
	where := "collective " + wording.Number(d.Number) + " on " + a.job.CommName(d.Comm, one.Comm)
	f.Advice = "All members of a communicator must call the same collectives in the same order. Look for a branch or a loop count that depends on the rank."
	if one.Call == other.Call {
		where, f.Advice = one.Call+", "+where, "All members must name the same root. Look for a root that depends on the rank, or is a rank of another communicator."
	}
	f.Summary = "In " + where + ", " + wording.List(parts[:last], 3) + ", but " + parts[last] + "."
	describe := func(rank int) snapshot.Evidence {
		e, r := d.Events[rank], &a.Ranks[rank]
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
	if len(a.Disputes) == 0 || a.AnyRank(func(r *proof.Rank) bool { return r.Moved || (!a.LookedTwice() && r.Role != proof.Left) }) {
		return nil
	}
	for _, comm := range slices.Sorted(maps.Keys(a.Disputes)) {
		if d := a.Disputes[comm]; !a.reported[d] {
			warnings = append(warnings, a.explainDispute(d))
		}
	}
	return warnings
}

// lock is the lock of one rank's part of a window.
type lock struct {
	window string
	target int
}

// findLockers returns the ranks that have asked for each lock.
func (a *analysis) findLockers() map[lock][]int {
	lockers := map[lock][]int{}
	for rank := range a.Ranks {
		t := a.Ranks[rank].Queues.Trace
		if t == nil {
			continue
		}
		for _, e := range t.Epochs {
			if key := (lock{e.WindowID, e.Peers.Min()}); e.Call == "MPI_Win_lock" {
				lockers[key] = append(lockers[key], rank)
			}
		}
	}
	return lockers
}

// epochDetails lists a rank's epochs, and who else wants the locks among them.
func (a *analysis) epochDetails(rank int) []string {
	t := a.Ranks[rank].Queues.Trace
	lines := a.job.Epochs(t, mostRequests)
	for i := range min(len(lines), mostRequests) {
		e := &t.Epochs[i]
		if rivals := a.lockers()[lock{e.WindowID, e.Peers.Min()}]; e.Exclusive && len(rivals) > 1 {
			lines[i] += "; asked for by " + wording.Ranks(snapshot.NewRankSet(rivals...))
		}
	}
	return lines
}

// unreadyPartitions explains a transfer that waits for MPI_Pready.
func (a *analysis) unreadyPartitions(f *snapshot.Finding, from, to int) {
	for _, op := range a.Ranks[from].Queues.Sends {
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
	senders := a.Where(func(r *proof.Rank) bool { return r.Queues.Trace != nil && len(r.Queues.Trace.Unreceived) > 0 })
	if senders.IsZero() {
		return nil
	}
	for rank := range senders.All() {
		for _, t := range a.Ranks[rank].Queues.Trace.Unreceived {
			total, receivers = total+t.Messages, append(receivers, t.Peer)
		}
	}
	f := a.finding(snapshot.NeverReceived, senders)
	f.Summary = fmt.Sprintf("%s sent %s that %s had not received by MPI_Finalize.", wording.Capital(wording.Ranks(senders)),
		wording.Count(int(total), "message"), wording.Ranks(snapshot.NewRankSet(slices.DeleteFunc(receivers, func(r int) bool { return !a.InJob(r) })...)))
	f.Evidence = a.fold(senders, func(rank int) snapshot.Evidence {
		left := a.Ranks[rank].Queues.Trace.Unreceived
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
