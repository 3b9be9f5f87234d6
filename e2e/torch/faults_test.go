// Package torch checks pdbg on real PyTorch jobs, those of testprogs/torch.
package torch

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/expect"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

const (
	source = "torch/faults.py"
	size   = 3
	// unknown is a version whose queues pdbg does not read.
	unknown mpitest.PyTorch = "2.1"
)

// fault is a case of the program, and the first finding that it must get. A row of that
// must be at the line that is marked with the case's name.
type fault struct {
	name    string
	verdict snapshot.Verdict
	kind    snapshot.Kind
	ranks   string
	says    string
}

var (
	skipped    = fault{"skipped", snapshot.Deadlock, snapshot.CollectiveMismatch, "1", "rank 1 called barrier, but ranks 0,2 called all_reduce"}
	uneven     = fault{"uneven", snapshot.Deadlock, snapshot.CollectiveMismatch, "0", "Rank 0 alone is in backward"}
	order      = fault{"order", snapshot.Deadlock, snapshot.CollectiveMismatch, "2", "Rank 2 is in all_reduce on group 2, but ranks 0-1 are in all_reduce on group 1"}
	tag        = fault{"tag", snapshot.Deadlock, snapshot.TagMismatch, "0-1", "from rank 0, tag 41, 20 bytes, the default group"}
	background = fault{"background", snapshot.Stalled, snapshot.CollectiveMismatch, "0", "rank 0 called all_reduce, but ranks 1-2 called barrier"}

	hangs = []fault{
		skipped, uneven, order, tag,
		{"buckets", snapshot.Deadlock, snapshot.CollectiveMismatch, "2", "DistributedSampler"},
		{"kinds", snapshot.Deadlock, snapshot.CollectiveMismatch, "2", "broadcast(4 x float32"},
		{"heartbeat", snapshot.Stalled, snapshot.CollectiveMismatch, "0", "rank 0 called all_reduce, but ranks 1-2 called barrier"},
		{"subgroup", snapshot.Deadlock, snapshot.CommMismatch, "1-2", "but rank 1 sent it on group 1"},
		{"ring", snapshot.Deadlock, snapshot.Cycle, "0-2", "0 -> 1 -> 2 -> 0"},
		{"wildcard", snapshot.Deadlock, snapshot.Cycle, "0-2", "source=ANY, tag=7"},
		{"late_wait", snapshot.Deadlock, snapshot.Cycle, "0,2", "all_reduce of 6 x int64"},
		{"objects", snapshot.Deadlock, snapshot.CollectiveMismatch, "0", "rank 0 called all_gather"},
		{"with_loader", snapshot.Deadlock, snapshot.CollectiveMismatch, "0", "In collective 2 on the default group"},
		{"new_group", snapshot.Stalled, snapshot.CollectiveMismatch, "1", "are in dist.new_group"},
		{"loader", snapshot.Stalled, snapshot.Straggler, "1", "a batch from its DataLoader"},
		{"forked_lock", snapshot.Stalled, snapshot.Straggler, "1", "child is waiting for a lock, at faults.py:"},
		background,
		{"rendezvous", snapshot.Stalled, snapshot.StuckInInit, "2", "wait in dist.init_process_group"},
	}
	crashes = []fault{
		{"died", snapshot.Crashed, snapshot.Crash, "1", "SIGSEGV"},
		// Rank 0 aborts, and what it gave dies with its threads.
		{"sizes", snapshot.Crashed, snapshot.CollectiveMismatch, "1-2", "rank 1 gave 600 x float32"},
	}
)

// in returns what the fault must get in a program.
func (f fault) in(t *testing.T, source string) expect.Finding {
	return expect.Finding{Verdict: f.verdict, Kind: f.kind, Ranks: f.ranks, Says: f.says, Line: mpitest.Line(t, source, " "+f.name+".")}
}

func (f fault) isFoundIn(t *testing.T, s *snapshot.Snapshot) bool {
	return f.in(t, source).IsIn(saysNoMPI(t, s))
}

