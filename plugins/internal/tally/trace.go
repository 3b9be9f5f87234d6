package tally

import "github.com/pdbg/pdbg/snapshot"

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
