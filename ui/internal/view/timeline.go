package view

import (
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// Lane is some ranks over the time of a profile.
type Lane struct {
	Ranks snapshot.RankSet
	// Cells count the samples of each stretch of time, in the order of snapshot.Activities.
	Cells [][len(snapshot.Activities)]int
}

// Timeline divides a profile into so many stretches. Each rank has a lane or, if there are more
// than lanes of them, each group of those that spend their time alike.
func (j *Job) Timeline(lanes, cells int) (all []Lane) {
	sampled := j.All().Minus(j.NotSampled())
	if sampled.Len() <= lanes {
		for rank := range sampled.All() {
			all = append(all, Lane{Ranks: snapshot.NewRankSet(rank)})
		}
	} else {
		for _, s := range j.Profile.Shares[:min(len(j.Profile.Shares), lanes)] {
			all = append(all, Lane{Ranks: s.Ranks.Intersect(sampled)})
		}
	}
	laneOf := make([]*Lane, j.Size)
	for i := range all {
		all[i].Cells = make([][len(snapshot.Activities)]int, cells)
		for rank := range all[i].Ranks.All() {
			laneOf[rank] = &all[i]
		}
	}
	for t := range j.Profile.All() {
		if lane, activity := laneOf[t.Rank], slices.Index(snapshot.Activities[:], t.Activity); lane != nil && activity >= 0 {
			lane.Cells[t.Tick*cells/j.Profile.Ticks()][activity]++
		}
	}
	return all
}

// Stretches returns into how many a profile can be divided, up to most, so that each has a few samples.
func (j *Job) Stretches(most int) int {
	const few = 3
	for _, s := range j.Profile.Shares {
		most = min(most, s.Samples/few)
	}
	return max(most, 1)
}
