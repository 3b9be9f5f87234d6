package view

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Graph is a job's wait-for graph with equal ranks drawn as one box.
type Graph struct {
	Boxes  []Box
	Arrows []Arrow
}

// Box is ranks that are at the same place and wait in the same way.
type Box struct {
	Site
	State State
	// finalizing is set if the ranks will send nothing more.
	finalizing bool
}

// Arrow says that ranks of one box wait on ranks of another, or of the same.
type Arrow struct {
	From, To int
	// Any is set when one of the awaited ranks would do.
	Any bool
	// OnCycle is set between the ranks of a cycle or a mismatch.
	OnCycle bool
}

// Graph returns the wait-for graph in at most limit boxes, the roots of the
// trouble first. Ranks that wait on different ones get boxes of their own if
// there is room; failing that they are grouped by line, then by state.
func (j *Job) Graph(limit int) Graph {
	waitsOf := make([]uint64, j.Len()) // a hash of the waits that each rank has
	involved := make([]bool, j.Len())
	for rank := range j.within(j.Roots).All() {
		involved[rank] = true
	}
	for i, w := range j.Waits {
		for rank := range j.within(w.Ranks).All() {
			involved[rank], waitsOf[rank] = true, waitsOf[rank]*1000003+uint64(i)+1
		}
		for rank := range j.within(w.On).All() {
			involved[rank] = true
		}
	}
	type key struct {
		what, line string
		state      State
		waits      uint64
	}
	var g Graph
	siteOf := j.SiteFinder()
	for detail := 2; detail >= 0; detail-- {
		members := map[key][]int{}
		for rank := range involved {
			if !involved[rank] {
				continue
			}
			k := key{state: j.State(rank)}
			k.what = k.state.String()
			if detail > 0 {
				k.what, k.line = siteOf(rank)
			}
			if detail > 1 {
				k.waits = waitsOf[rank]
			}
			members[k] = append(members[k], rank)
			if len(members) > limit && detail > 0 {
				break
			}
		}
		if len(members) <= limit || detail == 0 {
			for k, list := range members {
				g.Boxes = append(g.Boxes, Box{Site{snapshot.NewRankSet(list...), k.what, k.line}, k.state, j.finalizing(list[0])})
			}
			break
		}
	}
	j.order(g.Boxes)
	g.Arrows = j.arrows(g.Boxes)
	return g
}

// within returns those of some ranks that the job has.
func (j *Job) within(ranks snapshot.RankSet) snapshot.RankSet {
	if ranks.Max() >= j.Len() {
		return ranks.Intersect(j.All())
	}
	return ranks
}

// order puts the boxes of each cycle in turn, then other roots, then the rest.
func (j *Job) order(boxes []Box) {
	place, next := map[int]int{}, -snapshot.MaxRanks
	for _, b := range boxes {
		place[b.Ranks.Min()] = 0
	}
	for _, f := range j.Findings {
		for _, rank := range f.Cycle {
			if _, leads := place[rank]; leads {
				place[rank], next = next, next+1
			}
		}
	}
	slices.SortFunc(boxes, func(a, b Box) int {
		return cmp.Or(cmp.Compare(place[a.Ranks.Min()], place[b.Ranks.Min()]),
			cmp.Compare(min(a.State, Root+1), min(b.State, Root+1)), cmp.Compare(a.Ranks.Min(), b.Ranks.Min()))
	})
}

func (j *Job) finalizing(rank int) bool {
	call := j.Class(rank).Call
	return call != nil && !call.Callback && commlib.ClassOf(call.Name) == commlib.Finalize
}

func (j *Job) arrows(boxes []Box) []Arrow {
	boxOf := make([]int, j.Len())
	for i, b := range boxes {
		for rank := range b.Ranks.All() {
			boxOf[rank] = i
		}
	}
	boxesOf := func(found []int, ranks snapshot.RankSet) []int {
		for rank := range j.within(ranks).All() {
			if !slices.Contains(found, boxOf[rank]) {
				found = append(found, boxOf[rank])
			}
		}
		return found
	}
	var arrows []Arrow
	seen := map[Arrow]bool{}
	var waiting, awaited []int
	for _, w := range j.Waits {
		waiting, awaited = boxesOf(waiting[:0], w.Ranks), boxesOf(awaited[:0], w.On)
		for _, from := range waiting {
			for _, to := range awaited {
				// A wildcard names its own rank too, which is not worth an arrow.
				if a := (Arrow{From: from, To: to, Any: w.Any}); !seen[a] && (from != to || !w.Any || len(awaited) == 1) {
					seen[a], arrows = true, append(arrows, a)
				}
			}
		}
	}
	for i, a := range arrows {
		arrows[i].OnCycle = (boxes[a.From].State == Root || boxes[a.To].State == Root) && leadsTo(arrows, boxes, a.To, a.From)
	}
	return arrows
}

// leadsTo reports whether arrows lead from one box to another. Ranks that are
// finalizing send nothing more, so what they wait for closes no cycle.
func leadsTo(arrows []Arrow, boxes []Box, from, to int) bool {
	reached := []int{from}
	for i := 0; i < len(reached); i++ {
		for _, a := range arrows {
			if a.From == reached[i] && !boxes[a.From].finalizing && !slices.Contains(reached, a.To) {
				reached = append(reached, a.To)
			}
		}
	}
	return slices.Contains(reached, to) && !boxes[to].finalizing
}
