// Package driver holds one process under Delve: breakpoints, stepping and the
// selected frame. Delve stops and starts the threads; the stacks are unwound
// by package attach, since Delve's unwinder stops at the first stripped library.
//
// Breakpoints are in the process's memory only while it runs, so a process
// that stands still is unharmed even if its tracer is killed.
package driver

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-delve/delve/pkg/proc"
	"github.com/go-delve/delve/pkg/proc/native"
	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/control/internal/debuginfo"
	"github.com/pdbg/pdbg/snapshot"
)

// Rank is a process under control. Apart from Pause, Paused and Detach, its
// methods need it to be paused.
type Rank struct {
	group   *proc.TargetGroup
	target  *proc.Target
	process *attach.Process
	origins map[*attach.Module]snapshot.Origin
	modules map[*attach.Module]*debuginfo.Module
	journal *os.File

	// done is closed when the goroutine that runs the process has paused it,
	// which it does once interrupted is set.
	done        chan struct{}
	interrupted atomic.Bool
	detached    bool
	// keepStopped is set for a process that a signal had stopped before it was
	// attached to, until it is told to run.
	keepStopped bool

	breakpoints []*breakpoint
	// plan is what the process is to do; nil if it is stopped.
	plan *plan
	// reason says why it stopped; exit, how it ended.
	reason, exit string
	// thread is the selected one; frames is its stack, nil until needed.
	thread int
	frames []frame
	frame  int
}

// Attach stops a process and takes control of it. The journal is for Undo.
func Attach(pid int, journal *os.File) (*Rank, error) {
	process, err := attach.Open(pid)
	if err == nil {
		err = process.Readable()
	}
	if err != nil {
		return nil, err
	}
	r := &Rank{process: process, origins: map[*attach.Module]snapshot.Origin{}, modules: map[*attach.Module]*debuginfo.Module{}, journal: journal, thread: pid, reason: "halted", done: make(chan struct{})}
	close(r.done)
	if modules := process.Modules(); len(modules) == 0 || modules[0].DWARF() == nil {
		return nil, fmt.Errorf("%s has no debug information; compile it with -g to set breakpoints and print variables", process.Exe)
	}
	stat, _ := procfs.ReadStat(procfs.Path(pid, "stat")) // if it is gone, attaching fails
	r.keepStopped = stat.Code == 'T'
	// A look by pdbg makes it the tracer for a moment.
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		r.group, err = native.Attach(pid, nil, nil)
		if !errors.Is(err, unix.EPERM) || time.Now().After(deadline) {
			break
		}
	}
	if tracer := attach.Tracer(pid); err != nil && tracer != 0 {
		return nil, fmt.Errorf("process %d is tracing this rank, and a rank can have only one tracer; end or detach that one", tracer)
	} else if err != nil {
		return nil, fmt.Errorf("cannot take control: %w; see `pdbg doctor`", err)
	}
	r.target = r.group.Selected
	// Delve would list the libraries anew at every trap, a byte at a time.
	r.target.BinInfo().ElfDynamicSection.Addr = 0
	r.clearTraps() // Delve has put one in the dynamic loader, and would leave it there
	r.thread = r.busiestThread()
	return r, nil
}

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
	r.interrupted.Store(true)
	for !r.Paused() {
		_ = r.group.RequestManualStop() // fails only if the process has ended
		select {
		case <-r.done:
		case <-time.After(100 * time.Millisecond): // Delve drops a request that comes too early
		}
	}
}

// Resume lets a paused process go on with what it was told to do.
func (r *Rank) Resume() {
	r.keepStopped = false
	r.interrupted.Store(false)
	r.done = make(chan struct{})
	go func() {
		defer close(r.done)
		r.run()
	}()
}

// Underway reports whether the process has been told to run and is not done.
func (r *Rank) Underway() bool { return r.plan != nil }

// Halt cancels the motion under way, so that the process stays stopped.
func (r *Rank) Halt() {
	if r.plan != nil {
		r.plan, r.reason = nil, "halted"
	}
}

// Reason says why the process stopped.
func (r *Rank) Reason() string { return r.reason }

// Exited says how the process ended, if it has.
func (r *Rank) Exited() (how string, exited bool) { return r.exit, r.exit != "" }

// Detach leaves the process as it was found: running, or stopped by a signal.
func (r *Rank) Detach() {
	r.Pause()
	if r.detached || r.exit != "" {
		return
	}
	r.detached = true
	r.clearTraps()
	// Delve interrupts with SIGTRAP. If a breakpoint was hit at the same time, that
	// signal is still pending and would kill the process. A step consumes it.
	for tries := 0; tries < 10 && r.trapPending(); tries++ {
		_ = r.single(r.target.Pid())
	}
	if r.keepStopped {
		// Delve would send SIGCONT. The kernel detaches when this process exits,
		// and leaves the rank stopped unless it has been continued meanwhile.
		return
	}
	_ = r.group.Detach(false) // the kernel detaches what is left when this process exits
}

func (r *Rank) trapPending() bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.target.Pid()))
	_, rest, _ := strings.Cut(string(status), "ShdPnd:\t")
	mask, _, _ := strings.Cut(rest, "\n")
	pending, _ := strconv.ParseUint(mask, 16, 64)
	return pending&(1<<(unix.SIGTRAP-1)) != 0
}
