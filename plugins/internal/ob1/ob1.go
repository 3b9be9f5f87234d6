// Package ob1 reads the queues of Open MPI's own matching engine.
package ob1

import (
	"cmp"
	"iter"
	"slices"

	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/openmpi"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// The values of mca_pml_base_request_type_t that can be pending.
const (
	kindReceive = 2
	kindProbe   = 4
	kindMprobe  = 6
)

// progressItems is how many requests of each pool Progress looks at.
const progressItems = 256

type engine struct {
	fields
	origin       layout.Origin
	sends, recvs openmpi.Pool
	// stateOffset is that of c_pml_comm in a communicator, and segmentsOffset
	// that of num_segments from a fragment's header; 0 until first needed.
	stateOffset, segmentsOffset uint64
	// inUse is what used has found in the walk with that number.
	inUse []matching
	walk  int
}

// Open returns the engine of a process that has selected ob1.
func Open(w *openmpi.Walk) openmpi.Engine {
	w.Class("mca_pml_ob1_comm_t")
	e := &engine{
		sends: w.OpenPool(w.Symbols.Must("mca_pml_base_send_requests"), "mca_pml_ob1_send_request_t"),
		recvs: w.OpenPool(w.Symbols.Must("mca_pml_base_recv_requests"), "mca_pml_ob1_recv_request_t"),
	}
	learnt := e.learn(w)
	e.fields, e.origin = learnt.Layout, learnt.Origin
	return e
}

func (e *engine) Origin() layout.Origin { return e.origin }

// matching is a communicator, and ob1's state for it.
type matching struct{ comm, state uint64 }

// used returns the communicators that have had traffic, or have a wildcard receive.
func (e *engine) used(w *openmpi.Walk) []matching {
	if e.walk == w.Number() {
		return e.inUse
	}
	class, size := w.Class("mca_pml_ob1_comm_t"), w.SizeOf("mca_pml_ob1_comm_t")
	if e.stateOffset == 0 {
		first := cmp.Or(w.Comms()...) // with sessions there need be no world
		if first == 0 {
			return nil
		}
		e.stateOffset = w.MustFind("ob1's part of a communicator", first, w.SizeOf("ompi_communicator_t"),
			func(_, value uint64) bool { return w.Is(value, class) })
	}
	states := w.EngineParts(e.stateOffset) // a communicator has none until it has been activated
	peers, counts, wild := make([]uint64, len(states)), make([]uint64, len(states)), make([]bool, len(states))
	for i := range w.Each(len(states), func(i int) (uint64, uint64) { return states[i], size }) {
		if state := states[i]; state != 0 {
			procmem.Require(w.Is(state, class), "a communicator has its matching state")
			sentinel := state + e.wildReceives + w.L.ListSentinel
			peers[i], counts[i], wild[i] = w.Word(state+e.peers), w.Word(state+e.peerCount), w.Word(sentinel+w.L.ItemNext) != sentinel
		}
	}
	var used []matching
	for i := range w.Each(len(states), func(i int) (uint64, uint64) { return peers[i], counts[i] * procmem.WordSize }) {
		if wild[i] || (states[i] != 0 && slices.ContainsFunc(w.Words(peers[i], counts[i]), func(peer uint64) bool { return peer != 0 })) {
			used = append(used, matching{w.Comms()[i], states[i]})
		}
	}
	e.walk, e.inUse = w.Number(), used
	return used
}

// peersOf returns the state for each peer, which is 0 before any traffic.
func (e *engine) peersOf(w *openmpi.Walk, state uint64) []uint64 {
	return w.Words(w.Word(state+e.peers), w.Word(state+e.peerCount))
}

func (e *engine) Collect(w *openmpi.Walk, _ []*collect.Call) {
	posted := map[uint64]bool{}
	addPosted := func(list uint64) {
		for request := range w.List(list) {
			posted[request] = true
			e.addReceive(w, request, false)
		}
	}
	for _, m := range e.used(w) {
		comm, state := m.comm, m.state
		for _, peer := range e.peersOf(w, state) {
			if peer == 0 {
				continue
			}
			addPosted(peer + e.receives)
			for fragment := range w.List(peer + e.unexpected) {
				e.addUnexpected(w, comm, fragment)
			}
			// Messages that overtook an earlier one wait in runs of
			// consecutive sequence numbers.
			for run := range ringFrom(w, w.Word(peer+e.outOfOrder)) {
				e.addUnexpected(w, comm, run)
				for fragment := range ringFrom(w, w.Word(e.segments(w, run)+fragmentRange)) {
					e.addUnexpected(w, comm, fragment)
				}
			}
		}
		addPosted(state + e.wildReceives)
	}
	for request := range w.ItemsBut(e.recvs, posted) {
		if e.pending(w, request) && w.Int(request+e.kind) == kindReceive &&
			w.Word(request+w.L.RequestComplete) != openmpi.Completed {
			e.addReceive(w, request, true)
		}
		e.addInactive(w, request, collect.Receive)
		e.addTruncated(w, request)
	}
	for request := range w.Items(e.sends) {
		if e.pending(w, request) {
			e.addSend(w, request)
		}
		e.addInactive(w, request, collect.Send)
	}
}

// addInactive records an item of a pool, if it is a persistent request that is not started.
func (e *engine) addInactive(w *openmpi.Walk, request uint64, kind collect.Kind) {
	if w.Int(request+w.L.RequestState) != openmpi.StateInactive || w.U8(request+w.L.RequestPersistent) == 0 {
		return
	}
	comm, peer, tag := w.CommAt(w.Word(request+e.comm)), w.Int(request+e.peer), w.Int(request+e.tag)
	if comm != nil && tag >= snapshot.Any && peer >= snapshot.Any && peer < len(comm.Remote.Members) {
		w.Tally.AddInactive(kind, comm, comm.Peer(peer), tag)
	}
}

// addTruncated records an item of the pool of receives, if its last use ended in MPI_ERR_TRUNCATE.
// It has been freed by the time that the error is raised, but keeps its fields until it is used again.
func (e *engine) addTruncated(w *openmpi.Walk, request uint64) {
	const errorAfterTag, errTruncate = 4, 15
	if w.Int(request+w.L.RequestTag+errorAfterTag) != errTruncate || w.Word(request+w.L.RequestComplete) != openmpi.Completed {
		return
	}
	comm, source, sent := w.CommAt(w.Word(request+e.comm)), w.Int(request+w.L.RequestSource), w.Word(request+e.recvSent)
	size, known := w.Peek(w.Word(request+e.datatype) + w.L.DatatypeSize)
	if room := size * w.Word(request+e.count); known && room < sent && comm != nil && source >= 0 && source < len(comm.Remote.Members) {
		w.Tally.SetTruncated(comm, comm.Peer(source), w.Int(request+w.L.RequestTag), room, sent)
	}
}

// ringFrom yields the items of a ring that has no head, or none if first is 0.
func ringFrom(w *openmpi.Walk, first uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if first != 0 && yield(first) {
			w.Ring(first, w.L.ItemNext, w.L.ItemPrev)(yield)
		}
	}
}

