// Package diagnose turns looks at MPI jobs into a verdict and findings. It is
// pure: it reads nothing but the snapshots that it is given.
//
// Each job becomes a wait-for graph, which is reduced twice. Taking every wait
// at face value gives the suspects, from which findings are made. Letting go
// of every rank and edge that is in any doubt leaves the proven deadlock.
package diagnose

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Apply fills in latest's Verdict, Findings, Warnings and Doubts, and the
// Waits of its jobs. Every read in earlier must precede every read in latest.
// With a nil earlier nothing is known to stand still, and so nothing is proven.
func Apply(earlier, latest *snapshot.Snapshot) {
	apply(earlier, latest, "pdbg looked only once, so it cannot tell a rank that is stuck from one that is passing through.")
}

// ApplyFinal is Apply for jobs that cannot be looked at again, as in core files.
func ApplyFinal(latest *snapshot.Snapshot) {
	apply(nil, latest, "Core files show one moment of each rank, so they cannot prove that the ranks stood still.")
}

// ApplyEnded is Apply for watched jobs that are over, as they were at their
// first failure or early exit. The verdict is Crashed or Finished.
func ApplyEnded(latest *snapshot.Snapshot) {
	Apply(nil, latest)
	if latest.Verdict != snapshot.Crashed {
		latest.Verdict, latest.Doubts = snapshot.Finished, nil
	}
}

// severity orders verdicts: that of several jobs is the last of theirs.
var severity = []snapshot.Verdict{snapshot.Finished, snapshot.Running, snapshot.Stalled, snapshot.Deadlock, snapshot.Crashed}

// precedence orders the kinds of finding.
var precedence = []snapshot.Kind{
	snapshot.Crash, snapshot.Abort, snapshot.Killed, snapshot.LauncherLost, snapshot.StuckInInit,
	snapshot.TagMismatch, snapshot.CommMismatch, snapshot.SourceMismatch, snapshot.MissingParticipant,
	snapshot.CollectiveMismatch, snapshot.Cycle, snapshot.StalledTransfer, snapshot.Straggler, snapshot.UnseenPeer,
}

func apply(earlier, latest *snapshot.Snapshot, oneLook string) {
	latest.Verdict, latest.Findings, latest.Warnings, latest.Doubts = snapshot.Finished, []snapshot.Finding{}, nil, nil
	var outcomes []outcome
	for i := range latest.Jobs {
		a := assess(earlier, latest, &latest.Jobs[i])
		outcomes = append(outcomes, a.conclude())
		latest.Warnings = append(latest.Warnings, a.warnings()...)
	}
	if first, ok := stoppedFirst(outcomes); ok {
		latest.Warnings = slices.Insert(latest.Warnings, 0, first)
	}
	slices.SortStableFunc(outcomes, func(a, b outcome) int {
		return cmp.Or(cmp.Compare(slices.Index(severity, b.verdict), slices.Index(severity, a.verdict)), compareStops(a, b))
	})
	for _, o := range outcomes {
		latest.Verdict = outcomes[0].verdict
		latest.Findings = append(latest.Findings, o.findings...)
		for _, doubt := range o.doubts {
			if len(outcomes) > 1 {
				doubt = "Job " + o.job.ID + ": " + doubt
			}
			latest.Doubts = append(latest.Doubts, doubt)
		}
	}
	if latest.Verdict != snapshot.Stalled {
		latest.Doubts = nil
	} else if earlier == nil {
		latest.Doubts = slices.Insert(latest.Doubts, 0, oneLook)
	}
}

// Settled reports whether every rank that stood waiting through both looks
// had enough processor time in between to have moved if it could. If not, a
// later look, compared with the same earlier one, may give another answer.
func Settled(earlier, latest *snapshot.Snapshot) bool {
	for i := range latest.Jobs {
		a := assess(earlier, latest, &latest.Jobs[i])
		if slices.ContainsFunc(a.ranks, func(r rankState) bool { return r.starved && !r.moved }) {
			return false
		}
	}
	return true
}

// Provable reports whether one look shows a deadlock that a later look would
// prove, if nothing moved in between.
func Provable(look *snapshot.Snapshot) bool {
	for i := range look.Jobs {
		a := assess(nil, look, &look.Jobs[i])
		a.build()
		if a.job.Failure == nil && len(a.certainKnots()) > 0 {
			return true
		}
	}
	return false
}

// SameProof reports whether two diagnosed snapshots, a the earlier, prove a
// deadlock of the same ranks, with no progress among those in between.
func SameProof(a, b *snapshot.Snapshot) bool {
	if a.Verdict != snapshot.Deadlock || b.Verdict != snapshot.Deadlock {
		return false
	}
	for i := range a.Jobs {
		before, after := &a.Jobs[i], b.Job(a.Jobs[i].ID)
		roots, waiting := provenRanks(a, before.ID)
		if rootsAfter, _ := provenRanks(b, before.ID); !roots.Equal(rootsAfter) {
			return false
		}
		for rank := range roots.Union(waiting).All() {
			if after == nil || rank >= min(len(before.Ranks), len(after.Ranks)) {
				return false
			}
			was, is := &before.Ranks[rank], &after.Ranks[rank]
			if moved(was, is, commlib.Callers(was), commlib.Callers(is)) {
				return false
			}
		}
	}
	return true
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
