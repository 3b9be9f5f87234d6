package nccl

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// This file reads the operations of the proxy thread, which moves a GPU's data through the network.
// What goes from GPU to GPU inside a node is not among them.

const (
	// mostParts is the room that an operation has for parts, one for each channel or peer.
	mostParts = 64
	// mostOps bounds the operations that are read of one proxy, and mostQueued those on one connection.
	mostOps, mostQueued = 1 << 14, 8
	// lastTransport is TRANSPORT_COLLNET. A profiler's operations come after it, and move no data.
	lastTransport = 3
)

// transfer is a part of an operation: one direction of it, with one peer, on one channel.
type transfer struct {
	// number is that of a collective among its communicator's, from 1. It is 0 for a send or a receive.
	number int64
	kind   int
	sends  bool
	// owner and peer are ranks in the communicator. A proxy may work for another GPU of its node.
	owner, peer int
}

// transfers returns what a proxy has not finished, and adds how far each has got to a digest.
func (f *fields) transfers(v *procmem.View, proxy uint64, progress *procmem.Digest) (all []transfer) {
	ops := 0
	for first := range v.Chain(v.Word(proxy+f.Active), f.OpNext) {
		for op, queued := first, 0; op != 0 && queued < mostQueued; op, queued = v.Word(op+f.OpQueued), queued+1 {
			ops++
			parts, count := v.Int(op+f.OpPartCount), v.Word(op+f.OpNumber)
			procmem.Require(parts >= 0 && parts <= mostParts && ops <= mostOps, "the proxy's operations are not too many")
			for i := range uint64(parts) {
				part := op + f.OpParts + i*f.PartSize
				connection := v.Word(part + f.PartConnection)
				if v.U32(connection+f.Transport) > lastTransport {
					continue
				}
				t := transfer{kind: int(v.U8(op + f.OpKind)), sends: v.Int(connection+f.Sends) != 0, owner: v.Int(part + f.PartOwner), peer: v.Int(part + f.PartPeer)}
				if count&1 == 0 { // the lowest bit is set for a send or a receive
					t.number = int64(count>>1) + 1
				}
				all = append(all, t)
				progress.Add(count)
				progress.Add(v.Words(part+f.PartPosted, (f.PartDone-f.PartPosted)/procmem.WordSize+1)...) // the steps posted, received, sent and done
			}
		}
	}
	return all
}

// addTransfers lists the collectives that a member's transfers belong to, and one send and one
// receive for each peer.
func addTransfers(q *snapshot.Queues, c *comm, transfers []transfer) {
	transfers = slices.DeleteFunc(transfers, func(t transfer) bool { return t.owner != c.rank })
	for i, t := range transfers {
		if t.number > 0 {
			transfers[i] = transfer{number: t.number, kind: t.kind}
		}
	}
	slices.SortFunc(transfers, func(s, t transfer) int {
		return cmp.Or(cmp.Compare(s.number, t.number), cmp.Compare(s.peer, t.peer), cmp.Compare(s.kind, t.kind))
	})
	id, name := c.id(), c.name()
	for _, t := range slices.Compact(transfers) {
		op := snapshot.Op{Comm: name, CommID: id, Peer: snapshot.UnknownPeer, GroupRank: t.peer, Bytes: -1, OnDevice: true}
		procmem.Require(t.peer >= 0 && t.peer < c.size, "a transfer's peer is a member")
		switch {
		case t.number == 0 && t.sends:
			q.Sends = append(q.Sends, op)
		case t.number == 0:
			q.Receives = append(q.Receives, op)
		case t.kind < len(kinds) && t.number <= c.total():
			q.Collectives = append(q.Collectives, snapshot.Collective{Name: kinds[t.kind], Comm: name, CommID: id, Number: t.number, Tag: int(t.number), OnDevice: true})
		}
	}
}
