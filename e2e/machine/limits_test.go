package machine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// failure is a case of testprogs/machine, and what pdbg must say of it.
type failure struct {
	file, name string
	setting
	// cure replaces the words before the program in the healthy twin. Without it the program gets `healthy`.
	cure string
	// limit is applied to rank 1 before its program starts.
	limit func(t *testing.T, pid int)
	// on picks the configurations on which the trouble shows; nil is all.
	on func(mpitest.Config) bool

	kind   snapshot.Kind
	reason snapshot.Reason
	// rank0 is set if that rank fails, and not rank 1.
	rank0 bool
	// marker is on the line that must be named.
	marker string
	words  []string
}

func openMPI(c mpitest.Config) bool { return c.Family == mpitest.OpenMPI }
func mpich(c mpitest.Config) bool   { return c.Family == mpitest.MPICH }

// hasFewRequests reports whether the library stops at 262,144 requests, as MPICH 4.0 does.
func hasFewRequests(c mpitest.Config) bool { return c.Name == "mpich-system" }

// hasHandler reports whether the library handles fatal signals. Without that, only a bad access of the main thread leaves registers.
func hasHandler(c mpitest.Config) bool { return c.Name != "mpich-5" }

const (
	usualStack = "prlimit --stack=8388608:"
	fewFiles   = "prlimit --nofile=128"
	smallDisk  = "mount -t tmpfs -o size=1m,nr_inodes=50 small $SMALL"
)

var faults = []failure{
	{name: "large_array", setting: setting{rank: usualStack}, cure: "prlimit --stack=33554432:", reason: snapshot.ReasonStackOverflow, marker: "large array",
		words: []string{"stack overflow in use_stack", "`ulimit -s` allows the main thread 8.0 MiB", "at least 12.0 MiB"}},
	{name: "large_array", setting: setting{rank: usualStack, flags: "--catch-all"}, cure: "prlimit --stack=33554432:", reason: snapshot.ReasonStackOverflow, marker: "large array"},
	{name: "large_array", setting: setting{rank: usualStack, flags: "--no-watchpoints"}, cure: "prlimit --stack=33554432:", on: openMPI, reason: snapshot.ReasonStackOverflow,
		words: []string{"probably a stack overflow: `ulimit -s` allows the main thread 8.0 MiB"}},
	{name: "recursion", setting: setting{rank: usualStack}, reason: snapshot.ReasonRecursion, words: []string{"recursion in descend", "!probably"}},
	{name: "recursion", setting: setting{rank: usualStack, flags: "--no-watchpoints"}, reason: snapshot.ReasonRecursion, words: []string{"recursion in descend"}},
	{name: "openmp_array", setting: setting{rank: "env OMP_STACKSIZE=1000K"}, cure: "env OMP_STACKSIZE=4M", on: openMPI, reason: snapshot.ReasonStackOverflow,
		words: []string{"OpenMP thread", "OMP_STACKSIZE=1000K", "!ulimit"}},
	{name: "openmp_array", setting: setting{rank: "env OMP_STACKSIZE=1000K", flags: "--catch-all"}, cure: "env OMP_STACKSIZE=4M", reason: snapshot.ReasonStackOverflow,
		marker: "large array", words: []string{"OMP_STACKSIZE=1000K", "!probably"}},
	{name: "openmp_recursion", setting: setting{rank: usualStack}, reason: snapshot.ReasonRecursion, words: []string{"recursion in descend", "8.0 MiB of stack (OMP_STACKSIZE is not set)"}},
	{name: "openmp_null", on: hasHandler, reason: snapshot.ReasonNullPointer, words: []string{"!overflow"}},
	{name: "null_after_deep_stack", setting: setting{rank: usualStack}, reason: snapshot.ReasonNullPointer, marker: "/* null */", words: []string{"null pointer plus 8 bytes", "!overflow"}},
	{name: "past_mapping", reason: snapshot.ReasonPastMapping, marker: "past the table", words: []string{"table.bin, by 24 bytes"}},
	{name: "truncated_file", reason: snapshot.ReasonTruncatedFile, marker: "cut short", words: []string{"table.bin is too short: it has 100 bytes", "8,192"}},
	{name: "constant", on: hasHandler, reason: snapshot.ReasonReadOnly, marker: "/* constant */"},
	{name: "wild_pointer", marker: "/* wild */", words: []string{"Nothing is mapped", "!Check", "!Look"}},
	{name: "no_address", on: func(c mpitest.Config) bool { return hasHandler(c) && runtime.GOARCH == "amd64" }, marker: "/* no address */", words: []string{"!null", "!0x0"}},
	{name: "foreign_handle", on: openMPI, reason: snapshot.ReasonForeignHandle, marker: "/* foreign */", words: []string{"MPICH uses for a communicator"}},
	{name: "integer_division", on: hasHandler, reason: snapshot.ReasonArithmetic, marker: "/* integer */", words: []string{"integer division by zero"}},
	{name: "float_division", on: hasHandler, reason: snapshot.ReasonArithmetic, marker: "by zero", words: []string{"floating-point division by zero"}},
	{name: "float_after_another", on: hasHandler, reason: snapshot.ReasonArithmetic, words: []string{"invalid floating-point operation, or a floating-point overflow"}},
	{name: "float_after_another", setting: setting{flags: "--catch-all"}, reason: snapshot.ReasonArithmetic, words: []string{"invalid floating-point operation, or a floating-point overflow"}},
	{name: "float_overflow", setting: setting{flags: "--catch-all"}, reason: snapshot.ReasonArithmetic, marker: "too large", words: []string{"floating-point overflow"}},
	{file: "invalid.f90", name: "invalid", on: func(c mpitest.Config) bool { return c.Prefix == "" }, reason: snapshot.ReasonArithmetic, marker: "! negative", words: []string{"invalid floating-point"}},
}

