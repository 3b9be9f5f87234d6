package ch4

import (
	"math"
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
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
	counted := w.fabric != nil && w.fabric.progress(w.View, &d) && !w.sharesMemory()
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
	for _, queue := range w.arrivals {
		d.Add(w.Word(queue), w.Word(queue+cacheLine))
	}
	for _, pool := range w.requests {
		w.sampleRequests(&d, pool)
	}
	// Collectives in shared memory count their rounds in the communicator.
	addComm := func(comm uint64) { d.Add(w.Words(comm+word, w.commSize/word-1)...) }
	addComm(w.data.Start + w.world)
	n := 0
	for comm := range w.objects(w.comms) {
		addComm(comm)
		n++
		if n == sampledComms {
			break
		}
	}
	return d.String()
}

// sampleRequests adds the state of a pool's first requests.
func (w *walk) sampleRequests(d *procmem.Digest, pool uint64) {
	n := 0
	for request := range w.objects(pool) {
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
			return
		}
	}
}

func (w *walk) countsAllTraffic() bool {
	return w.seesAllTraffic() && (w.message.Device == 0 || !w.sharesMemory() || len(w.cellQueues) > 0)
}

// countsProbed reports whether the digest moves with a message that a call has
// probed and then receives. UCX counts those only in its shared memory.
func (w *walk) countsProbed(c *collect.Call) bool {
	switch {
	case w.trace != 0, w.usesOnlySharedMemory():
		return true
	case w.fabric != nil:
		return w.fabric.CountsProbed(c)
	}
	return len(w.workers) > 0 && w.workers[0].CountsArrivals() && w.onOneNode()
}

// hasArrivals reports whether messages wait in shared memory for the rank to
// take them. A rank that is starved of CPU time can show the same digest twice
// although its peers are sending, and this is then the only sign of that.
func (w *walk) hasArrivals() bool {
	return slices.ContainsFunc(w.arrivals, func(queue uint64) bool { return w.Word(queue) != 0 || w.Word(queue+cacheLine) != 0 })
}

// trafficWords returns the two words to watch in each VCI that has unfinished
// requests. A thread writes the head of the queue of arrivals to take a message,
// and the count of free requests to start or end a wait.
//
// A probe needs no request, though some take one each time that they poll. With
// several VCIs it may look in any, so only its return shows traffic.
func (w *walk) trafficWords(calls []*collect.Call) (words []uint64, watchReturns bool) {
	const mostPools = 2 // a thread has four debug registers
	vcis := int(math.Sqrt(float64(len(w.arrivals))))
	if len(calls) == 1 && (calls[0].Probes() || calls[0].Class == commlib.TestProbe) {
		return w.arrivals[:1], vcis > 1
	}
	var pools []int
	for i, pool := range w.requests {
		for request := range w.objects(pool) {
			if w.Unfinished(request) {
				pools = append(pools, i)
				break
			}
		}
	}
	if len(pools) == 0 && vcis == 1 {
		pools = []int{0}
	}
	if len(pools) == 0 || len(pools) > mostPools || slices.Max(pools) >= vcis || vcis*vcis != len(w.arrivals) {
		return nil, true
	}
	if vcis > 1 && slices.ContainsFunc(calls, (*collect.Call).Probes) {
		return nil, true
	}
	for _, i := range pools {
		freeCount := w.data.Start + w.requests[i] + w.allocKind - 4
		words = append(words, w.arrivals[i*vcis+i], freeCount&^(word-1))
	}
	return words, false
}
