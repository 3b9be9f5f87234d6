// Package diagnose turns looks at MPI jobs into a verdict and findings. It is
// pure: it reads nothing but the snapshots that it is given.
//
// Data flows through its packages one way: proof decides what is proven, facts answers
// questions about the job, detect makes hypotheses, choose ranks them, and explain words the best.
package diagnose

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/explain"
	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// Apply keeps in latest what the diagnosis needs of an earlier look, and calls Replay. Every read in
// earlier must precede every read in latest. With a nil earlier nothing is known to stand still.
func Apply(earlier, latest *snapshot.Snapshot) {
	for i := range latest.Jobs {
		latest.Jobs[i].Earlier = proof.Recall(earlier, &latest.Jobs[i])
	}
	Replay(latest)
}

// severity orders verdicts: that of several jobs is the last of theirs.
var severity = []snapshot.Verdict{snapshot.Finished, snapshot.Running, snapshot.Stalled, snapshot.Deadlock, snapshot.Crashed}

// Replay derives a snapshot's Verdict, Findings, Warnings, Doubts and Assumptions, and the Waits of its
// jobs, from the rest of it. One that was saved without its earlier look can show findings, but no proof.
func Replay(s *snapshot.Snapshot) {
	s.Verdict, s.Findings, s.Warnings, s.Doubts, s.Assumptions = snapshot.Finished, []snapshot.Finding{}, nil, nil, nil
	over := s.Stage == snapshot.StageEnded || s.Stage == snapshot.StageTimedOut
	var outcomes []explain.Outcome
	lookedTwice := false
	for i := range s.Jobs {
		o := conclude(facts.New(&s.Jobs[i], s.Taken), over && s.ExitStatus != nil && *s.ExitStatus == 0)
		outcomes, lookedTwice, s.Warnings = append(outcomes, o), lookedTwice || o.LookedTwice(), append(s.Warnings, o.Warnings...)
	}
	explain.JoinJobs(outcomes)
	if first, ok := explain.StoppedFirst(outcomes); ok {
		s.Warnings = slices.Insert(s.Warnings, 0, first)
	}
	slices.SortStableFunc(outcomes, func(a, b explain.Outcome) int {
		return cmp.Or(cmp.Compare(slices.Index(severity, b.Verdict), slices.Index(severity, a.Verdict)), explain.CompareStops(a, b))
	})
	var doubts []string
	if !lookedTwice {
		doubts = []string{explain.WhyOneLook(s)}
	}
	for _, o := range outcomes {
		s.Verdict, s.Findings = outcomes[0].Verdict, append(s.Findings, o.Findings...)
		s.Assumptions = slices.Compact(append(s.Assumptions, o.Assumptions...))
		for _, doubt := range o.Doubts {
			if len(outcomes) > 1 {
				doubt = "Job " + o.Snapshot.ID + ": " + doubt
			}
			doubts = append(doubts, doubt)
		}
	}
	AddBranches(s)
	if over && s.Verdict != snapshot.Crashed { // the ranks are as they were when the first of them left
		s.Verdict = snapshot.Finished
	}
	switch why := explain.WhyUnfinished(s); {
	case s.Verdict == snapshot.Finished && why != "":
		s.Verdict, s.Doubts = snapshot.Running, []string{why}
	case s.Verdict == snapshot.Stalled:
		s.Doubts = doubts
	}
}

// Settled reports whether every rank that stood waiting through both looks
// had enough processor time in between to have moved if it could, and every loop
// that sleeps is known to poll or not. If not, a
// later look, compared with the same earlier one, may give another answer.
func Settled(earlier, latest *snapshot.Snapshot) bool {
	for i := range latest.Jobs {
		job := &latest.Jobs[i]
		if job.Failure == nil && proof.Assess(job, proof.Recall(earlier, job), latest.Taken).AnyRank(func(r *proof.Class) bool {
			return r.Doubt.Kind == proof.Starved || r.Sampling
		}) {
			return false
		}
	}
	return true
}

// Provable reports whether one look shows a deadlock that a later look would
// prove, if nothing moved in between.
func Provable(look *snapshot.Snapshot) bool {
	for i := range look.Jobs {
		a := proof.Assess(&look.Jobs[i], nil, look.Taken)
		a.Build()
		if look.Jobs[i].Failure == nil && a.Provable() {
			return true
		}
	}
	return false
}

// Hopeless reports whether a diagnosis proves that some ranks can never go on: in a
// deadlock, or in the handler of a fatal signal.
func Hopeless(s *snapshot.Snapshot) bool {
	return s.Verdict == snapshot.Deadlock || (s.Verdict == snapshot.Crashed && len(s.Findings) > 0 && s.Findings[0].Proven)
}

// MayEndItself reports whether a rank that stands still has a thread, a handler or a time limit that
// could yet save its state and end the job, whatever the other ranks are stuck in.
func MayEndItself(s *snapshot.Snapshot) bool {
	kinds := []proof.DoubtKind{proof.OtherThread, proof.SignalHandler, proof.Hook, proof.TimeLimit}
	for i := range s.Jobs {
		if proof.Assess(&s.Jobs[i], s.Jobs[i].Earlier, s.Taken).AnyRank(func(r *proof.Class) bool {
			return r.Role == proof.Waiting && !r.Moved && slices.Contains(kinds, r.Doubt.Kind)
		}) {
			return true
		}
	}
	return false
}

// SameProof reports whether two diagnosed snapshots, a the earlier, prove a
// deadlock of the same ranks, with no progress among those in between.
func SameProof(a, b *snapshot.Snapshot) bool {
	if !Hopeless(a) || b.Verdict != a.Verdict || !Hopeless(b) {
		return false
	}
	for i := range a.Jobs {
		before, after := &a.Jobs[i], b.Job(a.Jobs[i].ID)
		roots, waiting := provenRanks(a, before.ID)
		if rootsAfter, _ := provenRanks(b, before.ID); !roots.Equal(rootsAfter) {
			return false
		}
		stuck := roots.Union(waiting)
		if stuck.IsZero() {
			continue
		}
		if after == nil || stuck.Max() >= min(before.Len(), after.Len()) || anyMoved(before, after, stuck) {
			return false
		}
	}
	return true
}

// StoodStill reports whether no rank has made progress between two snapshots, a the earlier.
func StoodStill(a, b *snapshot.Snapshot) bool {
	for i := range b.Jobs {
		before, after := a.Job(b.Jobs[i].ID), &b.Jobs[i]
		if before == nil || before.Len() != after.Len() || anyMoved(before, after, snapshot.RankRange(0, after.Len())) {
			return false
		}
	}
	return true
}

func anyMoved(before, after *snapshot.Job, ranks snapshot.RankSet) bool {
	was, is := classes.TableOf(before).Reader(), classes.TableOf(after).Reader()
	for rank := range ranks.All() {
		if proof.Moved(was.Borrow(rank), is.Borrow(rank)) {
			return true
		}
	}
	return false
}

func provenRanks(s *snapshot.Snapshot, job string) (roots, waiting snapshot.RankSet) {
	var rootSets, waitingSets []snapshot.RankSet
	for _, f := range s.Findings {
		if f.Proven && f.Job == job {
			rootSets, waitingSets = append(rootSets, snapshot.NewRankSet(f.Ranks...)), append(waitingSets, f.Waiting)
		}
	}
	return roots.Union(rootSets...), waiting.Union(waitingSets...)
}
