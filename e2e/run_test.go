package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// supervised is a run of `pdbg run` or `pdbg watch` that saves a snapshot.
type supervised struct {
	*mpitest.Job
	t *testing.T
}

func supervise(t *testing.T, env []string, command string, args ...string) supervised {
	if !mpitest.Full() && command != "dump" {
		args = append([]string{"--confirm-after", "300ms"}, args...)
	}
	return supervised{mpitest.Start(t, env, slices.Concat([]string{mpitest.Binary(t), command, "-o", "out.json"}, args)...), t}
}

func startRun(t *testing.T, c mpitest.Config, flags string, ranks int, program ...string) supervised {
	return supervise(t, c.Env(), "run", slices.Concat(strings.Fields(flags), []string{"--"}, c.Command(ranks, program...))...)
}

func (s supervised) saved() string { return filepath.Join(s.Cmd.Dir, "out.json") }

// outcome waits for the exit code and returns the saved snapshot.
func (s supervised) outcome(code int, verdict snapshot.Verdict) *snapshot.Snapshot {
	s.t.Helper()
	got := s.Wait()
	document, err := os.ReadFile(s.saved())
	if err != nil {
		s.t.Fatalf("exit code %d and %v\n%s", got, err, &s.Stderr)
	}
	wantSchema(s.t, string(document))
	snap := load(s.t, s.saved())
	if (got != code && code >= 0) || snap.Verdict != verdict {
		s.t.Fatalf("exit code %d and verdict %s, want %d and %s\n%s", got, snap.Verdict, code, verdict, &s.Stderr)
	}
	return snap
}

func wantFinding(t *testing.T, s *snapshot.Snapshot, kind snapshot.Kind, ranks ...int) {
	t.Helper()
	if len(s.Findings) == 0 || s.Findings[0].Kind != kind || (ranks != nil && !slices.Equal(s.Findings[0].Ranks, ranks)) {
		t.Fatalf("findings are %+v, want %s of ranks %v first", s.Findings, kind, ranks)
	}
}

func TestRunEndsADeadlock(t *testing.T) {
	mpitest.EachOf(t, 2, builds(t), func(t *testing.T, c mpitest.Config) {
		job := startRun(t, c, "--hang-after 500ms", 3, c.Compile(t, ringSource))
		wantRing(t, job.outcome(120, snapshot.Deadlock), 3)
		wantText(t, job.Stderr.String(), "DEADLOCK", "ending the job")
		if left := job.Processes(); len(left) > 0 || strings.Contains(job.Stdout.String(), "DEADLOCK") {
			t.Errorf("processes %v are left; stdout: %s", left, &job.Stdout)
		}
	})
}

func TestRunKeepsADeadlockForWatchToEnd(t *testing.T) {
	c := anyBuild(t)
	job := startRun(t, c, "--hang-after 500ms --keep", 2, c.Compile(t, ringSource))
	rank := strconv.Itoa(job.outcome(120, snapshot.Deadlock).Jobs[0].Ranks[0].PID)
	watch := supervise(t, c.Env(), "watch", "--hang-after", "300ms", "--kill", rank)
	wantRing(t, watch.outcome(120, snapshot.Deadlock), 2)
	if left := job.Processes(); len(left) > 0 {
		t.Errorf("processes %v are left", left)
	}
}

