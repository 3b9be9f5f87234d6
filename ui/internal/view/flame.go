package view

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Flame is a function in the tree of a profile's stacks, with the samples in and below it.
type Flame struct {
	Name   string
	Origin snapshot.Origin
	Count  int
	// Callees are in the order of their names.
	Callees []*Flame
}

// Flame merges the samples of some ranks. The root has no name.
func (j *Job) Flame(ranks snapshot.RankSet) *Flame {
	counts := make([]int, len(j.Profile.Samples))
	for t := range j.Profile.All() {
		if ranks.Contains(t.Rank) {
			counts[t.Index]++
		}
	}
	root := &Flame{}
	for i, count := range counts {
		root.Count += count
		at := root
		for _, f := range slices.Backward(j.Profile.Frames(&j.Profile.Samples[i])) {
			if count == 0 || (at == root && f.Origin == snapshot.OriginSystem) { // the start-up code
				continue
			}
			f.CallAt = 0
			name := commlib.NameOf(f)
			place, found := slices.BinarySearchFunc(at.Callees, name, func(c *Flame, name string) int { return cmp.Compare(c.Name, name) })
			if !found {
				at.Callees = slices.Insert(at.Callees, place, &Flame{Name: name, Origin: f.Origin})
			}
			at = at.Callees[place]
			at.Count += count
		}
	}
	return root
}

// FlameGroups returns the sets of ranks to show apart: those that hold the job up, and the others.
func (j *Job) FlameGroups(s *snapshot.Snapshot) []snapshot.RankSet {
	sampled := j.All().Minus(j.NotSampled())
	for _, w := range s.Warnings {
		if holders := snapshot.NewRankSet(w.Ranks...); w.Kind == snapshot.Imbalance && w.Job == j.ID && !sampled.Minus(holders).IsZero() {
			return []snapshot.RankSet{holders, sampled.Minus(holders)}
		}
	}
	return []snapshot.RankSet{sampled}
}
