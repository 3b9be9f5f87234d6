package corpus

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// provenByTrace returns the configurations on which only the trace proves a deadlock.
// Beyond MPICH 3.4 they are those that PDBG_TEST_MPI names.
func provenByTrace(t *testing.T) (configs []mpitest.Config) {
	for _, name := range []string{"mpich-3.4", "mvapich-4.1", "impi-2021.17"} {
		b := mpitest.NewBuild(name)
		if !b.LeftOut() && (name == "mpich-3.4" || os.Getenv("PDBG_TEST_MPI") != "") {
			b.Need(t)
			configs = append(configs, mpitest.Config{Build: b, Engine: "shm"})
		}
	}
	return configs
}

// preloadTrace makes the test's jobs run under the tracing library.
func preloadTrace(t *testing.T, c mpitest.Config) {
	mpitest.Binary(t) // before the cache moves
	t.Setenv("PDBG_TEST_CACHE", mpitest.Cache())
	t.Setenv("XDG_CACHE_HOME", mpitest.Cache())
	t.Setenv("MPICH_CC", "gcc")
	library, err := plugins.Tracing{}.Library(t.Context(), c.Launcher())
	mpitest.Must(t, err)
	t.Setenv("LD_PRELOAD", library)
}

// `make matrix` runs every program, and `make test` one.
func TestFaultyUnderTheTrace(t *testing.T) {
	mpitest.Each(t, provenByTrace(t), func(t *testing.T, c mpitest.Config) {
		preloadTrace(t, c)
		all := slices.DeleteFunc(programs(t), func(p program) bool { return !p.runsOn(c) || !p.hangsOn(c) || filepath.Ext(p.file) == ".py" })
		if os.Getenv("PDBG_TEST_MATRIX") == "" {
			all = []program{load(t, "tag_typo.c")}
		}
		for _, p := range all {
			t.Run(strings.TrimSuffix(p.file, ".c"), func(t *testing.T) {
				p.tracedDiagnosis(t, c)
			})
		}
	})
}

// hangsOn reports whether a program's fault makes it hang. Intel MPI buffers
// more than the others, and has collectives of its own.
func (p program) hangsOn(c mpitest.Config) bool {
	return !c.IsIntel() || !slices.Contains([]string{"buffer_detach.c", "send_ring.c", "extra_barrier.c", "slow_op.c"}, p.file)
}

// tracedDiagnosis is diagnosis for a library whose queues prove nothing.
func (p program) tracedDiagnosis(t *testing.T, c mpitest.Config) {
	job := p.start(t, c)
	switch p.file {
	case "mixed_blocking.c": // it knows where the collective was started
		p.linesAbove = 1
	case "epoch_unclosed.c", "lock_held.c": // without the engine's locks, any member of the window may be awaited
		p.verdict, p.ranks = snapshot.Stalled, []int{0, 1, 2, 3}
	case "write_all_skipped.c": // it does not count the calls on files
		p.verdict = snapshot.Stalled
	case "send_ring.c", "buffer_detach.c": // a standard send must first have had time to be buffered
		job.Dump("--for", "20s")
	}
	record(t, "traced", p.file, c, p.diagnosis(t, job))
}

// The counts must not accuse a correct program either.
func TestStillUnderTheTrace(t *testing.T) {
	if os.Getenv("PDBG_TEST_MATRIX") == "" {
		mpitest.OnlyInFull(t)
	}
	configs := provenByTrace(t)
	if len(configs) == 0 {
		t.Skip("PDBG_TEST_MPI picks no build whose proof needs the trace")
	}
	c := configs[0]
	preloadTrace(t, c)
	for _, p := range stillPrograms(t) {
		if filepath.Ext(p.file) != ".py" && (mpitest.Full() || strings.HasPrefix(p.file, "finalize")) {
			t.Run(p.file, func(t *testing.T) {
				p.dumpWhileStill(t, c, p.command(t, c, stillBuilds[0]), 1200*time.Millisecond)
			})
		}
	}
	t.Run("generated", func(t *testing.T) { dumpGenerated(t, c, 7, mpitest.Rounds(4, 30)) })
}
