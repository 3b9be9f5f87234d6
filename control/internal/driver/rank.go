// Package driver holds one process: breakpoints, stepping and the selected frame.
// Package tracee stops and starts its threads, and package attach unwinds them.
//
// Breakpoints are in the process's memory only while it runs, so a process
// that stands still is unharmed even if its tracer is killed.
package driver

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/control/internal/debuginfo"
	"github.com/pdbg/pdbg/control/internal/tracee"
	"github.com/pdbg/pdbg/snapshot"
)

// Rank is a process under control, or a frozen one. Pause, Paused, Resume, Output and
// Close may be called at any time. The other methods are for use within Do.
type Rank struct {
	// Number is the rank's own, for expressions; below 0 if it is unknown.
	Number int
	// tracee is nil while the process is lent, and for a frozen one, whose threads are in frozen.
	tracee  *tracee.Process
	frozen  []attach.Thread
	journal tracee.Journal
	process *attach.Process
	origins map[*attach.Module]snapshot.Origin
	modules map[*attach.Module]*debuginfo.Module
	symbols map[uint64]string

	// work goes to the one thread that may use ptrace. Done is closed when that
	// has paused the process.
	work chan func()
	done chan struct{}
	// wakes is set while the process is stopped by a signal that pdbg sent it.
	wakes bool

	breakpoints []*breakpoint
	// plan is what the process is to do; nil if it is stopped.
	plan *plan
	// passed has the address at which each thread is not to hit a trap again.
	passed map[int]uint64
	// reason says why it stopped; exit, how it ended.
	reason, exit string
	stops        int
	// failed is set while it stands at a failure, and dying once it went on from one.
	failed, dying bool
	// thread is the selected one; frames is its stack, nil until needed.
	thread int
	frames []frame
	frame  int
	// chosen is the frame that was selected while the process is under way. It stays so while it lasts.
	chosen *frame

	logging sync.Mutex
	output  []string
	dropped int
}

func newRank(process *attach.Process) *Rank {
	r := &Rank{Number: -1, process: process, origins: map[*attach.Module]snapshot.Origin{}, modules: map[*attach.Module]*debuginfo.Module{},
		symbols: map[uint64]string{}, passed: map[int]uint64{}, reason: "halted", done: make(chan struct{})}
	close(r.done)
	return r
}

// Attach stops a process and takes control of it.
func Attach(pid int, journal tracee.Journal) (*Rank, error) {
	process, err := attach.Open(pid)
	if err == nil {
		err = process.Readable()
	}
	if err != nil {
		return nil, err
	}
	r := newRank(process)
	r.journal, r.work = journal, make(chan func())
	go func() {
		runtime.LockOSThread()
		for f := range r.work {
			f()
		}
	}()
	r.Do(func() { err = r.Hold() })
	if err != nil {
		close(r.work)
		return nil, err
	}
	return r, nil
}

// Freeze returns a process that stands still for good, such as a core file, to be
// read only. A thread that is not 0 is selected.
func Freeze(process *attach.Process, thread int, reason string) (*Rank, error) {
	view, err := process.Look(func(*attach.View) {})
	if err != nil {
		return nil, err
	}
	r := Recall(process, view.Threads, thread)
	r.reason = reason
	return r, nil
}

// Recall is Freeze for the threads of a look that has been taken.
func Recall(process *attach.Process, threads []attach.Thread, thread int) *Rank {
	r := newRank(process)
	r.frozen, r.thread = threads, thread
	if thread == 0 {
		r.thread = r.busiestThread()
	}
	return r
}

// Do pauses the process and runs f.
func (r *Rank) Do(f func()) {
	if r.work == nil {
		f()
		return
	}
	r.Pause()
	done := make(chan struct{})
	r.work <- func() {
		defer close(done)
		if r.tracee != nil {
			r.note(r.tracee.Check())
		}
		f()
	}
	<-done
}

// Hold takes control of a process that is new or was lent.
func (r *Rank) Hold() (err error) {
	if r.tracee != nil || r.frozen != nil {
		return nil
	}
	// A look by pdbg makes it the tracer for a moment.
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		r.tracee, err = tracee.Seize(r.process.PID, r.journal)
		if !errors.Is(err, unix.EPERM) || time.Now().After(deadline) {
			break
		}
	}
	if tracer := attach.Tracer(r.process.PID); err != nil && tracer != 0 {
		return fmt.Errorf("process %d is tracing this rank, and a rank can have only one tracer; end or detach that one", tracer)
	} else if err != nil && !r.process.Alive() {
		r.exit = "ended"
		return attach.ErrGone
	} else if err != nil {
		return fmt.Errorf("cannot take control: %w; see `pdbg doctor`", err)
	}
	r.wake()
	r.thread, r.frames = r.busiestThread(), nil
	return nil
}

// Lend leaves the process stopped and untraced until Hold.
func (r *Rank) Lend() {
	r.tracee.Suspend()
	r.tracee, r.wakes, r.plan, r.failed, r.reason = nil, true, nil, false, "back from another debugger"
}

func (r *Rank) wake() {
	if r.wakes && r.process.Alive() {
		_ = unix.Kill(r.process.PID, unix.SIGCONT) // if it has gone, there is none to wake
	}
	r.wakes = false
}

// Lent reports whether the process is lent.
func (r *Rank) Lent() bool { return r.tracee == nil && r.frozen == nil }

// Frozen reports whether the process can only be read.
func (r *Rank) Frozen() bool { return r.frozen != nil }

// Paused reports whether the process stands still, or has ended.
func (r *Rank) Paused() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// Pause makes the process stand still. What it was told to do stays in force.
func (r *Rank) Pause() {
	for !r.Paused() {
		r.tracee.Interrupt()
		select {
		case <-r.done:
		case <-time.After(time.Millisecond):
		}
	}
}

// Resume lets a paused process go on with what it was told to do.
func (r *Rank) Resume() {
	done := make(chan struct{})
	r.tracee.Proceed()
	r.done = done
	r.work <- func() {
		defer close(done)
		r.run()
	}
}

// Underway reports whether the process has been told to run and is not done.
func (r *Rank) Underway() bool { return r.plan != nil }

// Halt cancels the motion under way, so that the process stays stopped.
func (r *Rank) Halt() {
	if r.plan != nil {
		r.stop(r.thread, "halted")
	}
}

// Stop says why the process stopped, whether that is a failure, and how often it has stopped.
func (r *Rank) Stop() (reason string, failed bool, count int) { return r.reason, r.failed, r.stops }

// Exited says how the process ended, if it has.
func (r *Rank) Exited() (how string, exited bool) { return r.exit, r.exit != "" }

// Close leaves the process as it was found: running, or stopped by a signal.
func (r *Rank) Close() {
	r.Do(func() {
		if r.tracee != nil {
			r.tracee.Detach()
		}
		r.wake()
	})
	close(r.work)
}

// log keeps a log point's line until Output.
func (r *Rank) log(line string) {
	const most = 1000
	r.logging.Lock()
	defer r.logging.Unlock()
	if len(r.output) < most {
		r.output = append(r.output, line)
	} else {
		r.dropped++
	}
}

// Output returns what log points have printed since the last call.
func (r *Rank) Output() (lines []string) {
	r.logging.Lock()
	defer r.logging.Unlock()
	if r.dropped > 0 {
		r.output = append(r.output, fmt.Sprintf("(%d more lines came too fast to be kept)", r.dropped))
	}
	lines, r.output, r.dropped = r.output, nil, 0
	return lines
}
