package plugins_test

import (
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// matching returns the configurations on which pdbg reads all three queues.
func matching(t *testing.T) []mpitest.Config {
	configs := mpitest.Configs(t, mpitest.OpenMPI, "ob1", "ucx")
	for _, c := range installed(t, mpitest.MPICH, "shm", "ucx") {
		// The system's MPICH has just one way to go.
		if c.Prefix != "" || c.Engine == "ucx" {
			configs = append(configs, c)
		}
	}
	mpitest.Exclusive(t) // once, not for each job
	return configs
}

// installed is mpitest.Configs for a family that the test can do without.
func installed(t *testing.T, family mpitest.Family, engines ...string) (configs []mpitest.Config) {
	t.Run("find_"+string(family), func(t *testing.T) { configs = mpitest.Configs(t, family, engines...) })
	return configs
}

// start runs a program of testprogs/queues until each rank is ready.
func start(t testing.TB, c mpitest.Config, ranks int, program string, args ...string) *mpitest.Job {
	t.Helper()
	job := c.Start(t, ranks, append([]string{c.Compile(t, "queues/"+program)}, args...)...)
	job.Await("ready", ranks)
	return job
}

// settled dumps a job until it has no faults, since its ranks block only just
// after they say so. It fails the test with those of the last attempt.
func settled(t *testing.T, job *mpitest.Job, faults func(*snapshot.Job) []string) *snapshot.Job {
	t.Helper()
	const attempts, shown = 8, 10
	for attempt := 1; ; attempt++ {
		seen := &job.Dump("--once").Jobs[0]
		found := faults(seen)
		if len(found) == 0 {
			return seen
		}
		if attempt == attempts {
			t.Fatalf("%d faults:\n%s\n%s", len(found), strings.Join(found[:min(len(found), shown)], "\n"), &job.Stderr)
		}
	}
}
