package alone

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func torchrun(t *testing.T, restarts int, args ...string) []string {
	return append([]string{mpitest.NewestPyTorch.Tool(t, "torchrun"), "--standalone", "--nproc-per-node", "2",
		"--max-restarts", strconv.Itoa(restarts), mpitest.Source("correct/time_limits.py")}, args...)
}

func TestAWaitWithATimeLimitIsNoDeadlock(t *testing.T) {
	for _, name := range mpitest.Sample(t, 1, []string{"wait", "monitored", "group", "suppressed", "uncaught"}) {
		t.Run(name, func(t *testing.T) {
			restarts := 0
			if name == "uncaught" {
				restarts = 1
			}
			job := run(t, mpitest.TorchEnv(), eager, torchrun(t, restarts, name, "5"))
			job.awaitReport("has a time limit")
			job.outcome(0, snapshot.Finished)
			job.Await("done", 2)
		})
	}
}

func TestARestartedJobExitsWithZero(t *testing.T) {
	mpitest.OnlyInFull(t)
	job := run(t, mpitest.TorchEnv(), nil, torchrun(t, 1, "killed", "1"))
	job.awaitLog("following a job on this node", 2) // else the second attempt might be over between two searches
	touch(t, job.Job, "go")
	s := job.outcome(0, snapshot.Finished)
	wantFirst(t, s.Warnings, snapshot.Killed, "Rank 1 was killed with SIGKILL")
	if len(s.Jobs) != 2 {
		t.Errorf("%d attempts were watched", len(s.Jobs))
	}
}

// Slurm's variables are set by hand, as in a shell that srun has started.
func TestTwoTorchrunsInOneStep(t *testing.T) {
	mpitest.OnlyInFull(t)
	env := mpitest.TorchEnv("SLURM_JOB_ID=7", "SLURM_STEP_ID=0", "SLURM_PROCID=0", "SLURM_STEP_NUM_TASKS=1")
	var jobs []*mpitest.Job
	for _, fault := range []string{"ring", "tag"} {
		job := mpitest.Start(t, env, mpitest.NewestPyTorch.Torchrun(t, 3, fault)...)
		job.Await("ready", 3)
		jobs = append(jobs, job)
	}
	for _, job := range jobs {
		s := job.Dump("--once")
		if len(s.Jobs) != 1 || slices.ContainsFunc(s.Jobs[0].Ranks, func(r snapshot.Rank) bool { return !slices.Contains(job.Processes(), r.PID) }) {
			t.Fatalf("the job has the processes %v, but pdbg shows %+v", job.Processes(), s.Jobs)
		}
	}
	first := jobs[0].Processes()
	s := supervise(t, env, slices.Concat([]string{"watch", "--kill"}, eager, []string{jobs[1].PID()})...).outcome(120, snapshot.Deadlock)
	jobs[1].Wait()
	if !strings.Contains(s.Findings[0].Summary, "tag 14") || slices.ContainsFunc(first, func(pid int) bool { return !procfs.LifetimeOf(pid).Alive() }) {
		t.Errorf("the finding is %q, and of the other job's processes %v are left", s.Findings[0].Summary, jobs[0].Processes())
	}
}
