package ch4

import (
	"cmp"
	"math"
	"slices"

	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// The first fields of MPIR_Request.
const (
	requestKind    = word
	requestCounter = 2 * word
)

// The values of MPIR_Request_kind_t that are the same in every version.
const (
	requestSend              = 1
	requestReceive           = 2
	requestPersistentSend    = 3
	requestPersistentReceive = 4
)

// anyPeer stands for MPI_ANY_SOURCE, and givenPeer for the rank of a peer that
// an operation already has.
const anyPeer, givenPeer = math.MinInt + 1, math.MinInt

// collectives are the functions that the tags of a collective context stand for.
var collectives = map[int]string{
	1: "MPI_Barrier", 2: "MPI_Bcast", 3: "MPI_Gather", 4: "MPI_Gatherv", 5: "MPI_Scatter", 6: "MPI_Scatterv",
	7: "MPI_Allgather", 8: "MPI_Allgatherv", 9: "MPI_Alltoall", 10: "MPI_Alltoallv", 11: "MPI_Reduce",
	14: "MPI_Allreduce", 17: "MPI_Reduce_scatter", 20: "MPI_Scan", 24: "MPI_Exscan", 25: "MPI_Alltoallw",
	28: "MPI_Reduce_scatter_block",
}

// The tags of nonblocking collectives count up from above the fixed ones.
const firstNonblockingTag, lastNonblockingTag = 256, 1 << 24

// listRequests finds the unfinished requests.
func (w *walk) listRequests() {
	w.starter = map[uint64]uint64{}
	var handles []uint32
	for _, pool := range w.requests {
		for request := range w.objects(pool) {
			if kind := w.Int(request + requestKind); kind == requestPersistentSend || kind == requestPersistentReceive {
				started := w.Word(request + w.requestComm + w.requestUnion)
				if started == 0 {
					w.inactive = append(w.inactive, request)
					continue
				}
				w.starter[started] = request
			}
			if counter := w.Word(request + requestCounter); counter != 0 && w.Int(counter) > 0 {
				w.order, handles = append(w.order, request), append(handles, w.U32(request))
			}
		}
	}
	w.unfinished = make(map[uint64]uint32, len(w.order))
	for i, request := range w.order {
		w.unfinished[request] = handles[i]
	}
}

// collect adds the operations: those that the network matches, and then the requests
// that are left.
func (w *walk) collect() {
	w.listRequests()
	inNetwork := w.collectUCX()
	w.collectFabric(inNetwork)
	var others []uint64
	for _, request := range w.order {
		kind := w.Int(request + requestKind)
		switch {
		case kind != requestSend && kind != requestReceive:
			others = append(others, request)
		case inNetwork[request] || w.addSelf(request, kind):
		case w.isMessage(request):
			w.addMessage(request, kind)
		case !w.isAnySourceCopy(request):
			w.addOpaque(request, kind)
		}
	}
	w.addCollectives(others)
	for _, request := range w.inactive {
		w.addInactive(request, w.Int(request+requestKind))
	}
}

// add records an operation whose peer is a rank in the communicator c, unless
// op already has one. The context and the tag tell whose it is.
func (w *walk) add(op collect.Op, request uint64, c *comm, context uint32, peer, tag int) {
	op.Tag, op.Handles = tag, [2]uint64{request, w.starter[request]}
	op.Persistent = op.Handles[1] != 0
	if c != nil {
		op.Comm = w.parent(c)
	}
	switch {
	case peer == givenPeer:
	case c == nil:
		op.Peer = collect.Unknown
	case peer == anyPeer:
		op.Peer = collect.Member{Rank: snapshot.Any}
	default:
		op.Peer = w.describe(c).Peer(peer)
	}
	if context&contextLibrary != 0 {
		op.Owner, op.Function = collect.Blocking, collectives[tag]
		if tag >= firstNonblockingTag && tag < lastNonblockingTag {
			op.Owner = collect.Nonblocking
		}
	}
	w.tally.Add(op)
}

// senderOn returns the communicator that a send with a context is on, or nil.
// The far side of an inter-communicator may have chosen a context that is in
// use here too, so it must also hold the peer, and fit.
func (w *walk) senderOn(context uint32, request uint64, peer collect.Member, fits func(*collect.Comm) bool) *comm {
	var found *comm
	for _, c := range w.sending[context&^contextCollective] {
		if d := w.describe(c); !fits(d) || (peer != collect.Unknown && !d.Remote.Contains(peer.Rank)) {
			continue
		}
		if found != nil {
			return w.commAt[w.Word(request+w.requestComm)]
		}
		found = c
	}
	return found
}

func kindOfOp(kind int) collect.Kind {
	if kind == requestSend {
		return collect.Send
	}
	return collect.Receive
}

// addSelf records a request on a communicator of one process. Those have
// queues of their own, and hold buffer, count, datatype, tag and context.
func (w *walk) addSelf(request uint64, kind int) bool {
	c := w.commAt[w.Word(request+w.requestComm)]
	if c != nil && (len(w.describe(c).Remote.Members) != 1 || w.describe(c).Local != w.describe(c).Remote) {
		return false
	}
	if c == nil && w.release != "4.0" { // only 4.0 leaves it unset
		return false
	}
	start, size := w.requestComm+w.requestUnion+word, w.requestSize-w.requestComm-w.requestUnion-2*word
	if w.message.Device != 0 {
		start, size = w.message.Device+2*word, word
	}
	isEnvelope := func(field uint64) bool {
		if !isDatatype(w.U32(field)) {
			return false
		}
		owner := w.receiving[w.U32(field+word)&^contextCollective]
		return owner != nil && (owner == c || c == nil && len(w.describe(owner).Remote.Members) == 1)
	}
	field := request + start
	for ; !isEnvelope(field); field += word {
		if field+word >= request+start+size {
			return false
		}
	}
	context, tag := w.U32(field+word), w.tag(w.Int(field+4))
	c = w.receiving[context&^contextCollective]
	op := collect.Op{Kind: kindOfOp(kind), Buffer: w.Word(field - 2*word), Bytes: w.bytes(w.Word(field-word), w.U32(field))}
	w.add(op, request, c, context, 0, tag)
	if op.Kind == collect.Send { // the same entry is what a receive will find
		w.add(collect.Op{Kind: collect.Unexpected, Bytes: op.Bytes}, 0, c, context, 0, tag)
	}
	return true
}

// isMessage reports whether ch4 itself carries a request.
func (w *walk) isMessage(request uint64) bool {
	if w.message.Device == 0 {
		return false
	}
	kind := w.U32(request + w.message.Device - word)
	procmem.Require(kind <= 1, "a request has a known type")
	return kind == 1
}

// isAnySourceCopy reports whether a request is the network's copy of a receive from any
// source, which is posted to shared memory as well.
func (w *walk) isAnySourceCopy(request uint64) bool {
	if w.message.Device == 0 || w.isMessage(request) {
		return false
	}
	partner := w.Word(request + w.message.Device - 2*word)
	return w.Unfinished(partner) && w.isMessage(partner) && w.Word(partner+w.message.Device-2*word) == request
}

func (w *walk) addMessage(request uint64, kind int) {
	field := request + w.requestSize - w.message.Datatype
	if kind == requestSend {
		// The envelope went with the header. The receiver has it, and knows
		// this request by its address.
		op := collect.Op{Kind: collect.Send, Peer: collect.Unknown, Bytes: collect.UnknownBytes, Request: request}
		c := w.commAt[w.Word(request+w.requestComm)]
		procmem.Require(c != nil, "a send has a communicator")
		w.add(op, request, c, c.send, givenPeer, snapshot.UnknownTag)
		return
	}
	ext := w.Word(field - 4*word)
	flags, context := w.Word(ext+extFlags), w.U32(field+w.message.Context)
	source, tag := w.Int(request+w.requestComm+w.statusSource), w.Int(request+w.requestComm+w.statusTag)
	if w.message.Envelope {
		context &= 0xffff
		source, tag = w.Int(field+w.message.Context-4), w.Int(field+w.message.Context+4)
	} else if w.contextWidth == 2 {
		context &= 0xffff
	}
	source, tag, valid := w.envelope(source, tag)
	procmem.Require(flags < flagInProgress<<1 && valid, "a receive has a sane envelope")
	op := collect.Op{Kind: collect.Receive, Bytes: w.bytes(w.Word(field-word), w.U32(field))}
	c := w.receiving[context&^contextCollective]
	if owner := w.Word(request + w.requestComm); owner == 0 {
		procmem.Require(flags&flagUnexpected != 0, "a receive without a communicator is an unexpected message")
		op.Kind = collect.Unexpected
		if flags&(flagSynchronous|flagRendezvous) != 0 {
			op.Request = w.Word(ext + extSender)
		}
	} else {
		op.Buffer, op.Matched = w.Word(field-2*word), flags&(flagMatched|flagInProgress|flagUnexpected) != 0
		procmem.Require(op.Matched || c == w.commAt[owner], "a receive has the context of its communicator")
	}
	w.add(op, request, c, context, source, tag)
}

// addOpaque records a request whose envelope only the network library has.
func (w *walk) addOpaque(request uint64, kind int) {
	op := collect.Op{Kind: kindOfOp(kind), Peer: collect.Unknown, Tag: snapshot.UnknownTag, Bytes: collect.UnknownBytes}
	op.Handles = [2]uint64{request, w.starter[request]}
	op.Persistent, op.Comm = op.Handles[1] != 0, w.CommAt(w.Word(request+w.requestComm))
	// ch4 keeps an unexpected message as a receive with no communicator, and a send
	// on a communicator of one process is its own unexpected message. A layout that
	// explains neither is wrong, though all its other checks pass on zeros.
	alone := op.Comm != nil && op.Comm.Local == op.Comm.Remote && len(op.Comm.Local.Members) == 1
	procmem.Require(w.message.Device == 0 || ((kind == requestSend || op.Comm != nil) && !alone),
		"the layout fits every request; if this lasts, run `pdbg doctor --calibrate -- mpirun -n 2`")
	w.tally.Add(op)
}

// Unfinished implements collect.Library.
func (w *walk) Unfinished(value uint64) bool { return w.unfinished[value] != 0 }

// Pending implements trace.Handles.
func (w *walk) Pending(op *collect.Op, handle uint64) bool {
	if w.byHandle == nil {
		w.byHandle = map[uint32]uint64{}
		for _, request := range w.order {
			w.byHandle[w.handleOf(request)] = request
		}
	}
	op.Handles[0] = w.byHandle[uint32(handle)]
	return op.Handles[0] != 0
}

// Requests implements collect.Library. MPI_Waitall and the like convert the
// program's array of handles to an array of addresses. The part in which the two
// arrays agree holds the call's requests, and perhaps stale ones from an earlier call.
func (w *walk) Requests(c *collect.Call, _ []*collect.Op) (requests []uint64, exact bool) {
	values := c.Values()
	var best, length uint64
	for _, addresses := range values {
		first, ok := w.Peek(addresses)
		if !ok || (first != 0 && !w.isRequest(first)) {
			continue
		}
		for _, handles := range values {
			if n := w.agreement(addresses, handles); n > length {
				best, length = addresses, n
			}
		}
	}
	if length == 0 {
		return nil, false
	}
	requests = slices.DeleteFunc(w.Words(best, length), func(request uint64) bool { return !w.Unfinished(request) })
	// If the call's count argument equals that length, none of them is stale.
	return requests, slices.ContainsFunc(values, func(value uint64) bool { return uint64(uint32(value)) == length || value>>32 == length })
}

func (w *walk) isRequest(addr uint64) bool {
	head, ok := w.Peek(addr)
	return ok && classOf(uint32(head)) != 0 && kindOf(uint32(head)) == kindRequest
}

// agreement returns how many requests an array of addresses and one of handles
// have in common from the start.
func (w *walk) agreement(addresses, handles uint64) (n uint64) {
	const nullRequest = kindRequest << 26
	if handles%4 != 0 {
		return 0
	}
	for ; ; n++ {
		at := handles + 4*n
		pair, readable := w.Peek(at &^ (word - 1))
		handle := uint32(pair >> (at % word * 8))
		if !readable || kindOf(handle) != kindRequest {
			return n
		}
		request, ok := w.Peek(addresses + n*word)
		if ok && w.unfinished[request] == handle {
			continue
		}
		if head, _ := w.Peek(request); !ok || handle != cmp.Or(uint32(head), nullRequest) {
			return n
		}
	}
}

func (w *walk) arguments() collect.Arguments {
	return collect.Arguments{
		View: w.View, Library: w.library, AnySource: w.anySource, AnyTag: w.anyTag,
		Comm:  func(handle uint32) *collect.Comm { return w.CommOf(uint64(handle)) },
		Bytes: w.sendBytes,
	}
}

// sendBytes implements collect.Arguments.Bytes. Since 5.0 the call overwrites its
// datatype, but a rendezvous keeps it in the request, with the buffer and the
// count. A blocked standard send is a rendezvous; its buffer and count must match the call's.
func (w *walk) sendBytes(op *collect.Op, buffer uint32, count int, datatype uint32) uint64 {
	if request := op.Handles[0]; datatype == 0 && buffer != 0 && op.Mode == snapshot.ModeStandard && request != 0 && w.isMessage(request) {
		if field := request + w.requestSize - w.message.Datatype; w.U32(field-2*word) == buffer && w.Word(field-word) == uint64(count) {
			datatype = w.U32(field)
		}
	}
	if !isDatatype(datatype) {
		return collect.UnknownBytes
	}
	return w.bytes(uint64(count), datatype)
}
