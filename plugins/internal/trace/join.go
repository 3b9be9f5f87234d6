package trace

import (
	"slices"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// Join completes the traces of a job once all its ranks have been read, and its
// sends have the envelopes that only their receivers keep.
func Join(job *snapshot.Job) {
	if classes.Any(job, func(c *classes.Class) bool { return c.Queues.Traced }) && !classes.DropLedgers(job, needsNoLedgers) {
		classes.UpdateTogether(job, func() { joinTraces(job) })
	}
}

// needsNoLedgers reports whether a rank has nothing to learn from the counts: it still runs, unchecked, and its
// queues have been read in full.
func needsNoLedgers(r *snapshot.Rank) bool {
	q, t := &r.Queues, r.Queues.Trace
	return t == nil || (t.Unplaced == nil && !t.Checked && t.Ledger != nil && t.Ledger.Open && len(t.Ledger.CommIDs) > 0 &&
		q.Coverage == snapshot.CoverageComplete && q.Unexpected != nil)
}

func joinTraces(job *snapshot.Job) {
	for i := range job.Ranks {
		if q := &job.Ranks[i].Queues; q.Trace != nil && q.Trace.Unplaced != nil {
			place(q)
		}
	}
	compareEnds(job)
	findUnmatched(job)
	findUnreceived(job)
}

// place gives the sends that have no request the lines that started them. Of
// those with one envelope, the latest are the ones that are left.
func place(q *snapshot.Queues) {
	type envelope struct {
		comm      string
		peer, tag int
		bytes     int64
	}
	of := func(op *snapshot.Op) envelope { return envelope{op.CommID, op.Peer, op.Tag, op.Bytes} }
	started := map[envelope][]snapshot.Event{}
	for _, e := range q.Trace.Unplaced {
		if e.Send != nil {
			started[of(e.Send)] = append(started[of(e.Send)], e)
		}
	}
	for i := range slices.Backward(q.Sends) {
		send := &q.Sends[i]
		if events := started[of(send)]; len(events) > 0 && send.File == "" && send.Datatype == "" {
			e := events[len(events)-1]
			started[of(send)] = events[:len(events)-1]
			send.Mode, send.Datatype, send.Count = e.Send.Mode, e.Send.Datatype, e.Send.Count
			send.File, send.Line, send.AgeMillis = e.File, e.Line, e.AgeMillis
		}
	}
	t := *q.Trace // whoever watches the rank keeps the original
	t.Unplaced, q.Trace = nil, &t
}
