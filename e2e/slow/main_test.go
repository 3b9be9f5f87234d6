// Package slow profiles jobs that run, badly or well. The shares that it expects are wide enough
// for any machine; BenchmarkShares measures how close they are. Those of `make test-all`
// that are about who has the cores need a machine on which nothing else runs.
package slow

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

func configs(t testing.TB) []mpitest.Config {
	all := mpitest.Configs(t, mpitest.OpenMPI, "ob1", "ucx")
	if mpitest.Has(mpitest.MPICH) {
		all = append(all, mpitest.Configs(t, mpitest.MPICH, "shm")...)
	}
	return all
}

func openMPI(t testing.TB) mpitest.Config { return mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0] }

// start runs a case of slow.c, with some words before the program.
func start(t testing.TB, c mpitest.Config, ranks int, name string, before ...string) *mpitest.Job {
	program := slices.Concat([]string{"env", "OMP_NUM_THREADS=1"}, before, []string{c.Compile(t, "slow/slow.c", "-fopenmp"), name})
	job := c.Start(t, ranks, program...)
	job.Await("ready", ranks)
	return job
}

// stop lets a job end, as it must.
func stop(t *testing.T, job *mpitest.Job) {
	t.Helper()
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Cmd.Dir, "stop"), nil, 0o644))
	if job.Wait() != 0 {
		t.Errorf("the job exited with %d\n%s%s", job.Wait(), &job.Stdout, &job.Stderr)
	}
}

// report is a snapshot and its text.
type report struct {
	*snapshot.Snapshot
	t    testing.TB
	text string
}

func reportOf(t testing.TB, s *snapshot.Snapshot) report {
	var text strings.Builder
	mpitest.Must(t, ui.Text(&text, s, ui.Options{Width: 1000}))
	t.Log(&text)
	return report{s, t, text.String()}
}

// profile samples a job for so many seconds, with some words before pdbg.
func profile(t testing.TB, job *mpitest.Job, seconds int, before ...string) report {
	argv := append(slices.Clone(before), mpitest.Binary(t), "profile", "--json", "--for", fmt.Sprint(seconds, "s"), job.PID())
	return reportOf(t, mpitest.Run(t, exec.Command(argv[0], argv[1:]...)).Snapshot(t))
}

func (r report) says(patterns ...string) {
	r.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(r.text) {
			r.t.Errorf("the report lacks %s", pattern)
		}
	}
}

func (r report) warns(kind snapshot.Kind, reason snapshot.Reason, ranks ...int) {
	r.t.Helper()
	if !slices.ContainsFunc(r.Warnings, func(f snapshot.Finding) bool {
		return f.Kind == kind && f.Reason == reason && slices.Equal(f.Ranks, ranks)
	}) {
		r.t.Errorf("there is no warning %s %s of ranks %v", kind, reason, ranks)
	}
}

// ways are the words before pdbg that leave it each of its ways to sample.
func ways(t *testing.T) map[string][]string {
	all := map[string][]string{"as it is": nil, "without perf": {openMPI(t).Compile(t, "slow/without_perf.c")}}
	if os.Geteuid() == 0 {
		all["without the kernel's side"] = []string{"setpriv", "--bounding-set", "-perfmon,-sys_admin"}
	}
	return all
}

// twoCores returns two that the tests may use.
func twoCores(t testing.TB) (first, second string) {
	cores := procfs.Cores(0).Slice()
	mpitest.Need(t, len(cores) >= 2, "two cores")
	return fmt.Sprint(cores[0]), fmt.Sprint(cores[1])
}
