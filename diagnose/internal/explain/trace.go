package explain

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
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
func (x *Explainer) findLockers() map[lock][]int {
	lockers := map[lock][]int{}
	for rank := range x.Remarkable() {
		for _, e := range x.Trace(rank).Epochs {
			if key := (lock{e.WindowID, e.Peers.Min()}); e.Call == "MPI_Win_lock" {
				lockers[key] = append(lockers[key], rank)
			}
		}
	}
	return lockers
}

// epochDetails lists a rank's epochs, and who else wants the locks among them.
func (x *Explainer) epochDetails(rank int) []string {
	t := x.Trace(rank)
	if t == nil {
		return x.engineEpochs(rank)
	}
	lines := x.job.Epochs(t, mostRequests)
	for i := range min(len(lines), mostRequests) {
		e := &t.Epochs[i]
		if rivals := x.lockers()[lock{e.WindowID, e.Peers.Min()}]; e.Exclusive && len(rivals) > 1 {
			lines[i] += "; asked for by " + wording.Ranks(snapshot.NewRankSet(rivals...))
		}
	}
	return lines
}

// neverReceived warns of the messages that were left over at MPI_Finalize.
func (x *Explainer) neverReceived() []snapshot.Finding {
	const mostEnvelopes = 8
	var total int64
	var receivers []int
	senders := facts.Filter(x.Where(func(c *proof.Class) bool { return c.Queues.Remarkable }), func(rank int) bool { return len(x.Trace(rank).Unreceived) > 0 })
	if senders.IsZero() {
		return nil
	}
	for rank := range senders.All() {
		for _, t := range x.Trace(rank).Unreceived {
			total, receivers = total+t.Messages, append(receivers, t.Peer)
		}
	}
	f := x.finding(snapshot.NeverReceived, senders)
	f.Summary = fmt.Sprintf("%s sent %s that %s had not received by MPI_Finalize.", wording.Capital(wording.Ranks(senders)),
		wording.Count(int(total), "message"), wording.Ranks(snapshot.NewRankSet(slices.DeleteFunc(receivers, func(r int) bool { return !x.InJob(r) })...)))
	f.Evidence = x.fold(senders, func(rank int) snapshot.Evidence {
		left := x.Trace(rank).Unreceived
		e := snapshot.Evidence{Text: x.job.Traffic(&left[0]), File: left[0].File, Line: left[0].Line}
		for i := 1; i < min(len(left), mostEnvelopes); i++ {
			e.Details = append(e.Details, x.job.Traffic(&left[i])+x.job.Posted(left[i].Posting))
		}
		if len(left) > mostEnvelopes {
			e.Details = append(e.Details, "and "+wording.Count(len(left)-mostEnvelopes, "more envelope"))
		}
		return e
	})
	f.Advice = "The job ended only because MPI buffered them. Look for a missing receive, or a wrong tag, destination or loop count."
	return []snapshot.Finding{f}
}
