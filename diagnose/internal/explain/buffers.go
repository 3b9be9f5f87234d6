package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file words what --check has found about buffers.

func (x *Explainer) buffersInUse() []snapshot.Finding {
	return slices.Concat(
		x.byLine(snapshot.NoticeSendChanged, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
			f := x.finding(snapshot.BufferInUse, ranks)
			f.Summary = fmt.Sprintf("%s the buffer of %s before the send had ended%s.", wording.Subject(ranks, "changed", "changed"), callAt(&n.Event),
				endedBy(n.Other))
			f.Advice = "The receiver may get the old data, the new, or a mix. Wait for the request before the buffer is written or freed, or use a second buffer."
			return f
		}),
		x.byLine(snapshot.NoticeOverlap, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
			f := x.finding(snapshot.BufferInUse, ranks)
			f.Summary = fmt.Sprintf("On %s, the buffer of %s overlaps that of a pending %s, by %s.", wording.Ranks(ranks), callAt(&n.Event), callAt(n.Other), wording.Bytes(n.Amount))
			f.Advice = "Whichever message comes last overwrites the other. Give each pending receive a place of its own, or wait for the first."
			return f
		}),
		x.freedReceives(snapshot.NoticeFreedReceive),
	)
}

// freedReceives are only a warning if other messages may have told the program that they were over.
func (x *Explainer) freedReceives(kind snapshot.NoticeKind) []snapshot.Finding {
	return x.byLine(kind, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
		f := x.finding(snapshot.BufferInUse, ranks)
		f.Summary = fmt.Sprintf("%s the request of %s while that receive was active, with %s.", wording.Subject(ranks, "freed", "freed"), callAt(&n.Event), callAt(n.Other))
		f.Advice = "The request can then no longer tell when the data is there, or the buffer is free. Call MPI_Wait instead, after MPI_Cancel if no message will come."
		return f
	})
}

// sameBuffers is only a warning, since programs use one buffer for all the messages whose data they do not need.
func (x *Explainer) sameBuffers() []snapshot.Finding {
	return x.byLine(snapshot.NoticeSameBuffer, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
		f := x.finding(snapshot.BufferInUse, ranks)
		f.Summary = fmt.Sprintf("On %s, %s has the very same buffer as a pending %s.", wording.Ranks(ranks), callAt(&n.Event), callAt(n.Other))
		f.Advice = "The standard forbids such an overlap, and one message overwrites the other. If the program needs their data, give each a place of its own."
		return f
	})
}

func endedBy(wait *snapshot.Event) string {
	if wait == nil {
		return ""
	}
	return ", in " + callAt(wait)
}

// dataOf writes the count and the datatype of a call.
func dataOf(e *snapshot.Event) string {
	if op := cmp.Or(e.Send, e.Receive); op != nil {
		return cmp.Or(wording.Data(op.Count, op.Datatype), "its data")
	}
	return cmp.Or(wording.Data(e.Count, e.Datatype), "its data")
}

func (x *Explainer) overruns() []snapshot.Finding {
	return append(x.byLine(snapshot.NoticeOverrun, func(ranks snapshot.RankSet, n *snapshot.Notice) snapshot.Finding {
		f := x.finding(snapshot.BufferOverrun, ranks)
		room, count := wording.Bytes(n.Limit), n.Count
		if op := cmp.Or(n.Send, n.Receive); op != nil {
			count = op.Count
		}
		if count > 1 && n.Amount > count && n.Amount%count == 0 {
			room = wording.Number(n.Limit/(n.Amount/count)) + " of them (" + room + ")"
		}
		f.Summary = fmt.Sprintf("%s %s a buffer for %s (%s), but its block of the heap has room for %s.", wording.Subject(ranks, "gave", "gave"),
			callAt(&n.Event), dataOf(&n.Event), wording.Bytes(n.Amount), room)
		f.Advice = "What lies behind the block is read or overwritten, and the harm may show much later, often in malloc or free. Compare the count with the size that was allocated."
		return f
	}), x.outsideWindows()...)
}
