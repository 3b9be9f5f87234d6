package diagnose_test

import (
	"testing"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

// The job is made up. Its ring of receives is the program's own mistake, whatever its limits.
func TestALimitThatNoFindingNamesIsAWarning(t *testing.T) {
	job := synthetic.NewJob(2)
	job.Recv(0, 1, 7)
	job.Recv(1, 0, 7)
	job.Ranks[1].Limits = []snapshot.Limit{{Kind: snapshot.ReasonOpenFiles, Max: 128, Used: 128}}
	job.Ranks[1].MissedThreads = 1 // so that it is only a stall
	earlier, latest := synthetic.Looks(job)
	diagnose.Apply(earlier, latest)
	if w := latest.Warnings; len(w) != 1 || w[0].Kind != snapshot.LimitReached || w[0].Reason != snapshot.ReasonOpenFiles || latest.Findings[0].Reason != "" {
		t.Errorf("the job is %s, with %+v and the warnings %+v", latest.Verdict, latest.Findings, w)
	}
}
