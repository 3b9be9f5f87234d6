package ucx

import (
	"slices"

	"github.com/pdbg/pdbg/plugins/internal/calibration"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// calibrate finds the fields of requests of the given size from the values
// that the calibration job has put in them.
func (w *Worker) calibrate(v *procmem.View, l *Layout, size, buffer uint64) {
	const flags = 4 // after the status
	l.Size, l.Flags = size, flags
	find := func(k calibration.Known) uint64 {
		for element := range w.pool.elements(v) {
			if request := element + word; v.Word(element) == w.pool.addr && slices.Contains(v.Words(request, size/word), k.Bytes) {
				return request
			}
		}
		procmem.Fail("UCX does not carry the job's messages")
		return 0
	}
	field := func(what string, request, value uint64) uint64 {
		return v.MustFind(what, request, size, procmem.Equal(value))
	}
	// Open MPI puts the tag in the top bits, and MPICH in the bottom ones.
	tag := func(request uint64, k calibration.Known) uint64 {
		return v.MustFind("a tag", request, size, func(_, value uint64) bool { return value>>40 == k.Tag || uint64(uint32(value)) == k.Tag })
	}

	send := find(calibration.Send)
	l.SendEndpoint = v.MustFind("a send's endpoint", send, size, func(_, value uint64) bool { return v.Holds(value, w.Addr) })
	l.SendTag, l.SendLength, l.SendBuffer = tag(send, calibration.Send), field("a send's length", send, calibration.Send.Bytes), field("a send's buffer", send, buffer)
	l.SendOffset = l.SendLength
	if v.U32(send+flags)&flagSecondProto != 0 {
		l.SendIterator, l.SendConfig = l.SendLength, l.SendLength-2*word
		l.SendBuffer, l.SendLength = l.SendEndpoint+word, l.SendEndpoint+3*word
		standard, synchronous := v.Word(send+l.SendConfig), v.Word(find(calibration.SyncSend)+l.SendConfig)
		for l.ConfigOperation = 2 * word; v.U8(standard+l.ConfigOperation)&operationMask != 0 ||
			v.U8(synchronous+l.ConfigOperation)&operationMask != operationSyncSend; l.ConfigOperation++ {
			procmem.Require(l.ConfigOperation < 8*word, "a protocol has its operation")
		}
	}

	receive := find(calibration.Receive)
	l.RecvWorker, l.RecvTag = field("a receive's worker", receive, w.Addr), tag(receive, calibration.Receive)
	l.RecvLength, l.RecvBuffer = field("a receive's length", receive, calibration.Receive.Bytes), field("a receive's buffer", receive, buffer)
	l.RecvMask, l.RecvRemaining = l.RecvTag+word, l.RecvTag-2*word
	for link := range w.links(v) {
		if link-receive < size {
			l.RecvLink = link - receive
			return
		}
	}
	procmem.Fail("the receive is not posted")
}
