package ptrace

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// TrappedExceptions returns the floating-point flags of a stopped thread that are both raised and trapped.
func TrappedExceptions(tid int) uint8 {
	const mxcsr = 6
	var floating [floatingBytes / 4]uint32
	_ = registerSet(unix.PTRACE_GETREGSET, tid, floatingSet, unsafe.Pointer(&floating), floatingBytes) // else none is raised
	return TrappedIn(floating[mxcsr])
}

// TrappedIn returns those of a value of the register MXCSR.
func TrappedIn(mxcsr uint32) uint8 {
	const masksAt, flags = 7, 0x3f
	return uint8(mxcsr &^ (mxcsr >> masksAt) & flags)
}
