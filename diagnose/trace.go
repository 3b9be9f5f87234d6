package diagnose

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// lock is the lock of one rank's part of a window.
type lock struct {
	window string
	target int
}

// findLockers returns the ranks that have asked for each lock.
func (a *analysis) findLockers() map[lock][]int {
	lockers := map[lock][]int{}
	for rank := range a.Len() {
		t := a.Trace(rank)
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
	t := a.Trace(rank)
	if t == nil {
		return a.engineEpochs(rank)
	}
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
	for _, op := range a.Rank(from).Queues.Sends {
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
	senders := filter(a.Where(func(c *proof.Class) bool { return c.Queues.Traced }), func(rank int) bool { return len(a.Trace(rank).Unreceived) > 0 })
	if senders.IsZero() {
		return nil
	}
	for rank := range senders.All() {
		for _, t := range a.Trace(rank).Unreceived {
			total, receivers = total+t.Messages, append(receivers, t.Peer)
		}
	}
	f := a.finding(snapshot.NeverReceived, senders)
	f.Summary = fmt.Sprintf("%s sent %s that %s had not received by MPI_Finalize.", wording.Capital(wording.Ranks(senders)),
		wording.Count(int(total), "message"), wording.Ranks(snapshot.NewRankSet(slices.DeleteFunc(receivers, func(r int) bool { return !a.InJob(r) })...)))
	f.Evidence = a.fold(senders, func(rank int) snapshot.Evidence {
		left := a.Trace(rank).Unreceived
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
