package detect

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/snapshot"
)

// This file finds what a rank keeps from others: a lock, an epoch, a request that it has not started.

// HeldLock is a rank that waits in the library while it holds something that is needed.
type HeldLock struct {
	detail
	Rank int
	// Waiter and Holder are two of its threads. They are nil if the rank itself waits, outside the library, for another.
	Waiter, Holder *snapshot.Thread
	Path           []int
}

func heldLock(j *facts.Job, t facts.Trouble) []Hypothesis {
	for rank := range j.RootRanks(t).Intersect(j.Where(func(c *proof.Class) bool { return c.HasBlocker || c.Blocked })).All() {
		r, d := j.Rank(rank), HeldLock{Rank: rank}
		for i := range r.Threads {
			holder := lockHolder(r, &r.Threads[i])
			if holder != nil {
				d.Waiter, d.Holder = &r.Threads[i], holder
				break
			}
		}
		if d.Holder != nil || j.BlockedOn(r) != proof.NoRank {
			d.Path = j.CyclePath(t.Knots[0])
			return ofShape(j, t, Objects, d)
		}
	}
	return nil
}

// lockHolder returns the thread that waits in the library while it holds a lock that t needs, or nil.
func lockHolder(r *proof.Rank, t *snapshot.Thread) *snapshot.Thread {
	locks := []snapshot.BlockerKind{snapshot.BlockerMutex, snapshot.BlockerMalloc, snapshot.BlockerUnit, snapshot.BlockerGIL}
	for _, w := range r.Waits {
		if b := t.Blocker; b != nil && b.Thread == w.ID && w.ID != t.ID && slices.Contains(locks, b.Kind) {
			return w.Thread
		}
	}
	return nil
}

// OpenEpoch is a one-sided call that the epochs of other ranks hold up.
type OpenEpoch struct {
	detail
	facts.EpochWait
	// Waiting are in Call, and all wait for the same.
	Waiting snapshot.RankSet
	Call    string
}

func openEpoch(j *facts.Job, t facts.Trouble) []Hypothesis {
	if !j.AnyRank(func(r *proof.Class) bool { return r.Queues.Windows > 0 }) {
		return nil
	}
	var d OpenEpoch
	var waiting []int
	for rank := range j.Stuck(t).All() {
		for _, w := range j.Rank(rank).Waits {
			found, ok := j.EpochWaitOf(rank, &w)
			if ok && d.Call == "" {
				d.EpochWait, d.Call = found, w.Call.Name
			}
			if ok && w.Call.Name == d.Call && found.Targets.Equal(d.Targets) && found.Holders.Equal(d.Holders) {
				waiting = append(waiting, rank)
			}
		}
	}
	if d.Waiting = snapshot.NewRankSet(waiting...); d.Waiting.IsZero() {
		return nil
	}
	return ofShape(j, t, Objects, d)
}

// Unstarted is a persistent request that would end a wait, had it been started.
type Unstarted struct {
	detail
	Owner, Waiter int
	Request       snapshot.InactiveOp
	// Made is the call that made it, if the trace shows that it was never started.
	Made *snapshot.Event
	// Owners have such a request. Owner is the lowest.
	Owners snapshot.RankSet
}

func unstarted(j *facts.Job, t facts.Trouble) []Hypothesis {
	if !j.AnyRank(func(r *proof.Class) bool { return r.Queues.Inactive > 0 || r.Queues.Remarkable }) {
		return nil
	}
	var found []Unstarted
	var owners []int
	involved := j.Stuck(t).Union(j.RootRanks(t))
	look := func(rank int, ops []*snapshot.Op, list snapshot.List) {
		for _, op := range ops {
			// A request is inactive between two rounds as well. That is no sign of a mistake in
			// a rank that has gone on to a collective.
			u, ok := findUnstarted(j, rank, op, list)
			if ok && involved.Contains(u.Owner) && (u.Made != nil || slices.ContainsFunc(j.Class(u.Owner).Waits, facts.ForMessage)) {
				found, owners = append(found, u), append(owners, u.Owner)
				return
			}
		}
	}
	for rank := range j.Stuck(t).All() {
		for _, w := range j.Rank(rank).Waits {
			look(rank, slices.Concat(w.Receives, w.Probes), snapshot.ListSends)
			look(rank, w.Sends, snapshot.ListReceives)
		}
	}
	if len(found) == 0 {
		return nil
	}
	d := slices.MinFunc(found, func(u, v Unstarted) int { return u.Owner - v.Owner })
	d.Owners = snapshot.NewRankSet(owners...)
	if d.Made != nil {
		return ofShape(j, t, Objects, d)
	}
	return ofShape(j, t, Stacks, d)
}

// findUnstarted returns a persistent request of its peer's that would end a rank's operation.
// The peer's list is the other one than the operation's own.
func findUnstarted(j *facts.Job, rank int, op *snapshot.Op, list snapshot.List) (Unstarted, bool) {
	if op.PeerJob != "" || !j.InJob(op.Peer) || op.Matched {
		return Unstarted{}, false
	}
	fits := func(other *snapshot.Op) bool {
		return other != nil && other.CommID == op.CommID && other.PeerJob == "" && (other.Peer == rank || other.Peer == snapshot.Any) &&
			(other.Tag == op.Tag || other.Tag == snapshot.Any || op.Tag == snapshot.Any)
	}
	q := &j.Rank(op.Peer).Queues
	if q.Trace != nil {
		for i := range q.Trace.Unstarted {
			e := &q.Trace.Unstarted[i]
			if other := map[snapshot.List]*snapshot.Op{snapshot.ListSends: e.Send, snapshot.ListReceives: e.Receive}[list]; fits(other) {
				return Unstarted{Owner: op.Peer, Waiter: rank, Request: snapshot.InactiveOp{Op: *other, List: list}, Made: e}, true
			}
		}
	}
	if i := slices.IndexFunc(q.Inactive, func(other snapshot.InactiveOp) bool { return other.List == list && fits(&other.Op) }); i >= 0 {
		return Unstarted{Owner: op.Peer, Waiter: rank, Request: q.Inactive[i]}, true
	}
	return Unstarted{}, false
}
