package ucx

import (
	"iter"
	"strings"

	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// Message is a tagged send or receive, or an unexpected message.
type Message struct {
	Kind collect.Kind
	// Handle is what UCX gave the MPI library for the request: the address
	// of the library's own part of it.
	Handle uint64
	// Mask has the bits of a receive's Tag that must match.
	Tag, Mask uint64
	// TagLost is set for a send whose transfer has overwritten its tag.
	TagLost       bool
	Bytes, Buffer uint64
	// Endpoint is where a send goes.
	Endpoint    uint64
	Synchronous bool
	// Matched is set for a transfer under way.
	Matched bool
}

// The flags of a request.
const (
	flagCompleted   = 1 << 0
	flagSecondProto = 1 << 2
	flagOldReceive  = 1 << 7 // before 1.10
	flagSynchronous = 1 << 8
	flagTagSend     = 1 << 14
	flagFragment    = 1 << 15
	flagTagReceive  = 1 << 17
)

// The kind of operation that a protocol is for. A tagged send is 0.
const operationMask, operationSyncSend = 0xf, 1

// Requests yields the worker's unfinished sends and receives. Those of blocking
// calls may lie on the stack and in no pool, so it looks among the calls' values.
func (w *Worker) Requests(v *procmem.View, calls []*collect.Call) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		seen := map[uint64]bool{}
		for link := range w.links(v) {
			request := link - w.RecvLink
			procmem.Require(!seen[request] && v.Word(request+w.RecvWorker) == w.Addr, "a posted receive belongs to its worker")
			seen[request] = true
			if !yield(w.receive(v, request)) {
				return
			}
		}
		other := func(request uint64) bool {
			if seen[request] {
				return true
			}
			m, ok := w.unposted(v, request)
			return !ok || yield(m)
		}
		for element := range w.pool.elements(v) {
			// The header of an element in use points to its pool.
			if !seen[element+word] && v.Word(element) == w.pool.addr && !other(element+word) {
				return
			}
		}
		for _, c := range calls {
			for _, handle := range c.Values() {
				if procmem.IsPointer(handle) && c.InOneFrame(handle-w.Size, w.Size) && !other(handle-w.Size) {
					return
				}
			}
		}
	}
}

// links yields the queue links of the receives that wait for a match.
func (w *Worker) links(v *procmem.View) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		// A queue ends at the element that its tail points to.
		walk := func(queue, tail uint64) bool {
			for link := queue; link != tail; {
				link = v.Word(link)
				if !yield(link) {
					return false
				}
			}
			return true
		}
		table := v.Word(w.matching + expectedHash)
		words := v.Words(table, buckets*queueSize/word)
		for offset := uint64(0); offset < buckets*queueSize; offset += queueSize {
			if !walk(table+offset, words[(offset+queueTail)/word]) {
				return
			}
		}
		walk(w.matching, v.Word(w.matching+queueTail))
	}
}

func (w *Worker) receive(v *procmem.View, request uint64) Message {
	return Message{
		Kind: collect.Receive, Handle: request + w.Size, Tag: v.Word(request + w.RecvTag), Mask: v.Word(request + w.RecvMask),
		Bytes: v.Word(request + w.RecvLength), Buffer: v.Word(request + w.RecvBuffer),
	}
}

// UserData returns the pointer that the MPI library passed with a request. It
// is the word before the union of the kinds of request.
func (w *Worker) UserData(v *procmem.View, m Message) uint64 {
	return v.Word(m.Handle - w.Size + w.SendEndpoint - word)
}

