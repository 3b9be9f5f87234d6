// Package launch starts a job's command as the shell would have, waits for it
// and passes signals on to it.
package launch

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// Command is a command to start, with its environment and its streams.
type Command struct {
	Argv, Env []string
	// Stdin may be nil, for no input.
	Stdin          io.Reader
	Stdout, Stderr *os.File
}

// Process is a command that has been started.
type Process struct {
	name string
	cmd  *exec.Cmd
	done chan struct{}
}

// Start starts the command, with the ignored and blocked signals that pdbg
// itself was started with.
func (c Command) Start() (*Process, error) {
	path, err := exec.LookPath(c.Argv[0])
	if errors.Is(err, exec.ErrDot) {
		err = nil // the user's PATH says so, and a shell would obey
	}
	cmd := &exec.Cmd{Path: path, Args: c.Argv, Env: c.Env, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr}
	if err == nil {
		inheritedSignals().restoreIn(cmd)
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the job: %w; check the command after --, and that your MPI is on PATH", err)
	}
	// The arguments may hold secrets, and are not logged.
	slog.Debug("started a command", "path", path, "pid", cmd.Process.Pid)
	p := &Process{name: c.Argv[0], cmd: cmd, done: make(chan struct{})}
	go func() {
		AwaitExit(p.PID())
		_ = cmd.Wait() // the status is in ProcessState
		slog.Debug("the command ended", "pid", p.PID(), "status", cmd.ProcessState.String())
		close(p.done)
	}()
	return p, nil
}

// AwaitExit returns when a process has exited. Waiting for a child would also
// return at each of its stops, if it is itself a rank that this process traces.
func AwaitExit(pid int) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err == nil {
		defer unix.Close(fd)
		for {
			_, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
			if !errors.Is(err, unix.EINTR) {
				return
			}
		}
	}
	for { // Linux before 5.3 has no pidfd
		stat, err := procfs.ReadStat(procfs.Path(pid, "stat"))
		if err != nil || stat.State() == snapshot.StateExited {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Name returns the first word of the command.
func (p *Process) Name() string { return p.name }

// Done is closed when the process has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// EndsWithin waits for the process's exit for up to d, and reports whether it came.
func (p *Process) EndsWithin(d time.Duration) bool {
	select {
	case <-p.done:
	case <-time.After(d):
	}
	return p.Ended()
}

// Ended reports whether the process has exited.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Status returns the exit status of a process that has ended, as a shell would
// give it, and the signal that ended it, if one did.
func (p *Process) Status() (int, syscall.Signal) {
	status := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + int(status.Signal()), status.Signal()
	}
	return status.ExitStatus(), 0
}