var limits = []failure{
	{name: "open_files", setting: setting{rank: fewFiles}, kind: snapshot.Abort, reason: snapshot.ReasonOpenFiles, words: []string{"`ulimit -n` allows 128", "step.dat"}},
	{name: "open_files_unchecked", setting: setting{rank: fewFiles}, reason: snapshot.ReasonOpenFiles, marker: "unchecked file"},
	{name: "open_files_exit", setting: setting{rank: fewFiles}, kind: snapshot.MissingParticipant, reason: snapshot.ReasonOpenFiles},
	{name: "open_files_retry", setting: setting{rank: fewFiles, flags: "--hang-after 1s --end-stalled 1s"}, kind: snapshot.Straggler, reason: snapshot.ReasonOpenFiles},
	{name: "large_allocation", setting: setting{rank: "prlimit --as=4294967296"}, reason: snapshot.ReasonAddressSpace, marker: "unchecked memory", words: []string{"`ulimit -v` allows 4.0 GiB"}},
	{name: "large_allocation", setting: setting{rank: "prlimit --data=2147483648"}, reason: snapshot.ReasonDataSize, words: []string{"`ulimit -d` allows 2.0 GiB"}},
	{name: "locked_memory", setting: setting{rank: "prlimit --memlock=65536"}, on: openMPI, kind: snapshot.Abort, reason: snapshot.ReasonLockedMemory, words: []string{"`ulimit -l` allows 64.0 KiB"}},
	{name: "threads_of_user", setting: setting{rank: "prlimit --nproc=40", before: ":"}, on: openMPI, reason: snapshot.ReasonProcesses, marker: "no thread", words: []string{"`ulimit -u` allows its user 40"}},
	{name: "threads", limit: limitTasks, reason: snapshot.ReasonTasks, marker: "no thread", words: []string{"pids.max allows 40"}},
	{name: "memory", limit: func(t *testing.T, pid int) { mpitest.LimitMemory(t, pid, 128<<20) }, kind: snapshot.Killed, reason: snapshot.ReasonMemory, words: []string{"limit is 128.0 MiB"}},
	{name: "shared_memory", setting: setting{before: "mount -t tmpfs -o size=64m small /dev/shm"}, reason: snapshot.ReasonShmFull, marker: "no page", words: []string{"/dev/shm is full, at 64.0 MiB"}},
	{name: "shared_window", setting: setting{before: "mount -t tmpfs -o size=64m small /dev/shm"}, on: openMPI, kind: snapshot.Abort, reason: snapshot.ReasonShmFull, rank0: true,
		marker: "no window", words: []string{"lacks room in /dev/shm", "of 64.0 MiB"}},
	{file: "allocate.f90", name: "allocate", setting: setting{rank: "prlimit --as=4294967296"}, on: func(c mpitest.Config) bool { return c.Prefix == "" },
		kind: snapshot.MissingParticipant, reason: snapshot.ReasonAddressSpace},
	{name: "disk", setting: setting{before: smallDisk, rank: "env TMPDIR=/var/tmp"}, kind: snapshot.Abort, reason: snapshot.ReasonDiskFull, words: []string{"restart.dat", "is full, at 1.0 MiB"}},
	{name: "temporary_folder", setting: setting{before: "mount -t tmpfs -o size=1m small /mnt", rank: "env TMPDIR=/mnt"}, kind: snapshot.Abort, reason: snapshot.ReasonTempFull, words: []string{"set TMPDIR"}},
	{name: "many_files", setting: setting{before: smallDisk}, kind: snapshot.Abort, reason: snapshot.ReasonInodes, words: []string{"all its 50 inodes"}},
	{name: "quota", kind: snapshot.Abort, reason: snapshot.ReasonQuota},
	{name: "file_size", kind: snapshot.Killed, reason: snapshot.ReasonFileSize, words: []string{"`ulimit -f` allows 1.0 MiB"}},
	{name: "unrelated", setting: setting{before: smallDisk}, kind: snapshot.Abort, words: []string{"perhaps unrelated", "!Free space"}},
	{name: "communicators", kind: snapshot.Abort, reason: snapshot.ReasonHandles, marker: "makes them", words: []string{"run out of communicators", "MPI_Comm_free"}},
	{name: "mpi_files", setting: setting{rank: "prlimit --nofile=4096"}, on: mpich, kind: snapshot.Abort, reason: snapshot.ReasonHandles, marker: "makes files", words: []string{"MPI_File_close"}},
	{name: "requests", on: hasFewRequests, kind: snapshot.Abort, reason: snapshot.ReasonHandles, marker: "makes requests", words: []string{"run out of requests", "!MPI_ERR_BUFFER"}},
}

