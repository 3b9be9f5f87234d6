package diagnose

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/explain"
	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/snapshot"
)

// slowness returns the warnings of why a job is slow, and gives its profile the Shares. What slows
// a job down is beside the point once it hangs or has failed.
func slowness(x *explain.Explainer, verdict snapshot.Verdict) (warnings []snapshot.Finding) {
	job, hindrances := x.Snapshot, x.Snapshot.Hindrances
	if job.Profile == nil && verdict != snapshot.Running {
		return nil
	}
	if job.Profile == nil { // whoever starts more ranks than cores knows it, and has not asked about speed
		hindrances = slices.DeleteFunc(slices.Clone(hindrances), func(h snapshot.Hindrance) bool { return h.Reason == snapshot.ReasonTooManyRanks })
		return append(x.Hindrances(hindrances), x.MemoryOutliers()...)
	}
	p := facts.NewProfile(job)
	p.Profile.Shares = p.Shares()
	crowded := slices.ContainsFunc(hindrances, func(h snapshot.Hindrance) bool {
		return h.Reason == snapshot.ReasonTooManyRanks || h.Reason == snapshot.ReasonTooManyThreads || h.Reason == snapshot.ReasonSharedCores
	})
	if d, found := detect.FindImbalance(p, crowded); found {
		warnings = append(warnings, x.Imbalance(p, d))
	} else if verdict == snapshot.Running && detect.OnlyMessages(p) {
		warnings = append(warnings, x.OnlyMessages(p))
	}
	if ranks := detect.InSlowIO(p); !ranks.IsZero() {
		warnings = append(warnings, x.SlowFile(p, ranks))
	}
	return slices.Concat(warnings, x.Hindrances(hindrances), x.MemoryOutliers())
}
