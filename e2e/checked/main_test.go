// Package checked runs jobs under `pdbg run --check` beside other libraries, and where
// the tracing library reaches only some ranks.
package checked

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

const reduceSource = "checked/reduce.c"

func openMPIs(t *testing.T) []mpitest.Config { return mpitest.Configs(t, mpitest.OpenMPI, "ob1") }
func mpichs(t *testing.T) []mpitest.Config   { return mpitest.Configs(t, mpitest.MPICH, "shm") }

func configs(t *testing.T) []mpitest.Config {
	if !mpitest.Has(mpitest.MPICH) {
		return openMPIs(t)
	}
	return slices.Concat(openMPIs(t), mpichs(t))
}

// outcome is what a run of pdbg gave.
type outcome struct {
	mpitest.Result
	saved string
}

// run runs a command under `pdbg run`. Settings are added to its environment.
func run(t *testing.T, c mpitest.Config, flags, settings, command []string) outcome {
	t.Helper()
	saved := filepath.Join(t.TempDir(), "saved.json")
	env := slices.Concat(c.Env(), []string{"XDG_CACHE_HOME=" + mpitest.Cache()}, settings)
	pdbg := []string{mpitest.Binary(t), "run", "-o", saved, "--mpicc", c.Tool("mpicc")}
	job := mpitest.Start(t, env, slices.Concat(pdbg, flags, []string{"--"}, command)...)
	code := job.Wait()
	return outcome{mpitest.Result{Code: code, Stdout: job.Stdout.String(), Stderr: job.Stderr.String()}, saved}
}

func check(t *testing.T, c mpitest.Config, command []string, settings ...string) outcome {
	t.Helper()
	return run(t, c, []string{"--check"}, settings, command)
}

func (o outcome) wantPrinted(t *testing.T, text string, times int) {
	t.Helper()
	if strings.Count(o.Stdout, text) != times {
		t.Errorf("want %q %d times in:\n%s%s", text, times, o.Stdout, o.Stderr)
	}
}

func (o outcome) wantSuccess(t *testing.T) {
	t.Helper()
	if o.Code != 0 || strings.Contains(o.Stderr, "Warning") {
		t.Errorf("a correct job exited %d:\n%s", o.Code, o.Stderr)
	}
}

// wantFinding returns the one finding that the job must have failed with.
func (o outcome) wantFinding(t *testing.T, kind snapshot.Kind) snapshot.Finding {
	t.Helper()
	s, err := snapshot.Load(o.saved)
	if err != nil || o.Code != 123 || len(s.Findings) != 1 || s.Findings[0].Kind != kind {
		t.Fatalf("want exit code 123 and one finding, %s; got %d (%v):\n%s", kind, o.Code, err, o.Stderr)
	}
	return s.Findings[0]
}

// wantFault checks that the checks ran, by the fault that they found in a source.
func (o outcome) wantFault(t *testing.T, source string) {
	t.Helper()
	e := o.wantFinding(t, snapshot.CollectiveMismatch).Evidence[0]
	if e.File != filepath.Base(source) || e.Line != mpitest.Line(t, source, "FAULT") {
		t.Errorf("the fault is placed at %s:%d:\n%s", e.File, e.Line, o.Stderr)
	}
}

func (o outcome) wantUnchecked(t *testing.T, says string) {
	t.Helper()
	if f := o.wantFinding(t, snapshot.Unchecked); !strings.Contains(f.Summary, says) || !strings.Contains(o.Stderr, says) {
		t.Errorf("%q is missing from %q, or from:\n%s", says, f.Summary, o.Stderr)
	}
}

func script(t *testing.T, body string) string {
	path := filepath.Join(t.TempDir(), "script")
	mpitest.Must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755))
	return path
}
