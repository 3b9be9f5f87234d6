// Package torch checks pdbg on real PyTorch jobs, those of testprogs/torch.
package torch

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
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
	skipped = fault{"skipped", snapshot.Deadlock, snapshot.CollectiveMismatch, "1", "rank 1 called barrier, but ranks 0,2 called all_reduce"}
	uneven  = fault{"uneven", snapshot.Deadlock, snapshot.CollectiveMismatch, "0", "Rank 0 alone called backward"}
	order   = fault{"order", snapshot.Deadlock, snapshot.CollectiveMismatch, "2", "Rank 2 is in all_reduce on group 2, but ranks 0-1 are in all_reduce on group 1"}
	tag     = fault{"tag", snapshot.Deadlock, snapshot.TagMismatch, "0-1", "from rank 0, tag 41, 20 bytes, the default group"}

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
		{"rendezvous", snapshot.Stalled, snapshot.StuckInInit, "2", "wait in dist.init_process_group"},
	}
	crashes = []fault{
		{"died", snapshot.Crashed, snapshot.Crash, "1", "SIGSEGV"},
		// Rank 0 aborts, and what it gave dies with its threads.
		{"sizes", snapshot.Crashed, snapshot.CollectiveMismatch, "1-2", "rank 1 gave 600 x float32"},
	}
)

func report(s *snapshot.Snapshot) string {
	var b strings.Builder
	_ = ui.Text(&b, s, ui.Options{})
	return b.String()
}

func (f fault) isFoundIn(t *testing.T, s *snapshot.Snapshot) bool {
	if s.Verdict != f.verdict || len(s.Findings) == 0 {
		return false
	}
	first := s.Findings[0]
	words, atLine := []string{first.Summary, first.Advice}, false
	for _, e := range first.Evidence {
		words, atLine = append(append(words, e.Text), e.Details...), atLine || e.Line == mpitest.Line(t, source, " "+f.name+".")
	}
	text := strings.Join(words, "\n")
	return atLine && first.Kind == f.kind && snapshot.NewRankSet(first.Ranks...).String() == f.ranks && strings.Contains(text, f.says) && !strings.Contains(text, "MPI")
}

// await dumps a job until it has reached the fault.
func (f fault) await(t *testing.T, job *mpitest.Job) *snapshot.Snapshot {
	t.Helper()
	job.Await("ready", size)
	for pause := 200 * time.Millisecond; ; pause *= 2 {
		time.Sleep(pause)
		s := job.Dump()
		if f.isFoundIn(t, s) {
			mpitest.Record(t, "torch", f.name, s)
			return s
		}
		if s.Verdict == snapshot.Deadlock || pause > 5*time.Second {
			t.Fatalf("want %+v; got\n%s\n%s", f, report(s), &job.Stderr)
		}
	}
}

// eachVersion runs a test on each installation whose queues are read.
func eachVersion(t *testing.T, test func(*testing.T, mpitest.PyTorch)) {
	for _, p := range mpitest.PyTorches() {
		if p != unknown {
			t.Run(string(p), func(t *testing.T) { test(t, p) })
		}
	}
}

// run returns the exit code of a command under `pdbg run`, and what that saved.
func run(t *testing.T, env, command []string, flags ...string) (int, *snapshot.Snapshot) {
	saved := filepath.Join(t.TempDir(), "saved.json")
	job := mpitest.Start(t, env, slices.Concat([]string{mpitest.Binary(t), "run", "-o", saved, "--hang-after", "300ms", "--confirm-after", "100ms", "--timeout", "90s"}, flags, []string{"--"}, command)...)
	code := job.Wait()
	s, err := snapshot.Load(saved)
	if err != nil {
		t.Fatalf("exit code %d, %v\n%s", code, err, &job.Stderr)
	}
	return code, s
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

func TestRunEndsAtTheFault(t *testing.T) {
	eachVersion(t, func(t *testing.T, p mpitest.PyTorch) {
		for _, f := range mpitest.Sample(t, 1, append([]fault{uneven}, crashes...)) {
			t.Run(f.name, func(t *testing.T) {
				code, s := run(t, mpitest.TorchEnv(), p.Torchrun(t, size, f.name))
				if want := map[snapshot.Verdict]int{snapshot.Deadlock: 120, snapshot.Crashed: 122}[f.verdict]; code != want || !f.isFoundIn(t, s) {
					t.Errorf("want %+v; got exit code %d and\n%s", f, code, report(s))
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
	for name, says := range map[string]string{"raised": "rank 1 exited with status 1", "left": "after rank 1 had ended"} {
		t.Run(name, func(t *testing.T) {
			code, s := run(t, mpitest.TorchEnv(), mpitest.NewestPyTorch.Torchrun(t, size, name))
			if text := report(s); code != 1 || !strings.Contains(strings.Join(s.Jobs[0].Notes, "\n"), says) || strings.Contains(text, "time-out") {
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
		code, s := run(t, mpitest.TorchEnv(), p.Torchrun(t, size, strings.Join(names, ","), "healthy"))
		if code != 0 || s.Verdict != snapshot.Finished || len(s.Findings)+len(s.Warnings) > 0 || len(s.Jobs) != 1 || len(s.Jobs[0].Notes) > 0 {
			t.Errorf("exit code %d\n%s", code, report(s))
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
				t.Fatal(report(s))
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
			t.Error(report(s))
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
