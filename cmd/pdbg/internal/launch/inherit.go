package launch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/attach"
)

// A process inherits which signals are ignored and which are blocked. Go's
// run-time changes both before main, and its children get the changed ones. So
// pdbg reads the original state from the run-time's own record of it, and starts
// the job through a copy of itself that restores the state and then execs.

const (
	// execHelper is the first word of that copy's command line. Then come the
	// state, the command's path and the command's own words.
	execHelper = "pdbg-exec"
	// exitCannotExec is pdbg's own exit code for a command that cannot be started.
	exitCannotExec = 2
	lastSignal     = 64
	// sigIgn is C's SIG_IGN.
	sigIgn = 1
)

// signalState has a bit for each signal; the lowest is for signal 1.
type signalState struct{ ignored, blocked uint64 }

// inheritedSignals returns the state that this process was started with. If it
// cannot be read, as in a stripped binary, the job gets what Go passes on.
func inheritedSignals() (state signalState) {
	var handlers [lastSignal + 1]uint64
	self, err := attach.Open(os.Getpid())
	if err == nil {
		err = errors.Join(readVariable(self, "runtime.fwdSig", &handlers), readVariable(self, "runtime.initSigmask", &state.blocked))
	}
	if err != nil {
		slog.Debug("cannot tell which signals pdbg was started with ignored or blocked", "error", err)
		return signalState{}
	}
	for sig := 1; sig <= lastSignal; sig++ {
		if handlers[sig] == sigIgn {
			state.ignored |= 1 << (sig - 1)
		}
	}
	return state
}

func readVariable(self *attach.Process, name string, into any) error {
	for _, module := range self.Modules() {
		address, size, found := module.Symbol(name)
		if found && int(size) == binary.Size(into) {
			return binary.Read(io.NewSectionReader(self.Memory(), int64(address), int64(size)), binary.NativeEndian, into)
		}
	}
	return fmt.Errorf("this binary has no symbol %s", name)
}

// restoreIn has a command start with the state.
func (s signalState) restoreIn(cmd *exec.Cmd) {
	if s != (signalState{}) {
		cmd.Args = slices.Concat([]string{execHelper, fmt.Sprintf("%x,%x", s.ignored, s.blocked), cmd.Path}, cmd.Args)
		cmd.Path = "/proc/self/exe"
	}
}

// The helper runs in init, which keeps it on one thread: a mask is a thread's own.
func init() {
	if len(os.Args) < 4 || os.Args[0] != execHelper {
		return
	}
	err := execWithSignals(os.Args[1], os.Args[2], os.Args[3:])
	fmt.Fprintf(os.Stderr, "pdbg: cannot start the job: %q: %v; check the command after --\n", os.Args[2], err)
	os.Exit(exitCannotExec)
}

// execWithSignals returns only if it fails.
func execWithSignals(encoded, path string, argv []string) error {
	var state signalState
	_, err := fmt.Sscanf(encoded, "%x,%x", &state.ignored, &state.blocked)
	if err != nil {
		return err
	}
	for sig := 1; sig <= lastSignal; sig++ {
		if state.ignored&(1<<(sig-1)) != 0 {
			ignore(sig)
		}
	}
	var mask unix.Sigset_t
	mask.Val[0] = state.blocked
	err = unix.PthreadSigmask(unix.SIG_SETMASK, &mask, nil)
	if err != nil {
		return err
	}
	return syscall.Exec(path, argv, os.Environ())
}

// ignore is signal.Ignore for all signals, also those that Go keeps for itself.
func ignore(sig int) {
	action := struct{ handler, flags, restorer, mask uint64 }{handler: sigIgn}
	// It fails only for SIGKILL and SIGSTOP, which cannot have been ignored.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, unsafe.Sizeof(action.mask), 0, 0)
}
