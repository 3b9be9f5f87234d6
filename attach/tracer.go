package attach

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// stopTimeout is how long a thread may take to stop. It needs a
	// processor for that, which can take a while on a crowded node.
	stopTimeout = 2 * time.Second
	// tracerTimeout is how long another tracer may take to let go.
	tracerTimeout = 300 * time.Millisecond
)

// tracer stops and resumes the threads of one process. All of its methods
// must run on one thread.
type tracer struct {
	p *Process
	// watch is set when the threads are traced between looks too.
	watch *Watch
	// stopped are the threads that wait for the tracer.
	stopped map[int]ptrace.Stop
}

func newTracer(p *Process) *tracer { return &tracer{p: p, stopped: map[int]ptrace.Stop{}} }

// look fills in the view's threads and calls inspect while they are stopped.
func (t *tracer) look(view *View, inspect func()) error {
	defer t.resume()
	threads, waiting, err := t.interruptAll(view)
	if err != nil {
		return err
	}
	first := t.await(waiting)
	if view.Unstopped != nil && t.p.useHeld(threads) {
		view.Unstopped = nil
	}
	for _, th := range threads {
		if _, ok := th.regs.get(regPC); !ok && th.Err == nil {
			th.Err = errors.New("the thread could not be stopped")
		}
		if th.State != snapshot.StateExited {
			view.Threads = append(view.Threads, th.Thread)
		}
	}
	view.MissedThreads = max(0, liveThreads(t.p.PID)-len(view.Threads))
	release := sync.OnceFunc(func() {
		t.resume()
		if !first.IsZero() {
			view.Paused = time.Since(first)
		}
	})
	if len(t.stopped) > 0 {
		view.release = release
	}
	inspect()
	view.release, view.cache.release = nil, nil
	release()
	return nil
}

// interruptAll surveys the threads, and returns those that it has asked to stop.
// Under another tracer it sets view.Unstopped instead.
func (t *tracer) interruptAll(view *View) (threads []survey, waiting []*survey, err error) {
	pid := t.p.PID
	for deadline := time.Now().Add(tracerTimeout); ; time.Sleep(2 * time.Millisecond) {
		if !t.p.Alive() {
			return nil, nil, explain(pid, ErrGone)
		}
		threads, err = surveyThreads(pid)
		if err != nil {
			return nil, nil, explain(pid, err)
		}
		if err = t.otherTracer(); err == nil {
			waiting, err = t.interruptEach(threads)
		}
		if err == nil {
			return threads, waiting, nil
		}
		t.await(waiting) // or two runs of pdbg could each hold some threads
		t.resume()
		waiting = nil
		if t.p.held != nil || time.Now().After(deadline) {
			view.Unstopped = explain(pid, err)
			return threads, nil, nil
		}
	}
}

func (t *tracer) otherTracer() error {
	if t.watch == nil && Tracer(t.p.PID) != 0 {
		return unix.EPERM
	}
	return nil
}

// interruptEach asks each thread to stop, unless that would show. A thread is traced only
// while it is stopped, and the main thread, whose tracer any thread can read in
// /proc/self/status, only while the others are.
func (t *tracer) interruptEach(threads []survey) (waiting []*survey, err error) {
	if t.watch == nil && t.p.watch.holdsUpExec() {
		return nil, nil // no thread runs, and none can be seized
	}
	writersUntil, reaper := time.Now().Add(writerTimeout), ptrace.NewReaper(t.p.PID)
	defer reaper.Stop()
	for i := range slices.Backward(threads) {
		th := &threads[i]
		if _, held := t.stopped[th.ID]; held {
			waiting = append(waiting, th)
			continue
		}
		th.awaitWriter(t.p, writersUntil)
		if !th.stoppable(t.p.PID) {
			continue
		}
		if t.watch == nil {
			// A thread that is exiting cannot be seized, nor can one that a watch traces.
			err := ptrace.Seize(th.ID, 0)
			if err != nil && th.ID == t.p.PID && !errors.Is(err, unix.ESRCH) {
				return waiting, err
			}
			if err == nil {
				reaper.Add(th.ID)
			}
		}
		if ptrace.Interrupt(th.ID) == nil {
			waiting = append(waiting, th)
		}
	}
	return waiting, nil
}

