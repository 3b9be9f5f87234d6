package ch4

import (
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/plugins/internal/calibration"
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// message is the layout of the part of a request that ch4's own matching uses,
// for shared memory. Nothing predefined shows its shape, so it comes from a
// table or from calibration, and each request read through it is checked.
type message struct {
	// Device is the offset of the union of the device's request types. The
	// three words before it hold is_local, the any-source partner and the type.
	Device uint64
	// Datatype is its offset from the end of the request. The four words
	// before it hold the extension, a header, the buffer and the count.
	Datatype uint64
	// Context is its offset from the datatype.
	Context uint64
	// Envelope is set if the source and the tag are on either side of the
	// context. From 4.3 on they are in the request's status.
	Envelope bool
}

// The fields of a request's extension, MPIDIG_req_ext_t, and its flags.
const (
	extSender   = 24
	extReceived = 112
	extFlags    = 232

	flagSynchronous = 1 << 1
	flagUnexpected  = 1 << 2
	flagMatched     = 1 << 6
	flagRendezvous  = 1 << 7
	flagInProgress  = 1 << 8
)

var (
	// A release's table is not used for its derivatives: a vendor may have changed the layout.
	messageTables = map[string]message{
		"MPICH 4.1":                      {Device: 200, Datatype: 16, Context: 8, Envelope: true},
		"MPICH 4.2":                      {Device: 256, Datatype: 16, Context: 8, Envelope: true},
		"MPICH 4.3":                      {Device: 256, Datatype: 16, Context: 4},
		"MPICH 5.0":                      {Device: 256, Datatype: 32, Context: 8},
		"MPICH 5.0 for the standard ABI": {Device: 264, Datatype: 32, Context: 8},
		"MVAPICH 4.1":                    {Device: 256, Datatype: 16, Context: 4},
	}
	messages layout.Cache[message]
)

// learnMessage sets the layout, or abandons the walk.
func (w *walk) learnMessage() {
	learnt := messages.Learn(w.library,
		func(m *message) {
			procmem.Require(m.Device > w.requestComm+w.requestUnion && m.Device+m.Datatype+4*word < w.requestSize && m.Context < m.Datatype,
				"a request has room for its fields")
		},
		calibration.Source(w.process, w.library, w.calibrate),
		layout.Source[message]{Origin: layout.Table, Learn: func(m *message) {
			var known bool
			*m, known = messageTables[w.tableName()]
			if !known {
				procmem.Fail("there is none for %s", w.name)
			}
		}})
	w.message, w.origin = learnt.Layout, learnt.Origin
}

func (w *walk) tableName() string {
	name := w.product
	if name.Name == commlib.MPICH {
		name.Version = w.release
	}
	if w.standard {
		return name.String() + " for the standard ABI"
	}
	return name.String()
}

// calibrate finds the fields from the calibration job's receives, each of which
// has its buffer, its count and its datatype in a row.
func (w *walk) calibrate(m *message, buffer uint64) {
	find := func(k calibration.Known) (request, datatype uint64) {
		for request := range w.objects(w.requests[0]) {
			if at, ok := w.Find(request, w.requestSize-2*word, func(at, value uint64) bool {
				return value == buffer && w.Word(request+at+word) == k.Bytes && isDatatype(w.U32(request+at+2*word))
			}); ok {
				return request, at + 2*word
			}
		}
		procmem.Fail("shared memory does not carry the job's messages")
		return 0, 0
	}
	_, self := find(calibration.SelfReceive)
	request, datatype := find(calibration.Receive)
	m.Device, m.Datatype = self-2*word, w.requestSize-datatype
	procmem.Require(w.U32(request+m.Device-word) == 1, "a request has its type")
	context := w.U16(w.Word(request+w.requestComm) + w.commContext)
	for m.Context = 4; w.U16(request+datatype+m.Context) != context; m.Context += 4 {
		procmem.Require(m.Context < m.Datatype, "a receive has its context")
	}
	m.Envelope = uint64(w.U32(request+w.requestComm+w.statusTag)) != calibration.Receive.Tag
}
