package corpus

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// unproven returns the configurations on which a hang gets its finding but no
// proof. Beyond MPICH 3.4 they are those that PDBG_TEST_MPI names.
func unproven(t *testing.T) (configs []mpitest.Config) {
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
	mpitest.Each(t, unproven(t), func(t *testing.T, c mpitest.Config) {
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

// tracedDiagnosis is diagnosis for a library on which nothing is proven.
func (p program) tracedDiagnosis(t *testing.T, c mpitest.Config) {
	if p.verdict == snapshot.Deadlock && p.kind != snapshot.StuckInInit {
		p.verdict = snapshot.Stalled
	}
	job := p.start(t, c)
	switch p.file {
	case "root_differs.c": // only the trace sees the roots
		p.kind = snapshot.CollectiveMismatch
	case "partial_deadlock.c", "mixed_blocking.c":
		// Without a proof the first is running. The second needs the traffic of collectives.
		job.Until("a "+string(p.kind), func() bool {
			s := job.Dump()
			return slices.ContainsFunc(slices.Concat(s.Findings, s.Warnings), func(f snapshot.Finding) bool {
				return f.Kind == p.kind && slices.Equal(f.Ranks, p.ranks) && !f.Proven
			})
		})
		return
	}
	p.diagnosis(t, job)
}
