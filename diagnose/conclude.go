package diagnose

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

type node = waitgraph.Node

// analysis names and words what the proof has found in one job.
type analysis struct {
	*proof.Analysis
	job *wording.Job
	// reported are the disputes that a finding explains.
	reported map[*proof.Dispute]bool
	// inFrames has the dispute, or nil, of each collective whose frames were compared.
	inFrames map[*proof.Collective]*proof.Dispute
	// inGroups has the first dispute on each process group. It is nil until needed.
	inGroups map[string]*proof.Dispute
	lockers  func() map[lock][]int
}

func analyse(job *snapshot.Job, taken time.Time) *analysis {
	a := &analysis{Analysis: proof.Assess(job, job.Earlier, taken), job: wording.NewJob(job), reported: map[*proof.Dispute]bool{},
		inFrames: map[*proof.Collective]*proof.Dispute{}}
	a.lockers = sync.OnceValue(a.findLockers)
	a.Build()
	return a
}

// outcome is the conclusion about one job.
type outcome struct {
	analysis *analysis
	job      *snapshot.Job
	verdict  snapshot.Verdict
	findings []snapshot.Finding
	// warnings are about ranks that seem stuck while others move.
	warnings []snapshot.Finding
	doubts   []string
	// assumptions are those of a proof.
	assumptions []string
}

// cause is a finding with the nodes at its root.
type cause struct {
	snapshot.Finding
	roots []node
}

// conclude is told whether the job's command has exited with 0.
func (a *analysis) conclude(succeeded bool) outcome {
	a.job.Waits = a.SavedWaits()
	o := outcome{job: a.job.Job}
	fail := a.job.Failure
	if fail != nil && fail.Outlived && (succeeded || !a.job.Ended.IsZero()) {
		o.verdict = snapshot.Finished // the ranks are as they were at the failure
	} else if fail != nil && !fail.Outlived {
		o.verdict, o.findings = snapshot.Crashed, append(a.disputeBehindFailure(), a.failure())
	} else if f, crashed := a.crashInHandler(); crashed {
		o.verdict, o.findings = snapshot.Crashed, []snapshot.Finding{f}
	} else if a.AnyRank(func(r *proof.Class) bool { return r.State != snapshot.StateExited }) {
		o = a.explainWaits()
	} else {
		o = a.concludeEnded()
	}
	if succeeded && !a.checked() { // the command has coped with whatever a rank's early exit led to
		o.findings, o.warnings = nil, append(o.findings, o.warnings...)
	}
	if fail != nil && fail.Outlived {
		f := a.failure()
		f.Summary += " The command went on."
		o.warnings = slices.Insert(o.warnings, 0, f)
	}
	o.analysis = a
	if f, wrong := a.wrongLauncher(); wrong && o.verdict == snapshot.Crashed {
		o.findings = append(o.findings, f)
	} else if wrong { // all that the ranks say of their peers is about other worlds
		o.findings, o.warnings, o.doubts = []snapshot.Finding{f}, nil, []string{"The processes are no ranks of one job."}
	}
	a.inLibrarysTerms(&o)
	return o
}

// explainWaits concludes about a job that has live ranks, none of which has failed.
func (a *analysis) explainWaits() outcome {
	o := outcome{job: a.job.Job, verdict: snapshot.Running}
	if a.allBlocked() {
		o.verdict, o.findings = snapshot.Stalled, a.blocked(make([]bool, a.Len()))
		o.doubts = a.doubts(make([]bool, len(a.Nodes)), o.findings)
		return o
	}
	proven := a.causes(a.ProvenKnots(), true)
	still := !a.AnyRank(func(r *proof.Class) bool { return r.Moved })
	switch {
	case len(proven) > 0:
		o.verdict, o.assumptions = snapshot.Deadlock, a.assumptions()
	case !a.AnyRank(func(r *proof.Class) bool {
		return len(r.Waits) > 0 || (r.Call != nil && r.State == snapshot.StateStopped)
	}):
		return o
	case still:
		o.verdict = snapshot.Stalled
	}
	suspect, explained := a.Suspects(), make([]bool, len(a.Nodes))
	o.findings = a.withWaiters(proven, suspect, explained)
	unproven := slices.DeleteFunc(a.Knots(suspect), func(knot []node) bool {
		return slices.ContainsFunc(knot, func(n node) bool { return explained[n] })
	})
	if !still {
		o.warnings = a.hiddenTrouble(unproven, suspect, explained)
		return o
	}
	o.findings = append(o.findings, a.withWaiters(a.causes(unproven, false), suspect, explained)...)
	o.findings = append(o.findings, a.withWaiters(a.stragglers(suspect, explained), nil, explained)...)
	if o.verdict == snapshot.Stalled {
		if a.StartUp != nil && explained[a.StartUp.Node] { // that finding says what the late ranks do
			for rank := range a.StartUp.On.All() {
				explained[rank] = true
			}
		}
		o.findings = append(o.findings, a.blocked(explained)...)
	}
	o.doubts = a.doubts(suspect, o.findings)
	return o
}

