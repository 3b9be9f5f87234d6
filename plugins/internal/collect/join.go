package collect

import (
	"slices"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// Join gives each send that lacks its envelope that of the unexpected message
// which names its request.
func Join(job *snapshot.Job) {
	type sender struct {
		rank          int
		request, comm string
	}
	arrived := map[sender]snapshot.InternalOp{}
	note := func(receiver int, op snapshot.InternalOp) {
		if op.Request != "" && op.PeerJob == "" {
			key := sender{op.Peer, op.Request, op.CommID}
			op.Peer = receiver
			// On libfabric Request is a hash of the envelope, so sends of different sizes can share it.
			if other, shared := arrived[key]; shared && other.Bytes != op.Bytes {
				op.Bytes = -1
			}
			arrived[key] = op
		}
	}
	if !classes.Any(job, func(c *classes.Class) bool { return c.Queues.NamesRequests }) {
		return
	}
	ranks := classes.TableOf(job).Reader()
	for rank := range job.Len() {
		r := ranks.Borrow(rank)
		for _, op := range r.Queues.Unexpected {
			note(r.Rank, snapshot.InternalOp{Op: op})
		}
		for _, op := range r.Queues.Internal {
			if op.List == snapshot.ListUnexpected {
				note(r.Rank, op)
			}
		}
	}
	if len(arrived) == 0 {
		return
	}
	classes.Update(job, func(c *classes.Class) bool {
		return c.Queues.NamesRequests || c.Queues.HasGap(snapshot.GapSendEnvelope)
	}, func(r *snapshot.Rank) {
		complete := func(send *snapshot.Op) (snapshot.InternalOp, bool) {
			message, ok := arrived[sender{r.Rank, send.Request, send.CommID}]
			// In a busy job the request may have gone to another send since.
			ok = ok && (send.Tag == snapshot.UnknownTag || send.Tag == message.Tag)
			if !ok {
				return snapshot.InternalOp{}, false
			}
			send.Peer, send.Tag, send.Bytes = message.Peer, message.Tag, max(send.Bytes, message.Bytes)
			return message, true
		}
		q := &r.Queues
		for j := range q.Internal {
			if op := &q.Internal[j]; op.List == snapshot.ListSends {
				complete(&op.Op)
			}
		}
		lacking, sends := false, q.Sends[:0]
		for _, send := range q.Sends {
			message, ok := complete(&send)
			lacking = lacking || (send.Request != "" && (!ok || send.Bytes < 0))
			if message.List == "" {
				sends = append(sends, send)
				continue
			}
			message.Op, message.List = send, snapshot.ListSends // the message shows that it belongs to a collective
			q.Internal = append(q.Internal, message)
		}
		q.Sends = sends
		if !lacking && q.HasGap(snapshot.GapSendEnvelope) {
			RemoveGap(q, snapshot.GapSendEnvelope)
		}
	})
}

// RemoveGap takes the gaps of one kind from a rank's queues.
func RemoveGap(q *snapshot.Queues, code snapshot.GapCode) {
	q.SetGaps(slices.DeleteFunc(slices.Clone(q.Gaps), func(gap snapshot.Gap) bool { return gap.Code == code })...)
}
