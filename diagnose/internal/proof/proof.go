// Package proof decides whether two looks at a job prove a deadlock. It holds no
// wording, and docs/how-it-works.md explains its rules.
//
// Assess gives each rank a role and checks the evidence for it. Build makes the
// wait-for graph. Reducing that with every wait taken at face value gives the
// suspects. Reducing it with everything released that has a doubt gives the proof.
//
// The zero Doubt is a doubt: a rank or a node counts only once a check has cleared it.
package proof

import (
	"slices"
	"sync"
	"time"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/snapshot"
)

// ranksAtOnce is how many ranks are worth a goroutine.
const ranksAtOnce = 4096

// Analysis is what the looks say about one job.
type Analysis struct {
	// Ranks has an entry for each of the job's.
	Ranks []Rank
	graph
	traces

	job   *snapshot.Job
	comms map[string]*snapshot.Comm
	now   look
	// earlier is nil after one look. before describes its stacks.
	earlier *snapshot.EarlierLook
	before  look
	elapsed time.Duration
}

// Assess decides each rank's role, whether it stood still, and what doubt there
// is of that. The last look began at taken. earlier may be nil.
func Assess(job *snapshot.Job, earlier *snapshot.EarlierLook, taken time.Time) *Analysis {
	a := &Analysis{Ranks: make([]Rank, len(job.Ranks)), job: job, comms: map[string]*snapshot.Comm{}, now: newLook(job.Stacks)}
	for i := range job.Comms {
		a.comms[job.Comms[i].ID] = &job.Comms[i]
	}
	if earlier != nil && len(earlier.Ranks) == len(job.Ranks) {
		a.earlier, a.before, a.elapsed = earlier, newLook(earlier.Stacks), taken.Sub(earlier.Taken)
	}
	var assessing sync.WaitGroup
	for first := 0; first < len(a.Ranks); first += ranksAtOnce {
		assessing.Go(func() {
			was := Rank{Rank: new(snapshot.Rank)} // reused, as a job may have a million ranks
			for rank := first; rank < min(first+ranksAtOnce, len(a.Ranks)); rank++ {
				a.assessRank(rank, &was)
			}
		})
	}
	assessing.Wait()
	a.doubtSignals()
	a.doubtWorld()
	return a
}

// LookedTwice reports whether there is an earlier look to compare with.
func (a *Analysis) LookedTwice() bool { return a.earlier != nil }

// AnyRank reports whether a condition holds for some rank.
func (a *Analysis) AnyRank(holds func(*Rank) bool) bool {
	for i := range a.Ranks {
		if holds(&a.Ranks[i]) {
			return true
		}
	}
	return false
}

// Where returns the ranks that a condition holds for.
func (a *Analysis) Where(holds func(*Rank) bool) snapshot.RankSet {
	var ranks []int
	for i := range a.Ranks {
		if holds(&a.Ranks[i]) {
			ranks = append(ranks, i)
		}
	}
	return snapshot.NewRankSet(ranks...)
}

// World returns all the job's ranks.
func (a *Analysis) World() snapshot.RankSet { return snapshot.RankRange(0, len(a.Ranks)) }

// InJob reports whether the job has a rank of that number.
func (a *Analysis) InJob(rank int) bool { return rank >= 0 && rank < len(a.Ranks) }

// Suspects marks the nodes that can never go on, if every wait is what it seems.
func (a *Analysis) Suspects() []bool {
	return a.awaitedOnly(a.Stuck(func(n waitgraph.Node) bool { return a.Nodes[n].free }))
}

// ProvenKnots returns the roots of the proven deadlock, if there is one.
func (a *Analysis) ProvenKnots() [][]waitgraph.Node {
	if !a.LookedTwice() {
		return nil
	}
	return a.certainKnots()
}

// Provable reports whether a later look would prove a deadlock, if nothing moved until then.
func (a *Analysis) Provable() bool { return len(a.certainKnots()) > 0 }

// certainKnots returns the knots that are left once all that is in doubt has let go.
func (a *Analysis) certainKnots() [][]waitgraph.Node {
	return a.Knots(a.awaitedOnly(a.Stuck(func(n waitgraph.Node) bool { return a.Nodes[n].free || a.Nodes[n].Doubt != Certain })))
}

// awaitedOnly returns the marked nodes that a marked rank waits on: a rank that
// has finished is no trouble unless another needs it.
func (a *Analysis) awaitedOnly(marked []bool) []bool {
	awaited, queue := make([]bool, len(marked)), make([]waitgraph.Node, 0, len(marked))
	reach := func(n waitgraph.Node) {
		if marked[n] && !awaited[n] {
			awaited[n], queue = true, append(queue, n)
		}
	}
	for rank := range a.Ranks {
		if a.Nodes[rank].Meaning == RankNode {
			reach(waitgraph.Node(rank))
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, n := range a.Awaited(queue[i]) {
			reach(n)
		}
	}
	return awaited
}

// waitOf returns the wait of one of the rank's threads, or nil.
func (r *Rank) waitOf(thread int) *Wait {
	if i := slices.IndexFunc(r.Waits, func(w Wait) bool { return w.ID == thread }); i >= 0 {
		return &r.Waits[i]
	}
	return nil
}
