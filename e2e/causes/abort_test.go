package causes

import (
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// After a fatal error, a rank of MPICH 5 is either killed by its launcher or outlives it
// and faults in the error handler, each about half of the time. Now and then both
// happen at once, and the kernel then does not hold the rank at its exit.
func TestAFatalErrorIsNotBlamedOnTheLauncher(t *testing.T) {
	f := fault{file: "mistakes.c", name: "no_such_rank", size: 2}
	c := mpitest.Config{Build: mpitest.NewBuild("mpich-5"), Engine: "shm"}
	c.Need(t)
	for range mpitest.Rounds(4, 20) {
		job, saved := run(t, c, plainRun, c.Command(f.size, f.program(t, c)...))
		code := job.Wait()
		s, err := snapshot.Load(saved)
		mpitest.Must(t, err)
		if code != exitCodes[crashed] || len(s.Findings) == 0 {
			t.Fatalf("pdbg exited %d:\n%s", code, &job.Stderr)
		}
		first := s.Findings[0]
		if !strings.Contains(first.Summary, "Rank 1 met a fatal MPI error") && !strings.Contains(first.Summary, "as it does when a rank aborts") {
			t.Fatalf("want the fatal error, or an abort by some rank; got\n%s", &job.Stderr)
		}
	}
}
