package attach

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
)

// maxHold is how long an exiting process is kept if nobody releases it.
const maxHold = 20 * time.Second

// Death is how a process is ending.
type Death struct {
	// Code is its exit code, unless Signal is set.
	Code   int
	Signal unix.Signal
	// Thread got the signal or called exit; it is 0 if not known.
	Thread int
	// Sender is the process that sent the signal; 0 if unknown or none did.
	Sender int
	// Address is where the fault was, if Fault is set.
	Address uint64
	Fault   bool
	Time    time.Time
}

// Watch traces a process so as to see it die. The process runs at full speed
// but for a moment's stop at each signal and each new thread.
type Watch struct {
	onDeath func(Death)
	calls   chan func(*tracer)
	quit    chan struct{}
	done    chan struct{}
	once    sync.Once

	// The tracing thread owns the rest.
	signals map[unix.Signal]Death // the latest delivery of each
	exiting []int                 // threads held at their exit
	dying   bool
}

// Watch starts to trace the process; looks go on working. When the process
// begins to exit, onDeath is called, once, and must not block. The process
// can then still be looked at, until the watch is closed.
func (p *Process) Watch(onDeath func(Death)) (*Watch, error) {
	w := &Watch{onDeath: onDeath, calls: make(chan func(*tracer)), quit: make(chan struct{}),
		done: make(chan struct{}), signals: map[unix.Signal]Death{}}
	started := make(chan error)
	go func() {
		defer close(w.done)
		onTracerThread(func() {
			wake := make(chan os.Signal, 1)
			signal.Notify(wake, unix.SIGCHLD)
			defer signal.Stop(wake)
			t := newTracer(p)
			t.watch = w
			err := seizeAll(p.PID)
			started <- err
			if err == nil {
				w.serve(t, wake)
			}
		})
	}()
	if err := <-started; err != nil {
		return nil, explain(p.PID, err)
	}
	p.watch = w
	return w, nil
}

// Close lets the process go, to run or to finish dying.
func (w *Watch) Close() {
	w.once.Do(func() { close(w.quit) })
	<-w.done
}

// do runs f on the tracing thread, and reports whether there still is one.
func (w *Watch) do(f func(*tracer)) bool {
	ran := make(chan struct{})
	select {
	case w.calls <- func(t *tracer) { defer close(ran); f(t) }:
		<-ran
		return true
	case <-w.done:
		return false
	}
}

// seizeAll traces every thread, without stopping any.
func seizeAll(pid int) error {
	const options = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEEXIT | unix.PTRACE_O_TRACEEXEC
	if err := ptrace(unix.PTRACE_SEIZE, pid, options); err != nil {
		return err
	}
	for seen, more := map[int]bool{pid: true}, true; more; {
		tids, err := procfs.IDs(procfs.Path(pid, "task"))
		if err != nil {
			return err
		}
		more = false
		for _, tid := range tids {
			if !seen[tid] {
				seen[tid] = true
				// A thread that cannot be seized has ended or is traced already.
				more = ptrace(unix.PTRACE_SEIZE, tid, options) == nil || more
			}
		}
	}
	return nil
}

func (w *Watch) serve(t *tracer, wake <-chan os.Signal) {
	var giveUp <-chan time.Time
	for w.drain(t) {
		if w.dying && giveUp == nil {
			giveUp = time.After(maxHold)
		}
		select {
		case <-wake:
		case f := <-w.calls:
			f(t)
		case <-giveUp:
			return
		case <-w.quit:
			return
		}
	}
}

// drain handles the threads' news, and reports whether any thread is left.
func (w *Watch) drain(t *tracer) bool {
	for range 1 << 16 { // a flood of signals must not starve looks
		r, err := peek(0)
		switch {
		case err != nil:
			return false
		case r.tid == 0:
			return true
		case r.stopped:
			t.stopped[r.tid] = r.stop
			if !r.stop.jobControl() {
				// Signals that the process ignores wake it, now that it is traced.
				undoInterruption(r.tid)
			}
			w.resume(t)
		case r.tid == t.p.PID:
			// It is left for its parent to reap, which may be this very process.
			w.die(r.status, 0)
			return false
		default:
			delete(t.stopped, r.tid)
			reap(r.tid, unix.WEXITED)
		}
	}
	return true
}

// resume continues the stopped threads, save those held at their exit.
func (w *Watch) resume(t *tracer) {
	for tid, why := range t.stopped {
		request := unix.PTRACE_CONT
		switch {
		case why.event == unix.PTRACE_EVENT_EXIT:
			if slices.Contains(w.exiting, tid) || w.holdAtExit(tid) {
				continue
			}
		case why.event == unix.PTRACE_EVENT_EXEC:
			reap(tid, unix.WSTOPPED) // the kernel insists
		case why.jobControl():
			reap(tid, unix.WSTOPPED)
			request = unix.PTRACE_LISTEN
		case why.event == 0:
			w.noteSignal(tid, t.p.PID)
		}
		_ = ptrace(request, tid, why.pending()) // fails only if it was killed
		delete(t.stopped, tid)
	}
}

// holdAtExit keeps a thread whose exit is that of the whole process.
func (w *Watch) holdAtExit(tid int) bool {
	message, err := unix.PtraceGetEventMsg(tid)
	status, call := unix.WaitStatus(message), currentSyscall(tid)
	if err != nil || call == unix.SYS_EXIT || (status == 0 && call != unix.SYS_EXIT_GROUP && !w.dying) {
		return false
	}
	reap(tid, unix.WSTOPPED)
	w.exiting = append(w.exiting, tid)
	if call != unix.SYS_EXIT_GROUP {
		tid = 0
	}
	w.die(status, tid)
	return true
}

func (w *Watch) die(status unix.WaitStatus, thread int) {
	if w.dying {
		return
	}
	w.dying = true
	d := Death{Code: status.ExitStatus(), Thread: thread, Time: time.Now()}
	if status.Signaled() {
		d = w.signals[status.Signal()]
		d.Signal = status.Signal()
		if d.Time.IsZero() {
			d.Time = time.Now()
		}
	}
	w.onDeath(d)
}

// noteSignal remembers where a signal came from, in case it proves fatal.
func (w *Watch) noteSignal(tid, pid int) {
	var info siginfo
	if errors.Is(ptraceInto(unix.PTRACE_GETSIGINFO, tid, 0, unsafe.Pointer(&info)), unix.ESRCH) {
		return
	}
	d := signalDeath(unix.Signal(info.signal), info.code, uint64(info.pid)|uint64(info.uid)<<32)
	d.Thread, d.Time = tid, time.Now()
	if isSelf(pid, d.Sender) {
		// Handlers that print a backtrace raise the signal again.
		if _, seen := w.signals[d.Signal]; seen {
			return
		}
		d.Sender = pid
	}
	w.signals[d.Signal] = d
}

// signalDeath reads a siginfo's code and the word that depends on it.
func signalDeath(sig unix.Signal, code int32, detail uint64) Death {
	d := Death{Signal: sig}
	switch {
	case code <= 0:
		d.Sender = int(uint32(detail))
	case sig == unix.SIGSEGV || sig == unix.SIGBUS || sig == unix.SIGFPE || sig == unix.SIGILL:
		d.Fault, d.Address = true, detail
	}
	return d
}

// isSelf reports whether sender is the process's own id, in its own namespace.
func isSelf(pid, sender int) bool {
	if sender == pid || sender == 0 {
		return sender == pid
	}
	ids := procfs.ReadFields(procfs.Path(pid, "status")).Words("NSpid:")
	return len(ids) > 1 && ids[len(ids)-1] == strconv.Itoa(sender)
}
