package tracee

import (
	"encoding/binary"
	"unsafe"

	"github.com/go-delve/delve/pkg/dwarf/op"
	"golang.org/x/sys/unix"
)

// The kernel's sets of registers.
const generalSet, floatingSet = 1, 2

func registerSet(request, id int, set uintptr, data unsafe.Pointer, size uintptr) error {
	iov := unix.Iovec{Base: (*byte)(data), Len: uint64(size)}
	return ptraceWith(request, id, set, unsafe.Pointer(&iov))
}

func general(request, id int, words *[generalWords]uint64) error {
	return registerSet(request, id, generalSet, unsafe.Pointer(words), unsafe.Sizeof(*words))
}

// PC returns the address of a thread's next instruction, or 0 if it has ended.
func (p *Process) PC(id int) uint64 {
	var words [generalWords]uint64
	_ = general(unix.PTRACE_GETREGSET, id, &words)
	return words[kernelOrder[pcNumber]]
}

func setPC(id int, pc uint64) {
	var words [generalWords]uint64
	if general(unix.PTRACE_GETREGSET, id, &words) == nil {
		words[kernelOrder[pcNumber]] = pc
		_ = general(unix.PTRACE_SETREGSET, id, &words) // fails only if the thread was killed
	}
}

// NoRegisters returns an empty set of this processor's registers.
func NoRegisters() *op.DwarfRegisters {
	return op.NewDwarfRegisters(0, make([]*op.DwarfRegister, firstVector+vectors), binary.LittleEndian, pcNumber, spNumber, 0, 0)
}

// Registers returns a thread's registers by their numbers in DWARF.
func (p *Process) Registers(id int) (*op.DwarfRegisters, error) {
	var words [generalWords]uint64
	if general(unix.PTRACE_GETREGSET, id, &words) != nil {
		return nil, errNoThread
	}
	regs := NoRegisters()
	for number, at := range kernelOrder {
		regs.AddReg(uint64(number), op.DwarfRegisterFromUint64(words[at]))
	}
	var floating [floatingBytes]byte
	if registerSet(unix.PTRACE_GETREGSET, id, floatingSet, unsafe.Pointer(&floating), floatingBytes) == nil {
		for i := range vectors {
			regs.AddReg(uint64(firstVector+i), op.DwarfRegisterFromBytes(floating[vectorsAt+16*i:][:16]))
		}
	}
	return regs, nil
}
