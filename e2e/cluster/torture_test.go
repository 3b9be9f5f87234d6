package cluster

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pdbg/pdbg/e2e/internal/sentinel"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/internal/testkit/seed"
)

// TestKillingAgents signals the agents, the front end or both in the middle of
// a look. Agents that the launcher started must not take the job with them.
func TestKillingAgents(t *testing.T) {
	mpitest.OnlyInFull(t)
	b, env := build(t, "openmpi-5")
	c := newCluster(t)
	c.startSSH()
	nodes, exe := computeNodes[:2], sentinel.Compile(t, b)
	started := c.start(t, env, b.Tool("mpirun"), "--host", strings.Join(nodes, ","), "--bind-to", "none", "-n", "2", exe)
	started.Await("ready", 2)
	job := sentinel.Job{Job: started, T: t, Dir: c.dir}
	job.Until("the ranks to be without children", func() bool {
		job.PIDs = c.running(exe+"\x00", nodes...)
		return len(job.PIDs) == len(nodes)
	})

	dump := []string{mpitest.Binary(t), "dump", "--once", "--node-timeout", "2s", c.pidOn(started)}
	ways, took := [][]string{dump, slices.Concat(dump, []string{"--rsh", "ssh"})}, []time.Duration{}
	for _, way := range ways {
		began := time.Now()
		if result := c.run(login, way...); !strings.Contains(result.Stdout, "sentinel.c") {
			t.Fatalf("exit code %d\n%s%s", result.Code, result.Stdout, result.Stderr)
		}
		took = append(took, time.Since(began))
	}

	random, hits, total := seed.Rand(), 0, mpitest.SoakRounds(12, 300)
	signals := []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGINT, syscall.SIGTERM}
	for round := range total {
		argv := c.on(login, ways[round%2]...)
		cmd := exec.Command(argv[0], argv[1:]...)
		mpitest.Must(t, cmd.Start())
		if job.MidLook(random, took[round%2]) {
			hits++
		}
		sig, whom := signals[random.IntN(len(signals))], random.IntN(3)
		if whom != 0 {
			signalAll(c.agents(), sig)
		}
		if whom != 1 {
			signalAll(c.running("\x00dump\x00", login), sig)
		}
		_ = cmd.Wait()
		job.Until("the agents to exit", func() bool { return len(c.agents()) == 0 })
		job.WantFree()
	}
	job.WantHits(hits, total)
	job.Finish()
}
