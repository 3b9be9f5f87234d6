package branches

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func startWithChildren(t *testing.T, args ...string) *mpitest.Job {
	c := config(t)
	job := c.Start(t, 2, append(append(c.Python(t), "-B", mpitest.Source("branches/children.py")), args...)...)
	job.Await("ready", 2)
	return job
}

func TestRanksAreFollowedIntoTheirChildren(t *testing.T) {
	at := func(marker string) string {
		return fmt.Sprint("children.py:", mpitest.Line(t, "branches/children.py", " "+marker+"."))
	}
	for _, c := range mpitest.Sample(t, 2, []struct{ name, says string }{
		{"pool_lock", "child is waiting for a lock, at " + at("pool_lock")},
		{"script", "child is waiting for a lock, at " + at("pool_lock")},
		{"pool_init", at("pool_init")},
		{"pool_dies", "workers end as they start"},
	}) {
		t.Run(c.name, func(t *testing.T) {
			job := startWithChildren(t, c.name)
			job.Until("a report with "+c.says, func() bool {
				snap := job.Dump()
				return snap.Verdict == snapshot.Stalled && strings.Contains(strings.Join(strings.Fields(report(snap)), " "), c.says)
			})
		})
	}
}

// Its workers are replaced after each task, and nothing but they computes.
func TestBusyPoolIsRunning(t *testing.T) {
	job := startWithChildren(t, "pool_busy")
	for range mpitest.Rounds(2, 15) {
		if snap := job.Dump(); snap.Verdict != snapshot.Running {
			t.Fatalf("a pool at work got\n%s", report(snap))
		}
	}
}
