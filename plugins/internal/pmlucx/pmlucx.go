// Package pmlucx reads the queues of Open MPI when UCX does the matching.
package pmlucx

import (
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/openmpi"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/plugins/internal/ucx"
	"github.com/pdbg/pdbg/snapshot"
)

// A UCX tag is the MPI tag, the sender's rank in the communicator and the
// communicator's index, in 24, 20 and 20 bits.
const (
	fieldBits   = 20
	contextMask = 1<<fieldBits - 1
	sourceMask  = contextMask << fieldBits
	tagShift    = 2 * fieldBits
	// signBit always has to match, so that no wildcard takes the library's messages.
	signBit = 1 << 63
	tagMask = signBit - 1<<tagShift
)

// envelope is what a UCX tag and its mask stand for.
type envelope struct {
	context     uint64
	source, tag int
}

func decode(tag, mask uint64) envelope {
	e := envelope{context: tag & contextMask, source: int(tag & sourceMask >> fieldBits), tag: int(int64(tag) >> tagShift)}
	if mask&sourceMask == 0 {
		e.source = snapshot.Any
	}
	if mask&tagMask == 0 {
		e.tag = snapshot.Any
	}
	return e
}

// isMask reports whether a value is one of the masks of Open MPI's receives.
func isMask(value uint64) bool {
	const always = signBit | contextMask
	return value == always || value == always|sourceMask || value == always|tagMask || value == always|sourceMask|tagMask
}

type engine struct{ worker *ucx.Worker }

// Open returns the engine of a process that has selected UCX.
func Open(w *openmpi.Walk) openmpi.Engine {
	const workerSearch = 512
	library, module := ucx.Library(w.Process), w.Symbols.Must("ompi_pml_ucx")
	procmem.Require(library != nil, "libucp is loaded")
	at := w.MustFind("the UCX worker", module, workerSearch, func(_, value uint64) bool {
		return !w.IsStatic(value) && ucx.IsWorker(w.View, value)
	})
	return engine{ucx.Open(w.View, w.Process, library, w.Word(module+at), w.L.RequestSize)}
}

func (e engine) Origin() layout.Origin { return e.worker.Origin }

func (e engine) Progress(w *openmpi.Walk, d *procmem.Digest) { e.worker.Progress(w.View, d) }

func (e engine) Collect(w *openmpi.Walk, calls []*collect.Call) {
	peers, indexesAgree := newEndpoints(w), w.IndexesAgree()
	for m := range e.worker.Requests(w.View, calls) {
		op := collect.Op{Kind: m.Kind, Bytes: m.Bytes, Buffer: m.Buffer, Matched: m.Matched}
		track(w, &op, m)
		switch {
		case m.Kind == collect.Send && (indexesAgree || m.TagLost):
			addSend(w, op, m, peers)
		case m.Kind == collect.Send:
			// From 6 on UCX serves sessions, and a send's tag has the receiver's index.
			op.Peer = peers.owner(m.Endpoint, 0)
			w.Tally.AddGap(snapshot.GapCommunicator, "in a rank that uses sessions, UCX does not show the communicator of a send; `pdbg run --trace` records it")
			w.Add(op, decode(m.Tag, ^uint64(0)).tag)
		default:
			procmem.Require(m.Matched || isMask(m.Mask), "a posted receive has one of Open MPI's masks")
			addIncoming(w, op, decode(m.Tag, m.Mask))
		}
	}
	for m := range e.worker.Unexpected(w.View) {
		addIncoming(w, collect.Op{Kind: m.Kind, Bytes: m.Bytes}, decode(m.Tag, m.Mask))
	}
	for _, c := range calls {
		if c.Probes() {
			e.addProbe(w, c)
		}
	}
}

// track ties an operation to the request that the program holds. A request
// from UCX's pool ends in an ompi_request_t; one on the stack does not.
func track(w *openmpi.Walk, op *collect.Op, m ucx.Message) {
	if m.Synchronous {
		op.Mode = snapshot.ModeSynchronous
	}
	if !w.Is(m.Handle, w.Class("ompi_request_t")) {
		op.Anchor = m.Handle
		return
	}
	request := m.Handle
	// A persistent request starts an ordinary one, which points back to it.
	// A buffered send keeps its copy of the data in the same place.
	switch data := w.Word(request + w.L.RequestData); {
	case w.Is(data, w.Class("mca_pml_ucx_persistent_request_t")):
		request = data
	case data != 0 && data == m.Buffer:
		op.Mode = snapshot.ModeBuffered
	}
	w.Track(op, request)
}

func addIncoming(w *openmpi.Walk, op collect.Op, env envelope) {
	op.Comm, op.Peer = w.CommByIndex(env.context), collect.Unknown
	// The index of a freed communicator may have gone to a smaller one.
	if op.Comm != nil && env.source < len(op.Comm.Remote.Members) {
		op.Peer = op.Comm.Peer(env.source)
	} else {
		op.Comm = nil
	}
	w.Add(op, env.tag)
}

func addSend(w *openmpi.Walk, op collect.Op, m ucx.Message, peers *endpoints) {
	env := decode(m.Tag, ^uint64(0))
	if comm := w.CommByIndex(env.context); !m.TagLost && comm != nil && comm.Rank == env.source {
		op.Comm, op.Peer = comm, peers.owner(m.Endpoint, env.context)
		w.Add(op, env.tag)
		return
	}
	// Once the receiver has answered a rendezvous, the address of its buffer
	// takes the place of the tag.
	op.Peer, op.Tag, op.Matched = peers.owner(m.Endpoint, 0), snapshot.UnknownTag, m.TagLost || env.tag != 0 || env.source != 0
	w.Tally.Add(op)
}
