package causes

import (
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	deadlock, stalled, crashed, finished = snapshot.Deadlock, snapshot.Stalled, snapshot.Crashed, snapshot.Finished
	openMPI, mpich                       = mpitest.OpenMPI, mpitest.MPICH
	// plainRun stands for no flag of run.
	plainRun = " "
)

func in(file string, faults ...fault) []fault {
	for i := range faults {
		faults[i].file = file
	}
	return faults
}

var mistakes = in("mistakes.c",
	fault{name: "extra_fence", size: 2, only: openMPI, verdict: deadlock, kind: snapshot.MissingParticipant, ranks: "1", says: says("Count the fences", "not in it: rank 1")},
	fault{name: "extra_fence", size: 2, flag: "--trace", only: openMPI, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "0-1",
		says: says("rank 0 called MPI_Win_fence, but rank 1 called MPI_Win_free")},
	fault{name: "freed_request", size: 2, only: openMPI, verdict: stalled, kind: snapshot.Cycle, ranks: "0-1", says: says("no send, receive or collective under way", "freed")},
	fault{name: "gather_sizes", size: 2, flag: "--trace", only: openMPI, verdict: stalled, kind: snapshot.CollectiveMismatch, ranks: "0-1",
		says: says("rank 0 gave 1 x MPI_LONG (8 bytes), but rank 1 gave 1 x MPI_BYTE (1 byte)")},
	fault{name: "two_roots", size: 2, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "0-1", says: says("rank 0 named root 0, but rank 1 named root 1")},
	fault{name: "two_roots", size: 2, flag: "--trace", verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "0-1", says: says("rank 0 named root 0, but rank 1 named root 1")},
	fault{name: "count_zero", size: 4, flag: "--trace", only: openMPI, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "3", says: says("rank 3 gave 0 x MPI_DOUBLE", "500 x MPI_DOUBLE")},
	fault{name: "reversed_comm", size: 2, verdict: deadlock, kind: snapshot.CommMismatch, ranks: "0-1", says: says("number their ranks differently")},
	fault{name: "reversed_comm", size: 4, verdict: deadlock, kind: snapshot.CommMismatch, ranks: "0-1"},
	fault{name: "swapped_nonblocking", size: 2, flag: "--trace", only: openMPI, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "0-1",
		says: says("rank 0 called MPI_Iallgather, but rank 1 called MPI_Igather")},
	fault{name: "wildcard_path", size: 3, verdict: deadlock, kind: snapshot.Cycle, ranks: "0-2", says: says("0 -> 2 -> 0")},
	fault{name: "put_bad_buffer", size: 2, only: openMPI, debian: true, verdict: stalled, kind: snapshot.Straggler, ranks: "1", says: says("Check the buffer")},
	fault{name: "token_from_nobody", size: 2, verdict: stalled, kind: snapshot.Cycle, ranks: "0-1", says: says("polling with MPI_Test", "a send to rank 0, tag 2")},
	fault{name: "token_from_nobody", size: 2, flag: "--trace", verdict: stalled, kind: snapshot.Cycle, ranks: "0-1", says: says("was from MPI_PROC_NULL")},
	fault{name: "slow_probe", size: 2, verdict: stalled, kind: snapshot.TagMismatch, ranks: "0-1", says: says("waits for tag 14 from rank 0, but rank 0 sent tag 41")},
	fault{name: "no_such_rank", size: 2, flag: plainRun, verdict: crashed, kind: snapshot.Abort, ranks: "1", says: says("MPI_ERR_RANK, a rank that", "at main")},
	fault{name: "before_init", size: 1, flag: "--trace", verdict: crashed, kind: snapshot.Abort, ranks: "0", says: says("called MPI_Barrier", "before MPI_Init")},
)

