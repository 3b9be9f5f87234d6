package explain

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file words what --check has found about one-sided calls.

func targetOf(n *snapshot.Notice) string {
	if n.Target == nil {
		return "the target"
	}
	return wording.Ranks(snapshot.NewRankSet(*n.Target))
}

func (x *Explainer) transferSides(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
	f := x.finding(snapshot.TransferMismatch, ranks)
	f.Summary = fmt.Sprintf("On %s, the two sides of %s differ: it names %s at the origin and %s at the target.", wording.Ranks(ranks), callAt(&n.Event), dataOf(&n.Event), n.Text)
	f.Advice = "A transfer is a send and a receive in one call, so both sides must list the same basic types, and as many."
	return f
}

func (x *Explainer) spareSides() []snapshot.Finding {
	return x.byLine(snapshot.NoticeSideToSpare, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
		f := x.transferSides(ranks, n)
		f.Advice = "The side that gets the data is the larger, which the standard allows. The rest of it is left as it was."
		return f
	})
}

func (x *Explainer) outsideWindows() []snapshot.Finding {
	return x.byLine(snapshot.NoticeOutsideWindow, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
		f := x.finding(snapshot.BufferOverrun, ranks)
		f.Summary = fmt.Sprintf("Rank %d's %s leaves the window: it names bytes %s of %s, whose window has %s.", ranks.Min(), callAt(&n.Event), n.Text, targetOf(n), wording.Bytes(n.Limit))
		f.Advice = fmt.Sprintf("Check the target's count and displacement. That counts in the target's own unit, which is %s.", wording.Bytes(n.Amount))
		return f
	})
}

func (x *Explainer) wrongEpochs() []snapshot.Finding {
	return slices.Concat(
		x.byLine(snapshot.NoticeMixedEpochs, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
			f := x.finding(snapshot.WrongEpoch, ranks)
			f.Summary = fmt.Sprintf("%s %s inside the epoch that %s had opened.", wording.Subject(ranks, "called", "called"), callAt(&n.Event), callAt(n.Other))
			f.Advice = "A rank accesses a window by one kind of epoch at a time. End the fence's first, with MPI_Win_fence(MPI_MODE_NOSUCCEED, …)."
			return f
		}),
		x.byLine(snapshot.NoticeNoEpoch, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
			f := x.finding(snapshot.WrongEpoch, ranks)
			f.Summary = fmt.Sprintf("%s %s outside any epoch for its target.", wording.Subject(ranks, "called", "called"), callAt(&n.Event))
			f.Advice = "Open one first, with MPI_Win_fence, MPI_Win_start or a lock on that target."
			return f
		}),
	)
}
