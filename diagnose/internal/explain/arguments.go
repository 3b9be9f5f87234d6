package explain

import (
	"strings"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// rules has the words for each rule that the tracing library checks arguments by.
// In them, {n} stands for the notice's amount, {data} for its data and {other} for its other call.
var rules = map[string]struct{ given, advice string }{
	"null-buffer":         {"NULL as the buffer for {data}", "Allocate it first. Only a count of 0 needs no buffer."},
	"aliased-buffers":     {"a send buffer and a receive buffer that share {n} bytes", "If they are different variables, a count or a datatype is too large for one of them. If not, use MPI_IN_PLACE, MPI_Sendrecv_replace or a second buffer."},
	"overlapping-entries": {"a datatype whose entries overlap, by {n} bytes, to receive into", "Check its strides, displacements and extent. Those of the calls with an h in their names are in bytes."},
	"no-such-rank":        {"{n} as a rank, which is none of the members", "Ranks count from 0 within the communicator or window. For no peer, give MPI_PROC_NULL by name."},
	"tag-out-of-range":    {"the tag {n}", "Tags go from 0 to the attribute MPI_TAG_UB of MPI_COMM_WORLD, which may be as low as 32,767."},
	"negative-count":      {"the count {n}", "A count cannot be negative. Look for an integer that has overflowed."},
	"negative-size":       {"the size {n}", "A size cannot be negative. Look for an integer that has overflowed."},
	"negative-color":      {"the color {n}", "A color cannot be negative. For a rank that joins nothing, give MPI_UNDEFINED."},
	"displacement-unit":   {"the displacement unit {n}", "It must be 1 or more: 1 for bytes, or the size of an element."},
	"one-sided-operator":  {"MPI_REPLACE or MPI_NO_OP", "Those are for one-sided calls alone."},
	"undefined-operator":  {"an operator that is not defined for {data}", "Another MPI may refuse it or get another result. Give the data's real type, or an operator that fits."},
	"in-place-off-root":   {"MPI_IN_PLACE away from the root", "Only the root may give that. The others give their buffer."},
	"broken-promise":      {"MPI_MODE_NOPRECEDE, though it has to finish {other}", "That assertion lets MPI leave the transfers unfinished. Drop it from this fence."},
}

func (x *Explainer) forbidden() []snapshot.Finding {
	return x.byLine(snapshot.NoticeForbidden, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
		rule, known := rules[n.Text]
		if !known { // to this version
			rule.given = "an argument that the standard forbids"
		}
		given := strings.NewReplacer("{n}", wording.Number(n.Amount), "{data}", dataOf(&n.Event), "{other}", callAt(n.Other)).Replace(rule.given)
		f := x.finding(snapshot.InvalidArgument, ranks)
		f.Summary, f.Advice = wording.Subject(ranks, "gave ", "gave ")+callAt(&n.Event)+" "+given+".", rule.advice
		return f
	})
}
