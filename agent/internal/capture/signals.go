package capture

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// firstRealTime is glibc's SIGRTMIN. It keeps the two signals below for itself.
const firstRealTime = 34

func signalBit(sig unix.Signal) uint64 { return 1 << (sig - 1) }

// faultSignals come from a thread's own instructions, and so never to one that waits.
var faultSignals = signalBit(unix.SIGSEGV) | signalBit(unix.SIGBUS) | signalBit(unix.SIGFPE) | signalBit(unix.SIGILL) |
	signalBit(unix.SIGABRT) | signalBit(unix.SIGTRAP) | signalBit(unix.SIGSYS)

// runtimeSignals are those that libraries catch for themselves, by the start of the file's name.
// Those of a communication library are in its descriptor.
var runtimeSignals = map[string][]unix.Signal{
	"libucs":        {unix.SIGHUP},
	"libfabric":     {unix.SIGINT, unix.SIGTERM},
	"libinfinipath": {unix.SIGINT, unix.SIGTERM},
	"libifcore":     {unix.SIGINT, unix.SIGQUIT, unix.SIGTERM},
	"libgfortran":   {unix.SIGQUIT, unix.SIGXCPU, unix.SIGXFSZ},
	"libpetsc":      {unix.SIGHUP, unix.SIGQUIT, unix.SIGPIPE, unix.SIGTERM, unix.SIGURG},
	"libpython":     {unix.SIGINT},
	"python":        {unix.SIGINT},
}

func signalsOfRuntime(m *attach.Module) (mask uint64) {
	for prefix, signals := range runtimeSignals {
		if strings.HasPrefix(m.Name(), prefix) {
			for _, sig := range signals {
				mask |= signalBit(sig)
			}
		}
	}
	return mask
}

func signalsOfProduct(product string) (mask uint64) {
	for sig := unix.Signal(1); sig < firstRealTime; sig++ {
		if commlib.CatchesItself(product, unix.SignalName(sig)) {
			mask |= signalBit(sig)
		}
	}
	return mask
}

// readSignals says what could run a signal handler in a live rank, or returns
// nil if it has none.
func (r *Rank) readSignals() *snapshot.Signals {
	pid := r.Process.PID
	caught := caughtSignals(pid)
	s := &snapshot.Signals{Caught: signalNames(caught &^ faultSignals)}
	if s.Caught == "" {
		return nil
	}
	code := r.code()
	acting, timed := code.handlers.Acting, timerSignals(pid)|limitSignals(pid, caught&^code.runtimeSignals)
	unaccounted := caught &^ (faultSignals | code.handlers.Passive | code.runtimeSignals | signalsOfProduct(r.product.Name))
	if unaccounted != 0 && (code.handlers.Unseen || (code.makesCallbacks && hasGeneratedCode(pid))) { // those may be the user's
		acting |= unaccounted
	}
	s.Timed, s.Acting = signalNames(caught&timed), signalNames(caught&^faultSignals&acting)
	if caught&(signalBit(unix.SIGCHLD)|signalBit(unix.SIGUSR1)|signalBit(unix.SIGUSR2)) != 0 {
		s.Children = len(procfs.Children(pid))
	}
	return s
}

// makesCallbacks reports whether a module lets a script call C, and give it the script's functions to call.
func makesCallbacks(m *attach.Module) bool {
	return strings.HasPrefix(m.Name(), "_ctypes.") || strings.HasPrefix(m.Name(), "_cffi_backend.")
}

// hasGeneratedCode reports whether a process may have code that is in no file on disk, as such callbacks are.
func hasGeneratedCode(pid int) bool {
	maps, err := procfs.ReadMaps(pid)
	return err != nil || slices.ContainsFunc(maps, func(m procfs.Mapping) bool { return m.Executable && (m.Path == "" || m.Shared) })
}

func caughtSignals(pid int) uint64 {
	words := procfs.ReadFields(procfs.Path(pid, "status")).Words("SigCgt:")
	mask, err := strconv.ParseUint(strings.Join(words, ""), 16, 64)
	if err != nil {
		return ^uint64(0) // what cannot be read may be anything
	}
	return mask
}

func signalNames(mask uint64) string {
	var names []string
	for sig := unix.Signal(1); sig <= 64; sig++ {
		switch {
		case mask&signalBit(sig) == 0:
		case sig >= firstRealTime:
			names = append(names, "SIGRT"+strconv.Itoa(int(sig-firstRealTime)))
		case unix.SignalName(sig) != "":
			names = append(names, unix.SignalName(sig))
		}
	}
	return strings.Join(names, " ")
}

// timerSignals returns the signals that the process's POSIX timers send. The
// kernel does not show the timers of alarm and setitimer.
func timerSignals(pid int) (mask uint64) {
	text, _ := procfs.Read(procfs.Path(pid, "timers"), 256) // some kernels are built without it
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, "signal: "); ok {
			number, _, _ := strings.Cut(rest, "/")
			if sig, err := strconv.Atoi(number); err == nil && sig >= 1 && sig <= 64 {
				mask |= signalBit(unix.Signal(sig))
			}
		}
	}
	return mask
}

// limitSignals returns those of some signals that a limit will send to a process that spins.
func limitSignals(pid int, among uint64) uint64 {
	if xcpu := among & signalBit(unix.SIGXCPU); xcpu != 0 && procfs.ReadLimits(pid).Of(procfs.CPUTime) > 0 {
		return xcpu
	}
	return 0
}

// wakesAtSignal reports whether a signal can end the sleep of a thread that is in no call.
// A handler may post a semaphore, and a bare futex returns once a handler has run; conditions,
// mutexes and joins do neither. Python runs its handlers on the main thread.
func (r *Rank) wakesAtSignal(t *attach.Thread, s *commlib.Stack) bool {
	if t.Wait != snapshot.WaitFutex || s.Call != "" {
		return false
	}
	if len(t.Script) > 0 {
		return t.ID == r.Process.PID
	}
	for _, sorted := range s.Frames {
		f := unwound(sorted)
		if f.Callee() == "sem_wait" {
			return !commlib.IsLibrary(sorted.Origin)
		}
		if sorted.Origin != snapshot.OriginSystem {
			return sorted.Origin == snapshot.OriginProgram && f.Callee() == "syscall" && !r.isInstalled(f.Module)
		}
	}
	return false
}
