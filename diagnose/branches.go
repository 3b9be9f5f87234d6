package diagnose

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/explain"
	"github.com/pdbg/pdbg/snapshot"
)

// AddBranches gives each finding what its job's Partings say of its ranks. Replay does so too;
// this is for partings that were found after it, since its findings say which ranks to ask.
func AddBranches(s *snapshot.Snapshot) {
	for i := range s.Jobs {
		job := &s.Jobs[i]
		for _, p := range job.Partings {
			if at := slices.IndexFunc(s.Findings, func(f snapshot.Finding) bool {
				return f.Job == job.ID && f.Parted == "" && slices.ContainsFunc(f.Ranks, p.Ranks.Contains)
			}); at >= 0 {
				explain.AddParting(&s.Findings[at], job, p)
			}
		}
	}
}
