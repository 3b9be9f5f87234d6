// Package diagnose turns looks at MPI jobs into a verdict and findings. It is
// pure: it reads nothing but the snapshots that it is given.
//
// Its package proof decides what is proven. This one names and words the causes,
// and is the only maker of verdicts.
package diagnose

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// Apply fills in latest's Verdict, Findings, Warnings and Doubts, and the Waits
// and Earlier of its jobs. Every read in earlier must precede every read in latest.
// With a nil earlier nothing is known to stand still, and so nothing is proven.
func Apply(earlier, latest *snapshot.Snapshot) {
	for i := range latest.Jobs {
		latest.Jobs[i].Earlier = proof.Recall(earlier, &latest.Jobs[i])
	}
	replay(latest, oneLookDoubt, false)
}

// ApplyFinal is Apply for jobs that cannot be looked at again, as in core files.
func ApplyFinal(latest *snapshot.Snapshot) {
	for i := range latest.Jobs {
		latest.Jobs[i].Earlier = nil
	}
	replay(latest, coreDoubt, false)
}

// Replay derives a snapshot's diagnosis from the snapshot alone. One that was saved
// without its earlier look can show findings, but no proof.
func Replay(s *snapshot.Snapshot) {
	if s.Verdict == snapshot.Finished {
		ApplyEnded(s) // the ranks are as they were when the first of them left
		return
	}
	verdict, doubts := s.Verdict, s.Doubts
	replay(s, whyOneLook(s), false)
	if verdict == snapshot.Running && len(doubts) == 1 {
		ApplyUnfinished(s, doubts[0]) // only the doubt records that the command still ran
	}
}

// ApplyEnded is Apply for watched jobs that are over, as they were at their
// first failure or early exit. The verdict is Crashed or Finished.
func ApplyEnded(latest *snapshot.Snapshot) {
	for i := range latest.Jobs {
		latest.Jobs[i].Earlier = nil
	}
	replay(latest, oneLookDoubt, latest.ExitStatus != nil && *latest.ExitStatus == 0)
	if latest.Verdict != snapshot.Crashed {
		latest.Verdict, latest.Doubts = snapshot.Finished, nil
	}
}

// severity orders verdicts: that of several jobs is the last of theirs.
var severity = []snapshot.Verdict{snapshot.Finished, snapshot.Running, snapshot.Stalled, snapshot.Deadlock, snapshot.Crashed}

// precedence orders the kinds of finding.
var precedence = []snapshot.Kind{
	snapshot.Crash, snapshot.Abort, snapshot.Killed, snapshot.LauncherLost, snapshot.LauncherStuck, snapshot.WrongLauncher, snapshot.StuckInInit,
	snapshot.TagMismatch, snapshot.CommMismatch, snapshot.SourceMismatch, snapshot.MissingParticipant,
	snapshot.CollectiveMismatch, snapshot.Cycle, snapshot.StalledTransfer, snapshot.Straggler, snapshot.UnseenPeer, snapshot.Blocked,
}

// replay diagnoses a snapshot. oneLook is the doubt to give if it has no earlier look, and
// succeeded says that the jobs' command has ended by itself, with status 0.
func replay(latest *snapshot.Snapshot, oneLook string, succeeded bool) {
	latest.Assumptions = nil
	latest.Verdict, latest.Findings, latest.Warnings, latest.Doubts = snapshot.Finished, []snapshot.Finding{}, nil, nil
	var outcomes []outcome
	lookedTwice := false
	for i := range latest.Jobs {
		a := analyse(&latest.Jobs[i], latest.Taken)
		o := a.conclude(succeeded)
		if mistakes := a.mistakes(); o.verdict == snapshot.Finished && a.checked() {
			o.findings = append(o.findings, mistakes...)
		} else {
			o.warnings = append(o.warnings, mistakes...)
		}
		outcomes, lookedTwice = append(outcomes, o), lookedTwice || a.LookedTwice()
		latest.Warnings = slices.Concat(latest.Warnings, o.warnings, a.warnings())
	}
	joinJobs(outcomes)
	if first, ok := stoppedFirst(outcomes); ok {
		latest.Warnings = slices.Insert(latest.Warnings, 0, first)
	}
	slices.SortStableFunc(outcomes, func(a, b outcome) int {
		return cmp.Or(cmp.Compare(slices.Index(severity, b.verdict), slices.Index(severity, a.verdict)), compareStops(a, b))
	})
	for _, o := range outcomes {
		latest.Verdict = outcomes[0].verdict
		latest.Findings = append(latest.Findings, o.findings...)
		latest.Assumptions = slices.Compact(append(latest.Assumptions, o.assumptions...))
		for _, doubt := range o.doubts {
			if len(outcomes) > 1 {
				doubt = "Job " + o.job.ID + ": " + doubt
			}
			latest.Doubts = append(latest.Doubts, doubt)
		}
	}
	if latest.Verdict != snapshot.Stalled {
		latest.Doubts = nil
	} else if !lookedTwice {
		latest.Doubts = slices.Insert(latest.Doubts, 0, oneLook)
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
