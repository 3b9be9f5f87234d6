package plugins_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// useCompilers makes the wrappers of conda-forge's builds work, and keeps the
// tracing libraries with the compiled test programs.
func useCompilers(t testing.TB) {
	mpitest.Binary(t) // before the cache moves
	t.Setenv("PDBG_TEST_CACHE", mpitest.Cache())
	t.Setenv("XDG_CACHE_HOME", mpitest.Cache())
	t.Setenv("OMPI_CC", "gcc")
	t.Setenv("MPICH_CC", "gcc")
}

// startTraced starts a command of two ranks or more under the tracing library.
func startTraced(t testing.TB, env, argv []string) *mpitest.Job {
	t.Helper()
	argv, env, err := plugins.Tracing{}.Command(t.Context(), argv, env)
	if err != nil {
		t.Fatal(err)
	}
	return mpitest.Start(t, env, argv...)
}

// tracedFaults checks a rank's sends and receives, and their lines.
func tracedFaults(rank *snapshot.Rank, record []posted) []string {
	faults := compare(rank, record, snapshot.ListSends, snapshot.ListReceives)
	for _, op := range slices.Concat(rank.Queues.Sends, rank.Queues.Receives) {
		if op.Line == 0 {
			faults = append(faults, fmt.Sprintf("rank %d: no line for %+v", rank.Rank, op))
		}
	}
	if rank.Queues.Unexpected == nil {
		faults = append(faults, unmatchedFaults(rank, record)...)
	}
	return faults
}

// unmatchedFaults checks the list that stands in for the unexpected messages.
// Each of random.c's messages has an envelope of its own.
func unmatchedFaults(rank *snapshot.Rank, record []posted) (faults []string) {
	standIn := snapshot.Rank{Rank: rank.Rank, Queues: snapshot.Queues{Unexpected: []snapshot.Op{}}}
	for _, op := range rank.Queues.Unmatched {
		if op.Line == 0 || slices.ContainsFunc(rank.Queues.Receives, func(r snapshot.Op) bool { return r.Comm == op.Comm && r.CommID != op.CommID }) {
			faults = append(faults, fmt.Sprintf("rank %d: no line, or another communicator's ID, in %+v", rank.Rank, op))
		}
		op.Line = 0 // the record has only the receiver's lines
		standIn.Queues.Unexpected = append(standIn.Queues.Unexpected, op)
	}
	return append(faults, compare(&standIn, record, snapshot.ListUnexpected)...)
}

func TestTraceGivesEachOperationItsLine(t *testing.T) {
	useCompilers(t)
	// Debian's libfabric crashes on this job with the provider rxd.
	fabric := slices.DeleteFunc(onFabric(t, "cm", "ofi", "cm-rxd", "ofi-rxd"), func(c mpitest.Config) bool { return c.Prefix == "" && c.Engine == "cm-rxd" })
	mpitest.EachOf(t, 3, slices.Concat(matching(t), fabric), func(t *testing.T, c mpitest.Config) {
		job := startTraced(t, envOf(c), c.Command(randomRanks, c.Compile(t, "queues/random.c"), "5", randomOperations))
		job.Await("ready", randomRanks)
		settled(t, job, func(seen *snapshot.Job) (faults []string) {
			for i := range seen.Ranks {
				faults = append(faults, tracedFaults(&seen.Ranks[i], readRecord(t, job, i))...)
			}
			return faults
		})
	})
}

func TestTraceCoversFortran(t *testing.T) {
	useCompilers(t)
	const program = "queues/posted.f90"
	// The modules of other builds are for other versions of gfortran.
	mpitest.EachOf(t, 1, slices.DeleteFunc(matching(t), func(c mpitest.Config) bool { return c.Prefix != "" || c.Engine != "ucx" }), func(t *testing.T, c mpitest.Config) {
		job := startTraced(t, c.Env(), c.Command(2, c.Compile(t, program)))
		job.Await("ready", 2)
		settled(t, job, func(seen *snapshot.Job) (faults []string) {
			rank := &seen.Ranks[0]
			var want []string
			for tag := range 4 {
				want = append(want, fmt.Sprintf("tag %d: 1 MPI_INTEGER, peer 1 on MPI_COMM_WORLD", tag+1))
			}
			if e := rank.Queues.Trace.Collectives; len(e) != 1 || e[0].Call != "MPI_Bcast" || e[0].Line != mpitest.Line(t, program, "! broadcast") {
				faults = append(faults, fmt.Sprintf("the collectives are %+v", e))
			}
			if rank.Call == nil || rank.Call.Name != "MPI_Ssend" {
				faults = append(faults, fmt.Sprintf("the call is %+v", rank.Call))
			}
			return append(faults, differ("pending", pending(t, program, rank), want)...)
		})
	})
}

