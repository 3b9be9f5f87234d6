package explain

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// leakSize is more communicators than a program has a use for.
const leakSize = 1000

var freedBy = map[string]string{
	"communicator": "MPI_Comm_free", "window": "MPI_Win_free", "datatype": "MPI_Type_free", "group": "MPI_Group_free",
	"operator": "MPI_Op_free", "persistent request": "MPI_Request_free",
}

// leaks warns of the handles that pile up: by line with --check, and otherwise of communicators alone.
func (x *Explainer) leaks() []snapshot.Finding {
	var hasComms bool
	found := x.byLine(snapshot.NoticePiledUp, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
		hasComms = hasComms || n.Text == "communicator"
		f := x.finding(snapshot.HandleLeak, ranks)
		f.Summary = fmt.Sprintf("Rank %d has not freed %s of the %s that it made with %s.", ranks.Min(), wording.Number(n.Amount), wording.Count(int(n.Limit), n.Text), callAt(&n.Event))
		f.Advice = "They take memory, and a long run can use them up. Make them once, or free each with " + freedBy[n.Text] + "."
		return f
	})
	if hasComms {
		return found
	}
	return slices.Concat(found, x.commLeak())
}

func (x *Explainer) commLeak() []snapshot.Finding {
	ranks, top := x.worst(leakSize, func(r *proof.Class) int { return r.Comms })
	if ranks.IsZero() {
		return nil
	}
	f := x.finding(snapshot.CommLeak, ranks)
	f.Summary = wording.Subject(ranks, "holds ", "hold up to ") + wording.Count(x.Class(top).Comms, "communicator") + "."
	f.Advice = "Libraries run out of them. Look for MPI_Comm_dup or MPI_Comm_split in a loop without MPI_Comm_free."
	return []snapshot.Finding{f}
}
