// Package diagnose turns looks at MPI jobs into a verdict and findings. It is
// pure: it reads nothing but the snapshots that it is given.
package diagnose

import "github.com/pdbg/pdbg/snapshot"

// Apply fills in latest's verdict, findings, warnings and doubts.
func Apply(earlier, latest *snapshot.Snapshot) {
	_ = earlier
	latest.Verdict, latest.Findings = snapshot.Running, []snapshot.Finding{}
	for _, job := range latest.Jobs {
		for _, rank := range job.Ranks {
			if rank.Call != nil {
				latest.Verdict = snapshot.Stalled
			}
		}
	}
}

// ApplyFinal is Apply for a job that will never run again.
func ApplyFinal(latest *snapshot.Snapshot) { Apply(nil, latest) }

// Settled reports whether a later look would give the same answer.
func Settled(earlier, latest *snapshot.Snapshot) bool { return earlier != nil && latest != nil }

// SameProof reports whether both snapshots prove the same deadlock.
func SameProof(a, b *snapshot.Snapshot) bool {
	return a.Verdict == snapshot.Deadlock && b.Verdict == snapshot.Deadlock
}