// runTraced runs buffered.c under `pdbg run`.
func runTraced(t *testing.T, c mpitest.Config, flags ...string) *mpitest.Job {
	t.Helper()
	return mpitest.Start(t, c.Env(), slices.Concat([]string{mpitest.Binary(t), "run", "--hang-after", "200ms"}, flags, []string{"--"},
		c.Command(2, c.Compile(t, "queues/buffered.c")))...)
}

func TestStrictSendsFindWhatBufferingHides(t *testing.T) {
	useCompilers(t)
	c := matching(t)[0]
	if job := runTraced(t, c, "--trace"); job.Wait() != 0 {
		t.Errorf("with --trace: %s", &job.Stderr)
	}
	if job := runTraced(t, c, "--strict-sends"); job.Wait() != 120 || !strings.Contains(job.Stderr.String(), "MPI_Send") {
		t.Errorf("with --strict-sends the status is %d: %s", job.Wait(), &job.Stderr)
	}
}

func TestTraceRefusesAnotherMPIsCompiler(t *testing.T) {
	useCompilers(t)
	c, other := mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0], mpitest.Builds(t, mpitest.MPICH)[0]
	r := mpitest.Run(t, exec.Command(mpitest.Binary(t), slices.Concat([]string{"run", "--trace", "--mpicc", other.Tool("mpicc"), "--"},
		c.Command(2, c.Compile(t, "queues/buffered.c")))...))
	if r.Code != 2 || !strings.Contains(r.Stderr, "--mpicc") {
		t.Errorf("status %d: %s", r.Code, r.Stderr)
	}
}

func TestTraceLibraryCompilesCleanly(t *testing.T) {
	sources, _ := filepath.Glob(filepath.Join("internal", "trace", "c", "*.c"))
	for _, c := range mpitest.Sample(t, 1, oneOfEach(t)) {
		cmd := exec.Command(c.Tool("mpicc"), append([]string{"-Wall", "-Wextra", "-Werror", "-fsyntax-only", `-DLIBMPI=""`, "-DHAS_MPI_4", "-DHAS_LARGE_COUNTS", "-DHAS_LARGE_DATATYPES"}, sources...)...)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", c.Name, err, out)
		}
	}
}

// BenchmarkTraceOverhead reports how much the tracing library adds to the
// latency of a ping-pong: the median over its jobs.
func BenchmarkTraceOverhead(b *testing.B) {
	useCompilers(b)
	for _, c := range slices.Concat(mpitest.Configs(b, mpitest.OpenMPI, "ob1", "ucx"), mpitest.Configs(b, mpitest.MPICH, "shm")) {
		for _, bytes := range []string{"8", "65536"} {
			b.Run(c.String()+"/"+bytes, func(b *testing.B) {
				argv := c.Command(2, c.Compile(b, "queues/latency.c", "-ldl"), bytes)
				if i := slices.Index(argv, "none"); i >= 0 {
					argv[i] = "hwthread"
				} else {
					argv = slices.Insert(argv, 1, "-bind-to", "hwthread")
				}
				var latencies, ratios []float64
				for b.Loop() {
					job := startTraced(b, c.Env(), argv)
					job.Wait()
					var ns, ratio float64
					if _, err := fmt.Sscan(job.Stdout.String(), &ns, &ratio); err != nil {
						b.Fatalf("%v\n%s", err, &job.Stderr)
					}
					latencies, ratios = append(latencies, ns), append(ratios, ratio)
				}
				slices.Sort(latencies)
				slices.Sort(ratios)
				b.ReportMetric(latencies[len(latencies)/2], "ns/op")
				b.ReportMetric(100*(ratios[len(ratios)/2]-1), "%added")
			})
		}
	}
}
