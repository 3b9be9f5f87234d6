package attach

import (
	"debug/elf"
	"io"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/ptrace"
)

const (
	machine = elf.EM_AARCH64

	regFP = 29
	regLR = 30
	regSP = ptrace.RegSP
	regPC = ptrace.RegPC

	calleeSaved = 1<<30 - 1<<19 // x19 to x29

	// siginfoFromSavedSP leads from the saved SP in a signal frame to its siginfo_t.
	siginfoFromSavedSP = -560
	// These lead from the SP of the frame that returns from a signal handler to the
	// siginfo_t, the saved signal mask and the address of the last fault.
	signalInfoAt, signalMaskAt, faultAddressAt = 0, 128 + 40, 128 + 176
)

// codeAddress strips the signature of pointer authentication.
func codeAddress(addr uint64) uint64 { return addr & (1<<48 - 1) }

// returnAtEntry returns the caller's PC and SP at a function's first instruction.
func returnAtEntry(f *Frame, _ io.ReaderAt) (ret, sp uint64, ok bool) {
	ret, ok = f.regs.get(regLR)
	return codeAddress(ret), f.SP, ok
}

// signalReturn unwinds the kernel's signal trampoline, which has no tables.
func signalReturn(f *Frame, mem io.ReaderAt) (caller registers, ok bool) {
	const trampoline = 0xd4000001<<32 | 0xd2800008 | unix.SYS_RT_SIGRETURN<<5 // mov x8, #nr; svc 0
	if f.Module != nil && f.Module.Path() != "[vdso]" {
		return caller, false
	}
	if code, err := readWord(mem, f.PC); err != nil || code != trampoline {
		return caller, false
	}
	caller, err := savedRegisters(f.SP, mem)
	return caller, err == nil
}

// savedRegisters reads those of the signal frame at sp, which follow the fault's address.
func savedRegisters(sp uint64, mem io.ReaderAt) (registers, error) {
	raw := make([]byte, 8*ptrace.RegisterWords)
	_, err := mem.ReadAt(raw, int64(sp+faultAddressAt+8))
	return registersOf(ptrace.DecodeRegisters(raw)), err
}

// signalFrameMark returns a word that every signal frame holds, and how far that is
// from the SP of the frame which returns from the handler. It is the magic number and
// size of the floating-point registers' record.
func (*Process) signalFrameMark() (word uint64, toSP int64) {
	return 528<<32 | 0x46508001, -(faultAddressAt + 288)
}

// interruptedBy returns the registers that the signal frame at sp holds.
func (*Process) interruptedBy(_, sp uint64, mem io.ReaderAt) (registers, error) {
	return savedRegisters(sp, mem)
}

// callerAt returns what is known of the function whose return address is in a slot.
// The word before holds its frame pointer, which GCC leaves equal to its SP.
func callerAt(slot, ret uint64, mem io.ReaderAt) (regs registers) {
	fp, _ := readWord(mem, slot-8) // without it the stack does not unwind
	regs.set(regPC, ret)
	regs.set(regFP, fp)
	regs.set(regSP, fp)
	return regs
}
