package tally

import "github.com/pdbg/pdbg/snapshot"

// Detail is what only the tracing library knows of an operation. The fields
// are those of snapshot.Op.
type Detail struct {
	Datatype          string
	Count, AgeMillis  int64
	Partitions, Ready int32
	// Number is that of a Collective.
	Number int64
}

// Ordinal returns a collective's number, or 0 if it was not traced.
func (d *Detail) Ordinal() int64 {
	if d == nil {
		return 0
	}
	return d.Number
}

// AddTo copies the details, if there are any, to an operation.
func (d *Detail) AddTo(op *snapshot.Op) {
	if d != nil {
		op.Datatype, op.Count, op.AgeMillis, op.Partitions, op.Ready = d.Datatype, d.Count, d.AgeMillis, d.Partitions, d.Ready
	}
}