// unposted reads what may be a send or a matched receive.
func (w *Worker) unposted(v *procmem.View, request uint64) (m Message, ok bool) {
	flags := v.U32(request + w.Flags)
	isReceive := flags&flagTagReceive != 0 || (w.SendConfig == 0 && flags&(flagOldReceive|flagTagSend) == flagOldReceive)
	switch {
	case flags&(flagCompleted|flagFragment) != 0:
		return m, false
	case isReceive && v.Word(request+w.RecvWorker) == w.Addr:
		m = w.receive(v, request)
		m.Matched = true
		return m, true
	case flags&(flagTagSend|flagSecondProto) == 0:
		return m, false
	}
	m = Message{Kind: collect.Send, Handle: request + w.Size, Endpoint: v.Word(request + w.SendEndpoint), Tag: v.Word(request + w.SendTag)}
	if !v.Holds(m.Endpoint, w.Addr) {
		return m, false
	}
	var sent uint64
	if flags&flagSecondProto == 0 || w.SendConfig == 0 {
		// These protocols leave the offset unset until a rendezvous is answered.
		m.Bytes, m.Buffer = v.Word(request+w.SendLength), v.Word(request+w.SendBuffer)
		m.Synchronous, ok = flags&flagSynchronous != 0, flags&flagTagSend != 0
	} else {
		iterator := v.Words(request+w.SendIterator, 3)
		m.Bytes, sent, m.Buffer = iterator[0], iterator[1], iterator[2]
		ok = w.classify(v, v.Word(request+w.SendConfig), &m)
	}
	m.Matched = m.TagLost || (sent > 0 && sent < m.Bytes)
	return m, ok
}

// classify tells from its protocol whether a request is a tagged send.
func (w *Worker) classify(v *procmem.View, config uint64, m *Message) bool {
	const (
		longestProtocol    = 32
		receiverIsReadyFor = "rndv/put rndv/am rndv/send rndv/rkey_ptr/mtype"
	)
	protocol, _ := v.Peek(config)
	nameAddr, ok := v.Peek(protocol)
	if !ok {
		return false
	}
	if operation := v.U8(config+w.ConfigOperation) & operationMask; operation <= operationSyncSend {
		m.Synchronous = operation == operationSyncSend
		return true
	}
	name := v.PeekString(nameAddr, longestProtocol)
	for prefix := range strings.FieldsSeq(receiverIsReadyFor) {
		m.TagLost = m.TagLost || strings.HasPrefix(name, prefix)
	}
	return m.TagLost
}

// A ucp_recv_desc_t starts with its links in a hash bucket and in the list of
// all. In a debug build it ends with a name. The message's header follows it.
const (
	descriptorAll     = 2 * word
	descriptorLength  = 4 * word
	descriptorPayload = descriptorLength + 4
	descriptorFlags   = descriptorLength + 8
	descriptorSize    = 6 * word

	descriptorWhole       = 1 << 2
	descriptorSynchronous = 1 << 3
	descriptorRendezvous  = 1 << 6

	// Where the headers of a first fragment and of a rendezvous have the size.
	firstFragmentSize = word
	rendezvousSize    = 4 * word
)

// Unexpected yields the messages that no receive has matched, oldest first.
func (w *Worker) Unexpected(v *procmem.View) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		const prev, next = 0, word
		for link := range v.Ring(w.matching+unexpectedAll, next, prev) {
			descriptor := link - descriptorAll
			header, flags := descriptor+descriptorSize, v.U16(descriptor+descriptorFlags)
			if w.names.Contains(v.Word(header)) {
				header += word
			}
			length, payload := v.U32(descriptor+descriptorLength), v.U32(descriptor+descriptorPayload)
			procmem.Require(payload >= word && payload <= length, "an unexpected message holds its header")
			m := Message{Kind: collect.Unexpected, Tag: v.Word(header), Mask: ^uint64(0), Synchronous: flags&descriptorSynchronous != 0}
			switch {
			case flags&descriptorRendezvous != 0:
				m.Bytes = v.Word(header + rendezvousSize)
			case flags&descriptorWhole != 0:
				m.Bytes = uint64(length - payload)
			default:
				m.Bytes = v.Word(header + firstFragmentSize)
			}
			if !yield(m) {
				return
			}
		}
	}
}
