package ch4

import (
	"slices"

	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/plugins/internal/ucx"
	"github.com/pdbg/pdbg/snapshot"
)

// A UCX tag is the context, the sender's rank in the communicator and the MPI
// tag, in 16, 16 and 32 bits. Since 5.0 the tag's top two bits mark messages
// that are no sends at all.
const (
	contextShift = 48
	sourceShift  = 32
	sourceMask   = 0xffff << sourceShift
	protocolMask = 3 << 30
)

// openUCX finds the workers, one for each virtual interface, and the endpoints.
func (w *walk) openUCX() {
	const maxInterfaces, interfaceSize = 64, 128
	library := ucx.Library(w.process)
	if library == nil {
		return
	}
	isWorker := func(value uint64) bool { return !w.isStatic(value) && ucx.IsWorker(w.View, value) }
	first := w.locate("MPIDI_UCX_global", func(_, value uint64) bool { return isWorker(value) })
	if first == 0 {
		return
	}
	var workers []*ucx.Worker
	for _, value := range w.PeekWords(first, maxInterfaces*interfaceSize/word) {
		if isWorker(value) && !slices.ContainsFunc(workers, func(k *ucx.Worker) bool { return k.Addr == value }) {
			workers = append(workers, ucx.Open(w.View, w.process, library, value, word))
		}
	}
	w.workers = workers
}

// isStatic reports whether a value cannot be the address of a heap object.
func (w *walk) isStatic(value uint64) bool {
	start, end := w.library.Span()
	return !procmem.IsPointer(value) || (value >= start && value < end)
}

// findEndpoints maps the workers' endpoints to world ranks. They are in a table
// that starts with its length, and has an entry for each rank. An entry has a row
// of endpoints for each worker, with one for each of the peer's workers.
func (w *walk) findEndpoints() map[uint64]int {
	const maxEntry = 64 << 10
	size, vcis := len(w.describe(w.receiving[0]).Local.Members), uint64(len(w.workers))
	endpointOf := func(worker uint64) func(_, value uint64) bool {
		return func(_, value uint64) bool { return w.Holds(value, w.workers[worker].Addr) }
	}
	// distance returns how far after an entry's first row the next row of a worker starts.
	distance := func(entry, worker uint64) uint64 {
		at, _ := w.Find(entry+vcis*word, maxEntry, endpointOf(worker))
		return vcis*word + at
	}
	var ranks map[uint64]int
	w.locate("MPIDI_global", func(_, table uint64) bool {
		if w.isStatic(table) {
			return false
		}
		// A handle or a reference count may come before the length.
		head := w.PeekWords(table, 3)
		at := slices.IndexFunc(head, func(value uint64) bool { return endpointOf(0)(0, value) })
		if at < 1 || (int(uint32(head[at-1])) != size && int(head[at-1]>>32) != size) {
			return false
		}
		entries := table + uint64(at)*word
		entrySize, rowSize := distance(entries, 0), distance(entries, min(1, vcis-1))
		found := map[uint64]int{}
		for rank := range size {
			for worker := range vcis {
				for i, endpoint := range w.PeekWords(entries+uint64(rank)*entrySize+worker*rowSize, vcis) {
					if endpointOf(worker)(0, endpoint) {
						found[endpoint] = rank
					} else if worker == 0 && i == 0 {
						return false
					}
				}
			}
		}
		ranks = found
		return true
	})
	return ranks
}

// collectUCX adds the workers' operations, and returns their requests.
func (w *walk) collectUCX() map[uint64]bool {
	seen := map[uint64]bool{}
	for _, worker := range w.workers {
		for m := range worker.Requests(w.View, nil) {
			// A send's request is in MPICH's part of UCX's; a receive's is its user data.
			request := w.Word(m.Handle)
			if m.Kind == collect.Receive {
				request = worker.UserData(w.View, m)
			}
			if !w.Unfinished(request) || (!m.TagLost && m.Tag&protocolMask != 0) {
				continue
			}
			seen[request] = true
			if m.Kind == collect.Send {
				w.addUCXSend(m, request)
			} else if !w.isAnySourceCopy(request) {
				w.addUCXIncoming(m, request)
			}
		}
		for m := range worker.Unexpected(w.View) {
			if m.Tag&protocolMask == 0 {
				w.addUCXIncoming(m, 0)
			}
		}
	}
	return seen
}

func unpack(m ucx.Message) (context uint32, source, tag int) {
	context, source, tag = uint32(m.Tag>>contextShift), int(m.Tag&sourceMask>>sourceShift), int(uint32(m.Tag))
	if m.Kind != collect.Send && m.Mask&sourceMask == 0 {
		source = anyPeer
	}
	if m.Kind != collect.Send && m.Mask&1 == 0 {
		tag = snapshot.Any
	}
	return context, source, tag
}

func (w *walk) addUCXIncoming(m ucx.Message, request uint64) {
	context, source, tag := unpack(m)
	op := collect.Op{Kind: m.Kind, Bytes: m.Bytes, Buffer: m.Buffer, Matched: m.Matched}
	w.add(op, request, w.receiving[context&^contextCollective], context, source, tag)
}

func (w *walk) addUCXSend(m ucx.Message, request uint64) {
	op := collect.Op{Kind: collect.Send, Peer: collect.Unknown, Bytes: m.Bytes, Buffer: m.Buffer, Matched: m.Matched}
	if m.Synchronous {
		op.Mode = snapshot.ModeSynchronous
	}
	if w.endpoints == nil {
		w.endpoints = w.findEndpoints()
	}
	if rank, ok := w.endpoints[m.Endpoint]; ok {
		op.Peer = collect.Member{Rank: rank}
	}
	context, source, tag := unpack(m)
	c := w.senderOn(context, request, op.Peer, func(d *collect.Comm) bool { return d.Rank == source })
	if m.TagLost || c == nil {
		op.Matched = true // the answer to a rendezvous has taken the tag's place
		w.add(op, request, nil, 0, givenPeer, snapshot.UnknownTag)
		return
	}
	w.add(op, request, c, context, givenPeer, tag)
}
