package view

import (
	"slices"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// Change is how a rank differs between two snapshots.
type Change uint8

// The changes, from the least.
const (
	// Same is no difference that pdbg can see.
	Same Change = iota
	// Advanced is the same place, with counters or queues that moved.
	Advanced
	// Moved is another call, line or state.
	Moved
)

// compare says how a rank changed that is at the same place.
func compare(was, is *snapshot.Rank) Change {
	if was.PID != is.PID {
		return Moved
	}
	if was.Progress != "" && is.Progress != "" && was.Progress != is.Progress {
		return Advanced
	}
	queuesBefore := wording.Queues(&was.Queues)
	for i, q := range wording.Queues(&is.Queues) {
		if p := queuesBefore[i]; p.Ops != nil && q.Ops != nil && (p.Total != q.Total || !slices.EqualFunc(p.Ops, q.Ops, sameOp)) {
			return Advanced
		}
	}
	return Same
}

func sameOp(a, b snapshot.Op) bool {
	a.AgeMillis = b.AgeMillis
	return a == b
}

// Changed returns the ranks that both jobs have, by how they changed.
func (j *Job) Changed(before *Job) (sets [Moved + 1]snapshot.RankSet) {
	var ranks [Moved + 1][]int
	was, is, siteBefore, siteOf := before.Reader(), j.Reader(), before.SiteFinder(), j.SiteFinder()
	for rank := range min(j.Len(), before.Len()) {
		c := Moved
		whatBefore, lineBefore := siteBefore(rank)
		if what, line := siteOf(rank); what == whatBefore && line == lineBefore {
			c = compare(was.Borrow(rank), is.Borrow(rank))
		}
		ranks[c] = append(ranks[c], rank)
	}
	for c := range sets {
		sets[c] = snapshot.NewRankSet(ranks[c]...)
	}
	return sets
}