// limitTasks puts a process in a cgroup that allows 40 threads.
func limitTasks(t *testing.T, pid int) {
	err := os.WriteFile(filepath.Join(newCgroup(t, "pids", pid), "pids.max"), []byte("40"), 0o644)
	mpitest.Need(t, err == nil, fmt.Sprintf("a cgroup that limits tasks (%v)", err))
}

func TestFaults(t *testing.T) {
	mpitest.NeedWatchpoints(t)
	testFailures(t, "faults.c", faults)
}

func TestLimits(t *testing.T) { testFailures(t, "limits.c", limits) }

// testFailures runs a sample of the cases, each on one configuration. A soak run has each on all.
func testFailures(t *testing.T, file string, all []failure) {
	mpitest.NeedPrograms(t, "prlimit")
	for i, f := range mpitest.Sample(t, 5, all) {
		f.file = cmp.Or(f.file, file)
		t.Run(f.name, func(t *testing.T) {
			suitable := slices.DeleteFunc(configs(t), func(c mpitest.Config) bool { return f.on != nil && !f.on(c) })
			for n, c := range suitable {
				if turn := (n + i) % len(suitable); turn == 0 || mpitest.Soak() {
					t.Run(c.String(), func(t *testing.T) { f.check(t, c, f.run(t, c, false)) })
				}
			}
			if len(suitable) > 0 {
				t.Run("healthy", func(t *testing.T) { wantHealthy(t, f.run(t, suitable[i%len(suitable)], true)) })
			}
		})
	}
}

