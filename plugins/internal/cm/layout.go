package cm

import (
	"math/bits"

	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/openmpi"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

const word = procmem.WordSize

// fields is the layout of cm's requests, from the sizes that their classes declare.
type fields struct {
	// mca_pml_cm_request_t and mca_pml_cm_send_request_t
	done, kind, comm, sendMode uint64
	// The heavy requests, which are the persistent and the buffered ones.
	sendPeer, receivePeer, receiveTag uint64
	// inner has the offset of the ompi_mtl_ofi_request_t in each kind.
	inner [kinds]uint64
	// mca_mtl_ofi_endpoint_t
	peerAddress uint64
}

// The values of mca_pml_cm_request_type_t.
const (
	heavySend = iota
	thinSend
	heavyReceive
	thinReceive
	kinds
)

// The fields of ompi_mtl_ofi_request_t, which has no class.
const (
	innerRequest   = 0
	innerType      = 2 * word
	innerContext   = 3 * word
	innerComm      = 18 * word
	innerBytes     = 21 * word
	innerConvertor = 22 * word
	innerFinished  = 23 * word
	innerTag       = 24 * word
	innerAddress   = 26 * word
	innerParent    = 27 * word
	innerSize      = 29 * word // 5.0 adds a word

	typeReceive = 1
)

// moduleRequestSize is the offset of mtl_request_size in mca_mtl_base_module_t.
// It leaves out the two words that every transport's request starts with.
const moduleRequestSize, commonSize = word, 2 * word

var layouts layout.Cache[fields]

func learn(w *openmpi.Walk, module uint64) *layout.Learnt[fields] {
	return layouts.Learn(w.Symbols.Definer("mca_pml_cm_request_t_class"),
		func(*fields) {
			const ownFields = 4 * word
			procmem.Require(w.SizeOf("mca_pml_cm_request_t") == w.L.RequestSize+ownFields+w.SizeOf("opal_convertor_t"), "a request has the known fields")
			size := w.Word(module+moduleRequestSize) + commonSize
			procmem.Require(size == innerSize || size == innerSize+word, "the transport's request has the known fields")
		},
		layout.Source[fields]{Origin: layout.Shape, Learn: func(f *fields) {
			start, end := w.L.RequestSize, w.SizeOf("mca_pml_cm_request_t")
			f.done, f.kind, f.comm, f.sendMode = start, start+word, start+2*word, end
			f.sendPeer, f.receivePeer, f.receiveTag = end+3*word, end+2*word, end+2*word+4
			for kind, name := range [kinds]string{"hvy_send", "thin_send", "hvy_recv", "thin_recv"} {
				f.inner[kind] = w.SizeOf("mca_pml_cm_"+name+"_request_t") - commonSize
			}
			f.peerAddress = w.SizeOf("mca_mtl_ofi_endpoint_t") - word
		}})
}

// format is how a libfabric tag is packed: the communicator's index, the
// source unless that travels beside the tag, two bits of protocol, and MPI's tag.
type format struct{ tagBits, sourceBits int }

// How far before sync_send, in mca_mtl_ofi_module_t, the fields lie.
const (
	beforeTagMask    = 2 * word
	beforeSourceBits = 4 * word
	beforeSendsData  = 6*word - 4
)

func findFormat(w *openmpi.Walk, module uint64) format {
	const search = 1024
	// The bit of a synchronous send, that of its answer, and both.
	at := module + w.MustFind("the format of a tag", module, search, func(at, value uint64) bool {
		return bits.OnesCount64(value) == 1 && w.Holds(module+at+word, 2*value) && w.Holds(module+at+2*word, 3*value)
	})
	f := format{tagBits: bits.TrailingZeros64(w.Word(at))}
	if w.U8(at-beforeSendsData) == 0 {
		f.sourceBits = w.Int(at - beforeSourceBits)
	}
	procmem.Require(w.Word(at-beforeTagMask) == 1<<f.tagBits-1 && f.tagBits > 1 && f.sourceBits >= 0 && f.tagBits+f.sourceBits < 60,
		"a tag has room for its parts")
	return f
}

const protocolBits, protocolAnswer = 2, 2

func (f format) isAnswer(tag uint64) bool { return tag>>f.tagBits&protocolAnswer != 0 }
func (f format) index(tag uint64) uint64  { return tag >> (f.tagBits + protocolBits + f.sourceBits) }

// source returns the sender's rank in the communicator, if the tag has room for it.
func (f format) source(tag uint64) int {
	return int(tag >> (f.tagBits + protocolBits) & (1<<f.sourceBits - 1))
}

// mpiTag returns MPI's tag, which has a sign.
func (f format) mpiTag(tag, ignore uint64) int {
	if ignore&1 != 0 {
		return snapshot.Any
	}
	return int(int64(tag<<(64-f.tagBits)) >> (64 - f.tagBits))
}
