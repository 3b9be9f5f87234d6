package detect

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Crowd is the ranks that wait in one collective.
type Crowd struct {
	proof.CollectiveKey
	Ranks snapshot.RankSet
}

// crowds returns the crowd of each collective that ranks wait in.
func crowds(j *facts.Job) map[proof.CollectiveKey]Crowd {
	inside := map[proof.CollectiveKey][]int{}
	for rank := range j.Len() {
		if key, ok := j.CollectiveIn(rank); ok {
			inside[key] = append(inside[key], rank)
		}
	}
	all := map[proof.CollectiveKey]Crowd{}
	for key, ranks := range inside {
		all[key] = Crowd{key, snapshot.NewRankSet(ranks...)}
	}
	return all
}

// DifferentCollectives is ranks that are all in collectives, but not in the same one.
type DifferentCollectives struct {
	detail
	// Crowds are those of the first knot, the smallest first. All has the ranks of every knot's.
	Crowds []Crowd
	All    snapshot.RankSet
}

func differentCollectives(j *facts.Job, t facts.Trouble) []Hypothesis {
	if stuck := j.Stuck(t); !facts.Filter(stuck, j.InCollective).Equal(stuck) {
		return nil
	}
	var d DifferentCollectives
	var odd, all []snapshot.RankSet
	byKey := crowds(j) // ranks outside a knot count too
	for _, knot := range t.Knots {
		var here []Crowd
		for rank := range j.Owners(knot).All() {
			key, _ := j.CollectiveIn(rank)
			if !slices.ContainsFunc(here, func(c Crowd) bool { return c.CollectiveKey == key }) {
				here = append(here, byKey[key])
			}
		}
		if len(here) < 2 {
			return nil
		}
		slices.SortStableFunc(here, func(c, d Crowd) int { return c.Ranks.Len() - d.Ranks.Len() })
		last := len(here) - 1
		for i, c := range here {
			if all = append(all, c.Ranks); i < last || c.Ranks.Len() == here[last-1].Ranks.Len() {
				odd = append(odd, c.Ranks)
			}
		}
		if d.Crowds == nil {
			d.Crowds = here
		}
	}
	d.All = d.All.Union(all...)
	return one(snapshot.CollectiveMismatch, snapshot.RankSet{}.Union(odd...), Waits, d)
}

// Skipped is a rank that has gone past a collective without doing its part. Members may leave
// a broadcast or a reduction early, so only those that need that rank are still in it.
type Skipped struct {
	detail
	Crowd
	// Needed is that rank. If a single rank waits for it, that one may have named another root, and is a culprit too.
	Needed int
}

func skipped(j *facts.Job, t facts.Trouble) (found []Hypothesis) {
	stuck, tried := j.Stuck(t), map[proof.CollectiveKey]bool{}
	for r := range j.ClassesAmong(stuck) {
		if len(r.Waits) != 1 || r.Waits[0].Class != commlib.Collective {
			continue
		}
		key := proof.CollectiveKey{Name: r.Waits[0].Call.Name, Comm: r.Waits[0].Call.CommID}
		if tried[key] {
			continue
		}
		tried[key] = true
		inside := snapshot.NewRankSet(j.Collectives[key].Inside...)
		if members, _ := j.Members(key.Comm); members.Minus(inside).Len() < 2 {
			continue // no third rank can have made it
		}
		needed, needing := neededFromOutside(j, inside)
		// One that waits for a message may not have got this far.
		if needed.Len() == 1 && !j.AnyWait(needed, facts.ForMessage) && othersTookPart(j, key, inside, needed) {
			culprits := needed
			if needing.Len() == 1 {
				culprits = needed.Union(needing)
			}
			found = append(found, one(snapshot.CollectiveMismatch, culprits, Queues, Skipped{Crowd: Crowd{key, inside}, Needed: needed.Min()})...)
		}
	}
	return found
}

// neededFromOutside returns the ranks outside a collective whose messages those inside wait for, and which do.
func neededFromOutside(j *facts.Job, inside snapshot.RankSet) (needed, needing snapshot.RankSet) {
	var peers, ranks []int
	for rank := range inside.All() {
		for _, w := range j.Rank(rank).Waits {
			for _, op := range w.Internal {
				if op.PeerJob == "" && j.InJob(op.Peer) && !inside.Contains(op.Peer) {
					peers, ranks = append(peers, op.Peer), append(ranks, rank)
				}
			}
		}
	}
	return snapshot.NewRankSet(peers...), snapshot.NewRankSet(ranks...)
}

// othersTookPart reports whether a rank besides the given ones has made the collective, and left a
// message of it behind. If not, those inside may be the only ones to call it.
func othersTookPart(j *facts.Job, key proof.CollectiveKey, inside, needed snapshot.RankSet) bool {
	besides, holders := inside.Union(needed), inside.Union(needed)
	if commlib.CallOf(key.Name).Flow == commlib.FromRoot {
		holders = needed // a rank inside that has been sent the data, and waits for another's, has named another root
	}
	for rank := range holders.All() {
		if slices.ContainsFunc(j.Rank(rank).Queues.Internal, func(op snapshot.InternalOp) bool {
			return op.List == snapshot.ListUnexpected && op.Collective == key.Name && op.CommID == key.Comm && !besides.Contains(op.Peer)
		}) {
			return true
		}
	}
	return false
}
