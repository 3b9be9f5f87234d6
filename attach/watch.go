package attach

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/snapshot"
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
	// SignalCode is the fault's si_code, or 0 if unknown.
	SignalCode int32
	// Exceptions are the floating-point flags that were both raised and trapped, as x86 numbers them.
	Exceptions uint8
	// NoHandlerRan is set if the dead process's memory was searched, and has no frame of a handler for a fault.
	NoHandlerRan bool
	Time         time.Time
}

// Watch traces a process, or one of its threads, so as to see it die. A traced thread
// stops briefly at each signal. If that would slow it down, the watch ends by itself.
type Watch struct {
	// thread is the one thread that is traced, or 0 if all are.
	thread    int
	dedicated bool
	onDeath   func(Death)
	onLeave   func()
	calls     chan func(*tracer)
	quit      chan struct{}
	done      chan struct{}
	once      sync.Once
	// death is set before died is closed.
	death Death
	died  chan struct{}
	// inExec is set once the watch holds its thread against an exec.
	inExec atomic.Bool
	// remains are the threads that died untraced, once a look has rebuilt them.
	remains *remains

	// The tracing thread owns the rest.
	signals map[unix.Signal]Death // the latest delivery of each
	exiting []int                 // threads held at their exit
	dying   bool
	cost    stopCount
	// withdrawn is why the watch ended by itself.
	withdrawn error
}

// Watch starts to trace all of the process's threads; looks go on working. When the
// process begins to exit, onDeath is called, once, and must not block. The process
// can then still be looked at, until the watch is closed.
//
// The process can tell: it sees its tracer, and signals that it ignores interrupt its
// calls. Watch fails for a process that tracing would break; that may change later.
func (p *Process) Watch(onDeath func(Death)) (*Watch, error) {
	if p.checksLeaks() {
		return nil, errLeakCheck
	}
	return p.startWatch(&Watch{onDeath: onDeath})
}

// WatchThread is Watch with just one thread traced, so that the others run as they would
// alone. The kernel holds that thread when the process dies, and with it the memory. A
// look then rebuilds the other threads' stacks from that memory.
//
// If the thread ends while the process goes on, onLeave is called in place of onDeath.
// The thread is held until the watch is closed. A dedicated one, which exists for the watch, is
// also held when an exec ends it. It must end before any leak check, which traces all threads itself.
func (p *Process) WatchThread(thread int, dedicated bool, onDeath func(Death), onLeave func()) (*Watch, error) {
	if !dedicated && p.checksLeaks() {
		return nil, errLeakCheck
	}
	return p.startWatch(&Watch{thread: thread, dedicated: dedicated, onDeath: onDeath, onLeave: onLeave})
}

func (p *Process) startWatch(w *Watch) (*Watch, error) {
	w.calls, w.signals = make(chan func(*tracer)), map[unix.Signal]Death{}
	w.quit, w.done, w.died = make(chan struct{}), make(chan struct{}), make(chan struct{})
	if p.watch != nil {
		p.watch.Close()
		w.cost = p.watch.cost
	}
	if time.Now().Before(w.cost.restUntil) {
		return nil, errManyStops
	}
	started := make(chan error)
	go func() {
		defer close(w.done)
		ptrace.OnOwnThread(func() {
			wake := make(chan os.Signal, 1)
			signal.Notify(wake, unix.SIGCHLD)
			defer signal.Stop(wake)
			t := newTracer(p)
			t.watch = w
			err := w.seize(p.PID)
			started <- err
			if err == nil {
				w.serve(t, wake)
			}
		})
	}()
	err := <-started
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
	if !isClosed(w.done) {
		return nil
	}
	return w.withdrawn
}

// Ended reports whether the watch traces nothing any more.
func (w *Watch) Ended() bool { return isClosed(w.done) }

// holdsUpExec reports whether the process's exec waits for the watch, which may be nil, to be closed.
func (w *Watch) holdsUpExec() bool { return w != nil && w.inExec.Load() && !w.Ended() }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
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

// seize traces the watch's threads, without stopping any.
func (w *Watch) seize(pid int) error {
	if w.thread != 0 {
		return ptrace.Seize(w.thread, ptrace.TraceExit)
	}
	_, err := ptrace.SeizeAll(pid, ptrace.TraceClone|ptrace.TraceExit|ptrace.TraceExec)
	return err
}

