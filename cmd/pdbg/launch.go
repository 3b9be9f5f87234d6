package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// launch is the command that run started.
type launch struct {
	cmd  *exec.Cmd
	done chan struct{}
}

func startLaunch(argv, env []string, stdout *os.File) (*launch, error) {
	return startRedirected(argv, env, os.Stdin, stdout, os.Stderr)
}

func startRedirected(argv, env []string, stdin io.Reader, stdout, stderr *os.File) (*launch, error) {
	l := &launch{cmd: exec.Command(argv[0], argv[1:]...), done: make(chan struct{})}
	l.cmd.Stdin, l.cmd.Stdout, l.cmd.Stderr, l.cmd.Env = stdin, stdout, stderr, env
	if errors.Is(l.cmd.Err, exec.ErrDot) {
		l.cmd.Err = nil // the user's PATH says so, and a shell would obey
	}
	if err := l.cmd.Start(); err != nil {
		return nil, usagef("cannot start the job: %w; check the command after --, and that your MPI is on PATH", err)
	}
	go func() {
		awaitExit(l.cmd.Process.Pid)
		_ = l.cmd.Wait() // the status is in ProcessState
		close(l.done)
	}()
	return l, nil
}

// awaitExit returns when a process has exited. Waiting for a child would also
// return at each of its stops, if it is itself a rank that this process traces.
func awaitExit(pid int) {
	if fd, err := unix.PidfdOpen(pid, 0); err == nil {
		defer unix.Close(fd)
		for {
			if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
				return
			}
		}
	}
	for { // before Linux 5.3
		if stat, err := procfs.ReadStat(procfs.Path(pid, "stat")); err != nil || stat.State() == snapshot.StateExited {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (l *launch) endsWithin(d time.Duration) bool {
	select {
	case <-l.done:
	case <-time.After(d):
	}
	return l.ended()
}

func (l *launch) ended() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

// status returns the exit status as a shell would give it, and the signal.
func (l *launch) status() (int, syscall.Signal) {
	if ws := l.cmd.ProcessState.Sys().(syscall.WaitStatus); ws.Signaled() {
		return 128 + int(ws.Signal()), ws.Signal()
	}
	return l.cmd.ProcessState.ExitCode(), 0
}

// forward passes a signal on. The terminal sends Ctrl-C to the launcher too,
// and a second one would make that skip its clean-up.
func (l *launch) forward(sig os.Signal) {
	if (sig == unix.SIGINT || sig == unix.SIGQUIT) && inForeground() && l.endsWithin(2*time.Second) {
		return
	}
	_ = l.cmd.Process.Signal(sig) // it may have ended
}

func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}