// pending reports whether ob1 still has work to do for an item of a pool.
func (e *engine) pending(w *openmpi.Walk, request uint64) bool {
	return w.Int(request+w.L.RequestState) != openmpi.StateInvalid && w.U32(request+e.done) == 0
}

func (e *engine) addSend(w *openmpi.Walk, request uint64) {
	mode := openmpi.SendModes[w.Int(request+e.sendMode)]
	// To the program a buffered send is complete from the start.
	if w.Word(request+w.L.RequestComplete) == openmpi.Completed && mode != snapshot.ModeBuffered {
		return
	}
	comm := w.Comm(w.Word(request + e.comm))
	op := collect.Op{
		Kind: collect.Send, Comm: comm, Peer: comm.Peer(w.Int(request + e.peer)), Mode: mode,
		Bytes: w.Word(request + e.sendBytes), Buffer: w.Word(request + e.buffer), Matched: w.Word(request+e.sendAcked) != 0,
	}
	w.Track(&op, request)
	w.Add(op, w.Int(request+e.tag))
}

func (e *engine) addReceive(w *openmpi.Walk, request uint64, matched bool) {
	comm := w.Comm(w.Word(request + e.comm))
	peer, tag := w.Int(request+e.peer), w.Int(request+e.tag)
	op := collect.Op{
		Kind: collect.Receive, Comm: comm, Peer: comm.Peer(peer), Matched: matched, Buffer: w.Word(request + e.buffer),
		Bytes: w.Word(request+e.count) * w.Word(w.Word(request+e.datatype)+w.L.DatatypeSize),
	}
	w.Track(&op, request)
	if kind := w.Int(request + e.kind); kind == kindProbe || kind == kindMprobe {
		op.Kind = collect.Probe
		if kind == kindProbe {
			op.Anchor = request
		}
	}
	w.Add(op, tag)
}

func (e *engine) addUnexpected(w *openmpi.Walk, commAddr, fragment uint64) {
	comm, header := w.Comm(commAddr), fragment+e.header
	op := collect.Op{Kind: collect.Unexpected, Comm: comm, Peer: comm.Peer(w.Int(header + headerSource))}
	switch w.U8(header) {
	case typeMatch:
		length := w.Word(e.segments(w, fragment) + segmentLength)
		procmem.Require(length >= eagerHeaderSize(w), "a fragment holds its header")
		op.Bytes = length - eagerHeaderSize(w)
	case typeRendezvous, typeGet:
		op.Bytes = w.Word(header + headerLength)
	default:
		procmem.Fail("an unexpected fragment has an unknown header")
	}
	w.Add(op, w.Int(header+headerTag))
}

// Progress leaves out a communicator's count of receives, since each
// MPI_Iprobe raises it.
func (e *engine) Progress(w *openmpi.Walk, d *procmem.Digest) {
	d.Add(uint64(len(slices.DeleteFunc(slices.Clone(w.Comms()), func(comm uint64) bool { return comm == 0 }))))
	for _, m := range e.used(w) {
		d.Add(m.comm, w.Word(m.state+e.wildReceives+w.L.ListLength))
		for _, peer := range e.peersOf(w, m.state) {
			if peer != 0 {
				d.Add(w.Word(peer+e.counters), w.Word(peer+e.receives+w.L.ListLength), w.Word(peer+e.unexpected+w.L.ListLength))
			}
		}
	}
	e.sample(w, d, e.sends, e.sendDelivered)
	e.sample(w, d, e.recvs, e.recvReceived)
}

// sample adds the sequence numbers of a pool's first requests, and the bytes
// that they have moved.
func (e *engine) sample(w *openmpi.Walk, d *procmem.Digest, pool openmpi.Pool, moved uint64) {
	n := 0
	for request := range w.Items(pool) {
		if w.Int(request+e.kind) <= kindReceive {
			d.Add(w.Word(request+e.sequence), w.Word(request+moved))
		}
		n++
		if n == progressItems {
			return
		}
	}
}
