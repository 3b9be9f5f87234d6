package ch4

import (
	"github.com/pdbg/pdbg/plugins/internal/remote"
	"github.com/pdbg/pdbg/plugins/internal/tally"
)

// How many objects of each kind the digest looks at.
const sampledRequests, sampledComms = 256, 16

// progress returns the digest of the rank's counters, or "" if some of its
// traffic passes none.
//
// Shared memory has no counters. What stands in for them is the position of the
// ring of free cells, which comes round again after as many messages as there
// are cells: see snapshot.Rank.ProgressWraps.
func (w *walk) progress() string {
	var d remote.Digest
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
	n := 0
	for request := range w.objects(w.requests[0]) {
		d.Add(request, w.Word(request+requestCounter+word))
		if w.Int(request+requestKind) == requestReceive && w.isMessage(request) {
			moved, _ := w.Peek(w.Word(request+w.requestSize-w.message.Datatype-4*word) + extReceived)
			d.Add(moved)
		}
		if n++; n == sampledRequests {
			break
		}
	}
	// Collectives in shared memory count their rounds in the communicator.
	addComm := func(comm uint64) { d.Add(w.Words(comm+word, w.commSize/word-1)...) }
	addComm(w.data.Start + w.world)
	n = 0
	for comm := range w.objects(w.comms) {
		addComm(comm)
		if n++; n == sampledComms {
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
func (w *walk) countsProbed(c *tally.Call) bool {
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

const cacheLine, queueSize = 64, 3 * 64

// findCellQueues finds the queues through which this rank's shared-memory
// cells pass. The transport holds the number and size of the cells, every
// rank's queue of arrivals, this rank's, and the pool, which has a queue of
// free cells for each rank.
func (w *walk) findCellQueues() (arrivals uint64, queues []uint64) {
	const poolWords, maxLocalRanks = 16, 4096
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
		if !remote.IsPointer(transport[0]) || own%queueSize != 0 || own > maxLocalRanks*queueSize || !w.Holds(pool, cellSize) {
			return false
		}
		for _, value := range w.PeekWords(pool, poolWords) {
			if _, ok := w.Peek(value + own + cacheLine); ok && value%cacheLine == 0 {
				queues = append(queues, value+own)
			}
		}
		arrivals = transport[1]
		return true
	})
	return arrivals, queues
}
