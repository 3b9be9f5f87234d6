package detect

import (
	"maps"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/snapshot"
)

// This file has the detectors for collectives that a GPU runs.

// DifferentLaunches is members whose counts by kind cannot be those of one series of collectives.
type DifferentLaunches struct {
	detail
	// Sides are the members with the same counts, the fewest first.
	Sides []Side
}

// Side is some members, and the counts of each.
type Side struct {
	Ranks snapshot.RankSet
	Group *snapshot.Group
}

func differentLaunches(j *facts.Job, t facts.Trouble) (found []Hypothesis) {
	for _, comm := range slices.Sorted(maps.Keys(j.DeviceMembers)) {
		sides := sidesOf(j.DeviceMembers[comm])
		largest := sides[len(sides)-1]
		// Of two members that agree, one has launched at least as many of each kind as the other.
		sides = slices.DeleteFunc(sides, func(s Side) bool { return !hasMore(s.Group, largest.Group) || !hasMore(largest.Group, s.Group) })
		if len(sides) == 0 || !bearsOn(j, t, comm) {
			continue
		}
		var odd snapshot.RankSet
		for _, s := range sides {
			odd = odd.Union(s.Ranks)
		}
		if sides[len(sides)-1].Ranks.Len() == largest.Ranks.Len() {
			odd = odd.Union(largest.Ranks)
		}
		found = append(found, one(snapshot.CollectiveMismatch, odd, Arguments, DifferentLaunches{Sides: append(sides, largest)})...)
	}
	return found
}

func sidesOf(members []proof.Member) (sides []Side) {
	var ranks [][]int
	for i, m := range members {
		k := slices.IndexFunc(sides, func(s Side) bool { return s.Group.Launched == m.Group.Launched })
		if k < 0 {
			k, sides, ranks = len(sides), append(sides, Side{Group: &members[i].Group}), append(ranks, nil)
		}
		ranks[k] = append(ranks[k], m.Rank)
	}
	for k := range sides {
		sides[k].Ranks = snapshot.NewRankSet(ranks[k]...)
	}
	slices.SortStableFunc(sides, func(s, t Side) int { return s.Ranks.Len() - t.Ranks.Len() })
	return sides
}

// hasMore reports whether a member has launched more of some kind than another.
func hasMore(g, than *snapshot.Group) bool {
	for kind, count := range g.Launched.Counts() {
		if count > than.Launched.Counts()[kind] {
			return true
		}
	}
	return false
}

// UnfinishedLaunch is a collective that all members have launched, and that does not end.
type UnfinishedLaunch struct {
	detail
	*proof.Launch
}

// unfinishedLaunch names the members on which the collective is not known to have ended.
func unfinishedLaunch(j *facts.Job, t facts.Trouble) []Hypothesis {
	var d UnfinishedLaunch
	var ranks []int
	knots := slices.DeleteFunc(slices.Clone(t.Knots), func(knot []facts.Node) bool { return j.Unfinished[knot[0]] == nil })
	for _, knot := range slices.Backward(knots) {
		d.Launch = j.Unfinished[knot[0]]
		for _, m := range j.DeviceMembers[d.CommID] {
			if m.Group.Completed < d.Number {
				ranks = append(ranks, m.Rank)
			}
		}
	}
	if ranks == nil {
		return nil
	}
	return []Hypothesis{{Kind: snapshot.StalledTransfer, Culprits: snapshot.NewRankSet(ranks...), Basis: Waits, Explains: knots, Detail: d}}
}
