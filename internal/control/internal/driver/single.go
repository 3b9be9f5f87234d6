package driver

import (
	"bytes"
	"reflect"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// single runs one instruction of a thread. Of the signals that come meanwhile,
// Delve keeps only the last, and drops that too on detaching. So they are
// blocked for the step, and wait in the kernel until the thread next runs.
func (r *Rank) single(thread int) error {
	if err := r.target.SwitchThread(thread); err != nil {
		return err
	}
	// A system call may read, change or hand on the mask.
	var mask uint64
	if !r.isSystemCall(r.pc(thread)) && r.signalMask(unix.PTRACE_GETSIGMASK, thread, &mask) {
		blocked := mask | ^raisedByInstructions
		r.signalMask(unix.PTRACE_SETSIGMASK, thread, &blocked)
		defer r.signalMask(unix.PTRACE_SETSIGMASK, thread, &mask)
	}
	return r.group.StepInstruction(false)
}

// raisedByInstructions are the signals that kill a thread that has blocked them.
const raisedByInstructions uint64 = 1<<(unix.SIGILL-1) | 1<<(unix.SIGTRAP-1) | 1<<(unix.SIGBUS-1) | 1<<(unix.SIGFPE-1) | 1<<(unix.SIGSEGV-1)

// systemCall is the instruction that enters the kernel.
var systemCall = map[string][]byte{"amd64": {0x0f, 0x05}, "arm64": {0x01, 0x00, 0x00, 0xd4}}[runtime.GOARCH]

func pastSystemCall(address uint64) uint64 { return address + uint64(len(systemCall)) }

func (r *Rank) isSystemCall(address uint64) bool {
	code := make([]byte, len(systemCall))
	_, _ = r.process.Memory().ReadAt(code, int64(address)) // unreadable code is not a system call
	if trap := r.target.Breakpoints().M[address]; trap != nil {
		copy(code, trap.OriginalData)
	}
	return bytes.Equal(code, systemCall)
}

// signalMask gets or sets a thread's mask. It fails only if the thread has ended.
func (r *Rank) signalMask(request, thread int, mask *uint64) (ok bool) {
	if valid, _ := r.target.Valid(); !valid {
		return false // Delve's tracing thread has ended too
	}
	process := reflect.ValueOf(r.target.Process)
	if process.Type().String() != "*native.nativeProcess" {
		return false // asTracer would corrupt any other type
	}
	asTracer(process.UnsafePointer(), func() {
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(thread), unsafe.Sizeof(*mask), uintptr(unsafe.Pointer(mask)), 0, 0)
		ok = errno == 0
	})
	return ok
}

// asTracer runs a function on the one thread that the kernel lets use ptrace on
// a process of Delve's. Delve does not export that; if it is renamed, linking fails.
//
//go:linkname asTracer github.com/go-delve/delve/pkg/proc/native.(*nativeProcess).execPtraceFunc
func asTracer(process unsafe.Pointer, function func())
