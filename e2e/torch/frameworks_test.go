package torch

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/expect"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	frameworksSource = "torch/frameworks.py"
	// withFrameworks has Lightning, accelerate and transformers.
	withFrameworks mpitest.PyTorch = "frameworks"
	withJAX        mpitest.PyTorch = "jax"
)

// Lightning goes on after a time-out in some of its collectives, which keeps its hangs from being proven.
var frameworkHangs = []fault{
	{"lightning_best", snapshot.Stalled, snapshot.CollectiveMismatch, "0-1", "on_train_epoch_end (model_checkpoint.py:"},
	{"lightning_log", snapshot.Stalled, snapshot.CollectiveMismatch, "0-1", "rank 0 called barrier, but rank 1 called broadcast"},
	{"accelerate_gather", snapshot.Deadlock, snapshot.CollectiveMismatch, "0-1", "rank 1 went on to wait_for_everyone"},
	{"trainer_eval", snapshot.Deadlock, snapshot.CollectiveMismatch, "0-1", "rank 0 called all_gather, but rank 1 called barrier"},
}

func framework(t *testing.T, args ...string) (env, command []string) {
	mpitest.OnlyInFull(t)
	command = []string{withFrameworks.Tool(t, "python")}
	if !strings.HasPrefix(args[0], "lightning") {
		command = []string{withFrameworks.Tool(t, "torchrun"), "--standalone", "--nproc-per-node", "2"}
	}
	return mpitest.TorchEnv("HF_HUB_OFFLINE=1", "MASTER_PORT="+mpitest.SparePort(t)), slices.Concat(command, []string{mpitest.Source(frameworksSource)}, args)
}

// staysTheSame dumps a hung job twenty times.
func staysTheSame(t *testing.T, job *mpitest.Job, first *snapshot.Snapshot) {
	for range 20 {
		if s := job.Dump(); s.Verdict != first.Verdict || len(s.Findings) != 1 || s.Findings[0].Summary != first.Findings[0].Summary {
			t.Fatalf("a later dump says\n%s", expect.Report(s))
		}
	}
}

func TestHangsInFrameworksGetOneFinding(t *testing.T) {
	for _, f := range frameworkHangs {
		t.Run(f.name, func(t *testing.T) {
			env, command := framework(t, f.name)
			job := mpitest.Start(t, env, command...)
			staysTheSame(t, job, f.awaitIn(t, job, frameworksSource, 2))
		})
	}
}

func TestHealthyFrameworksGetNoFinding(t *testing.T) {
	for _, name := range []string{"lightning_best", "accelerate_gather", "trainer_eval"} {
		t.Run(name, func(t *testing.T) {
			env, command := framework(t, name, "healthy")
			code, s, said := run(t, env, command, "--hang-after", "3s")
			if code != 0 || s.Verdict != snapshot.Finished || len(s.Findings)+len(s.Warnings) > 0 || len(s.Jobs) != 1 || s.Jobs[0].Size != 2 ||
				strings.Contains(said, "pdbg:") || strings.Contains(said, "STALLED") {
				t.Errorf("exit code %d\n%s\n%s", code, expect.Report(s), said)
			}
		})
	}
}

// Lightning's rank 0 is also the command, and the parent of rank 1.
func TestALightningCrashIsOneJob(t *testing.T) {
	f := fault{"lightning_crash", snapshot.Crashed, snapshot.Crash, "0", "SIGSEGV"}
	env, command := framework(t, f.name)
	if code, s, _ := run(t, env, command, "--hang-after", "3s"); code != 122 || len(s.Jobs) != 1 || !f.in(t, frameworksSource).IsIn(s) {
		t.Errorf("exit code %d\n%s", code, expect.Report(s))
	}
}

func TestGloosAbortInLightningIsPutDownToTheCollectives(t *testing.T) {
	env, command := framework(t, "lightning_sizes")
	if code, s, _ := run(t, env, command); code != 122 || !strings.Contains(expect.Words(s.Findings[0]), "different collectives") {
		t.Errorf("exit code %d\n%s", code, expect.Report(s))
	}
}

func TestAJobOnAnUnreadLibraryIsComparedByItsStacks(t *testing.T) {
	const source = "torch/jax_gather.py"
	mpitest.OnlyInFull(t)
	c := mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0]
	command := func(args ...string) []string {
		return c.Command(2, append([]string{withJAX.Tool(t, "python"), mpitest.Source(source), mpitest.SparePort(t)}, args...)...)
	}
	if code, s, _ := run(t, c.Env(), command("healthy"), "--hang-after", "3s"); code != 0 || len(s.Findings) > 0 {
		t.Errorf("exit code %d\n%s", code, expect.Report(s))
	}
	job, line := mpitest.Start(t, c.Env(), command()...), mpitest.Line(t, source, "# gathers.")
	job.Await("ready", 2)
	s := expect.Finding{Verdict: snapshot.Stalled, Kind: snapshot.Blocked, Ranks: "0-1", Line: line, Says: "Shutdown after the end of its script"}.Await(t, job)
	if !strings.Contains(s.Findings[0].Summary, "in process_allgather, at jax_gather.py:"+strconv.Itoa(line)) {
		t.Error(expect.Report(s))
	}
	mpitest.Record(t, "torch", "jax", s)
}