// saysNoMPI checks a snapshot's report, and returns the snapshot.
func saysNoMPI(t *testing.T, s *snapshot.Snapshot) *snapshot.Snapshot {
	t.Helper()
	if text := expect.Report(s); strings.Contains(text, "MPI") {
		t.Errorf("the report speaks of MPI:\n%s", text)
	}
	return s
}

// await dumps a job of faults.py until it has reached the fault.
func (f fault) await(t *testing.T, job *mpitest.Job) *snapshot.Snapshot {
	t.Helper()
	return f.awaitIn(t, job, source, size)
}

func (f fault) awaitIn(t *testing.T, job *mpitest.Job, source string, ranks int) *snapshot.Snapshot {
	t.Helper()
	job.Await("ready", ranks)
	s := saysNoMPI(t, f.in(t, source).Await(t, job))
	mpitest.Record(t, "torch", f.name, s)
	return s
}

// eachVersion runs a test on each installation whose queues are read.
func eachVersion(t *testing.T, test func(*testing.T, mpitest.PyTorch)) {
	for _, p := range mpitest.PyTorches() {
		if p != unknown {
			t.Run(string(p), func(t *testing.T) { test(t, p) })
		}
	}
}

// run returns the exit code of a command under `pdbg run`, what that saved, and the standard error.
func run(t *testing.T, env, command []string, flags ...string) (int, *snapshot.Snapshot, string) {
	saved := filepath.Join(t.TempDir(), "saved.json")
	job := mpitest.Start(t, env, slices.Concat([]string{mpitest.Binary(t), "run", "-o", saved, "--hang-after", "300ms", "--confirm-after", "100ms", "--timeout", "90s"}, flags, []string{"--"}, command)...)
	code := job.Wait()
	s, err := snapshot.Load(saved)
	if err != nil {
		t.Fatalf("exit code %d, %v\n%s", code, err, &job.Stderr)
	}
	return code, s, job.Stderr.String()
}

func TestHangsAreExplained(t *testing.T) {
	eachVersion(t, func(t *testing.T, p mpitest.PyTorch) {
		for _, f := range mpitest.Sample(t, 2, hangs) {
			t.Run(f.name, func(t *testing.T) {
				s := f.await(t, mpitest.Start(t, mpitest.TorchEnv(), p.Torchrun(t, size, f.name)...))
				if job := s.Jobs[0]; len(job.Ranks) != size || !strings.HasPrefix(job.MPI, "PyTorch "+strings.TrimSuffix(string(p), "-stripped")+".") {
					t.Errorf("%d ranks of %s", len(job.Ranks), job.MPI)
				}
				if f.verdict == snapshot.Deadlock && !strings.Contains(s.Findings[0].Advice, "time-out will end the wait") {
					t.Errorf("the advice is %q", s.Findings[0].Advice)
				}
			})
		}
	})
}

// Each stop interrupts the threads' timed waits, and the kernel goes on with those under another name.
func TestThreadsInTheBackgroundNeverChangeTheFinding(t *testing.T) {
	mpitest.OnlyInFull(t)
	job := mpitest.Start(t, mpitest.TorchEnv(), mpitest.NewestPyTorch.Torchrun(t, size, background.name)...)
	staysTheSame(t, job, background.await(t, job))
	for _, thread := range job.Dump().Jobs[0].Ranks[0].Threads {
		if thread.Syscall == "restart_syscall" {
			t.Errorf("a thread is %+v", thread)
		}
	}
}

func TestRunEndsAtTheFault(t *testing.T) {
	eachVersion(t, func(t *testing.T, p mpitest.PyTorch) {
		for _, f := range mpitest.Sample(t, 1, append([]fault{uneven}, crashes...)) {
			t.Run(f.name, func(t *testing.T) {
				code, s, _ := run(t, mpitest.TorchEnv(), p.Torchrun(t, size, f.name))
				if want := map[snapshot.Verdict]int{snapshot.Deadlock: 120, snapshot.Crashed: 122}[f.verdict]; code != want || !f.isFoundIn(t, s) {
					t.Errorf("want %+v; got exit code %d and\n%s", f, code, expect.Report(s))
				}
				if f.verdict == snapshot.Crashed {
					mpitest.Record(t, "torch", f.name, s)
				}
			})
		}
	})
}

