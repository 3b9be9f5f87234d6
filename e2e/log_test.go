package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestLog(t *testing.T) {
	job := startRing(t, anyBuild(t), 2)
	file := filepath.Join(t.TempDir(), "log")
	// This node cannot be reached, and the command that tries says something hostile.
	rsh := script(t, `printf 'no route\033[2J' >&2; exit 255`)
	result := mpitest.Pdbg(t, "--log", file, "dump", "--once", "--hosts", "elsewhere", "--rsh", rsh, job.PID())
	log, err := os.ReadFile(file)
	mpitest.Must(t, err)
	wantText(t, string(log), "asked the launcher for its ranks", "found a job", `msg="an agent did not start" node=elsewhere`, `no route\x1b[2J`, "looked at a rank")
	if result.Stderr != "" || strings.Contains(string(log), "\x1b") {
		t.Errorf("stderr: %s\nlog: %q", result.Stderr, log)
	}
	if silent := mpitest.Pdbg(t, "dump", "--once", job.PID()); silent.Stderr != "" {
		t.Errorf("without --log: %s", silent.Stderr)
	}
	wantExit(t, mpitest.Pdbg(t, "version", "--log", "/nonexistent/log"), 2, "cannot write the log")
}

func TestRunSaysThatItSeesNoRank(t *testing.T) {
	t.Run("and no launcher", func(t *testing.T) {
		job := supervise(t, os.Environ(), "run", "--timeout", "1s", "sleep", "600")
		job.outcome(143, snapshot.Running)
		early, report, _ := strings.Cut(job.Stderr.String(), "RUNNING")
		wantText(t, early, "no rank has been found", "sleep (pid ")
		wantText(t, report, "No rank was found", "ending the job")
		if strings.Contains(report, "exited by itself") {
			t.Errorf("the report is:\n%s", report)
		}
	})
	t.Run("under an unknown launcher", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		c := anyBuild(t)
		job := supervise(t, c.Env(), "run", "--timeout", "2s", script(t, c.Compile(t, sensitiveSource, "-pthread")+" nothing; exit"))
		job.outcome(143, snapshot.Running)
		wantText(t, job.Stderr.String(), "sensitive (pid ", "has loaded MPI, but")
	})
}
