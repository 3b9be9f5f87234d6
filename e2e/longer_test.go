package e2e

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// startStalledDump starts `dump --for`, and returns once it has seen a stall.
func startStalledDump(t *testing.T, job *mpitest.Job) supervised {
	dump := supervise(t, os.Environ(), "dump", "--for", "1h", "--log", "-", job.PID())
	dump.awaitLog("verdict=stalled")
	return dump
}

func TestDumpFor(t *testing.T) {
	c := anyBuild(t)
	t.Run("until there is a proof", func(t *testing.T) {
		job := startRing(t, c, 2)
		rank := settled(t, job, 0, 1).Jobs[0].Ranks[1].PID
		job.Signal(rank, syscall.SIGSTOP)
		dump := startStalledDump(t, job)
		job.Signal(rank, syscall.SIGCONT)
		wantRing(t, dump.outcome(120, snapshot.Deadlock), 2)
	})
	t.Run("until the time is up", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		job := c.Start(t, 2, c.Compile(t, failSource), "sleep")
		job.Await("ready", 2)
		s := job.Dump("--for", "1500ms")
		wantFinding(t, s, snapshot.Straggler, 1)
		if s.Verdict != snapshot.Stalled {
			t.Errorf("the verdict is %s", s.Verdict)
		}
	})
}

// TestDumpForUnderLoad starves a deadlocked rank: it has the lowest priority, and
// shares its processor with busy loops.
func TestDumpForUnderLoad(t *testing.T) {
	mpitest.OnlyInFull(t)
	job := startRing(t, anyBuild(t), 2)
	rank := settled(t, job, 0, 1).Jobs[0].Ranks[1].PID
	var allowed, one unix.CPUSet
	mpitest.Must(t, unix.SchedGetaffinity(0, &allowed))
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	one.Set(cpu)
	mpitest.Must(t, unix.SchedSetaffinity(rank, &one))
	mpitest.Must(t, unix.Setpriority(unix.PRIO_PROCESS, rank, 19))
	mpitest.Start(t, os.Environ(), "taskset", "-c", strconv.Itoa(cpu), "sh", "-c", strings.Repeat("while :; do :; done & ", 40)+"wait")

	plain := job.Dump()
	if plain.Verdict != snapshot.Stalled {
		t.Fatalf("the load is too light: a plain dump says %s", plain.Verdict)
	}
	t.Logf("a plain dump: %q", plain.Doubts)
	wantRing(t, job.Dump("--for", "5m"), 2)
}
