package tracee

import (
	"encoding/binary"

	"github.com/go-delve/delve/pkg/dwarf/op"

	"github.com/pdbg/pdbg/internal/base/ptrace"
)

// PC returns the address of a thread's next instruction, or 0 if it has ended.
func (p *Process) PC(id int) uint64 {
	regs, _ := ptrace.GetRegisters(id)
	return regs.Get(ptrace.RegPC)
}

// Registers returns a thread's registers by their numbers in DWARF.
func (p *Process) Registers(id int) (*op.DwarfRegisters, error) {
	general, err := ptrace.GetRegisters(id)
	if err != nil {
		return nil, errNoThread
	}
	room := make([]*op.DwarfRegister, ptrace.FirstVector+ptrace.Vectors)
	regs := op.NewDwarfRegisters(0, room, binary.LittleEndian, ptrace.RegPC, ptrace.RegSP, 0, 0)
	for number := range ptrace.RegPC + 1 {
		regs.AddReg(uint64(number), op.DwarfRegisterFromUint64(general.Get(number)))
	}
	if vectors, err := ptrace.GetVectors(id); err == nil {
		for i := range vectors {
			regs.AddReg(uint64(ptrace.FirstVector+i), op.DwarfRegisterFromBytes(vectors[i][:]))
		}
	}
	return regs, nil
}
