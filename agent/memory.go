package agent

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// agentHeap is the heap that an agent keeps within, if it can: it shares the job's memory limit.
const agentHeap = 24 << 20

// budgetMemory has an agent collect garbage seldom while it is small, and hard
// once it nears its share of the job's memory.
func budgetMemory() {
	debug.SetGCPercent(200)
	followLiveHeap(struct{}{})
}

// followLiveHeap sets the limit, now and after each collection. An agent that needs all of its share, as one
// with many answers to pass on does, would otherwise collect without a break and free next to nothing.
func followLiveHeap(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetMemoryLimit(max(agentHeap, agentHeap/2+int64(live[0].Value.Uint64())*3/2))
	runtime.AddCleanup(new(*byte), followLiveHeap, struct{}{})
}
