package ch4

import (
	"slices"
	"strings"

	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// How many objects of each kind the digest looks at.
const sampledRequests, sampledComms = 256, 16

// progress returns the digest of the rank's counters, or "" if some of its
// traffic passes none.
//
// Shared memory has no counters. What stands in for them is the position of the
// ring of free cells, which comes round again after as many messages as there
// are cells: see snapshot.Rank.ProgressWraps, and trafficWords.
func (w *walk) progress() string {
	var d procmem.Digest
	// A provider that cannot be read may still count its completions.
	counted := w.fabric != nil && w.fabric.Progress(w.View, &d) && !w.sharesMemory()
	if !counted && !w.countsAllTraffic() && w.trace == 0 {
		return ""
	}
	w.trace.Progress(w.View, &d)
	for _, worker := range w.workers {
		worker.Progress(w.View, &d)
	}
	for _, queue := range w.cellQueues {
		d.Add(w.Word(queue), w.Word(queue+cacheLine))
	}
	if w.arrivals != 0 {
		d.Add(w.Word(w.arrivals), w.Word(w.arrivals+cacheLine))
	}
	n := 0
	for request := range w.objects(w.requests[0]) {
		kind := w.Int(request + requestKind)
		if w.fabric != nil && (kind < requestSend || kind > requestPersistentReceive) {
			continue // MPI_Mprobe takes a request each time that it polls libfabric
		}
		d.Add(request, w.Word(request+requestCounter+word))
		if kind == requestReceive && w.isMessage(request) {
			moved, _ := w.Peek(w.Word(request+w.requestSize-w.message.Datatype-4*word) + extReceived)
			d.Add(moved)
		}
		n++
		if n == sampledRequests {
			break
		}
	}
	// Collectives in shared memory count their rounds in the communicator.
	addComm := func(comm uint64) { d.Add(w.Words(comm+word, w.commSize/word-1)...) }
	addComm(w.data.Start + w.world)
	n = 0
	for comm := range w.objects(w.comms) {
		addComm(comm)
		n++
		if n == sampledComms {
			break
		}
	}
	return d.String()
}

func (w *walk) countsAllTraffic() bool {
	return w.seesAllTraffic() && (w.message.Device == 0 || !w.sharesMemory() || len(w.cellQueues) > 0)
}

// countsProbed reports whether the digest moves with a message that a call has
// probed and then receives. UCX counts those only in its shared memory.
func (w *walk) countsProbed(c *collect.Call) bool {
	switch {
	case w.trace != 0, w.onlyShares():
		return true
	case w.fabric != nil:
		return w.fabric.CountsProbed(c)
	}
	return len(w.workers) > 0 && w.workers[0].CountsArrivals() && w.onOneNode()
}

// hasArrivals reports whether messages wait in shared memory for the rank to
// take them. A rank that is short of processor time may move too little between
// looks for a digest that wraps, but is then caught with one waiting.
func (w *walk) hasArrivals() bool {
	return w.arrivals != 0 && (w.Word(w.arrivals) != 0 || w.Word(w.arrivals+cacheLine) != 0)
}

// trafficWords returns what a thread writes to take a message, the head of the
// queue of arrivals, and to start or end a wait, the count of free requests. A
// probe needs no request, but some take one each time that they poll.
func (w *walk) trafficWords(calls []*collect.Call) []uint64 {
	for _, pool := range w.requests[1:] {
		for range w.objects(pool) {
			return nil // another virtual interface has queues of its own
		}
	}
	if len(calls) == 1 && strings.HasSuffix(strings.ToLower(calls[0].Name), "probe") {
		return []uint64{w.arrivals}
	}
	return []uint64{w.arrivals, (w.data.Start + w.requests[0] + w.allocKind - 4) &^ (word - 1)}
}

const cacheLine, queueSize = 64, 3 * 64

// findCellQueues finds the queues through which this rank's shared-memory
// cells pass. The transport holds the number and size of the cells, every
// rank's queue of arrivals, this rank's, and the pool, which has queues of
// free cells for each rank.
func (w *walk) findCellQueues() (arrivals uint64, queues []uint64) {
	const poolWords, maxLocalRanks, maxQueuesPerRank = 16, 4096, 2
	// Since 4.3 the pool says how many a rank has. Where, follows from where the cells are.
	queuesPerRank := map[int]int{6: 4, 8: 5}
	w.locate("MPIDI_POSIX_eager_iqueue_global", func(addr, sizes uint64) bool {
		cells, cellSize := uint32(sizes), sizes>>32
		if cells == 0 || cellSize < cacheLine {
			return false
		}
		transport := w.PeekWords(addr+word, 3)
		if len(transport) < 3 {
			return false
		}
		own, pool := transport[1]-transport[0], transport[2]
		if !procmem.IsPointer(transport[0]) || own%queueSize != 0 || own > maxLocalRanks*queueSize || !w.Holds(pool, cellSize) {
			return false
		}
		// The pool's first pointer is to its cells. The last copy of that comes
		// two words before the queues.
		words := w.PeekWords(pool, poolWords)
		first := slices.IndexFunc(words, func(value uint64) bool { return value >= 1<<32 && procmem.IsPointer(value) })
		for i := first + 1; first > 0 && i+2 < len(words); i++ {
			if words[i] != words[first] {
				continue
			}
			perRank := uint64(1)
			if at, ok := queuesPerRank[first]; ok {
				perRank = min(words[at], maxQueuesPerRank)
			}
			for n := range perRank {
				queues = append(queues, words[i+2]+own*perRank+n*queueSize)
			}
			break
		}
		arrivals = transport[1]
		return true
	})
	return arrivals, queues
}
