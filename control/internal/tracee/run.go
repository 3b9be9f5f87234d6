package tracee

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
)

// fatalSignals stop the process before it gets them.
var fatalSignals = []unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGABRT, unix.SIGSYS, unix.SIGTRAP}

// raisedByInstructions are the signals that kill a thread that has blocked them.
const raisedByInstructions uint64 = 1<<(unix.SIGILL-1) | 1<<(unix.SIGTRAP-1) | 1<<(unix.SIGBUS-1) | 1<<(unix.SIGFPE-1) | 1<<(unix.SIGSEGV-1)

// siginfo is the kernel's siginfo_t.
type siginfo struct {
	signal, _, code, _ int32
	address            uint64
	_                  [104]byte
}

// Run lets all threads run until one is hit, or until Interrupt. A thread that
// hit a trap stands before it, and hits it again unless it is stepped first.
func (p *Process) Run() ([]Hit, error) {
	for len(p.hits) == 0 && p.ended == nil && !p.Interrupted() {
		alone := p.threads[p.burst.thread]
		if alone == nil || alone.exiting || p.burst.over.Load() {
			alone = nil
			p.burst.end()
		}
		for _, t := range p.threads {
			if !t.running && (alone == nil || t == alone) {
				p.resume(t)
			}
		}
		if id, status, ok := p.wait(0); ok {
			p.handle(id, status, false)
		}
		if p.inVfork() {
			_ = p.stopAll() // the loop sees if the process has ended
		}
	}
	err := p.stopAll()
	if len(p.hits) != 1 || p.hits[0].Trap == 0 {
		p.burst.end()
	} else if p.burst.thread == 0 {
		p.burst.begin(p.hits[0].Thread, p.endWait)
	}
	return p.takeHits(), err
}

// burst is a moment after a hit in which only that thread runs. If it passes a
// breakpoint again and again, the others need not be stopped for each pass.
type burst struct {
	thread int
	over   atomic.Bool
	stop   chan struct{}
}

func (b *burst) begin(thread int, wake func()) {
	const length = 4 * time.Millisecond
	stop := make(chan struct{})
	b.thread, b.stop = thread, stop
	b.over.Store(false)
	go func() {
		for { // a signal may come too early to end the wait
			select {
			case <-stop:
				return
			case <-time.After(length):
				b.over.Store(true)
				wake()
			}
		}
	}()
}

func (b *burst) end() {
	if b.thread != 0 {
		close(b.stop)
		b.thread = 0
	}
}

func (p *Process) takeHits() (hits []Hit) {
	hits, p.hits = p.hits, nil
	return hits
}

// Check returns how the process has ended, if it was killed while it stood still.
// Its parent learns of that only afterwards.
func (p *Process) Check() error {
	for p.ended == nil {
		id, status, ok := p.wait(unix.WNOHANG)
		if !ok {
			break
		}
		p.handle(id, status, true)
	}
	return p.stopAll()
}

func (p *Process) resume(t *thread) {
	request := unix.PTRACE_CONT
	if t.suspended {
		request = unix.PTRACE_LISTEN
	}
	if !t.watching && len(p.cells) > 0 && !t.exiting {
		t.watching = setWatches(t.id, p.cells) == nil // a new thread
	}
	_ = ptrace(request, t.id, 0, uintptr(t.held)) // if it was killed, wait says so
	t.running, t.held = true, 0
}

// wait returns what has happened to a thread, unless a signal ended the wait.
func (p *Process) wait(options int) (int, unix.WaitStatus, bool) {
	var status unix.WaitStatus
	got, err := unix.Wait4(-1, &status, options|unix.WALL|unix.WNOTHREAD, nil)
	if errors.Is(err, unix.ECHILD) {
		p.ended = errors.New("the process is gone")
	}
	return got, status, got > 0
}

// stopAll leaves every thread standing still, and no child in the process's memory.
func (p *Process) stopAll() error {
	for p.stopThreads(); p.inVfork(); p.stopThreads() {
		p.finishVforks()
	}
	p.releaseOrphans()
	return p.ended
}

func (p *Process) stopThreads() {
	for _, t := range p.threads {
		if t.running && !t.exiting {
			_ = ptrace(unix.PTRACE_INTERRUPT, t.id, 0, 0) // if it was killed, wait says so
		}
	}
	for p.ended == nil && !p.settled() {
		if id, status, ok := p.wait(0); ok {
			p.handle(id, status, true)
		}
	}
}

// settled reports whether some threads are left, and all of those stand still.
func (p *Process) settled() (some bool) {
	for _, t := range p.threads {
		if t.running && !t.exiting {
			return false
		}
		some = some || !t.exiting
	}
	return some
}