// hiddenTrouble explains the ranks that stood still and wait on each other, in a
// job whose other ranks move. A slow transfer or start-up is no sign of a mistake.
func (a *analysis) hiddenTrouble(knots [][]node, suspect, explained []bool) []snapshot.Finding {
	knots = slices.DeleteFunc(knots, func(knot []node) bool {
		meaning := a.Nodes[knot[0]].Meaning
		return meaning == proof.TransferNode || meaning == proof.StartUpNode || slices.ContainsFunc(knot, func(n node) bool {
			return a.Nodes[n].Doubt.Kind == proof.Starved
		})
	})
	warnings := a.withWaiters(a.causes(knots, false), suspect, explained)
	for i := range warnings {
		warnings[i].Advice += " These ranks stood still while others moved, but there is no proof that they are stuck."
	}
	return warnings
}

// withWaiters sorts causes and gives each the ranks that wait on it, among
// the nodes marked in within if that is not nil. A rank is given to one only.
func (a *analysis) withWaiters(causes []cause, within, explained []bool) []snapshot.Finding {
	slices.SortStableFunc(causes, func(c, d cause) int {
		return cmp.Or(cmp.Compare(slices.Index(precedence, c.Kind), slices.Index(precedence, d.Kind)), slices.Compare(c.Ranks, d.Ranks))
	})
	var findings []snapshot.Finding
	for _, c := range causes {
		queue := slices.Clone(c.roots)
		for _, n := range queue {
			explained[n] = true
		}
		for i := 0; i < len(queue); i++ {
			for _, n := range a.Waiters(queue[i]) {
				if !explained[n] && (within == nil || within[n]) {
					explained[n], queue = true, append(queue, n)
				}
			}
		}
		c.Waiting = a.owners(slices.DeleteFunc(queue, func(n node) bool { return !a.isRank(n) })).Minus(snapshot.NewRankSet(c.Ranks...))
		findings = append(findings, c.Finding)
	}
	return findings
}

// directWaiters returns the ranks that wait on the nodes with no rank in between.
func (a *analysis) directWaiters(nodes []node) snapshot.RankSet {
	var start []node
	for _, n := range nodes {
		start = append(start, a.Waiters(n)...)
	}
	var ranks []int
	waitgraph.Flood(start, a.Waiters, func(n node) bool {
		if a.Nodes[n].Meaning == proof.RankNode {
			ranks = append(ranks, a.Nodes[n].Rank)
		}
		return a.Nodes[n].Meaning == proof.LinkNode
	})
	return snapshot.NewRankSet(ranks...)
}

// allWaiters returns the ranks that wait on the nodes, directly or not.
func (a *analysis) allWaiters(nodes []node) snapshot.RankSet {
	return setOf(func(yield func(int) bool) {
		waitgraph.Flood(nodes, a.Waiters, func(n node) bool { return !a.isRank(n) || yield(a.Nodes[n].Rank) })
	})
}

// owners returns the ranks that the nodes belong to.
func (a *analysis) owners(nodes []node) snapshot.RankSet {
	return setOf(func(yield func(int) bool) {
		for i := 0; i < len(nodes) && yield(a.Nodes[nodes[i]].Rank); i++ {
		}
	})
}

// setOf is snapshot.NewRankSet for ranks that mostly come in runs, with no list of them all.
func setOf(ranks iter.Seq[int]) snapshot.RankSet {
	var runs []snapshot.RankSet
	first, end := 0, 0
	for rank := range ranks {
		if rank >= first && rank < end {
			continue
		}
		if rank != end {
			runs, first = append(runs, snapshot.RankRange(first, end)), rank
		}
		end = rank + 1
	}
	return snapshot.RankRange(first, end).Union(runs...)
}

// filter returns those of some ranks that a condition holds for.
func filter(ranks snapshot.RankSet, holds func(rank int) bool) snapshot.RankSet {
	return snapshot.NewRankSet(slices.DeleteFunc(ranks.Slice(), func(rank int) bool { return !holds(rank) })...)
}
