// Package proof decides whether two looks at a job prove a deadlock. It holds no
// wording, and docs/internals/how-it-works.md explains its rules.
//
// Assess gives each rank a role and checks the evidence for it. Build makes the
// wait-for graph. Reducing that with every wait taken at face value gives the
// suspects. Reducing it with everything released that has a doubt gives the proof.
//
// The zero Doubt is a doubt: a rank or a node counts only once a check has cleared it.
package proof

import (
	"slices"
	"time"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// Analysis is what the looks say about one job. It is not safe for concurrent use.
type Analysis struct {
	ranks
	graph
	traces

	job   *snapshot.Job
	comms map[string]*snapshot.Comm
	now   look
	// earlier is nil after one look. before describes its stacks.
	earlier *snapshot.EarlierLook
	before  look
	elapsed time.Duration
	recall  recaller

	readsNoLibrary bool
}

// Assess decides each rank's role, whether it stood still, and what doubt there
// is of that. The last look began at taken. earlier may be nil.
func Assess(job *snapshot.Job, earlier *snapshot.EarlierLook, taken time.Time) *Analysis {
	a := &Analysis{job: job, comms: map[string]*snapshot.Comm{}, now: newLook(job.Stacks), readsNoLibrary: readsNoLibrary(job)}
	a.table = classes.TableOf(job)
	a.idle = make([]*classes.Cursor, a.table.ClassCount())
	for i := range job.Comms {
		a.comms[job.Comms[i].ID] = &job.Comms[i]
	}
	if earlier != nil && (earlier.Classes != nil || len(earlier.Ranks) == job.Len()) {
		a.earlier, a.before, a.elapsed = earlier, newLook(earlier.Stacks), taken.Sub(earlier.Taken)
	}
	a.recall = newRecaller(a.earlier)
	a.assessAll()
	a.doubtSignals()
	a.doubtWorld()
	a.doubtAfterFailure()
	return a
}

// Table returns the job's ranks as they were read.
func (a *Analysis) Table() *classes.Table { return a.table }

// LookedTwice reports whether there is an earlier look to compare with.
func (a *Analysis) LookedTwice() bool { return a.earlier != nil }

// Elapsed returns the time between the looks.
func (a *Analysis) Elapsed() time.Duration { return a.elapsed }

// World returns all the job's ranks.
func (a *Analysis) World() snapshot.RankSet { return snapshot.RankRange(0, a.Len()) }

// InJob reports whether the job has a rank of that number.
func (a *Analysis) InJob(rank int) bool { return rank >= 0 && rank < a.Len() }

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
	for rank := range a.Len() {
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
