package mpitest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/pdbg/pdbg/snapshot"
)

// binary is the pdbg under test, and the folder to remove afterwards.
var binary struct {
	once sync.Once
	dir  string
	err  error
}

// Main runs the tests of a package that uses Binary. Call it from TestMain.
func Main(m *testing.M) {
	m.Run()
	if binary.dir != "" {
		_ = os.RemoveAll(binary.dir)
	}
}

// Binary returns the path of pdbg: PDBG_TEST_BINARY, or else one that is built
// from the source tree.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("PDBG_TEST_BINARY"); path != "" {
		return path
	}
	binary.once.Do(func() {
		binary.dir, binary.err = os.MkdirTemp("", "pdbg-bin")
		if binary.err != nil {
			return
		}
		_ = os.Chmod(binary.dir, 0o755) // some tests run it as another user
		cmd := exec.Command("go", "build", "-o", binary.dir, "./cmd/pdbg")
		cmd.Dir = Root()
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			binary.err = fmt.Errorf("building pdbg: %w\n%s", err, out)
		}
	})
	if binary.err != nil {
		t.Fatal(binary.err)
	}
	return filepath.Join(binary.dir, "pdbg")
}

// Result is what a run of pdbg gave.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Pdbg runs pdbg to its end.
func Pdbg(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, exec.Command(Binary(t), args...))
}

// Run runs a command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Snapshot parses what a run with --json printed.
func (r Result) Snapshot(t testing.TB) *snapshot.Snapshot {
	t.Helper()
	var s snapshot.Snapshot
	if err := json.Unmarshal([]byte(r.Stdout), &s); err != nil {
		t.Fatalf("pdbg exited %d with no snapshot (%v)\nstdout: %.2000s\nstderr: %s", r.Code, err, r.Stdout, r.Stderr)
	}
	return &s
}

// Dump runs `pdbg dump --json` on the job.
func (j *Job) Dump(flags ...string) *snapshot.Snapshot {
	j.t.Helper()
	return Pdbg(j.t, append([]string{"dump", "--json", j.PID()}, flags...)...).Snapshot(j.t)
}
