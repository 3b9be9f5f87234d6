package ptrace

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// The registers' numbers in DWARF, and how many there are.
const (
	RegSP, RegPC         = 7, 16
	FirstVector, Vectors = 17, 16
	// RegisterWords is the length of struct user_regs_struct.
	RegisterWords = 27
)

// The vector registers lie at this place in struct user_fpregs_struct.
const floatingBytes, vectorsAt = 512, 160

// kernelOrder gives the place of each register in struct user_regs_struct.
var kernelOrder = [RegPC + 1]int{10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16}

func placeOf(number int) int { return kernelOrder[number] }

// archSyscalls are the calls that only this architecture has.
var archSyscalls = map[int]Syscall{
	unix.SYS_POLL:       {"poll", Resumes},
	unix.SYS_SELECT:     {"select", Resumes},
	unix.SYS_PAUSE:      {"pause", Resumes},
	unix.SYS_EPOLL_WAIT: {"epoll_wait", Fails},
	unix.SYS_OPEN:       {"open", Unsure},
}

// CurrentSyscall returns the number of the system call that a stopped thread
// is in, or a negative number.
func CurrentSyscall(tid int) int {
	var regs unix.PtraceRegs
	if unix.PtraceGetRegs(tid, &regs) != nil {
		return -1
	}
	return int(int64(regs.Orig_rax))
}

// restartSyscall puts the kernel's own code for "EINTR if a signal handler runs,
// else try again" in the place of EINTR.
func restartSyscall(tid int) {
	const restartUnlessHandled = 514
	var regs unix.PtraceRegs
	if unix.PtraceGetRegs(tid, &regs) != nil || int64(regs.Rax) != -int64(unix.EINTR) {
		return
	}
	if SyscallByNumber(int(int64(regs.Orig_rax))).OnStop == Fails {
		code := int64(-restartUnlessHandled)
		regs.Rax = uint64(code)
		_ = unix.PtraceSetRegs(tid, &regs) // fails only if the thread was killed
	}
}

// WatchCells has a stopped thread trap at a write to any of the cells, and to no others.
func WatchCells(tid int, cells []Cell) error {
	const debugRegistersAt, controlRegister, onWrite = 848, 7, 1
	set := func(register int, value uint64) error {
		_, err := unix.PtracePokeUser(tid, uintptr(debugRegistersAt+8*register), binary.LittleEndian.AppendUint64(nil, value))
		return err
	}
	lengths := map[int64]uint64{1: 0, 2: 1, 4: 3, 8: 2}
	err, control := set(controlRegister, 0), uint64(0)
	for i := 0; i < len(cells) && err == nil; i++ {
		err = set(i, cells[i].Address)
		control |= 1<<(2*i) | (lengths[cells[i].Size]<<2|onWrite)<<(16+4*i)
	}
	if err != nil || control == 0 {
		return err
	}
	return set(controlRegister, control)
}
