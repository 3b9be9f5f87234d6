package mpitest

import (
	"os"
	"path/filepath"
	"testing"
)

// WantScreens has start run pdbg with arguments in a terminal, and quits once
// that shows a deadlock. The command must be able to see dir.
func WantScreens(t testing.TB, start func(argv ...string) *Job, dir, args string) {
	t.Helper()
	quit := filepath.Join(dir, "quit")
	job := start("sh", "-c", `(until [ -e "$0" ]; do sleep 0.1; done; echo q) | TERM=xterm SHELL=/bin/sh script -qec "$1" /dev/null`, quit, Binary(t)+" "+args)
	job.Await("DEADLOCK", 1)
	Must(t, os.WriteFile(quit, nil, 0o644))
	if job.Wait() != 0 {
		t.Errorf("%s exited %d", args, job.Wait())
	}
	Must(t, os.Remove(quit))
}
