package attach

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
)

// This file learns how a process has ended, without being its parent or its tracer.

// exitPoll is the pause between two questions to a kernel that has no pidfd, as before Linux 5.3.
const exitPoll = 50 * time.Millisecond

// Exit waits for a process to end.
type Exit struct {
	process procfs.Lifetime
	// pidfd is nil if the kernel has none.
	pidfd *os.File
	quit  chan struct{}
}

// AwaitExit calls onExit once the process is gone, unless the result is closed before.
// Unless KeepsExitStatus, the status shows only until the parent has waited, and known may be false.
func AwaitExit(process procfs.Lifetime, onExit func(d Death, known bool)) *Exit {
	e := &Exit{process: process, quit: make(chan struct{})}
	if fd, err := unix.PidfdOpen(process.PID, 0); err == nil {
		_ = unix.SetNonblock(fd, true) // so that Go waits for it with no thread
		e.pidfd = os.NewFile(uintptr(fd), "pidfd")
		if _, same := process.Stat(); !same { // it is gone, and another process may have the id
			e.pidfd.Close()
			e.pidfd = nil
		}
	}
	go func() {
		if !e.await() {
			return
		}
		at := time.Now()
		status, known := e.status()
		d := deathOf(status)
		d.Time = at
		onExit(d, known)
	}()
	return e
}

// Close ends the wait. Call it once.
func (e *Exit) Close() {
	close(e.quit)
	if e.pidfd != nil {
		e.pidfd.Close()
	}
}

func deathOf(status unix.WaitStatus) Death {
	if status.Signaled() {
		return Death{Signal: status.Signal()}
	}
	return Death{Code: status.ExitStatus()}
}

// await reports whether the process ended before Close.
func (e *Exit) await() bool {
	if e.pidfd != nil {
		conn, _ := e.pidfd.SyscallConn() // it fails only for a nil file
		return conn.Read(func(uintptr) bool { return !e.process.Alive() }) == nil
	}
	for e.process.Alive() {
		select {
		case <-e.quit:
			return false
		case <-time.After(exitPoll):
		}
	}
	return true
}

func (e *Exit) status() (status unix.WaitStatus, known bool) {
	if stat, same := e.process.Stat(); same {
		return stat.Status, true
	}
	if e.pidfd == nil || !KeepsExitStatus() {
		return 0, false
	}
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	conn, _ := e.pidfd.SyscallConn()
	_ = conn.Control(func(fd uintptr) { // it fails once the wait is closed
		known = unix.IoctlPidfdInfo(int(fd), &info) == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0
	})
	return unix.WaitStatus(info.Exit_code), known
}

// KeepsExitStatus reports whether the kernel tells a process's status after its parent
// has waited for it, as Linux does from 6.15 on.
func KeepsExitStatus() bool {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name)                                                               // it cannot fail
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor) // else it counts as old
	return major > 6 || (major == 6 && minor >= 15)
}
