package tracee

import "golang.org/x/sys/unix"

const (
	// TrapsBeforeWrite is set if a watched write has yet to be stepped over.
	TrapsBeforeWrite = false

	// A trap instruction is reported with trapCode, and the PC this far past it.
	trapCode, trapAdvance = 0x80, 1
	// stepPastCall is the code of a step over a system call.
	stepPastCall = 1

	generalWords, pcNumber, spNumber               = 27, 16, 7
	floatingBytes, vectorsAt, firstVector, vectors = 512, 160, 17, 16
)

var (
	trapInstruction = []byte{0xcc}
	systemCall      = []byte{0x0f, 0x05}
	// kernelOrder gives the place of each register in struct user_regs_struct.
	kernelOrder = []int{10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16}
)

func setWatches(id int, cells []Cell) error {
	const debugRegistersAt, controlRegister, onWrite = 848, 7, 1
	set := func(register int, value uint64) error {
		return ptrace(unix.PTRACE_POKEUSR, id, uintptr(debugRegistersAt+8*register), uintptr(value))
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
