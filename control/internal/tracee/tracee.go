// Package tracee stops, runs and single-steps the threads of one process, with
// ptrace. It knows nothing of debug information.
//
// The kernel takes a tracer's orders from one thread only. So all but Interrupt
// must be called by the goroutine that called Seize, locked to its thread.
package tracee

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/ptrace"
)

// Process is a traced process. Between calls, all its threads stand still.
type Process struct {
	pid, tracer int
	threads     map[int]*thread
	memory      *os.File
	journal     Journal
	// children are new processes that stand at their start.
	children map[int]bool
	// traps has the bytes that each trap instruction replaces.
	traps map[uint64][]byte
	cells []ptrace.Cell
	hits  []Hit
	burst burst
	// ended is set once the process is gone.
	ended       error
	interrupted atomic.Bool
}

type thread struct {
	id               int
	running, exiting bool
	// suspended is set while a signal like SIGSTOP has the process stopped.
	suspended bool
	// held is a fatal signal that the thread gets when it goes on.
	held unix.Signal
	// watching is set while its debug registers are in use.
	watching bool
	// vforked is the child that it waits for in vfork, or 0.
	vforked int
}

// Hit is why a thread stopped: at a trap, with a fatal signal, or else after a
// write to a watched cell.
type Hit struct {
	Thread int
	Trap   uint64
	Signal unix.Signal
	// Fault is set if an instruction raised the signal, at this Address.
	Fault   bool
	Address uint64
}

// Ended is the error of a process that is gone.
type Ended struct{ unix.WaitStatus }

func (e Ended) Error() string {
	if e.Signaled() {
		return "killed by " + unix.SignalName(e.Signal())
	}
	return fmt.Sprintf("exited with status %d", e.ExitStatus())
}

// Seize takes hold of a process and stops it.
func Seize(pid int, journal Journal) (*Process, error) {
	letSignalEndWaits()
	p := &Process{pid: pid, tracer: unix.Gettid(), threads: map[int]*thread{}, children: map[int]bool{}, journal: journal, traps: map[uint64][]byte{}}
	ids, err := ptrace.SeizeAll(pid, ptrace.TraceClone|ptrace.TraceForks|ptrace.TraceExec|ptrace.TraceExit)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		p.threads[id] = &thread{id: id, running: true}
	}
	err = p.stopAll()
	if err == nil {
		p.memory, err = openMemory(pid)
	}
	if err != nil {
		p.Detach()
		return nil, err
	}
	return p, nil
}

// Threads returns the threads' ids, the main one first.
func (p *Process) Threads() []int {
	order := func(id int) uint32 { return uint32(id - p.pid) } // ids wrap round
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(p.threads)), func(id int) bool { return p.threads[id].exiting })
	slices.SortFunc(ids, func(a, b int) int { return cmp.Compare(order(a), order(b)) })
	return ids
}

// Detach removes all traps and lets the process go.
func (p *Process) Detach() {
	p.ClearTraps()
	for _, t := range p.threads {
		_ = ptrace.Detach(t.id, t.held) // fails only if it was killed
	}
	clear(p.threads)
	p.memory.Close()
}

// Suspend is Detach, but leaves the process stopped, as by SIGSTOP. A fault comes
// again when its instruction is run again, and abort raises its signal twice.
func (p *Process) Suspend() {
	for _, t := range p.threads {
		t.held = 0
	}
	_ = unix.Kill(p.pid, unix.SIGSTOP) // if it is gone, the next Seize says so
	p.Detach()
}

// Wake ends a stop by a signal like SIGSTOP. The threads still wait for Run.
func (p *Process) Wake() {
	suspended := false
	for _, t := range p.threads {
		suspended, t.suspended = suspended || t.suspended, false
	}
	if suspended {
		_ = unix.Kill(p.pid, unix.SIGCONT) // if it is gone, Run says so
	}
}

// Interrupt makes Run and Step return, until Proceed is called. It may come too
// early to end their wait, so repeat it until they have.
func (p *Process) Interrupt() {
	p.interrupted.Store(true)
	p.endWait()
}

func (p *Process) endWait() {
	_ = unix.Tgkill(os.Getpid(), p.tracer, wakeSignal) // if that thread is gone, so is its wait
}

// Proceed undoes Interrupt.
func (p *Process) Proceed() { p.interrupted.Store(false) }

// Interrupted reports whether Interrupt is in force.
func (p *Process) Interrupted() bool { return p.interrupted.Load() }

const wakeSignal = unix.SIGUSR1

// letSignalEndWaits has wakeSignal interrupt a system call. Go's handler ignores
// that signal, but asks the kernel to restart the call.
var letSignalEndWaits = sync.OnceFunc(func() {
	const restart = 0x10000000 // SA_RESTART
	var action struct{ handler, flags, restorer, mask uint64 }
	// Neither call can fail with these arguments.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(wakeSignal), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0)
	action.flags &^= restart
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(wakeSignal), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
})

// errNoThread is the error about a thread that is no longer there.
var errNoThread = errors.New("the thread has ended")