func TestTheRankThatEndsFirstIsNamed(t *testing.T) {
	mpitest.OnlyInFull(t)
	for name, says := range map[string]string{"raised": "rank 1 exited with status 1: it raised ValueError: a bad batch (faults.py:" + strconv.Itoa(mpitest.Line(t, source, "a bad batch")) + ")", "left": "after rank 1 had ended"} {
		t.Run(name, func(t *testing.T) {
			code, s, _ := run(t, mpitest.TorchEnv(), mpitest.NewestPyTorch.Torchrun(t, size, name))
			if text := expect.Report(s); code != 1 || !strings.Contains(strings.Join(s.Jobs[0].Notes, "\n"), says) || strings.Contains(text, "time-out") {
				t.Errorf("exit code %d\n%s", code, text)
			}
		})
	}
}

// TestHealthyTwinsFinish runs the twins one after another in one job, which is looked at all the while.
func TestHealthyTwinsFinish(t *testing.T) {
	names := []string{"slow"}
	for _, f := range slices.Concat(hangs, crashes) {
		names = append(names, f.name)
	}
	eachVersion(t, func(t *testing.T, p mpitest.PyTorch) {
		code, s, _ := run(t, mpitest.TorchEnv(), p.Torchrun(t, size, strings.Join(names, ","), "healthy"))
		if code != 0 || s.Verdict != snapshot.Finished || len(s.Findings)+len(s.Warnings) > 0 || len(s.Jobs) != 1 || len(s.Jobs[0].Notes) > 0 {
			t.Errorf("exit code %d\n%s", code, expect.Report(s))
		}
	})
}

func TestNoLookAtAHealthyJobProvesADeadlock(t *testing.T) {
	mpitest.OnlyInFull(t)
	eachVersion(t, func(t *testing.T, p mpitest.PyTorch) {
		job := mpitest.Start(t, mpitest.TorchEnv(), p.Torchrun(t, size, strings.Repeat("slow,buckets,late_wait,", 50)+"slow", "healthy")...)
		job.Await("ready", size)
		for range 15 {
			if s := job.Dump(); s.Verdict == snapshot.Deadlock || s.Jobs[0].Ranks[0].Queues.Engine != "gloo" {
				t.Fatal(expect.Report(s))
			}
		}
	})
}

// TestMessagesMoveTheCounters guards the proof: two ranks that are read at different
// moments may well both be in a receive.
func TestMessagesMoveTheCounters(t *testing.T) {
	eachVersion(t, func(t *testing.T, p mpitest.PyTorch) {
		job := mpitest.Start(t, mpitest.TorchEnv(), p.Torchrun(t, size, "ping_pong")...)
		job.Await("ready", size)
		seen := map[string]bool{}
		job.Until("8 different digests", func() bool {
			s := job.Dump("--once")
			seen[s.Jobs[0].Ranks[0].Progress] = true
			return len(seen) == 8 // its queues alone have fewer states
		})
		if s := job.Dump(); s.Verdict != snapshot.Running {
			t.Error(expect.Report(s))
		}
	})
}

func TestAnUnknownVersionGivesStacks(t *testing.T) {
	if !slices.Contains(mpitest.PyTorches(), unknown) {
		t.Skip("`make matrix` installs the version")
	}
	job := mpitest.Start(t, mpitest.TorchEnv(), unknown.Torchrun(t, size, skipped.name)...)
	s := fault{"skipped", snapshot.Stalled, snapshot.Cycle, "0-2", "wait in dist.all_reduce and dist.barrier"}.await(t, job)
	if q := s.Jobs[0].Ranks[0].Queues; q.Coverage != snapshot.CoverageNone || !strings.Contains(q.Note, "this is PyTorch 2.1.") {
		t.Errorf("the queues are %+v", q)
	}
}
