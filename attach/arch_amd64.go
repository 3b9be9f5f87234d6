package attach

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"

	"golang.org/x/sys/unix"
)

const (
	machine = elf.EM_X86_64

	regFP = 6
	regSP = 7
	regPC = 16

	calleeSaved = 1<<3 | 1<<6 | 1<<12 | 1<<13 | 1<<14 | 1<<15

	// kernelRegisters is the number of words in struct user_regs_struct.
	kernelRegisters = 27
	// siginfoFromSavedSP leads from the saved SP in a signal frame to its siginfo_t.
	siginfoFromSavedSP = 144
	// These lead from the SP of the frame that returns from a signal handler to the
	// siginfo_t, the saved signal mask and the address of the last fault.
	signalInfoAt, signalMaskAt, faultAddressAt = 304, 296, 216
)

// kernelOrder gives the place of each register in struct user_regs_struct.
var kernelOrder = [regPC + 1]int{10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16}

// archSyscalls are the calls that only this architecture has.
var archSyscalls = map[int]syscallInfo{
	unix.SYS_POLL:       {"poll", resumes},
	unix.SYS_SELECT:     {"select", resumes},
	unix.SYS_PAUSE:      {"pause", resumes},
	unix.SYS_EPOLL_WAIT: {"epoll_wait", fails},
	unix.SYS_OPEN:       {"open", unsure},
}

func decodeRegisters(raw []byte) (regs registers) {
	for n, i := range kernelOrder {
		regs.set(uint64(n), binary.LittleEndian.Uint64(raw[8*i:]))
	}
	return regs
}

// currentSyscall returns the number of the system call that a stopped thread
// is in, or a negative number.
func currentSyscall(tid int) int {
	var regs unix.PtraceRegs
	if unix.PtraceGetRegs(tid, &regs) != nil {
		return -1
	}
	return int(int64(regs.Orig_rax))
}

// undoInterruption makes the kernel restart a system call that failed with
// EINTR only because the thread was traced. The code that it puts in place is
// the kernel's own for "EINTR if a signal handler runs, else try again".
func undoInterruption(tid int) {
	const restartUnlessHandled = 514
	var regs unix.PtraceRegs
	if unix.PtraceGetRegs(tid, &regs) != nil || int64(regs.Rax) != -int64(unix.EINTR) {
		return
	}
	if syscallByNumber(int(int64(regs.Orig_rax))).onStop == fails {
		code := int64(-restartUnlessHandled)
		regs.Rax = uint64(code)
		_ = unix.PtraceSetRegs(tid, &regs) // fails only if the thread was killed
	}
}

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
