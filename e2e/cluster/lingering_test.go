package cluster

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func wantStuckLauncher(t *testing.T, result mpitest.Result, says string) {
	t.Helper()
	s := result.Snapshot(t)
	if f := s.Findings; result.Code != 121 || len(f) != 1 || f[0].Kind != snapshot.LauncherStuck || !strings.Contains(f[0].Summary+f[0].Advice, says) {
		t.Errorf("exit code %d, verdict %s, findings %+v, jobs %+v\n%s", result.Code, s.Verdict, f, s.Jobs, result.Stderr)
	}
}

func TestLauncherOutlivesItsRanks(t *testing.T) {
	openMPI, env := build(t, "openmpi-5")
	mpich, _ := build(t, "mpich-system")
	c := newCluster(t)
	t.Run("a rank's child holds the output", func(t *testing.T) {
		exe := mpich.Compile(t, failSource)
		job := c.start(t, env, mpich.Tool("mpiexec"), "-n", "2", "sh", "-c", "sleep 600 & exec "+exe+" healthy")
		job.Await("ready", 2)
		job.Until("the ranks to exit", func() bool { return len(c.running(exe+"\x00healthy", login)) == 0 })
		wantStuckLauncher(t, c.pdbg("dump", "--json", c.pidOn(job)), "(sleep 600), which rank")
		if mpitest.Full() {
			wantStuckLauncher(t, c.pdbg("watch", "--json", c.pidOn(job)), "(sleep 600), which rank")
		}
	})
	t.Run("under run", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		result := c.pdbg("run", "--json", "--hang-after", "1s", "--timeout", "8s", "--", mpich.Tool("mpiexec"), "-n", "2",
			"sh", "-c", "sleep 600 & (sleep 1; touch go-run) & exec "+mpich.Compile(t, failSource)+" healthy go-run")
		wantStuckLauncher(t, result, "(sleep 600), which rank")
		if !strings.Contains(result.Stderr, "the job goes on") {
			t.Errorf("it was not reported before the time-out:\n%s", result.Stderr)
		}
	})
	t.Run("a script still works after its rank", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		result := c.pdbg("run", "--json", "--hang-after", "300ms", "--", mpich.Tool("mpiexec"), "-n", "2",
			"sh", "-c", "(sleep 1; touch go-script) & "+mpich.Compile(t, failSource)+" healthy go-script; sleep 8")
		if result.Code != 0 || strings.Contains(result.Stderr, "launcher") {
			t.Errorf("exit code %d\n%s", result.Code, result.Stderr)
		}
	})
	t.Run("mpirun is stopped", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		exe := openMPI.Compile(t, failSource)
		job := c.start(t, env, openMPI.Tool("mpirun"), "--bind-to", "none", "-n", "2", exe, "healthy", "never")
		job.Await("ready", 2)
		c.sh(login, "kill -STOP "+c.pidOn(job))
		launcher := c.running("--bind-to", login)
		signalAll(slices.DeleteFunc(c.running(exe+"\x00", login), func(pid int) bool { return slices.Contains(launcher, pid) }), syscall.SIGKILL)
		job.Until("the ranks to exit", func() bool { return len(c.running(exe+"\x00", login)) == 1 })
		wantStuckLauncher(t, c.pdbg("dump", "--json"), "it is stopped")
	})
	t.Run("on other nodes", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		c.startSSH()
		mpich, _ := build(t, "mpich-5")
		exe := mpich.Compile(t, failSource)
		job := c.start(t, slices.Concat(env, mpichOverOFI), spread(mpich, c.write("leaky", "#!/bin/sh\nsleep 600 & exec "+exe+" healthy"))...)
		job.Await("ready", 4)
		job.Until("the ranks to exit", func() bool { return len(c.running(exe+"\x00", c.nodes...)) == 0 })
		wantStuckLauncher(t, c.pdbg("dump", "--json", c.pidOn(job)), "(sleep 600), which rank")

		exe = openMPI.Compile(t, failSource)
		job = c.start(t, env, spread(openMPI, exe, "healthy", "never")...)
		job.Await("ready", 4)
		c.sh(login, "kill -STOP "+c.pidOn(job))
		signalAll(append(c.running(exe+"\x00", c.nodes...), c.running("prted", c.nodes...)...), syscall.SIGKILL)
		job.Until("the logins to end", func() bool { return len(c.running("prted", login)) == 0 })
		wantStuckLauncher(t, c.pdbg("dump", "--json", c.pidOn(job)), "it is stopped")
	})
	t.Run("srun is stopped", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		c.startSlurm()
		exe := mpich.Compile(t, failSource)
		job := c.start(t, env, "srun", "--mpi=pmi2", "--nodes=2", "--ntasks=2", exe, "healthy", "never")
		job.Await("ready", 2)
		target := c.pidOn(job)
		c.sh(login, "kill -STOP "+target)
		signalAll(c.running(exe+"\x00", c.nodes...), syscall.SIGKILL)
		job.Until("the ranks to exit", func() bool { return len(c.running(exe+"\x00", c.nodes...)) == 0 })
		wantStuckLauncher(t, c.pdbg("dump", "--json", target), "kill -CONT "+target)

		for _, program := range []string{"sleep 600", "env -i sleep 600"} {
			other := c.start(t, env, "srun", "--nodelist=n4", "sh", "-c", "echo ready; exec "+program)
			other.Await("ready", 1)
			wantRefusal(t, c.pdbg("dump", c.pidOn(other)), "no rank was found on login and n4")
		}
	})
}