func (f failure) run(t *testing.T, c mpitest.Config, healthy bool) *snapshot.Snapshot {
	program := []string{compile(t, c.Build, f.file), f.name}
	if healthy && f.cure != "" {
		f.rank = f.cure
	} else if healthy {
		program = append(program, "healthy")
	}
	if f.limit != nil {
		const wait = `echo "task ${PMI_RANK:-$PMIX_RANK} is pid $$"; until [ -e limited ]; do sleep 0.02; done; exec "$@"`
		program = append([]string{"sh", "-c", wait, "sh"}, program...)
	}
	job := start(t, c, f.setting, program...)
	if f.limit != nil {
		f.limit(t, pidOf(job.Job, "task 1"))
		mpitest.Must(t, os.WriteFile(filepath.Join(job.Cmd.Dir, "limited"), nil, 0o644))
	}
	job.release()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(&job.Stderr)
		}
	})
	return job.outcome()
}

func (f failure) check(t *testing.T, c mpitest.Config, s *snapshot.Snapshot) {
	got, ranks := first(t, s), []int{1}
	if f.rank0 {
		ranks = []int{0}
	}
	if got.Kind != cmp.Or(f.kind, snapshot.Crash) || got.Reason != f.reason || !slices.Equal(got.Ranks, ranks) {
		t.Errorf("got %s of ranks %v for the reason %q, want %q", got.Kind, got.Ranks, got.Reason, f.reason)
	}
	wantWords(t, words(got), f.words...)
	if f.marker != "" {
		wantWords(t, got.Summary, fmt.Sprint(f.file, ":", mpitest.Line(t, "machine/"+f.file, f.marker)))
	}
	if openMPI(c) && f.flags == "" && !strings.Contains(f.name, "recursion") {
		mpitest.Record(t, "machine", f.name, s)
	}
}

// MPICH maps its segments as it starts, before pdbg has a thread of it to trace. The ranks
// first give pdbg the time to find them: one that dies at once may never be seen.
func TestSharedMemoryTooSmallToStart(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := mpitest.Config{Build: mpitest.NewBuild("mpich-5"), Engine: "shm"}
	c.Need(t)
	job := start(t, c, setting{before: "mount -t tmpfs -o size=256k small /dev/shm"}, "sh", "-c", `sleep 1; exec "$@"`, "sh",
		compile(t, c.Build, "limits.c"), "shared_memory", "healthy")
	if got := first(t, job.outcome()); got.Kind != snapshot.Crash || got.Reason != snapshot.ReasonShmFull {
		t.Errorf("got %s for the reason %q: %s", got.Kind, got.Reason, got.Summary)
	}
}

// UCX gives back what it could not get whole, so /dev/shm is not full when MPI_Init fails. The rank may have no
// thread of the library's by then, so its own is traced.
func TestSharedMemoryTooSmallForUCX(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := mpitest.Config{Build: mpitest.NewBuild("mpich-system"), Engine: "ucx"}
	c.Need(t)
	job := start(t, c, setting{before: "mount -t tmpfs -o size=6m small /dev/shm", flags: "--catch-all"}, "sh", "-c", `sleep 1; exec "$@"`, "sh",
		compile(t, c.Build, "limits.c"), "shared_memory", "healthy")
	if got := first(t, job.outcome()); got.Reason != snapshot.ReasonShmFull || strings.Contains(got.Advice, "arguments") {
		t.Errorf("got %s for the reason %q: %s %s", got.Kind, got.Reason, got.Summary, got.Advice)
	}
}
