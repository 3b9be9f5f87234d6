package diagnose

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/snapshot"
)

// savedEdges makes the wait-for graph as a snapshot holds it: ranks that wait
// in the same function on the same ranks are one entry.
type savedEdges struct {
	index  map[edgeKey]int
	groups []*edgeGroup
}

// edgeKey tells which ranks' edges can be written as one snapshot.Wait. The
// awaited ranks are given by shared, or else by lowest and, if they are several, all.
type edgeKey struct {
	call, all string
	lowest    int32
	need      waitgraph.Need
	shared    *sharedWait
}

type edgeGroup struct {
	wait  snapshot.Wait
	ranks []int
}

// add records that a rank's call waits on some ranks; shared is the node that
// it waits through, if there is one.
func (e *savedEdges) add(rank int, call string, on snapshot.RankSet, need waitgraph.Need, shared *sharedWait) {
	if on.IsZero() {
		return
	}
	key := edgeKey{call: call, lowest: int32(on.Min()), need: need, shared: shared}
	if shared == nil && on.Max() > on.Min() {
		key.all = on.String()
	}
	i, seen := e.index[key]
	if !seen {
		i, e.index[key] = len(e.groups), len(e.groups)
		e.groups = append(e.groups, &edgeGroup{wait: snapshot.Wait{On: on, Any: need == waitgraph.Any, Call: call}})
	}
	e.groups[i].ranks = append(e.groups[i].ranks, rank)
}

// waits returns the entries in the order of their lowest ranks.
func (e *savedEdges) waits() []snapshot.Wait {
	waits := slices.Grow([]snapshot.Wait(nil), len(e.groups))
	for _, g := range e.groups {
		g.wait.Ranks = snapshot.NewRankSet(g.ranks...)
		waits = append(waits, g.wait)
	}
	slices.SortStableFunc(waits, func(v, w snapshot.Wait) int { return cmp.Compare(v.Ranks.Min(), w.Ranks.Min()) })
	return waits
}
