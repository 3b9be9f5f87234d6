package proof

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/snapshot"
)

// savedEdges makes the wait-for graph as a snapshot holds it: ranks that wait
// in the same function on the same ranks are one entry.
type savedEdges struct {
	index map[edgeKey]int
	// entries have only their first ranks; later has the others, by entry.
	entries []snapshot.Wait
	later   map[int][]int
}

func newSavedEdges(ranks int) savedEdges {
	return savedEdges{index: make(map[edgeKey]int, ranks), later: map[int][]int{}}
}

// edgeKey tells which ranks' edges can be written as one snapshot.Wait. A shared
// node stands for its awaited ranks. Otherwise lowest is the lowest of them, and all
// spells them out if there are several.
type edgeKey struct {
	call, all string
	lowest    int32
	need      waitgraph.Need
	shared    *SharedWait
}

// add records that a rank's call waits on some ranks; shared is the node that
// it waits through, if there is one.
func (e *savedEdges) add(rank int, call string, on snapshot.RankSet, need waitgraph.Need, shared *SharedWait) {
	if on.IsZero() {
		return
	}
	key := edgeKey{call: call, lowest: int32(on.Min()), need: need, shared: shared}
	if shared == nil && on.Max() > on.Min() {
		key.all = on.String()
	}
	if i, seen := e.index[key]; seen {
		e.later[i] = append(e.later[i], rank)
		return
	}
	e.index[key] = len(e.entries)
	if len(e.entries) == cap(e.entries) {
		e.entries = slices.Grow(e.entries, 3*len(e.entries)) // a ring has one for each rank
	}
	e.entries = append(e.entries, snapshot.Wait{Ranks: snapshot.NewRankSet(rank), On: on, Any: need == waitgraph.Any, Call: call})
}

// SavedWaits returns the graph as a snapshot holds it, in the order of the lowest ranks.
func (a *Analysis) SavedWaits() []snapshot.Wait {
	e := &a.edges
	for i, ranks := range e.later {
		e.entries[i].Ranks = e.entries[i].Ranks.Union(snapshot.NewRankSet(ranks...))
	}
	slices.SortStableFunc(e.entries, func(v, w snapshot.Wait) int { return cmp.Compare(v.Ranks.Min(), w.Ranks.Min()) })
	return e.entries
}
