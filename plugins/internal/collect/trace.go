package collect

import (
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// Detail is what only the tracing library knows of an operation. The fields
// are those of snapshot.Op.
type Detail struct {
	Datatype          string
	Count, AgeMillis  int64
	Partitions, Ready int32
}

// AddTo copies the details, if there are any, to an operation.
func (d *Detail) AddTo(op *snapshot.Op) {
	if d != nil {
		op.Datatype, op.Count, op.AgeMillis, op.Partitions, op.Ready = d.Datatype, d.Count, d.AgeMillis, d.Partitions, d.Ready
	}
}

// SkipAwait takes the place of Await where the library cannot be read.
func (t *Tally) SkipAwait(calls []*Call) { t.calls = make(map[int]msgq.CallState, len(calls)) }

// WorksOn records, after Await, the communicator that a call was given, if it
// is known.
func (t *Tally) WorksOn(c *Call, comm *Comm) {
	if comm != nil {
		t.Mention(comm)
		t.calls[c.ID] = msgq.CallState{CommID: comm.ID, Exact: t.calls[c.ID].Exact}
	}
}

// SetAwaited records, after Await, the indexes of the operations that a wait was
// given. Those that Await was as sure of stay among them.
func (t *Tally) SetAwaited(c *Call, ops []int, exact bool) {
	if len(ops) == 0 {
		return
	}
	for i := range t.Ops {
		if t.Ops[i].awaitedBy == c.ID && (!exact || !t.calls[c.ID].Exact) {
			t.Ops[i].awaitedBy = 0
		}
	}
	for _, i := range ops {
		t.Ops[i].awaitedBy = c.ID
	}
	t.calls[c.ID] = msgq.CallState{Exact: exact}
	t.awaitParts()
}

// ReleaseTraced unties a blocking call from the traced requests of a kind: they
// are the program's own, which Await saw only in stale words on the stack.
func (t *Tally) ReleaseTraced(c *Call, kind Kind) {
	for _, op := range t.Awaited(c, kind) {
		if op.Site != 0 {
			op.awaitedBy = 0
		}
	}
}