func (w *Watch) serve(t *tracer, wake <-chan os.Signal) {
	var giveUp <-chan time.Time
	for w.drain(t) {
		if len(w.exiting) > 0 && giveUp == nil {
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
		r, err := ptrace.Peek(ptrace.Any)
		switch {
		case err != nil:
			return false
		case r.TID == 0:
			return true
		case r.Stopped && r.Stop.Event == ptrace.EventStop && !isThreadOf(t.p.PID, r.TID):
			_ = ptrace.Detach(r.TID, 0) // a child made by clone, which the kernel traces from birth
		case r.Stopped:
			t.stopped[r.TID] = r.Stop
			ptrace.RestartInterrupted(r.TID, r.Stop)
			w.resume(t)
			w.withdraw(w.cost.add(time.Now()))
		case r.TID == t.p.PID:
			// It is left for its parent to reap, which may be this very process.
			w.die(r.Status, 0)
			return false
		default:
			delete(t.stopped, r.TID)
			ptrace.ReapExit(r.TID)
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
		switch {
		case why.Event == ptrace.EventExit:
			// A child that is killed at birth stops here, and is not the process.
			if slices.Contains(w.exiting, tid) || (isThreadOf(t.p.PID, tid) && w.holdAtExit(t.p.PID, tid)) {
				continue
			}
		case why.Event == ptrace.EventExec:
			ptrace.ReapStop(tid) // after an exec, ptrace requests fail until this is done
		case why.JobControl():
			ptrace.ReapStop(tid)
		case why.Event == ptrace.EventSignal:
			w.noteSignal(tid, t.p.PID)
		}
		// These fail only if it was killed.
		switch {
		case why.JobControl():
			_ = ptrace.Listen(tid)
		case why.Event == ptrace.EventExit || !killedSince(tid):
			_ = ptrace.Continue(tid, why.Pending())
		}
		delete(t.stopped, tid)
	}
}

// killedSince reports whether a thread has left the stop that it reported, for the one at its exit, which
// Continue would end unseen. That is likely at an abort: mpirun's SIGCONT stops the thread just as the rank exits.
func killedSince(tid int) bool {
	info, err := ptrace.SignalInfo(tid)
	return errors.Is(err, unix.ESRCH) || (err == nil && unix.Signal(info.Signal) == unix.SIGTRAP && ptrace.Event(info.Code>>8) == ptrace.EventExit)
}

// holdAtExit keeps a thread whose exit is that of the whole process, and the watch's one
// thread at its own.
func (w *Watch) holdAtExit(pid, tid int) bool {
	status, err := ptrace.ExitStatus(tid)
	call := ptrace.CurrentSyscall(tid)
	leaves := call == unix.SYS_EXIT
	switch {
	case err != nil, leaves && w.thread == 0:
		return false
	case status != 0, call == unix.SYS_EXIT_GROUP, leaves, w.dying:
	case w.thread == 0:
		return false // another thread has called exec, or will be held as the one that exits
	case !awaitOtherThreadsExit(pid):
		if !w.dedicated {
			return false
		}
		leaves = true
		w.inExec.Store(true)
	}
	ptrace.ReapStop(tid)
	w.exiting = append(w.exiting, tid)
	switch {
	case leaves:
		w.onLeave()
	case call == unix.SYS_EXIT_GROUP:
		w.die(status, tid)
	default:
		w.die(status, 0)
	}
	return true
}

// awaitOtherThreadsExit waits until one thread is all that is left of a process. It returns false as
// soon as another is seen in exec, which ends the other threads just as an exit does.
func awaitOtherThreadsExit(pid int) bool {
	for until := time.Now().Add(stopTimeout); liveThreads(pid) > 1; nap(100 * time.Microsecond) {
		tids, _ := procfs.IDs(procfs.Path(pid, "task")) // if it is gone, so are they
		if time.Now().After(until) || slices.ContainsFunc(tids, func(tid int) bool { return inExec(pid, tid) }) {
			return false
		}
	}
	return true
}

// inExec reports whether a thread waits for others to end, and has not been told to end itself.
// Its system call must not be asked for: before Linux 5.7, that would wait for the exec.
func inExec(pid, tid int) bool {
	pending, _ := strconv.ParseUint(strings.Join(procfs.ReadFields(procfs.ThreadPath(pid, tid, "status")).Words("SigPnd:"), ""), 16, 64)
	stat, err := procfs.ReadStat(procfs.ThreadPath(pid, tid, "stat"))
	return err == nil && stat.State() == snapshot.StateIO && !stat.Exiting && pending&(1<<(unix.SIGKILL-1)) == 0
}

func (w *Watch) die(status unix.WaitStatus, thread int) {
	if w.dying {
		return
	}
	w.dying = true
	d := deathOf(status)
	d.Thread, d.Time = thread, time.Now()
	if delivery, seen := w.signals[d.Signal]; seen {
		d = delivery
	}
	w.death = d
	close(w.died)
	w.onDeath(d)
}

// noteSignal remembers where a signal came from, in case it proves fatal.
func (w *Watch) noteSignal(tid, pid int) {
	info, err := ptrace.SignalInfo(tid)
	if errors.Is(err, unix.ESRCH) {
		return
	}
	d := signalDeath(unix.Signal(info.Signal), info.Code, info.Detail)
	d.Thread, d.Time = tid, time.Now()
	if d.Signal == unix.SIGFPE && d.SignalCode >= fpeFltDiv {
		d.Exceptions = ptrace.TrappedExceptions(tid)
	}
	if first := w.signals[d.Signal]; d.SignalCode == siKernel && first.Fault && first.Thread == tid && d.Time.Sub(first.Time) < time.Second {
		return // the kernel has found no room on the stack for the first one's handler
	}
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
		d.Fault, d.Address, d.SignalCode = true, detail, code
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