// await waits for interrupted threads and takes their registers. It returns
// when the first of them was seen to stop, leaving aside those that slept.
func (t *tracer) await(waiting []*survey) (first time.Time) {
	begin := time.Now()
	for pause := 10 * time.Microsecond; len(waiting) > 0; pause = min(pause*3/2, 500*time.Microsecond) {
		var late []*survey
		for _, th := range waiting {
			if !t.collect(th) {
				late = append(late, th)
			} else if first.IsZero() && th.State == snapshot.StateRunning {
				first = time.Now()
			}
		}
		waiting = late
		if len(late) == 0 {
			break
		}
		if time.Since(begin) > stopTimeout || (pause > 400*time.Microsecond && t.allInIO(late)) {
			for _, th := range late {
				th.readSleep(t.p.PID)
				if th.regs.known == 0 {
					th.Err = fmt.Errorf("the thread did not stop within %v", stopTimeout)
				}
			}
			break
		}
		nap(pause)
	}
	if first.IsZero() && len(t.stopped) > 0 {
		return begin
	}
	return first
}

// nap sleeps for less than the millisecond that Go's timers may take.
func nap(d time.Duration) {
	span := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&span, nil) // waking early does no harm
}

// Nap is such a sleep behind the back of Go's scheduler, which would spend more time on it than a
// sample takes. The scheduler ends it early if it needs the thread.
func Nap(d time.Duration) {
	span := unix.NsecToTimespec(max(d.Nanoseconds(), 0))
	_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&span)), 0, 0)
}

// allInIO reports whether the threads have gone into uninterruptible sleep.
func (t *tracer) allInIO(threads []*survey) bool {
	for _, th := range threads {
		stat, err := procfs.ReadStat(procfs.ThreadPath(t.p.PID, th.ID, "stat"))
		if err != nil || stat.State() != snapshot.StateIO {
			return false
		}
		th.State = snapshot.StateIO
	}
	return true
}

// collect reports whether a thread has stopped or died.
func (t *tracer) collect(th *survey) bool {
	why, held := t.stopped[th.ID]
	if !held {
		r, err := ptrace.Peek(th.ID)
		if err == nil && r.TID == 0 {
			return false
		}
		if err != nil || !r.Stopped {
			th.State = snapshot.StateExited
			return true
		}
		why = r.Stop
		t.stopped[th.ID] = why
		ptrace.RestartInterrupted(th.ID, why)
	}
	if why.JobControl() {
		th.State = snapshot.StateStopped
	} else if th.State == snapshot.StateStopped {
		th.State = snapshot.StateRunning // it only waited for this tracer
	}
	if why.Event == ptrace.EventExit {
		th.Syscall = ptrace.SyscallByNumber(ptrace.CurrentSyscall(th.ID)).Name
	}
	if regs, err := ptrace.GetRegisters(th.ID); err == nil {
		th.regs = registersOf(regs)
	} else {
		th.regs, th.State = registers{}, snapshot.StateExited
	}
	return true
}

// resume lets the stopped threads go on.
func (t *tracer) resume() {
	if t.watch != nil {
		t.watch.resume(t)
		return
	}
	t.detach(t.p.PID) // before another thread can see that it is traced
	for tid := range t.stopped {
		t.detach(tid)
	}
}

func (t *tracer) detach(tid int) {
	if why, stopped := t.stopped[tid]; stopped {
		_ = ptrace.Detach(tid, why.Pending()) // fails only if it was killed
		delete(t.stopped, tid)
	}
}
