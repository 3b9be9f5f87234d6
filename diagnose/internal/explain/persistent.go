package explain

import (
	"fmt"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

func (x *Explainer) unstarted(c Cause, d detect.Unstarted) snapshot.Finding {
	request, kind, direction, state := &d.Request.Op, "send", "to ", "has not started"
	if d.Request.List == snapshot.ListReceives {
		kind, direction = "receive", "from "
	}
	envelope := direction + x.job.Peer(request) + ", " + x.job.Tag(request) + ", " + x.job.CommName(request.CommID, request.Comm)
	if d.Made != nil {
		state, envelope = "never started", envelope+wording.Around(", made at ", wording.Line(d.Made.File, d.Made.Line), "")
	}
	f := snapshot.Finding{Evidence: x.evidenceOf(c.Culprits, x.Stuck(c.Trouble))}
	f.Summary = fmt.Sprintf("Rank %d %s its persistent %s (%s), which rank %d waits for in %s.", d.Owner, state, kind, envelope,
		d.Waiter, x.callNames(snapshot.NewRankSet(d.Waiter)))
	if rest := d.Owners.Minus(snapshot.NewRankSet(d.Owner)); !rest.IsZero() {
		f.Summary += " " + wording.Subject(rest, "has", "have") + " such a request too."
	}
	f.Advice = "A persistent request does nothing until MPI_Start, in every round, and MPI_Wait on one that is not started returns at once. Start it before this wait." +
		x.traceWould(d.Owners, "gives the line that made it")
	return f
}
