package ptrace

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kernel's sets of registers.
const generalSet, floatingSet = 1, 2

// Registers are a thread's general registers, in the kernel's order.
type Registers [RegisterWords]uint64

// DecodeRegisters reads them from the start of raw, as core files hold them.
func DecodeRegisters(raw []byte) (regs Registers) {
	for i := range regs {
		regs[i] = binary.LittleEndian.Uint64(raw[8*i:])
	}
	return regs
}

// Get returns a register by its number in DWARF, from 0 to RegPC.
func (r *Registers) Get(number int) uint64 { return r[placeOf(number)] }

// GetRegisters reads those of a stopped thread.
func GetRegisters(tid int) (regs Registers, err error) {
	err = registerSet(unix.PTRACE_GETREGSET, tid, generalSet, unsafe.Pointer(&regs), unsafe.Sizeof(regs))
	return regs, err
}

// SetPC makes a stopped thread go on at an address.
func SetPC(tid int, pc uint64) error {
	regs, err := GetRegisters(tid)
	if err != nil {
		return err
	}
	regs[placeOf(RegPC)] = pc
	return registerSet(unix.PTRACE_SETREGSET, tid, generalSet, unsafe.Pointer(&regs), unsafe.Sizeof(regs))
}

// GetVectors returns the vector registers of a stopped thread. The first has the number FirstVector in DWARF.
func GetVectors(tid int) (vectors [Vectors][16]byte, err error) {
	var floating [floatingBytes]byte
	err = registerSet(unix.PTRACE_GETREGSET, tid, floatingSet, unsafe.Pointer(&floating), floatingBytes)
	for i := range vectors {
		copy(vectors[i][:], floating[vectorsAt+16*i:])
	}
	return vectors, err
}

func registerSet(kind, tid int, set uintptr, data unsafe.Pointer, size uintptr) error {
	iov := unix.Iovec{Base: (*byte)(data), Len: uint64(size)}
	return requestWith(kind, tid, set, unsafe.Pointer(&iov))
}

// Cell is an aligned number of 1, 2, 4 or 8 bytes, to be watched for writes.
type Cell struct {
	Address uint64
	Size    int64
}

// MostCells is the number of debug registers.
const MostCells = 4
