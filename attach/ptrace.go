package attach

import (
	"errors"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// onTracerThread runs trace on a thread that ends afterwards. The kernel then
// detaches whatever that thread still traces, stopped or not.
func onTracerThread(trace func()) {
	ended := make(chan int)
	go func() {
		runtime.LockOSThread()
		tid := unix.Gettid()
		if _, err := peek(0); err == nil || tid == os.Getpid() {
			// This thread will not do. If it has children, waitid would mix their exits
			// up with those of tracees; if it is the main thread, Go never ends it.
			// It stays locked, so that the next try gets another thread.
			onTracerThread(trace)
			runtime.UnlockOSThread()
			ended <- 0
			return
		}
		trace()
		ended <- tid
	}()
	// Wait until the thread is gone: if pdbg were suspended before, it would stay the tracer.
	for tid := <-ended; tid != 0 && unix.Tgkill(os.Getpid(), tid, 0) == nil; {
		time.Sleep(50 * time.Microsecond)
	}
}

func ptrace(request, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func ptraceInto(request, tid int, addr uintptr, into unsafe.Pointer) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), addr, uintptr(into), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func getRegisterSet(tid int, set uintptr, into unsafe.Pointer, size int) error {
	iov := unix.Iovec{Base: (*byte)(into), Len: uint64(size)}
	return ptraceInto(unix.PTRACE_GETREGSET, tid, set, unsafe.Pointer(&iov))
}

func getRegisters(tid int) (registers, error) {
	const ntPRStatus = 1
	raw := make([]byte, 8*kernelRegisters)
	if err := getRegisterSet(tid, ntPRStatus, unsafe.Pointer(&raw[0]), len(raw)); err != nil {
		return registers{}, err
	}
	return decodeRegisters(raw), nil
}

// siginfo is the kernel's siginfo_t. For a fault, pid and uid together are
// the address.
type siginfo struct {
	signal, _, code, _ int32
	pid, uid           uint32
	status             int32
	_                  [100]byte
}

// stop is why a traced thread is stopped.
type stop struct {
	signal unix.Signal
	// event is 0 when signal is about to be delivered.
	event int
}

// pending returns the signal that the thread must get when it goes on.
func (s stop) pending() uintptr {
	if s.event != 0 {
		return 0
	}
	return uintptr(s.signal)
}

// jobControl reports whether the process is stopped by a signal like SIGSTOP.
func (s stop) jobControl() bool {
	return s.event == unix.PTRACE_EVENT_STOP && s.signal != unix.SIGTRAP
}

// report is what waitid says about a thread.
type report struct {
	tid int
	// stopped is unset when the thread is dead.
	stopped bool
	stop    stop
	// status is how a dead thread ended.
	status unix.WaitStatus
}

// peek returns the stop or exit of one traced thread, or of any if tid is 0; the tid in
// it is 0 if there is none. A stop is left unreaped, so that its signal is
// still delivered if this process dies.
func peek(tid int) (report, error) {
	const cldExited, cldTrapped = 1, 4
	which := unix.P_PID
	if tid == 0 {
		which = unix.P_ALL
	}
	for {
		var info siginfo
		err := unix.Waitid(which, tid, (*unix.Siginfo)(unsafe.Pointer(&info)),
			unix.WEXITED|unix.WSTOPPED|unix.WNOHANG|unix.WNOWAIT|unix.WALL|unix.WNOTHREAD, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		r := report{int(info.pid), info.code == cldTrapped, stop{unix.Signal(info.status & 0xff), int(info.status >> 8)}, unix.WaitStatus(info.status)}
		if info.code == cldExited {
			r.status <<= 8
		}
		return r, err
	}
}

// reap takes a report of one kind, WSTOPPED or WEXITED, off the kernel's list.
// A stopped process may be killed meanwhile, and its status is its parent's.
func reap(tid, kind int) {
	_ = unix.Waitid(unix.P_PID, tid, new(unix.Siginfo), kind|unix.WNOHANG|unix.WALL|unix.WNOTHREAD, nil) // it was just seen
}