func TestRunPassesThrough(t *testing.T) {
	c := anyBuild(t)
	exe := c.Compile(t, failSource)
	t.Run("status", func(t *testing.T) {
		if s := startRun(t, c, "", 2, exe, "status").outcome(7, snapshot.Finished); *s.ExitStatus != 7 || s.Jobs[0].Size != 2 || s.Jobs[0].MPI == "" {
			t.Errorf("exit status %d, job %+v", *s.ExitStatus, s.Jobs[0])
		}
	})
	t.Run("input", func(t *testing.T) {
		job := mpitest.Start(t, c.Env(), slices.Concat([]string{script(t, `echo hello | "$@"`), mpitest.Binary(t), "run"}, c.Command(2, exe, "echo"))...)
		if code := job.Wait(); code != 0 || !strings.Contains(job.Stdout.String(), "echo hello") || strings.Contains(job.Stderr.String(), "pdbg") {
			t.Errorf("exit code %d\nstdout: %s\nstderr: %s", code, &job.Stdout, &job.Stderr)
		}
	})
	t.Run("a handled fault", func(t *testing.T) {
		job := startRun(t, c, "--json", 2, exe, "recover")
		job.outcome(0, snapshot.Finished)
		wantSchema(t, job.Stdout.String())
	})
	t.Run("no MPI", func(t *testing.T) {
		supervise(t, os.Environ(), "run", "sh", "-c", "exit 9").outcome(9, snapshot.Finished)
	})
	t.Run("an early exit", func(t *testing.T) {
		job := startRun(t, c, "", 2, exe, "exit")
		wantFinding(t, job.outcome(3, snapshot.Finished), snapshot.MissingParticipant, 1)
		wantText(t, job.Stderr.String(), "without calling MPI_Finalize", fmt.Sprint("fail.c:", mpitest.Line(t, failSource, "exits")))
	})
}

func TestRunReportsAStall(t *testing.T) {
	c := anyBuild(t)
	exe := c.Compile(t, failSource)
	t.Run("and goes on", func(t *testing.T) {
		job := startRun(t, c, "--hang-after 500ms", 2, exe, "sleep")
		job.Until("the report", func() bool { return strings.Contains(job.Stderr.String(), "the job goes on") })
		// Another pdbg gets its look through this one.
		s := job.Dump()
		wantFinding(t, s, snapshot.Straggler, 1)
		wantCall(t, s.Jobs[0].Ranks[0].Call, "MPI_Recv", failSource, "waits")
		if r := s.Jobs[0].Ranks[0]; r.Error != "" || !traced(r.PID) {
			t.Errorf("traced: %v, error: %s", traced(r.PID), r.Error)
		}
		touch(t, job.Job, "wake")
		job.outcome(0, snapshot.Finished)
	})
	t.Run("until the time-out", func(t *testing.T) {
		job := startRun(t, c, "--timeout 3s", 2, exe, "sleep")
		wantFinding(t, job.outcome(121, snapshot.Stalled), snapshot.Straggler, 1)
		if left := job.Processes(); len(left) > 0 {
			t.Errorf("processes %v are left", left)
		}
	})
}

func TestSignalsTakeASnapshotFirst(t *testing.T) {
	c := anyBuild(t)
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1} {
		t.Run(sig.String(), func(t *testing.T) {
			job := startRun(t, c, "--hang-after 1h", 2, c.Compile(t, failSource), "sleep")
			job.Await("ready", 2)
			mpitest.Must(t, job.Cmd.Process.Signal(sig))
			s := job.outcome(-1, snapshot.Stalled)
			wantFinding(t, s, snapshot.Straggler, 1)
			if code := job.Wait(); code == 0 || code != *s.ExitStatus {
				t.Errorf("exit code %d, the job's %d", code, *s.ExitStatus)
			}
		})
	}
}

func TestKillingRunLeavesTheJob(t *testing.T) {
	c := anyBuild(t)
	job := startRun(t, c, "", 2, c.Compile(t, failSource), "sleep")
	rank := pidOf(t, job.Job, 0)
	job.Until("the rank to be traced", func() bool { return traced(rank) })
	mpitest.Must(t, job.Cmd.Process.Kill())
	job.Wait()
	wantFinding(t, mpitest.Pdbg(t, "dump", "--json", strconv.Itoa(rank)).Snapshot(t), snapshot.Straggler, 1)
}

func TestRunWithoutALauncher(t *testing.T) {
	c := anyBuild(t)
	job := supervise(t, c.Env(), "run", "--hang-after", "500ms", "--timeout", "30s", c.Compile(t, ringSource))
	wantCall(t, job.outcome(120, snapshot.Deadlock).Jobs[0].Ranks[0].Call, "MPI_Ssend", ringSource, "hangs")
}
