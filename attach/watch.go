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

// Watch traces a process so as to see it die. The process stops briefly at each
// signal, new thread and fork. If that would harm it, the watch ends by itself.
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
	cost    tracingCost
	// withdrawn is why the watch ended by itself.
	withdrawn error
}

// Watch starts to trace the process; looks go on working. When the process
// begins to exit, onDeath is called, once, and must not block. The process
// can then still be looked at, until the watch is closed.
//
// Watch fails for a process that tracing would harm; that may change later.
func (p *Process) Watch(onDeath func(Death)) (*Watch, error) {
	w := &Watch{onDeath: onDeath, calls: make(chan func(*tracer)), quit: make(chan struct{}),
		done: make(chan struct{}), signals: map[unix.Signal]Death{}}
	if p.watch != nil {
		p.watch.Close()
		w.cost = p.watch.cost
		w.cost.parents = slices.Clone(w.cost.parents)
	}
	if p.checksLeaks() {
		return nil, errLeakCheck
	}
	w.cost.findParents(p.PID)
	err := w.cost.check(p.PID)
	if err != nil {
		return nil, err
	}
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
	err = <-started
	if err != nil {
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

// Withdrawn returns why the watch has ended by itself to spare the process, or nil.
func (w *Watch) Withdrawn() error {
	select {
	case <-w.done:
		return w.withdrawn
	default:
		return nil
	}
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
	const options = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEEXIT | unix.PTRACE_O_TRACEEXEC |
		unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK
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
	var giveUp, check <-chan time.Time
	var forked time.Time
	for w.drain(t) {
		if w.dying && giveUp == nil {
			giveUp = time.After(maxHold)
		}
		if check == nil || !forked.Equal(w.cost.forked) {
			check, forked = w.cost.nextCheck(), w.cost.forked
		}
		select {
		case <-wake:
		case <-check:
			check = nil
			w.withdraw(w.cost.check(t.p.PID))
		case f := <-w.calls:
			f(t)
		case <-giveUp:
			return
		case <-w.quit:
			return
		}
	}
}

// withdraw ends the watch for a reason, unless that is nil or the process is
// dying. The tracing thread then exits, which detaches without a stop.
func (w *Watch) withdraw(reason error) {
	if reason != nil && !w.dying {
		w.withdrawn = reason
	}
}

// drain handles the threads' stops and exits, and reports whether the watch goes on.
func (w *Watch) drain(t *tracer) bool {
	for range 1 << 16 { // a flood of signals must not starve looks
		if w.withdrawn != nil {
			return false
		}
		r, err := peek(0)
		switch {
		case err != nil:
			return false
		case r.tid == 0:
			return true
		case r.stopped && r.stop.event == unix.PTRACE_EVENT_STOP && !isThreadOf(t.p.PID, r.tid):
			_ = ptrace(unix.PTRACE_DETACH, r.tid, 0) // a new child, which the kernel traces from birth
		case r.stopped:
			t.stopped[r.tid] = r.stop
			if !r.stop.jobControl() {
				// Signals that the process ignores wake it, now that it is traced.
				undoInterruption(r.tid)
			}
			w.resume(t)
			w.withdraw(w.cost.countStop(time.Now()))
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

func isThreadOf(pid, tid int) bool {
	return tid == pid || unix.Access(procfs.ThreadPath(pid, tid, ""), unix.F_OK) == nil
}

// resume continues the stopped threads, except those held at their exit.
func (w *Watch) resume(t *tracer) {
	for tid, why := range t.stopped {
		request := unix.PTRACE_CONT
		switch {
		case why.event == unix.PTRACE_EVENT_EXIT:
			// A child that is killed at birth stops here, and is not the process.
			if slices.Contains(w.exiting, tid) || (isThreadOf(t.p.PID, tid) && w.holdAtExit(tid)) {
				continue
			}
		case why.event == unix.PTRACE_EVENT_EXEC:
			reap(tid, unix.WSTOPPED) // after an exec, ptrace requests fail until this is done
		case why.event == unix.PTRACE_EVENT_FORK, why.event == unix.PTRACE_EVENT_VFORK:
			w.cost.noteFork(tid)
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
	err := ptraceInto(unix.PTRACE_GETSIGINFO, tid, 0, unsafe.Pointer(&info))
	if errors.Is(err, unix.ESRCH) {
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
