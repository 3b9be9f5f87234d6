package agent

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// TestCloseDoesNotWaitForAgents closes a session whose agent never starts. The
// launcher is a script that looks as Hydra does while it logs in to a node.
func TestCloseDoesNotWaitForAgents(t *testing.T) {
	dir := t.TempDir()
	write := func(name, body string) string {
		path := filepath.Join(dir, name)
		mpitest.Must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755))
		return path
	}
	login := write("ssh", "sleep 600")
	launcher := exec.Command(write("mpiexec", login+" elsewhere hydra_pmi_proxy --control-port here:1 --pgid 0; exit"))
	launcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	mpitest.Must(t, launcher.Start())
	defer func() {
		_ = syscall.Kill(-launcher.Process.Pid, syscall.SIGKILL)
		_ = launcher.Wait()
	}()

	started := filepath.Join(dir, "started")
	session := Follow(launcher.Process.Pid, Options{Rsh: []string{write("rsh", "touch "+started+"; exec sleep 600")}, NodeTimeout: time.Hour})
	closed := make(chan struct{})
	go func() {
		for t.Context().Err() == nil && syscall.Access(started, 0) != nil {
			time.Sleep(10 * time.Millisecond)
		}
		session.Close()
		close(closed)
	}()
	done := make(chan struct{})
	go func() {
		defer close(done)
		for t.Context().Err() == nil && syscall.Access(started, 0) != nil {
			_, _ = session.Pulse(t.Context())
		}
		<-closed
	}()
	select {
	case <-done:
	case <-time.After(mpitest.Timeout):
		t.Fatal("Close and Pulse still wait for the agent")
	}
}
