package synthetic

import (
	"github.com/pdbg/pdbg/snapshot"
)

// NewTracedJob returns a job of an MPI whose queues cannot be read, so that all
// that is known of them comes from the trace. Its counts are exact.
func NewTracedJob(size int) *Job {
	j := NewJob(size)
	j.MPI = "MPICH 3.4.3"
	for i := range j.Ranks {
		q := &j.Ranks[i].Queues
		q.Engine, q.Coverage, q.Gaps, q.Unexpected = "trace", snapshot.CoveragePartial, []snapshot.Gap{{Code: snapshot.GapTraceOnly}}, nil
		q.Trace = &snapshot.Trace{Counted: true, Started: map[string]int64{World: 0}}
	}
	return j
}

// Send blocks a rank in a send that its receiver does not show.
func (j *Job) Send(rank, to, tag int, mode snapshot.SendMode, bytes int64) *snapshot.Op {
	if mode == snapshot.ModeSynchronous {
		j.Enter(rank, "MPI_Ssend")
	} else {
		j.Enter(rank, "MPI_Send")
	}
	q, op := &j.Ranks[rank].Queues, j.op(rank, to, tag)
	op.Mode, op.Bytes = mode, bytes
	q.Sends = append(q.Sends, op)
	return &q.Sends[len(q.Sends)-1]
}

// Count adds a collective to a rank's trace, as the next on its communicator.
func (j *Job) Count(rank int, e snapshot.Event) *snapshot.Event {
	t := j.Ranks[rank].Queues.Trace
	t.Started[e.CommID]++
	e.Number = t.Started[e.CommID]
	t.Collectives = append(t.Collectives, e)
	return &t.Collectives[len(t.Collectives)-1]
}

// CountAndEnter blocks a rank in a collective that only its trace shows.
func (j *Job) CountAndEnter(rank int, e snapshot.Event) *snapshot.Event {
	j.Enter(rank, e.Call).CommID = e.CommID
	e.Thread = j.Ranks[rank].PID
	return j.Count(rank, e)
}

// CountAndWait blocks a rank in MPI_Wait for a nonblocking collective that only its trace shows.
func (j *Job) CountAndWait(rank int, e snapshot.Event) *snapshot.Event {
	j.Enter(rank, "MPI_Wait")
	r, counted := &j.Ranks[rank], j.Count(rank, e)
	r.Queues.Collectives = append(r.Queues.Collectives,
		snapshot.Collective{Name: e.Call, CommID: e.CommID, Tag: -int(counted.Number), Number: counted.Number, AwaitedBy: r.PID})
	return counted
}
