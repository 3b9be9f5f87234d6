package ob1

import (
	"bytes"

	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/openmpi"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

const word = procmem.WordSize

// fields is the layout of ob1's structures. No build ships debug information
// or headers for them, but their classes give their sizes, and the objects
// embedded in them are landmarks.
type fields struct {
	// mca_pml_base_request_t
	done, kind, comm, datatype, buffer, count, peer, tag, sequence uint64
	// mca_pml_ob1_send_request_t
	sendBytes, sendMode, sendAcked, sendDelivered uint64
	// mca_pml_ob1_recv_request_t
	recvSent, recvReceived uint64
	// mca_pml_ob1_comm_t
	wildReceives, peers, peerCount uint64
	// mca_pml_ob1_comm_proc_t
	counters, outOfOrder, receives, unexpected uint64
	// mca_pml_ob1_recv_frag_t
	header uint64
}

var layouts layout.Cache[fields]

func (e *engine) learn(w *openmpi.Walk) *layout.Learnt[fields] {
	return layouts.Learn(w.Symbols.Definer("mca_pml_ob1_comm_t_class"),
		func(f *fields) {
			const fieldsAroundConvertor = 9 * word
			procmem.Require(w.SizeOf("mca_pml_base_request_t") == w.L.RequestSize+w.SizeOf("opal_convertor_t")+fieldsAroundConvertor,
				"a request has the known fields")
			procmem.Require(f.outOfOrder == f.counters+word, "a peer has the known fields")
			procmem.Require(f.sendAcked > f.sendMode, "a send request has the known fields")
		},
		layout.Source[fields]{Origin: layout.Shape, Learn: func(f *fields) { e.shape(w, f) }})
}

func (e *engine) shape(w *openmpi.Walk, f *fields) {
	start, end := w.L.RequestSize, w.SizeOf("mca_pml_base_request_t")
	f.done, f.kind, f.comm, f.datatype = start, start+word, start+2*word, start+3*word
	f.buffer, f.count, f.peer, f.tag, f.sequence = end-5*word, end-4*word, end-3*word, end-3*word+4, end-word
	f.sendBytes, f.sendMode = end+word, end+2*word
	f.recvSent = end
	f.recvReceived = w.SizeOf("mca_pml_base_recv_request_t") + 2*word
	for request := range w.Items(e.sends) {
		lock := w.Member("opal_mutex_t", request, w.SizeOf("mca_pml_ob1_send_request_t"))
		f.sendAcked, f.sendDelivered = lock-5*word, lock-2*word
		break
	}

	size := w.SizeOf("mca_pml_ob1_comm_t")
	f.wildReceives = w.L.ObjectSize + word + w.SizeOf("opal_mutex_t")
	f.peers, f.peerCount = size-3*word, size-2*word

	f.counters = w.L.ObjectSize + word
	f.unexpected = w.SizeOf("mca_pml_ob1_comm_proc_t") - w.L.ListSize
	f.receives = f.unexpected - w.L.ListSize
	f.outOfOrder = f.receives - word

	f.header = w.L.PoolItemSize
}

// The header of a message's first fragment, which is a wire format.
const (
	headerSource = 4
	headerTag    = 8
	headerLength = 16 // only in a rendezvous

	typeMatch      = 0x41
	typeRendezvous = 0x42
	typeGet        = 0x43
)

// eagerHeaderSize returns the size of the header before an eager message's data.
func eagerHeaderSize(w *openmpi.Walk) uint64 {
	if w.IsDebugBuild() && w.L.NameIsPointer { // 5.0 pads it in such a build
		return 16
	}
	return 14
}

// Where a fragment's fields lie from num_segments.
const (
	fragmentRange = word
	segmentData   = 3 * word
	segmentLength = 4 * word
)

// segments returns the address of a fragment's num_segments. It follows a
// union of headers, and is known by the one segment, whose data starts with a
// copy of the header.
func (e *engine) segments(w *openmpi.Walk, fragment uint64) uint64 {
	const envelope, search = 12, 256
	header := fragment + e.header
	want := w.Bytes(header, envelope)
	is := func(offset, count uint64) bool {
		return count == 1 && bytes.Equal(w.PeekBytes(w.Word(header+offset+segmentData), envelope), want)
	}
	if e.segmentsOffset == 0 || !is(e.segmentsOffset, w.Word(header+e.segmentsOffset)) {
		e.segmentsOffset = w.MustFind("a fragment's data", header, search, is)
	}
	return header + e.segmentsOffset
}
