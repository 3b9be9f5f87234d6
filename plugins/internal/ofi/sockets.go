package ofi

import (
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// sockets is the provider of that name, which MPICH picks where it finds no
// faster network.
type sockets struct {
	sender, receiver uint64
	// completed is the address of the count of completions. Errors, and so
	// probes that find nothing, go elsewhere.
	completed uint64
}

// The fields of sock_rx_ctx and sock_tx_ctx.
const (
	receiverQueue      = 19 * word
	receiverPosted     = 38 * word
	receiverUnexpected = 40 * word

	senderWritten = 14 * word
	senderQueue   = 25 * word
	senderActive  = 44 * word
)

// The fields of sock_rx_entry.
const (
	receiveBusy    = word + 1
	receiveClaimed = word + 2
	receiveTagged  = word + 4
	receiveBytes   = 3 * word
	receiveContext = 5 * word
	receiveAddress = 6 * word
	receiveData    = 7 * word
	receiveTag     = 8 * word
	receiveIgnore  = 9 * word
	receiveLink    = 35 * word
)

// The fields of sock_pe_entry, and the size of a tagged message's header.
const (
	activeOperation = 0
	activeFlags     = 140 * word
	activeContext   = 141 * word
	activeAddress   = 142 * word
	activeTag       = 144 * word
	activeDone      = 148 * word
	activeTotal     = 149 * word
	activeLink      = 158 * word

	operationTaggedSend = 1
	taggedHeaderSize    = 4 * word
)

func openSockets(v *procmem.View, h Handles) provider {
	const search = 512
	s := &sockets{sender: h.sender, receiver: h.receiver}
	isPair := func(addr uint64) bool {
		s.receiver, _ = v.Peek(addr)
		s.sender, _ = v.Peek(addr + word)
		return is(v, s.receiver, classReceiver) && is(v, s.sender, classSender)
	}
	if is(v, h.receiver, classEndpoint) { // its attributes have the two halves
		v.Find(h.receiver, search, func(_, attributes uint64) bool {
			if !v.Holds(attributes, classEndpoint) {
				return false
			}
			_, found := v.Find(attributes, search, func(at, _ uint64) bool { return isPair(attributes + at) })
			return found
		})
	}
	if !v.Holds(s.receiver+receiverQueue, h.completions) || !v.Holds(s.sender+senderQueue, h.completions) ||
		!isList(v, s.receiver+receiverPosted) || !isList(v, s.receiver+receiverUnexpected) || !isList(v, s.sender+senderActive) {
		procmem.Fail("it does not know the provider")
	}
	s.completed = h.completions + ringWritten + v.MustFind("the ring of completions", h.completions, search, func(at, _ uint64) bool {
		return isRing(v, h.completions+at)
	})
	return s
}

func (s *sockets) progress(v *procmem.View, d *procmem.Digest) {
	d.Add(v.Word(s.completed), v.Word(s.sender+senderWritten), v.Word(s.receiver+receiverUnexpected+listPrev))
	// Only the first of a connection's sends moves.
	n := 0
	for link := range v.Ring(s.sender+senderActive, listNext, listPrev) {
		const sample = 128
		d.Add(v.Word(link - activeLink + activeDone))
		n++
		if n == sample {
			break
		}
	}
}

func (s *sockets) entries(v *procmem.View, q *queues) {
	for link := range v.Ring(s.sender+senderActive, listNext, listPrev) {
		active := link - activeLink
		if v.U8(active+activeOperation) != operationTaggedSend {
			continue
		}
		flags := v.Word(active + activeFlags)
		e := Entry{
			Kind: collect.Send, Context: v.Word(active + activeContext), Address: v.Word(active + activeAddress),
			Tag: v.Word(active + activeTag), Bytes: v.Word(active+activeTotal) - taggedHeaderSize,
			TagLost: flags&flagSend != 0, // once all is sent, and it waits for the answer
		}
		if flags&flagHasData != 0 {
			e.Bytes -= word
		}
		q.add(e)
	}
	for _, list := range []struct {
		head uint64
		kind collect.Kind
	}{{receiverPosted, collect.Receive}, {receiverUnexpected, collect.Unexpected}} {
		for link := range v.Ring(s.receiver+list.head, listNext, listPrev) {
			if entry := link - receiveLink; v.U8(entry+receiveTagged) != 0 && v.U8(entry+receiveClaimed) == 0 {
				q.add(Entry{
					Kind: list.kind, Context: v.Word(entry + receiveContext), Address: v.Word(entry + receiveAddress),
					Tag: v.Word(entry + receiveTag), Ignore: v.Word(entry + receiveIgnore), Data: v.Word(entry + receiveData),
					Bytes: v.Word(entry + receiveBytes), Matched: list.kind == collect.Receive && v.U8(entry+receiveBusy) != 0,
				})
			}
		}
	}
}
