package ptrace

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// FatalSignals are those that a crash ends in.
var FatalSignals = []unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGABRT}

// IsFatal reports whether a signal is one of FatalSignals.
func IsFatal(sig unix.Signal) bool { return slices.Contains(FatalSignals, sig) }

// Siginfo is the kernel's siginfo_t.
type Siginfo struct {
	// Code is above 0 if the kernel raised the signal, as for a fault.
	Signal, _, Code, _ int32
	// Detail is the address of a fault, or else the sender's pid and uid.
	Detail uint64
	status int32
	_      [100]byte
}

// Sender returns the pid in Detail.
func (s *Siginfo) Sender() int { return int(uint32(s.Detail)) }

// SignalInfo describes the signal at which a thread has stopped.
func SignalInfo(tid int) (info Siginfo, err error) {
	err = requestWith(unix.PTRACE_GETSIGINFO, tid, 0, unsafe.Pointer(&info))
	return info, err
}

// HasQueued reports whether a stopped thread has yet to report a signal for which wanted holds.
func HasQueued(tid int, wanted func(Siginfo) bool) bool {
	var queue [8]Siginfo
	for at := uint64(0); ; at += uint64(len(queue)) {
		which := struct {
			offset       uint64
			flags, count int32
		}{at, 0, int32(len(queue))}
		n, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_PEEKSIGINFO, uintptr(tid),
			uintptr(unsafe.Pointer(&which)), uintptr(unsafe.Pointer(&queue)), 0, 0)
		if errno != 0 {
			return false
		}
		if slices.ContainsFunc(queue[:n], wanted) {
			return true
		}
		if int(n) < len(queue) {
			return false
		}
	}
}

// SignalMask returns the signals that a stopped thread blocks, with bit 0 for signal 1.
func SignalMask(tid int) (mask uint64, err error) {
	err = requestWith(unix.PTRACE_GETSIGMASK, tid, unsafe.Sizeof(mask), unsafe.Pointer(&mask))
	return mask, err
}

// SetSignalMask changes them.
func SetSignalMask(tid int, mask uint64) error {
	return requestWith(unix.PTRACE_SETSIGMASK, tid, unsafe.Sizeof(mask), unsafe.Pointer(&mask))
}
