package ptrace

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// The registers' numbers in DWARF, and how many there are.
const (
	RegSP, RegPC         = 31, 32
	FirstVector, Vectors = 64, 32
	// RegisterWords is the length of struct user_pt_regs.
	RegisterWords = 34
)

// The vector registers lie at this place in struct user_fpsimd_state.
const floatingBytes, vectorsAt = 528, 0

func placeOf(number int) int { return number }

// archSyscalls are the calls that only this architecture has.
var archSyscalls = map[int]Syscall{}

// CurrentSyscall returns the number of the system call that a stopped thread
// is in, or a negative number.
func CurrentSyscall(tid int) int {
	const systemCallSet = 0x404
	number := int32(-1)
	_ = registerSet(unix.PTRACE_GETREGSET, tid, systemCallSet, unsafe.Pointer(&number), 4) // on failure it stays -1
	return int(number)
}

// restartSyscall cannot be done here: the result has overwritten the call's
// first argument, and the kernel does not offer its copy.
func restartSyscall(int) {}

// WatchCells has a stopped thread trap at a write to any of the cells, and to no others.
func WatchCells(tid int, cells []Cell) error {
	const watchSet, enabled, inUserMode, onWrite = 0x403, 1, 2 << 1, 2 << 3
	// This is struct user_hwdebug_state.
	var state struct {
		info, _   uint32
		registers [MostCells]struct{ address, control uint64 }
	}
	if err := registerSet(unix.PTRACE_GETREGSET, tid, watchSet, unsafe.Pointer(&state), 8); err != nil {
		return err
	}
	count := min(int(state.info&0xff), MostCells)
	if len(cells) > count {
		return unix.ENOSPC
	}
	for i, c := range cells {
		bytes := uint64(1<<c.Size-1) << (c.Address % 8)
		state.registers[i].address, state.registers[i].control = c.Address&^7, bytes<<5|onWrite|inUserMode|enabled
	}
	return registerSet(unix.PTRACE_SETREGSET, tid, watchSet, unsafe.Pointer(&state), uintptr(8+16*count))
}