// handle takes note of what wait reported. It leaves the thread stopped, or on
// its way to its next report.
func (p *Process) handle(id int, status unix.WaitStatus, stopping bool) {
	if !status.Stopped() {
		delete(p.threads, id)
		delete(p.children, id)
		if id == p.pid {
			p.ended = Ended{status}
		}
		return
	}
	t := p.threads[id]
	if t == nil { // it reports before the thread that started it
		if _, err := os.Stat(procfs.Path(p.pid, "task/"+strconv.Itoa(id))); err != nil {
			p.children[id] = true
			return
		}
		t = &thread{id: id}
		p.threads[id] = t
	}
	t.running = false
	switch event := int(status >> 16); event {
	case 0:
		p.signalled(t, status.StopSignal(), stopping)
	case unix.PTRACE_EVENT_STOP:
		t.suspended = status.StopSignal() != unix.SIGTRAP
		if !t.suspended && trapPending(id) { // it would kill the process after Detach
			p.resume(t)
		}
	case unix.PTRACE_EVENT_EXIT:
		t.exiting, t.suspended = true, false
		p.resume(t)
	case unix.PTRACE_EVENT_VFORK_DONE:
		t.vforked = 0
	case unix.PTRACE_EVENT_EXEC:
		p.releaseOrphans()
		t.vforked = 0
		p.threads, p.cells, t.exiting = map[int]*thread{id: t}, nil, false
		clear(p.traps)
		p.memory.Close()
		p.memory, _ = openMemory(p.pid) // without it, setting a trap fails
	default:
		p.adopt(t, event)
	}
}

func (p *Process) signalled(t *thread, signal unix.Signal, stopping bool) {
	const hardwareTrap, stepTrap = 4, 2
	var info siginfo
	if ptraceWith(unix.PTRACE_GETSIGINFO, t.id, 0, unsafe.Pointer(&info)) != nil {
		return // it was killed
	}
	if signal == unix.SIGTRAP && info.code == trapCode {
		if at := p.PC(t.id) - trapAdvance; p.traps[at] != nil {
			setPC(t.id, at)
			p.hits = append(p.hits, Hit{Thread: t.id, Trap: at})
			return
		}
	}
	switch {
	case signal == unix.SIGTRAP && info.code == hardwareTrap:
		p.hits = append(p.hits, Hit{Thread: t.id})
	case signal == unix.SIGTRAP && (info.code == stepTrap || info.code == stepPastCall): // of a step that was interrupted
	case slices.Contains(fatalSignals, signal):
		t.held = signal
		p.hits = append(p.hits, Hit{Thread: t.id, Signal: signal, Fault: info.code > 0, Address: info.address})
	case stopping: // the thread takes the signal, and stops at the start of its handler
		_ = ptrace(unix.PTRACE_INTERRUPT, t.id, 0, 0) // if it was killed, wait says so
		fallthrough
	default:
		t.held = signal
		p.resume(t)
	}
}

// trapPending reports whether a thread has met a trap that it has yet to report.
func trapPending(id int) bool {
	var queue [8]siginfo
	for at := uint64(0); ; at += uint64(len(queue)) {
		which := struct {
			offset       uint64
			flags, count int32
		}{at, 0, int32(len(queue))}
		n, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_PEEKSIGINFO, uintptr(id), uintptr(unsafe.Pointer(&which)), uintptr(unsafe.Pointer(&queue)), 0, 0)
		if errno != 0 {
			return false
		}
		if slices.ContainsFunc(queue[:n], func(s siginfo) bool { return s.signal == int32(unix.SIGTRAP) && s.code > 0 }) {
			return true
		}
		if int(n) < len(queue) {
			return false
		}
	}
}

// Step runs one instruction of a thread, even one under a trap. Signals wait in
// the kernel meanwhile. The only hit that it reports is a fatal signal.
func (p *Process) Step(id int) ([]Hit, error) {
	t := p.threads[id]
	if t == nil || t.exiting {
		return nil, p.Check()
	}
	pc := p.PC(id)
	if original := p.traps[pc]; original != nil {
		// If these fail, the process has ended.
		_ = p.Write(pc, original)
		defer func() {
			if p.traps[pc] != nil {
				_ = p.Write(pc, trapInstruction)
			}
		}()
	}
	if t.watching && TrapsBeforeWrite {
		t.watching = setWatches(id, nil) != nil
	}
	// A system call may read, change or hand on the mask.
	var mask uint64
	if t.held == 0 && !p.IsSystemCall(pc) && ptraceWith(unix.PTRACE_GETSIGMASK, id, 8, unsafe.Pointer(&mask)) == nil {
		blocked := mask | ^raisedByInstructions
		_ = ptraceWith(unix.PTRACE_SETSIGMASK, id, 8, unsafe.Pointer(&blocked))
		defer func() { _ = ptraceWith(unix.PTRACE_SETSIGMASK, id, 8, unsafe.Pointer(&mask)) }()
	}
	p.step(t)
	err := p.stopAll()
	return p.takeHits(), err
}

func (p *Process) step(t *thread) {
	for p.ended == nil && p.threads[t.id] == t && !t.exiting {
		if !t.running {
			_ = ptrace(unix.PTRACE_SINGLESTEP, t.id, 0, uintptr(t.held)) // if it was killed, wait says so
			t.running, t.held = true, 0
		}
		id, status, ok := p.wait(0)
		signal, event := status.StopSignal(), int(status>>16)
		switch {
		case !ok && p.Interrupted(): // in a system call that takes long
			return
		case !ok:
		case id != t.id || !status.Stopped() || (event != 0 && event != unix.PTRACE_EVENT_STOP):
			p.handle(id, status, true)
			if p.inVfork() {
				_ = p.stopAll() // the loop sees if the process has ended
			}
		case event != 0: // an interruption that came too late to be needed
			t.running = false
		case signal == unix.SIGTRAP:
			t.running = false
			return
		case slices.Contains(fatalSignals, signal):
			p.handle(id, status, true)
			return
		default:
			t.running, t.held = false, signal
		}
	}
}
