package debugger

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const globals = "debug/globals.c"

// startGlobals builds globals.c as a Makefile would, with relative paths, and starts it.
func startGlobals(t *testing.T, compiler, level string) *mpitest.Job {
	c, program := openMPI(t), filepath.Join(t.TempDir(), "globals")
	cmd := exec.Command(c.Tool("mpicc"), "-gdwarf-5", level, "-Wall", "-Wextra", "-Werror", globals, "debug/elsewhere.c", "-o", program)
	cmd.Dir, cmd.Env = mpitest.Source(""), append(c.Env(), "OMPI_CC="+compiler, "PWD="+mpitest.Source(""))
	if r := mpitest.Run(t, cmd); r.Code != 0 {
		t.Fatal(r.Stderr)
	}
	job := c.Start(t, 1, program)
	job.Await("ready", 1)
	return job
}

func TestRelativeSourcePathsStartAtTheCompilersFolder(t *testing.T) {
	job, want := startGlobals(t, "gcc", "-O0"), mpitest.Source(globals)
	seen := job.Dump("--once").Jobs[0]
	if frames := seen.Frames(&seen.Ranks[0].Threads[0]); !slices.ContainsFunc(frames, func(f snapshot.Frame) bool { return f.File == want }) {
		t.Errorf("no frame is in %s: %+v", want, frames)
	}
	place := placeOf(t, globals, "WAIT")
	script(t, job, "break "+mpitest.Source("debug/"+place), "continue => "+place, "list => usleep(1000)", "delete", "break debug/"+place, "continue => "+place)
	finish(t, job, 1)
}

func TestClangsGlobalVariables(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.NeedPrograms(t, "clang")
	for _, level := range []string{"-O0", "-O2"} {
		job := startGlobals(t, "clang", level)
		script(t, job, "halt", "print counter => 42", "print table => {1.5, 2.5, 3.5}", "print hidden => 7", "print calls => 5", "print elsewhere => 13")
		finish(t, job, 1)
	}
}
