package attach

import (
	"bytes"
	"debug/elf"
	"io"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/ptrace"
)

const (
	machine = elf.EM_X86_64

	regFP = 6
	regSP = ptrace.RegSP
	regPC = ptrace.RegPC

	calleeSaved = 1<<3 | 1<<6 | 1<<12 | 1<<13 | 1<<14 | 1<<15

	// siginfoFromSavedSP leads from the saved SP in a signal frame to its siginfo_t.
	siginfoFromSavedSP = 144
	// These lead from the SP of the frame that returns from a signal handler to the
	// siginfo_t, the saved signal mask and the address of the last fault.
	signalInfoAt, signalMaskAt, faultAddressAt = 304, 296, 216
)

func codeAddress(addr uint64) uint64 { return addr }

// returnAtEntry returns the caller's PC and SP at a function's first instruction.
func returnAtEntry(f *Frame, mem io.ReaderAt) (ret, sp uint64, ok bool) {
	ret, err := readWord(mem, f.SP)
	return ret, f.SP + 8, err == nil
}

// signalReturn is never needed here: libc has unwind tables for that code.
func signalReturn(*Frame, io.ReaderAt) (caller registers, ok bool) { return caller, false }

// signalFrameMark returns a word that every signal frame holds, and how far that is
// from the SP of the frame which returns from the handler. It is the handler's return
// address: the C library's code for rt_sigreturn.
func (p *Process) signalFrameMark() (word uint64, toSP int64) {
	restorer := []byte{0x48, 0xc7, 0xc0, unix.SYS_RT_SIGRETURN, 0, 0, 0, 0x0f, 0x05} // mov $nr,%rax; syscall
	for _, m := range p.modules {
		if !m.Exports("__libc_start_main") {
			continue
		}
		code, addr := m.Section(".text")
		if at := bytes.Index(code, restorer); at >= 0 {
			return addr + uint64(at), 8
		}
	}
	return 0, 0
}

// interruptedBy returns the registers that the signal frame at sp holds.
func (p *Process) interruptedBy(mark, sp uint64, mem io.ReaderAt) (registers, error) {
	f := Frame{PC: mark, SP: sp, CFA: sp, Module: p.moduleAt(mark), returned: true}
	f.regs.set(regSP, sp)
	return p.step(&f, mem)
}

// callerAt returns what is known of the function whose return address is in a slot.
func callerAt(slot, ret uint64, _ io.ReaderAt) (regs registers) {
	regs.set(regPC, ret)
	regs.set(regSP, slot+8)
	return regs
}
