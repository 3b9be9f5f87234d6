package tracee

import (
	"errors"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/ptrace"
)

// stopsProcess reports whether a signal would end the process. It is stopped before it gets one.
func stopsProcess(sig unix.Signal) bool {
	return ptrace.IsFatal(sig) || sig == unix.SIGSYS || sig == unix.SIGTRAP
}

// raisedByInstructions are the signals that kill a thread that has blocked them.
const raisedByInstructions uint64 = 1<<(unix.SIGILL-1) | 1<<(unix.SIGTRAP-1) | 1<<(unix.SIGBUS-1) | 1<<(unix.SIGFPE-1) | 1<<(unix.SIGSEGV-1)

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
		if r, ok := p.wait(ptrace.Wait); ok {
			p.handle(r, false)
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
		r, ok := p.wait(ptrace.Poll)
		if !ok {
			break
		}
		p.handle(r, true)
	}
	return p.stopAll()
}

func (p *Process) resume(t *thread) {
	if !t.watching && len(p.cells) > 0 && !t.exiting {
		t.watching = ptrace.WatchCells(t.id, p.cells) == nil // a new thread
	}
	// If it was killed, wait says so.
	if t.suspended {
		_ = ptrace.Listen(t.id)
	} else {
		_ = ptrace.Continue(t.id, t.held)
	}
	t.running, t.held = true, 0
}

// wait returns what has happened to a thread, unless nothing has or a signal ended the wait.
// It takes each report off the kernel's list, so that a trap's signal dies with the tracer.
func (p *Process) wait(how func(tid int) (ptrace.Report, error)) (ptrace.Report, bool) {
	r, err := how(ptrace.Any)
	if errors.Is(err, unix.ECHILD) {
		p.ended = errors.New("the process is gone")
	}
	if r.Stopped {
		ptrace.RestartInterrupted(r.TID, r.Stop)
	}
	return r, r.TID != 0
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
			_ = ptrace.Interrupt(t.id) // if it was killed, wait says so
		}
	}
	for p.ended == nil && !p.settled() {
		if r, ok := p.wait(ptrace.Wait); ok {
			p.handle(r, true)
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
func (p *Process) handle(r ptrace.Report, stopping bool) {
	id := r.TID
	if !r.Stopped {
		delete(p.threads, id)
		delete(p.children, id)
		if id == p.pid {
			p.ended = Ended{r.Status}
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
	switch r.Stop.Event {
	case ptrace.EventSignal:
		p.signalled(t, r.Stop.Signal, stopping)
	case ptrace.EventStop:
		t.suspended = r.Stop.JobControl()
		if !t.suspended && trapPending(id) { // it would kill the process after Detach
			p.resume(t)
		}
	case ptrace.EventExit:
		t.exiting, t.suspended = true, false
		p.resume(t)
	case ptrace.EventVforkDone:
		t.vforked = 0
	case ptrace.EventExec:
		p.releaseOrphans()
		t.vforked = 0
		p.threads, p.cells, t.exiting = map[int]*thread{id: t}, nil, false
		clear(p.traps)
		p.memory.Close()
		p.memory, _ = openMemory(p.pid) // without it, setting a trap fails
	default:
		p.adopt(t, r.Stop.Event)
	}
}

func (p *Process) signalled(t *thread, signal unix.Signal, stopping bool) {
	const hardwareTrap, stepTrap = 4, 2
	info, err := ptrace.SignalInfo(t.id)
	if err != nil {
		return // it was killed
	}
	if signal == unix.SIGTRAP && info.Code == trapCode {
		if at := p.PC(t.id) - trapAdvance; p.traps[at] != nil {
			_ = ptrace.SetPC(t.id, at) // fails only if it was killed
			p.hits = append(p.hits, Hit{Thread: t.id, Trap: at})
			return
		}
	}
	switch {
	case signal == unix.SIGTRAP && info.Code == hardwareTrap:
		p.hits = append(p.hits, Hit{Thread: t.id})
	case signal == unix.SIGTRAP && (info.Code == stepTrap || info.Code == stepPastCall): // of a step that was interrupted
	case stopsProcess(signal):
		t.held = signal
		p.hits = append(p.hits, Hit{Thread: t.id, Signal: signal, Fault: info.Code > 0, Address: info.Detail})
	case stopping: // the thread takes the signal, and stops at the start of its handler
		_ = ptrace.Interrupt(t.id) // if it was killed, wait says so
		fallthrough
	default:
		t.held = signal
		p.resume(t)
	}
}

// trapPending reports whether a thread has met a trap that it has yet to report.
func trapPending(id int) bool {
	return ptrace.HasQueued(id, func(s ptrace.Siginfo) bool { return s.Signal == int32(unix.SIGTRAP) && s.Code > 0 })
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
		t.watching = ptrace.WatchCells(id, nil) != nil
	}
	// A system call may read, change or hand on the mask.
	if t.held == 0 && !p.IsSystemCall(pc) {
		if mask, err := ptrace.SignalMask(id); err == nil {
			_ = ptrace.SetSignalMask(id, mask|^raisedByInstructions)
			defer func() { _ = ptrace.SetSignalMask(id, mask) }()
		}
	}
	p.step(t)
	err := p.stopAll()
	return p.takeHits(), err
}

func (p *Process) step(t *thread) {
	for p.ended == nil && p.threads[t.id] == t && !t.exiting {
		if !t.running {
			_ = ptrace.Step(t.id, t.held) // if it was killed, wait says so
			t.running, t.held = true, 0
		}
		r, ok := p.wait(ptrace.Wait)
		signal, event := r.Stop.Signal, r.Stop.Event
		switch {
		case !ok && p.Interrupted(): // in a system call that takes long
			return
		case !ok:
		case r.TID != t.id || !r.Stopped || (event != ptrace.EventSignal && event != ptrace.EventStop):
			p.handle(r, true)
			if p.inVfork() {
				_ = p.stopAll() // the loop sees if the process has ended
			}
		case event != ptrace.EventSignal: // an interruption that came too late to be needed
			t.running = false
		case signal == unix.SIGTRAP:
			t.running = false
			return
		case stopsProcess(signal):
			p.handle(r, true)
			return
		default:
			t.running, t.held = false, signal
		}
	}
}
