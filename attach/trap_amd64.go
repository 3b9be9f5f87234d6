package attach

import (
	"io"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/ptrace"
)

// trapAt returns what the saved registers of the signal frame at sp say of a fatal signal. Its Signal
// is 0 if they tell of no fault that leads to that signal.
func trapAt(sp uint64, fatal unix.Signal, mem io.ReaderAt) Death {
	const (
		pcAt, segmentsAt, trapNumberAt, floatingStateAt = 168, 184, 200, 224
		userCode                                        = 0x33
		divide, protection, pageFault, x87, simd        = 0, 13, 14, 16, 19
	)
	word := func(addr uint64) uint64 {
		w, _ := readWord(mem, addr) // 0 fits no frame
		return w
	}
	if uint16(word(sp+segmentsAt)) != userCode {
		return Death{}
	}
	pc, floating := word(sp+pcAt), word(sp+floatingStateAt)
	d := Death{Signal: fatal, Fault: true, Address: pc}
	switch trap := word(sp + trapNumberAt); {
	case trap == pageFault && (fatal == unix.SIGSEGV || fatal == unix.SIGBUS):
		d.Address = word(sp + faultAddressAt)
	case trap == protection && fatal == unix.SIGSEGV:
		d.Address, d.SignalCode = 0, siKernel
	case fatal != unix.SIGFPE:
		return Death{}
	case trap == divide && isDivision(word(pc)): // 0 is also the number before any trap
		d.SignalCode = fpeIntDiv
	case trap == simd:
		const mxcsrAt = 24
		d.Exceptions = ptrace.TrappedIn(uint32(word(floating + mxcsrAt)))
	case trap == x87:
		control := word(floating)
		d.Exceptions = uint8(control >> 16 &^ control)
	default:
		return Death{}
	}
	return d
}

// isDivision reports whether the bytes of an instruction are a div or an idiv.
func isDivision(code uint64) bool {
	for byte(code) == 0x66 || byte(code)&0xf0 == 0x40 { // prefixes for the operand's size
		code >>= 8
	}
	return byte(code)&0xfe == 0xf6 && code>>8&0x30 == 0x30
}
