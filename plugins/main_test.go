package plugins_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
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

// eachBuild returns each build with the engine that it uses within a node.
func eachBuild(t *testing.T) []mpitest.Config {
	mpitest.Exclusive(t) // once, not for each job
	return slices.Concat(installed(t, mpitest.OpenMPI, "ob1"), installed(t, mpitest.MPICH, "shm"))
}

// onFabric returns the configurations in which libfabric matches the messages,
// with those of the engines that each build has.
func onFabric(t *testing.T, engines ...string) []mpitest.Config {
	configs := slices.Concat(installed(t, mpitest.OpenMPI, engines...), installed(t, mpitest.MPICH, engines...))
	mpitest.Exclusive(t) // once, not for each job
	return slices.DeleteFunc(configs, func(c mpitest.Config) bool { return !hasFabric(c) })
}

// hasFabric reports whether a configuration is one for libfabric that its build can run.
func hasFabric(c mpitest.Config) bool {
	if c.Family == mpitest.OpenMPI {
		return strings.HasPrefix(c.Engine, "cm")
	}
	return strings.HasPrefix(c.Engine, "ofi") && c.Prefix != ""
}

// everyEngine adds to matching a configuration for each of libfabric's providers.
func everyEngine(t *testing.T) []mpitest.Config {
	return slices.Concat(matching(t), onFabric(t, "cm", "ofi-sockets", "ofi-smr"))
}

// sendsEagerly reports whether libfabric may send a message of any size before
// it has a receive.
func sendsEagerly(c mpitest.Config) bool {
	return hasFabric(c) && !strings.HasSuffix(c.Engine, "-rxm") && c.Engine != "ofi-shm"
}

// installed is mpitest.Configs for a family that the test can do without.
func installed(t *testing.T, family mpitest.Family, engines ...string) []mpitest.Config {
	if !mpitest.Has(family) {
		return nil
	}
	return mpitest.Configs(t, family, engines...)
}

// rendezvousEngines are known to leave a large send where it is until it has a
// receive. On any other, one of gigabytes might really be copied.
var rendezvousEngines = []string{"ob1", "ucx", "shm", "cm-rxm", "ofi-rxm", "ofi-shm"}

// envOf is the environment of a job. Where all sends are eager, random.c can
// keep no buffered one pending. The trace alone loses sight of buffered sends.
func envOf(c mpitest.Config) []string {
	if sendsEagerly(c) || onlyTraced(c.Build) {
		return append(c.Env(), "RANDOM_MODEST=1")
	}
	if slices.Contains(rendezvousEngines, c.Engine) {
		return append(c.Env(), "RANDOM_HUGE=1")
	}
	return c.Env()
}

// onlyTraced reports whether pdbg reads a build through the trace alone.
func onlyTraced(b mpitest.Build) bool { return strings.HasPrefix(b.Name, "mpich-3") || b.IsIntel() }

// hidesWorld reports whether a build has too much data for pdbg to find MPI_COMM_WORLD in it.
func hidesWorld(b mpitest.Build) bool { return b.IsIntel() && strings.HasSuffix(b.Name, "-stripped") }

// start runs a program of testprogs/queues until each rank is ready.
func start(t testing.TB, c mpitest.Config, ranks int, program string, args ...string) *mpitest.Job {
	t.Helper()
	job := mpitest.Start(t, envOf(c), c.Command(ranks, append([]string{c.Compile(t, "queues/"+program)}, args...)...)...)
	job.Await("ready", ranks)
	return job
}

// settled checks a job whose ranks are about to block for good. They do so just
// after they print "ready", so its first dumps may have faults. Once one has
// none, the job stands still, and every later dump must be right too.
func settled(t *testing.T, job *mpitest.Job, faults func(*snapshot.Job) []string) *snapshot.Job {
	t.Helper()
	const attempts, inARow, shown = 8, 3, 10
	for attempt, right := 1, 0; ; attempt++ {
		seen := &job.Dump("--once").Jobs[0]
		if len(seen.Ranks) == 0 {
			t.Fatalf("dump %d has no ranks: %q\n%s\n%s", attempt, seen.Notes, &job.Stdout, &job.Stderr)
		}
		found := faults(seen)
		switch {
		case len(found) == 0 && right == inARow-1:
			return seen
		case len(found) == 0:
			right++
		case right > 0, attempt == attempts:
			t.Fatalf("%d faults in dump %d, after %d that were right:\n%s\n%s",
				len(found), attempt, right, strings.Join(found[:min(len(found), shown)], "\n"), &job.Stderr)
		}
	}
}
