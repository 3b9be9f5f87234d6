package attach

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/snapshot"
)

// Handling returns the first fatal signal whose handler a live thread is in, or nil.
func (p *Process) Handling(t *Thread, mem io.ReaderAt) *snapshot.Fault {
	if p.core != nil || !slices.ContainsFunc(t.Frames, func(f Frame) bool { return f.Signal }) {
		return nil
	}
	var blocked uint64 // while the handler of each frame in turn runs
	if words := procfs.ReadFields(procfs.ThreadPath(p.PID, t.ID, "status")).Words("SigBlk:"); len(words) == 1 {
		blocked, _ = strconv.ParseUint(words[0], 16, 64)
	}
	var first *snapshot.Fault
	for i, f := range t.Frames {
		if !f.Signal {
			continue
		}
		before, _ := readWord(mem, f.SP+signalMaskAt)
		if sig := signalOf(&f, t.Frames[i+1:], blocked&^before, mem); sig != 0 {
			first = &snapshot.Fault{Signal: unix.SignalName(sig)}
			if address, err := readWord(mem, f.SP+faultAddressAt); err == nil && (sig == unix.SIGSEGV || sig == unix.SIGBUS) {
				first.Address = fmt.Sprintf("%#x", address)
			}
		}
		blocked = before
	}
	return first
}

// signalOf returns the fatal signal that a signal frame was made for, or 0. The kernel
// writes its number there only for some handlers, but blocks it for most.
func signalOf(f *Frame, interrupted []Frame, newlyBlocked uint64, mem io.ReaderAt) unix.Signal {
	if (&Thread{Frames: interrupted}).isIn("abort") {
		return unix.SIGABRT
	}
	blocked := slices.DeleteFunc(slices.Clone(ptrace.FatalSignals), func(sig unix.Signal) bool { return newlyBlocked&(1<<(sig-1)) == 0 })
	if len(blocked) == 1 {
		return blocked[0]
	}
	// What is left of an earlier signal would not name this frame's address.
	const addressAt = 16
	number, _ := readWord(mem, f.SP+signalInfoAt) // with si_errno, which is 0
	address, _ := readWord(mem, f.SP+signalInfoAt+addressAt)
	fault, _ := readWord(mem, f.SP+faultAddressAt)
	if ptrace.IsFatal(unix.Signal(number)) && len(interrupted) > 0 && (address == fault || address == interrupted[0].PC) {
		return unix.Signal(number)
	}
	return 0
}

// Handlers says which signal handlers a module's code may install. In each mask, bit 0 is for signal 1.
type Handlers struct {
	// Acting are those that may do more than set a flag or print, and Passive the others.
	Acting, Passive uint64
	// Unseen is set if it could install more, in ways that its code does not show.
	Unseen bool
}

// Handlers reads the module's code. What the functions for which ignored holds install counts as passive.
func (m *Module) Handlers(ignored func(function string) bool) Handlers {
	h := Handlers{Unseen: m.file.CanReachInstaller()}
	for _, at := range m.file.HandlerInstallations() {
		mask := ^uint64(0)
		if at.Signal >= 1 && at.Signal <= 64 {
			mask = 1 << (at.Signal - 1)
		}
		if at.Passive || ignored(at.Function) {
			h.Passive |= mask
		} else {
			h.Acting |= mask
		}
	}
	return h
}
