package ch4

import (
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/ofi"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// fabric is the network module for libfabric.
type fabric struct {
	*ofi.Endpoint
	// counted has all the endpoints, if there are several. Their entries are not read.
	counted []*ofi.Endpoint
	// A libfabric tag is the protocol, the context, the source unless that
	// travels beside the tag, and the MPI tag.
	// Intel MPI puts the source before the context.
	contextBits, sourceBits, tagBits int
	contextShift, sourceShift        int
	// synchronous and large are as sendKinds returns them.
	synchronous, large uint64
	// ranks has the world rank at each address, once it has been needed.
	ranks map[uint64]int
	// contextOffset is that of the fi_context in a request, once it is known.
	contextOffset uint64
}

// protocolAnswer is the bit of the protocol that marks the answer to a send. A receive
// of the program's ignores the bits for the kinds of send, and has no other set.
const protocolAnswer = 1 << 0

// sendKinds returns the bits of the protocol for a synchronous and a large send.
func sendKinds(release string) (synchronous, large uint64) {
	switch {
	case release < "4": // Intel MPI
		return 1 << 1, 1 << 2
	case release < "4.2":
		return 1 << 2, 1 << 3
	}
	return 1 << 3, 1 << 4
}

// The fields of MPIDI_OFI_request_t since 4.3, and of the request for a send's
// answer, from the fi_context that each starts with.
const (
	fabricCount    = 12 * word
	fabricDatatype = 13 * word
	answerRequest  = 9 * word
	answerAddress  = 13 * word
)

// dataSourceBits is how much of the word beside a tag is the source. Its upper
// half is the size of a message that MPICH sends by a rendezvous of its own.
const dataSourceBits = 30

// openFabric finds the endpoint. There is one for each virtual interface and
// network card, in an array, and the settings come later in the same variable.
func (w *walk) openFabric() {
	const symbol, maxContexts, contextSize = "MPIDI_OFI_global", 64 * 8, 96
	if len(w.workers) > 0 || len(procmem.Named(w.process, "libfabric")) < 2 && w.device != "ch4:ofi" {
		return
	}
	var handles ofi.Handles
	first := w.locate(symbol, func(addr, value uint64) (ok bool) {
		if !w.isStatic(value) {
			handles, ok = ofi.HandlesAt(w.View, addr)
			if !ok && w.isIntel() { // its array is on the heap
				_, ok = w.Find(value, contextSize, func(at, _ uint64) (found bool) {
					handles, found = ofi.HandlesAt(w.View, value+at)
					return found
				})
			}
		}
		return ok
	})
	if first == 0 {
		return
	}
	all := []ofi.Handles{handles}
	for addr := first + 3*word; addr < min(first+maxContexts*contextSize, w.data.End); addr += word {
		if value, _ := w.Peek(addr); w.isStatic(value) {
			continue
		}
		if next, ok := ofi.HandlesAt(w.View, addr); ok {
			all = append(all, next)
		}
	}
	f := &fabric{}
	f.synchronous, f.large = sendKinds(w.release)
	isFormat := func(addr uint64) bool {
		// After the three widths comes, at most one int later, libfabric's version.
		f.contextBits, f.sourceBits, f.tagBits = w.Int(addr), w.Int(addr+4), w.Int(addr+8)
		return f.contextBits >= 16 && f.contextBits <= 24 && f.sourceBits >= 0 && f.sourceBits <= 24 && f.tagBits >= 16 && f.tagBits <= 31 &&
			f.protocolShift() <= 60 && (w.U32(addr+12)-1 < 2 || w.U32(addr+16)-1 < 2)
	}
	if w.locateAs("settings", symbol, func(addr, _ uint64) bool {
		return addr > first && addr+3*word < w.data.End && (isFormat(addr) || isFormat(addr+4))
	}) != 0 {
		f.sourceShift, f.contextShift = f.tagBits, f.tagBits+f.sourceBits
		if w.isIntel() {
			w.orderIntelTag(f)
		}
		f.Endpoint, w.fabric = ofi.Open(w.View, w.process, handles, len(all) > 1), f
	}
	if len(all) > 1 {
		for _, h := range all {
			f.counted = append(f.counted, ofi.Open(w.View, w.process, h, false))
		}
	}
}

// progress adds the endpoints' counters to a digest, and reports whether each has some.
func (f *fabric) progress(v *procmem.View, d *procmem.Digest) bool {
	if f.counted == nil {
		return f.Progress(v, d)
	}
	all := true
	for _, endpoint := range f.counted {
		all = endpoint.Progress(v, d) && all
	}
	return all
}

func (f *fabric) protocolShift() int         { return f.contextBits + f.sourceBits + f.tagBits }
func (f *fabric) protocol(tag uint64) uint64 { return tag >> f.protocolShift() }

func (f *fabric) unpack(e *ofi.Entry) (context uint32, source, tag int) {
	field := func(value uint64, shift, width int) int { return int(value >> shift & (1<<width - 1)) }
	source, tag = field(e.Tag, f.sourceShift, f.sourceBits), field(e.Tag, 0, f.tagBits)
	if field(e.Ignore, f.sourceShift, f.sourceBits) != 0 || (f.sourceBits == 0 && e.Address == ofi.AnyAddress) {
		source = anyPeer
	}
	if e.Ignore&1 != 0 {
		tag = snapshot.Any
	}
	return uint32(field(e.Tag, f.contextShift, f.contextBits)), source, tag
}

// name returns the Op.Request of a send that shows only as the receive for its
// acknowledgement. It is a hash of the envelope, which both sides can compute.
func (f *fabric) name(tag uint64, receiver int) uint64 {
	var d procmem.Digest
	d.Add(tag&(1<<f.tagBits-1), tag>>f.contextShift&(1<<f.contextBits-1), uint64(receiver))
	return uint64(d)
}

// memberAt returns the process at a libfabric address.
func (w *walk) memberAt(address uint64) collect.Member {
	if w.fabric.ranks == nil {
		w.fabric.ranks = w.findAddresses()
	}
	if rank, ok := w.fabric.ranks[address]; ok {
		return collect.Member{Rank: rank}
	}
	return collect.Unknown
}

// findAddresses maps libfabric's addresses to world ranks. MPICH points to the
// world's address table twice: directly, and through an array of tables.
func (w *walk) findAddresses() map[uint64]int {
	ranks := map[uint64]int{}
	if w.isIntel() {
		w.readAddresses(w.Word(procmem.Scope{w.library}.Must("MPIDI_av_table0")), ranks)
		return ranks
	}
	w.locateAs("addresses", "MPIDI_global", func(addr, table uint64) bool {
		tables, _ := w.Peek(addr + word)
		return !w.isStatic(table) && w.Holds(tables, table) && w.readAddresses(table, ranks)
	})
	return ranks
}

// readAddresses fills ranks from what may be the world's address table. That holds its
// length and an entry for each rank. Each entry starts with an address, and the
// addresses are a permutation of 0 to size-1.
func (w *walk) readAddresses(table uint64, ranks map[uint64]int) bool {
	const maxEntry = 64 << 10
	size := uint64(len(w.describe(w.receiving[0]).Local.Members))
	// A reference count may come before the length, and up to 4.1 a handle too.
	if w.release < "4.2" {
		table += word
	}
	if head, _ := w.Peek(table); uint64(uint32(head)) != size && head>>32 != size {
		return false
	}
	for stride := uint64(2 * word); stride <= maxEntry; stride += word {
		for rank := range size {
			address, ok := w.Peek(table + word + rank*stride)
			if _, taken := ranks[address]; !ok || taken || address >= size {
				break
			}
			ranks[address] = int(rank)
		}
		if uint64(len(ranks)) == size {
			return true
		}
		clear(ranks)
	}
	return false
}

// requestAt returns the unfinished request that holds a fi_context, or 0.
func (w *walk) requestAt(context uint64) uint64 {
	for at := uint64(word); w.fabric.contextOffset == 0 && at < w.requestSize; at += word {
		if w.Unfinished(context - at) {
			w.fabric.contextOffset = at
		}
	}
	if request := context - w.fabric.contextOffset; w.Unfinished(request) {
		return request
	}
	return 0
}

// collectFabric adds the operations that libfabric matches, and notes their requests in seen.
func (w *walk) collectFabric(seen map[uint64]bool) {
	if w.fabric == nil || (!w.fabric.Readable() && w.usesOnlySharedMemory()) {
		return
	}
	// A synchronous send has an entry for its data, until that has gone, and one for the answer.
	type send struct{ data, answer *ofi.Entry }
	sends := map[uint64]send{}
	entries := w.fabric.Entries(w.View, &w.tally)
	for i := range entries {
		e := &entries[i]
		switch protocol := w.fabric.protocol(e.Tag) &^ (w.fabric.synchronous | w.fabric.large); {
		case e.Kind == collect.Receive && protocol == protocolAnswer:
			request, _ := w.Peek(e.Context + answerRequest)
			sends[request] = send{sends[request].data, e}
		case protocol != 0 && !e.TagLost:
		case e.Kind == collect.Unexpected:
			w.addFabricUnexpected(e)
		case e.Kind == collect.Send:
			request := w.requestAt(e.Context)
			sends[request] = send{e, sends[request].answer}
		default:
			if request := w.requestAt(e.Context); request != 0 {
				seen[request] = true
				if !w.isAnySourceCopy(request) {
					w.addFabricReceive(e, request)
				}
			} else if w.isIntel() { // its blocking receive has a request on the stack
				w.addFabricReceive(e, 0)
			}
		}
	}
	for _, request := range w.order {
		if s, ok := sends[request]; ok && w.Int(request+requestKind) == requestSend {
			seen[request] = true
			w.addFabricSend(s.data, s.answer, request)
		}
	}
}

func (w *walk) addFabricUnexpected(e *ofi.Entry) {
	context, source, tag := w.fabric.unpack(e)
	if w.fabric.sourceBits == 0 {
		source = int(e.Data & (1<<dataSourceBits - 1))
	}
	op := collect.Op{Kind: collect.Unexpected, Bytes: e.Bytes, Request: e.Name}
	protocol := w.fabric.protocol(e.Tag)
	if protocol&w.fabric.large != 0 { // only the first part has come
		op.Bytes = e.Data >> 32
		if op.Bytes == 0 || w.release < "5" {
			op.Bytes = collect.UnknownBytes
		}
	}
	if protocol != 0 && op.Request == 0 {
		op.Request = w.fabric.name(e.Tag, w.describe(w.receiving[0]).Rank)
	}
	w.add(op, 0, w.receiving[context&^contextCollective], context, source, tag)
}

func (w *walk) addFabricReceive(e *ofi.Entry, request uint64) {
	context, source, tag := w.fabric.unpack(e)
	c := w.receiving[context&^contextCollective]
	op := collect.Op{Kind: collect.Receive, Bytes: e.Bytes, Matched: e.Matched}
	if request == 0 {
		op.Anchor = e.Context
	} else {
		owner := w.commAt[w.Word(request+w.requestComm)]
		procmem.Require(owner == nil || owner == c, "a receive has the context of its communicator")
	}
	// libfabric may have been given just the first part of the buffer.
	if datatype := w.U32(e.Context + fabricDatatype); w.release >= "4.3" && isDatatype(datatype) {
		op.Bytes = w.bytes(w.Word(e.Context+fabricCount), datatype)
	}
	if w.fabric.sourceBits == 0 && source != anyPeer {
		op.Peer, source = w.memberAt(e.Address), givenPeer
	}
	w.add(op, request, c, context, source, tag)
}

// addFabricSend records a send from its entries, either of which may be nil.
func (w *walk) addFabricSend(data, answer *ofi.Entry, request uint64) {
	op := collect.Op{Kind: collect.Send, Peer: collect.Unknown, Bytes: collect.UnknownBytes}
	envelope := answer
	if data != nil {
		op.Peer = w.memberAt(data.Address)
		if data.TagLost || w.fabric.protocol(data.Tag)&w.fabric.large == 0 {
			op.Bytes = data.Bytes
		}
		if !data.TagLost {
			envelope = data
		}
	}
	if answer != nil {
		address := answer.Address
		if w.release >= "4.3" { // some providers do not keep it
			address = w.Word(answer.Context + answerAddress)
		}
		if peer := w.memberAt(address); peer != collect.Unknown {
			op.Peer = peer
		}
		if answer.Bytes == 0 { // the answer to a rendezvous has a header
			op.Mode = snapshot.ModeSynchronous
		}
	}
	if envelope == nil {
		w.add(op, request, w.commAt[w.Word(request+w.requestComm)], 0, givenPeer, snapshot.UnknownTag)
		return
	}
	context, _, tag := w.fabric.unpack(envelope)
	c := w.senderOn(context, request, op.Peer, func(*collect.Comm) bool { return true })
	// Up to 4.2 the answer's tag names its source, if it has room for that.
	if op.Peer == collect.Unknown && answer != nil && c != nil && w.release < "4.3" && w.fabric.sourceBits > 0 {
		_, peer, _ := w.fabric.unpack(answer)
		op.Peer = w.describe(c).Peer(peer)
	}
	switch {
	case op.Peer == collect.Unknown && data != nil:
		op.Request = data.Name
	case op.Peer != collect.Unknown && op.Bytes == collect.UnknownBytes:
		op.Request = w.fabric.name(envelope.Tag, op.Peer.Rank)
	}
	w.add(op, request, c, context, givenPeer, tag)
}
