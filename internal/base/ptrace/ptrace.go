// Package ptrace holds every ptrace call that pdbg makes, and what the kernel reports to a
// tracer. It has no policy: looks, the watch and run control each decide what to stop and when.
//
// The kernel takes requests about a thread only from the thread that seized it, so a
// caller must stay locked to that one. Most requests fail only if the tracee was killed.
package ptrace

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
)

// Options choose the events at which a seized thread stops.
type Options uintptr

// The options. A thread or process that starts under one of them is traced from birth.
const (
	TraceClone Options = unix.PTRACE_O_TRACECLONE
	TraceForks Options = unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACEVFORKDONE
	TraceExec  Options = unix.PTRACE_O_TRACEEXEC
	TraceExit  Options = unix.PTRACE_O_TRACEEXIT
)

// Seize starts to trace a thread, without stopping it. It blocks while the process is in exec, and
// the exec waits until its tracers have reaped the other threads: see Reaper.
func Seize(tid int, options Options) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(tid), 0, uintptr(options), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// SeizeAll seizes each thread of a process, the main one first, and returns them. The options
// must include TraceClone. A thread that starts meanwhile may be traced and yet not be in the list.
func SeizeAll(pid int, options Options) (seized []int, err error) {
	if err := Seize(pid, options); err != nil {
		return nil, err
	}
	reaper := NewReaper(pid)
	defer reaper.Stop()
	seized = []int{pid}
	tried := map[int]bool{pid: true}
	// Go round again after each success: that thread may have started another just before.
	for before := 0; before < len(seized); {
		before = len(seized)
		tids, err := procfs.IDs(procfs.Path(pid, "task"))
		if err != nil {
			return nil, err
		}
		for _, tid := range tids {
			// A thread that cannot be seized has ended, or is traced already.
			if !tried[tid] && Seize(tid, options) == nil {
				seized = append(seized, tid)
				reaper.Add(tid)
			}
			tried[tid] = true
		}
	}
	return seized, nil
}

// Interrupt asks a seized thread to stop. It then reports EventStop.
func Interrupt(tid int) error { return unix.PtraceInterrupt(tid) }

// Continue lets a stopped thread go on, with a signal unless that is 0.
func Continue(tid int, sig unix.Signal) error { return unix.PtraceCont(tid, int(sig)) }

// Step is Continue for one instruction.
func Step(tid int, sig unix.Signal) error { return request(unix.PTRACE_SINGLESTEP, tid, uintptr(sig)) }

// Listen leaves a thread that job control has stopped to wait for SIGCONT, as it would untraced.
func Listen(tid int) error { return request(unix.PTRACE_LISTEN, tid, 0) }

// Detach is Continue, and ends the tracing.
func Detach(tid int, sig unix.Signal) error { return request(unix.PTRACE_DETACH, tid, uintptr(sig)) }

// NewTask returns the thread or process that a thread, stopped at that event, has started.
func NewTask(tid int) (int, error) {
	message, err := unix.PtraceGetEventMsg(tid)
	return int(message), err
}

// ExitStatus returns the status with which a thread that is stopped at EventExit will end.
func ExitStatus(tid int) (unix.WaitStatus, error) {
	message, err := unix.PtraceGetEventMsg(tid)
	return unix.WaitStatus(message), err
}

// request and requestWith make the calls that x/sys/unix lacks, or has without their data.
func request(kind, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(kind), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func requestWith(kind, tid int, addr uintptr, data unsafe.Pointer) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(kind), uintptr(tid), addr, uintptr(data), 0, 0); errno != 0 {
		return errno
	}
	return nil
}
