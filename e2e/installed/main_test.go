// Package installed tests pdbg on programs that the user has not built, or has built wrongly.
package installed

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// openMPI is the one that Debian's applications are built with.
func openMPI(t testing.TB) mpitest.Config {
	c := mpitest.Config{Build: mpitest.NewBuild("openmpi-system"), Engine: "ob1"}
	c.Need(t)
	return c
}

// startRun starts a command under `pdbg run`, after some words.
func startRun(t *testing.T, env, before, command []string) *mpitest.Job {
	return mpitest.Start(t, env, slices.Concat(before, []string{mpitest.Binary(t), "run", "-o", "out.json", "--"}, command)...)
}

// outcome returns the snapshot of a job from startRun, and its file.
func outcome(t *testing.T, job *mpitest.Job) (*snapshot.Snapshot, string) {
	t.Helper()
	job.Wait()
	file := filepath.Join(job.Cmd.Dir, "out.json")
	s, err := snapshot.Load(file)
	if err != nil {
		t.Fatalf("%v\n%s", err, &job.Stderr)
	}
	return s, file
}

// textOf returns all the words of the first of some findings, which must be of a kind.
func textOf(t *testing.T, findings []snapshot.Finding, kind snapshot.Kind) string {
	t.Helper()
	if len(findings) == 0 || findings[0].Kind != kind {
		t.Fatalf("want %s first, got %+v", kind, findings)
	}
	lines := []string{findings[0].Summary}
	for _, e := range findings[0].Evidence {
		lines = append(append(lines, e.Text), e.Details...)
	}
	return strings.Join(append(lines, findings[0].Advice), "\n")
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.3000s", part, text)
		}
	}
}

func wantNotIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.3000s", part, text)
		}
	}
}
