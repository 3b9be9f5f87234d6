package ptrace

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Event is what a thread has stopped at.
type Event int

// The events that callers tell apart. The others are those of clone and fork.
const (
	// EventSignal comes before a signal is delivered.
	EventSignal Event = 0
	// EventStop follows Interrupt, a thread's birth, or a signal like SIGSTOP.
	EventStop      Event = unix.PTRACE_EVENT_STOP
	EventExit      Event = unix.PTRACE_EVENT_EXIT
	EventExec      Event = unix.PTRACE_EVENT_EXEC
	EventVfork     Event = unix.PTRACE_EVENT_VFORK
	EventVforkDone Event = unix.PTRACE_EVENT_VFORK_DONE
)

// Stop is why a traced thread is stopped.
type Stop struct {
	Signal unix.Signal
	Event  Event
}

// Pending returns the signal that the thread must get when it goes on, or 0.
func (s Stop) Pending() unix.Signal {
	if s.Event != EventSignal {
		return 0
	}
	return s.Signal
}

// JobControl reports whether the process is stopped by a signal like SIGSTOP.
func (s Stop) JobControl() bool { return s.Event == EventStop && s.Signal != unix.SIGTRAP }

// Report says that a thread has stopped or died.
type Report struct {
	// TID is 0 if there was nothing to report.
	TID int
	// Stopped is unset when the thread is dead.
	Stopped bool
	Stop    Stop
	// Status is how a dead thread ended.
	Status unix.WaitStatus
}

// Any stands for all the threads that the calling thread traces.
const Any = 0

// waitFlags take in threads as well as processes, but only those of the calling thread.
const waitFlags = unix.WALL | unix.WNOTHREAD

// The codes of a report.
const cldExited, cldTrapped = 1, 4

// Peek returns a report at once, and leaves it on the kernel's list. If the tracer dies,
// the thread so still gets the signal at which it has stopped.
func Peek(tid int) (Report, error) {
	which := unix.P_PID
	if tid == Any {
		which = unix.P_ALL
	}
	for {
		var info Siginfo
		err := unix.Waitid(which, tid, (*unix.Siginfo)(unsafe.Pointer(&info)), unix.WEXITED|unix.WSTOPPED|unix.WNOHANG|unix.WNOWAIT|waitFlags, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		r := Report{
			TID:     info.Sender(),
			Stopped: info.Code == cldTrapped,
			Stop:    Stop{unix.Signal(info.status & 0xff), Event(info.status >> 8)},
			Status:  unix.WaitStatus(info.status),
		}
		if info.Code == cldExited {
			r.Status <<= 8
		}
		return r, err
	}
}

// ReapStop takes a stop that Peek has shown off the list. It leaves an exit: a stopped
// process may be killed meanwhile, and its status is its parent's.
func ReapStop(tid int) { reap(tid, unix.WSTOPPED) }

// ReapExit takes an exit that Peek has shown off the list.
func ReapExit(tid int) { reap(tid, unix.WEXITED) }

func reap(tid, kind int) {
	_ = unix.Waitid(unix.P_PID, tid, new(unix.Siginfo), kind|unix.WNOHANG|waitFlags, nil) // it was just seen
}

// Wait blocks for a report, and takes it off the list. If the tracer then dies, the thread
// does not get its signal, which is right for the SIGTRAP of a breakpoint. A signal to the
// tracer may end the wait with EINTR.
func Wait(tid int) (Report, error) { return wait(tid, 0) }

// Poll is Wait, but returns at once.
func Poll(tid int) (Report, error) { return wait(tid, unix.WNOHANG) }

func wait(tid, flags int) (Report, error) {
	if tid == Any {
		tid = -1
	}
	var status unix.WaitStatus
	got, err := unix.Wait4(tid, &status, flags|waitFlags, nil)
	if got <= 0 {
		return Report{}, err
	}
	return Report{TID: got, Stopped: status.Stopped(), Stop: Stop{status.StopSignal(), Event(status >> 16)}, Status: status}, nil
}
