package tracee

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// TrapsBeforeWrite is set if a watched write has yet to be stepped over.
	TrapsBeforeWrite = true

	// A trap instruction is reported with trapCode, and the PC this far past it.
	trapCode, trapAdvance = 1, 0
	// stepPastCall is the code of a step over a system call.
	stepPastCall = 0

	generalWords, pcNumber, spNumber               = 34, 32, 31
	floatingBytes, vectorsAt, firstVector, vectors = 528, 0, 64, 32
)

var (
	trapInstruction = []byte{0x00, 0x00, 0x20, 0xd4}
	systemCall      = []byte{0x01, 0x00, 0x00, 0xd4}
	// kernelOrder gives the place of each register in struct user_pt_regs.
	kernelOrder = func() (order []int) {
		for i := range pcNumber + 1 {
			order = append(order, i)
		}
		return order
	}()
)

func setWatches(id int, cells []Cell) error {
	const watchSet, enabled, inUserMode, onWrite = 0x403, 1, 2 << 1, 2 << 3
	// This is struct user_hwdebug_state.
	var state struct {
		info, _   uint32
		registers [MostCells]struct{ address, control uint64 }
	}
	if err := registerSet(unix.PTRACE_GETREGSET, id, watchSet, unsafe.Pointer(&state), 8); err != nil {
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
	return registerSet(unix.PTRACE_SETREGSET, id, watchSet, unsafe.Pointer(&state), uintptr(8+16*count))
}