var latent = in("latent.c",
	fault{name: "eager_collective", size: 2, verdict: deadlock, kind: snapshot.Cycle, ranks: "0-1", says: says("It is --check that makes rank 0's MPI_Bcast wait")},
	fault{name: "other_operator", size: 3, verdict: finished, kind: snapshot.CollectiveMismatch, ranks: "0", says: says("rank 0 gave MPI_PROD, but ranks 1-2 gave MPI_MIN")},
	fault{name: "other_datatype", size: 2, verdict: finished, kind: snapshot.CollectiveMismatch, ranks: "0-1", says: says("rank 1 gave 1 x MPI_FLOAT")},
	fault{name: "sides_differ", size: 2, verdict: finished, kind: snapshot.CollectiveMismatch, ranks: "0-1", says: says("1 x MPI_INT for one side", "1 x MPI_FLOAT")},
	fault{name: "received_as_other", size: 2, verdict: finished, kind: snapshot.TypeMismatch, ranks: "0-1", says: says("sent int32 real64", "as int32 int64")},
	fault{name: "open_epoch", size: 1, only: mpich, unmarked: true, verdict: crashed, kind: snapshot.Abort, ranks: "0", says: says("MPI_Win_free", "MPI_ERR_RMA_SYNC")},
	fault{name: "open_epoch", size: 2, only: openMPI, verdict: finished, kind: snapshot.LeftOpen, ranks: "0-1", says: says("MPI_Win_free with the epoch of an MPI_Put")},
	fault{name: "pending_request", size: 2, verdict: finished, kind: snapshot.LeftOpen, ranks: "0-1", says: says("MPI_Finalize with the request of an MPI_Irecv")},
	fault{name: "send_order", size: 2, verdict: deadlock, kind: snapshot.TagMismatch, ranks: "0-1", says: says("which --check does not", "in the order")},
	fault{name: "skipped_collective", size: 2, verdict: deadlock, kind: snapshot.MissingParticipant, ranks: "1", says: says("It is --check")},
	fault{name: "skipped_nonblocking", size: 2, verdict: finished, kind: snapshot.MissingParticipant, ranks: "1", says: says("never called the MPI_Ibcast")},
	fault{name: "three_way", size: 3, verdict: deadlock, kind: snapshot.Cycle, ranks: "0-2", says: says("0 -> 1 -> 2 -> 0", "It is --check")},
)

var outside = slices.Concat(
	in("outside.c",
		fault{name: "standard_input", size: 2, verdict: stalled, kind: snapshot.Blocked, ranks: "0-1", says: says("waiting for standard input")},
		fault{name: "standard_input", size: 2, flag: plainRun, verdict: stalled, kind: snapshot.Blocked, ranks: "0-1"},
		fault{name: "named_pipe", size: 2, verdict: stalled, kind: snapshot.Straggler, ranks: "1", says: says("waiting for the file commands")},
		fault{name: "child_output", size: 2, verdict: stalled, kind: snapshot.Straggler, ranks: "1", says: says("data on a pipe from `sleep 600`")},
		fault{name: "child_exit", size: 2, verdict: stalled, kind: snapshot.Blocked, ranks: "0-1", says: says("its child `sleep 600`")},
		fault{name: "file_lock", size: 2, verdict: stalled, kind: snapshot.Cycle, ranks: "0-1", says: says("/results, which rank 0 holds", "0 -> 1 -> 0")},
		fault{name: "socket_answer", size: 2, verdict: stalled, kind: snapshot.Cycle, ranks: "0-1", says: says("data on a socket from rank 0")},
		fault{name: "two_mutexes", size: 2, verdict: stalled, kind: snapshot.Blocked, ranks: "0-1", says: says("a mutex, which another thread holds", "in lock_in_reverse", "wait on each other")},
		fault{name: "handler_allocates", size: 2, verdict: crashed, kind: snapshot.Crash, ranks: "1", says: says("SIGSEGV", "in free", "malloc's lock", "in report_crash")},
		fault{name: "handler_allocates", size: 2, flag: plainRun, verdict: crashed, kind: snapshot.Crash, ranks: "1"},
		fault{name: "handler_finalizes", size: 2, verdict: crashed, kind: snapshot.Crash, ranks: "1", says: says("SIGSEGV (address 0x0)", "in MPI_Finalize")},
	),
	in("fortran.f90",
		fault{name: "recursive_print", size: 2, verdict: stalled, kind: snapshot.Blocked, ranks: "0-1", says: says("Fortran I/O unit", "inside another")},
		fault{name: "root_prints", size: 2, verdict: stalled, kind: snapshot.Straggler, ranks: "0", says: says("Fortran I/O unit")},
		fault{name: "never_converges", size: 3, flag: "--trace", verdict: snapshot.Running, kind: snapshot.NotANumber, ranks: "2", says: says("Rank 2 gave MPI_Allreduce a NaN")},
	),
)

var scripts = in("scripts.py",
	fault{name: "gil_held", size: 2, verdict: stalled, kind: snapshot.Cycle, ranks: "0-1", says: says("Rank 0 holds Python's GIL in MPI_Barrier", "release the GIL")},
	// Open MPI's shared memory overruns the buffer.
	fault{name: "truncated", size: 3, only: mpich, unmarked: true, verdict: deadlock, kind: snapshot.MissingParticipant, ranks: "1", says: says("has ended its script", "--trace")},
	fault{name: "truncated", size: 3, flag: "--trace", only: mpich, verdict: deadlock, kind: snapshot.MissingParticipant, ranks: "1",
		says: says("Rank 1 raised Exception: Message truncated", "MPI_ERR_TRUNCATE", "32,768 bytes")},
	fault{name: "left_breakpoint", size: 2, verdict: stalled, kind: snapshot.Straggler, ranks: "1", says: says("the prompt of Python's debugger")},
	fault{name: "polled_tag", size: 2, verdict: stalled, kind: snapshot.TagMismatch, ranks: "0-1", says: says("tag 14")},
	fault{name: "slow_test", size: 2, verdict: stalled, kind: snapshot.Cycle, ranks: "0-1", says: says("polling with MPI_Iprobe(source=0")},
)

