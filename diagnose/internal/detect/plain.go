package detect

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/snapshot"
)

// This file has the detectors that take a trouble as it is.

// Cycle is ranks that wait on each other.
type Cycle struct {
	detail
	// Path is one way round. It is nil if there are Guessed ranks, whose waits have no known other end.
	Path    []int
	Guessed snapshot.RankSet
	// InOneCollective is set if the culprits are all the members of one collective. Which of them
	// form the cycle depends on the library's algorithm, and not on who is wrong.
	InOneCollective bool
}

func cycle(j *facts.Job, t facts.Trouble) []Hypothesis {
	ranks := j.RootRanks(t)
	d := Cycle{Guessed: j.OwnersOf(t.Roots(), func(n facts.Node) bool { return j.Nodes[n].Guess })}
	if !d.Guessed.IsZero() {
		return one(snapshot.Cycle, ranks, GraphShape, d)
	}
	d.Path = j.CyclePath(t.Knots[0])
	for _, w := range j.Rank(ranks.Max()).Waits {
		if g := j.CollectiveOf(w.Call); g != nil && g.Complete && len(d.Path) > 1 {
			if all := snapshot.NewRankSet(g.Inside...); ranks.Minus(all).IsZero() && !all.Equal(ranks) {
				ranks, d.InOneCollective = all, true
			}
		}
	}
	return one(snapshot.Cycle, ranks, GraphShape, d)
}

// Missing is ranks that have finalized or exited while others need them.
type Missing struct {
	detail
	// Divergence is nil unless they are leaving by way of a function or a script's end that the stacks show.
	Divergence *facts.Divergence
}

func missing(j *facts.Job, t facts.Trouble) []Hypothesis {
	ranks := j.RootRanks(t)
	d := j.Diverge(ranks.Union(j.AllWaiters(t.Roots())), ranks.Union(j.Stuck(t)))
	if d != nil && ((d.Odd.Direct && !d.Odd.Ended) || d.Odd.Doing != facts.Leaving) {
		d = nil
	}
	return one(snapshot.MissingParticipant, ranks, Waits, Missing{Divergence: d})
}

// LostPackets is ranks whose messages the network does not deliver.
type LostPackets struct{ detail }

func lostPackets(j *facts.Job, t facts.Trouble) []Hypothesis {
	lost := slices.DeleteFunc(slices.Clone(t.Knots), func(knot []facts.Node) bool { return !j.IsLoss(knot[0]) })
	if len(lost) == 0 {
		return nil
	}
	return []Hypothesis{{Kind: snapshot.StalledTransfer, Culprits: j.Owners(slices.Concat(lost...)), Basis: Objects, Explains: lost, Detail: LostPackets{}}}
}

// StalledTransfer is operations that lack no participant. Example has no Op if they are collectives.
type StalledTransfer struct {
	detail
	Example proof.Operation
}

func stalledTransfer(j *facts.Job, t facts.Trouble) []Hypothesis {
	var ends []int
	var d StalledTransfer
	for _, n := range t.Roots() {
		if o, ok := j.Transfers[n]; ok {
			peer, _ := j.Partner(o)
			ends = append(ends, o.Rank, peer)
			if d.Example.Op == nil || (d.Example.Internal && !o.Internal) {
				d.Example = o
			}
		}
	}
	return one(snapshot.StalledTransfer, j.Stuck(t).Union(snapshot.NewRankSet(ends...)), GraphShape, d)
}

// StartUp is a start-up that does not end.
type StartUp struct {
	detail
	// Waiting are in it, and Late have not joined it.
	Waiting, Late snapshot.RankSet
	// Halted are the launcher's processes that cannot do their part.
	Halted []snapshot.Daemon
}

func startUp(j *facts.Job, _ facts.Trouble) []Hypothesis {
	d := StartUp{Waiting: j.Where((*proof.Class).Starting), Late: j.StartUp.On}
	for _, daemon := range j.Snapshot.Daemons {
		if s := daemon.State; s == snapshot.StateStopped || s == snapshot.StateExited || s == snapshot.StateIO {
			d.Halted = append(d.Halted, daemon)
		}
	}
	if d.Late.IsZero() && d.Halted == nil {
		return one(snapshot.StuckInInit, d.Waiting, Waits, d)
	}
	return one(snapshot.StuckInInit, d.Late, Waits, d)
}

// Straggler is ranks that others wait for, and that do something else.
type Straggler struct{ detail }

func straggler(j *facts.Job, t facts.Trouble) []Hypothesis {
	return one(snapshot.Straggler, j.RootRanks(t), Waits, Straggler{})
}

// sleepingThread finds a knot's ranks with another thread that sleeps for a set time, and may then do the rank's part.
func sleepingThread(j *facts.Job, t facts.Trouble) []Hypothesis {
	ranks := j.RootRanks(t).Intersect(j.Where(func(c *proof.Class) bool { return c.HasSleeper }))
	if ranks.IsZero() {
		return nil
	}
	return []Hypothesis{{Kind: snapshot.Straggler, Culprits: ranks, Basis: Stacks, Benign: Heartbeat, Detail: Straggler{}}}
}

// Unseen is a wait for ranks that were not read, or if there are none, for another job.
type Unseen struct {
	detail
	Unread snapshot.RankSet
}

func unseen(j *facts.Job, t facts.Trouble) []Hypothesis {
	if unread := j.RootRanks(t); !unread.IsZero() {
		return one(snapshot.UnseenPeer, unread, GraphShape, Unseen{Unread: unread})
	}
	return one(snapshot.UnseenPeer, j.Stuck(t), GraphShape, Unseen{})
}

// Blocked is ranks that wait outside the library.
type Blocked struct{ detail }

func blocked(j *facts.Job, t facts.Trouble) []Hypothesis {
	return one(snapshot.Blocked, j.Owners(t.Roots()), GraphShape, Blocked{})
}

// Failure is the job's first failure.
type Failure struct{ detail }

func failure(j *facts.Job, _ facts.Trouble) []Hypothesis {
	fail := j.Snapshot.Failure
	return one(fail.Kind, j.Only(fail.Rank), Waits, Failure{})
}
