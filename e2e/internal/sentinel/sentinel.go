// Package sentinel follows a run of testprogs/looks/sentinel.c, a job that
// notices if it is disturbed.
package sentinel

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// Compile returns the program.
func Compile(t *testing.T, b mpitest.Build) string {
	return b.Compile(t, "looks/sentinel.c", "-pthread")
}

// Job is a run of it.
type Job struct {
	*mpitest.Job
	T *testing.T
	// Dir is the ranks' working directory, and PIDs are their ids as the test sees them.
	Dir  string
	PIDs []int
}

// Held reports whether any thread of any rank is stopped or traced.
func (j Job) Held() bool {
	return slices.ContainsFunc(j.PIDs, func(pid int) bool {
		tids, _ := procfs.IDs(procfs.Path(pid, "task"))
		return slices.ContainsFunc(tids, func(tid int) bool {
			status := procfs.ReadFields(procfs.ThreadPath(pid, tid, "status"))
			return status.Number("TracerPid:") != 0 || slices.Contains(status.Words("State:"), "T") || slices.Contains(status.Words("State:"), "t")
		})
	})
}

// WantFree waits until no rank is held.
func (j Job) WantFree() {
	j.T.Helper()
	j.Until("the ranks to be neither stopped nor traced", func() bool { return !j.Held() })
}

// MidLook returns at a random moment of a look that takes about that long, and
// whether a rank was being held: half of the time it waits for that.
func (j Job) MidLook(random *rand.Rand, look time.Duration) bool {
	if random.IntN(2) == 0 {
		time.Sleep(time.Duration(random.Int64N(int64(look))))
		return j.Held()
	}
	for until := time.Now().Add(2 * look); time.Now().Before(until); {
		if j.Held() {
			return true
		}
	}
	return false
}

// WantHits fails a test whose signals all missed the looks.
func (j Job) WantHits(hits, total int) {
	j.T.Helper()
	j.T.Logf("%d of %d signals came while a rank was held", hits, total)
	if hits == 0 {
		j.T.Error("so nothing was tested")
	}
}

// Finish lets the job end and checks its own account.
func (j Job) Finish() {
	j.T.Helper()
	mpitest.Must(j.T, os.WriteFile(filepath.Join(j.Dir, "finish"), nil, 0o644))
	code := j.Wait()
	j.T.Log(j.Stdout.String())
	if code != 0 || strings.Count(j.Stdout.String(), "result: 0 wrong, 0 signals lost, 0 interrupted;") != len(j.PIDs) {
		j.T.Errorf("the job was disturbed; exit code %d\n%s", code, &j.Stderr)
	}
}