var loneNorm = fault{file: "parting.cpp", name: "lone_norm", size: 4, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "1",
	says: says("Rank 1 alone is in print_norm (parting.cpp:", "went on to exchange<...>")}

func TestMistakes(t *testing.T) {
	mpitest.NeedWatchpoints(t)
	each(t, 4, mistakes, func(t *testing.T, f fault, c mpitest.Config) { f.check(t, c) })
}

func TestWaitsOutsideMPI(t *testing.T) {
	each(t, 4, outside, func(t *testing.T, f fault, c mpitest.Config) { f.check(t, c) })
}

func TestScripts(t *testing.T) {
	mpitest.NeedWatchpoints(t)
	each(t, 2, scripts, func(t *testing.T, f fault, c mpitest.Config) { f.check(t, c) })
}

func TestCheckFindsLatentErrors(t *testing.T) {
	each(t, 3, latent, func(t *testing.T, f fault, c mpitest.Config) {
		f.flag = "--check"
		f.check(t, c)
	})
}

func TestCheckIsSilentOnTheTwins(t *testing.T) {
	twins := slices.Concat(latent, mistakes, outside, scripts, []fault{loneNorm})
	for i := range twins {
		twins[i].flag, twins[i].only = "", []mpitest.Family{openMPI, mpich}[i%2]
	}
	twins = slices.CompactFunc(twins, func(f, g fault) bool { return f.name == g.name })
	each(t, 2, twins, func(t *testing.T, f fault, c mpitest.Config) { f.checkTwin(t, c) })
}

func TestOddOneOutOutranksAnEarlyMessage(t *testing.T) {
	ofThree := loneNorm
	ofThree.size = 3 // of four, one finishes
	each(t, 1, []fault{loneNorm, ofThree}, func(t *testing.T, f fault, c mpitest.Config) {
		text := report(f.awaitFinding(t, c.Start(t, f.size, f.program(t, c)...)))
		if !strings.Contains(text, "... 1 frame 99 times more") || strings.Contains(text, "allocator") {
			t.Errorf("the recursion and the templates are not folded:\n%s", text)
		}
	})
}

func TestRankThatSkippedAFunctionIsNamed(t *testing.T) {
	skipped := fault{file: "parting.cpp", name: "empty_domain", size: 4, unmarked: true, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "2",
		says: says("Rank 2 alone is in exchange<...>", "ranks 0-1,3 are in print_norm")}
	each(t, 1, []fault{skipped}, func(t *testing.T, f fault, c mpitest.Config) { f.check(t, c) })
}

func TestSleepingRanksAreRunning(t *testing.T) {
	c := configs(t)[0]
	job := c.Start(t, 2, fault{file: "outside.c", name: "long_sleep"}.program(t, c)...)
	job.Await("ready", 2)
	job.Until("a headline that says so", func() bool {
		headline, _, _ := strings.Cut(report(job.Dump()), "\n")
		return strings.HasPrefix(headline, "RUNNING") && strings.HasSuffix(headline, "; ranks 0-1 sleeping")
	})
}

func TestWrongLauncher(t *testing.T) {
	mpitest.Need(t, mpitest.Has(mpich), "MPICH")
	all := configs(t)
	one, other := all[0], all[slices.IndexFunc(all, func(c mpitest.Config) bool { return c.Family == mpich })]
	f := fault{file: "mistakes.c", name: "lonely_master", size: 2, unmarked: true, verdict: stalled, kind: snapshot.WrongLauncher, ranks: "0-1", says: says("of size 1")}
	for _, pair := range mpitest.Sample(t, 1, [][2]mpitest.Config{{one, other}, {other, one}}) {
		t.Run(pair[0].String(), func(t *testing.T) {
			job := mpitest.Start(t, append(one.Env(), other.Env()...), pair[1].Command(f.size, f.program(t, pair[0])...)...)
			f.awaitFinding(t, job)
			if out := mpitest.Pdbg(t, "doctor", job.PID()).Stdout; !strings.Contains(out, "FAIL  wrong-launcher") {
				t.Errorf("doctor says:\n%s", out)
			}
		})
	}
}
