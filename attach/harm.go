package attach

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
)

// This file decides when a watch would harm its process, and so must not begin
// or must end. The kernel makes three things different for a traced process: no
// one else can trace it, it stops at each signal and each new thread, and a
// signal that it ignores still interrupts a system call.

const (
	// A watch ends when the process stops maxStops times within stopWindow. A stop
	// takes some 50 µs on an idle node, but milliseconds if pdbg has to wait for
	// a processor, so even a low rate can mean a large cost.
	maxStops   = 1000
	stopWindow = 2 * time.Second
	// The process is then left alone for restFactor times as long as those stops
	// took, and at least for minRest.
	restFactor = 10
	minRest    = 3 * time.Second

	// The pause between checks for a blocked write grows from minWriteCheck after
	// a fork to maxWriteCheck, as most children are short-lived.
	minWriteCheck = time.Millisecond
	maxWriteCheck = 250 * time.Millisecond
)

// The reasons for which Watch declines a process, or ends early.
var (
	errLeakCheck    = errors.New("LeakSanitizer's check fails in a traced process")
	errManyStops    = errors.New("tracing would slow it down, as it takes very many signals or starts very many threads")
	errBlockedWrite = errors.New("it is blocked in a write, which a child's exit would cut short in a traced process")
)

// checksLeaks reports whether the process has LeakSanitizer, which
// AddressSanitizer includes. That traces the process's threads at exit.
func (p *Process) checksLeaks() bool {
	for _, name := range []string{"LSAN_OPTIONS", "ASAN_OPTIONS"} {
		options := p.Getenv(name)
		last := strings.LastIndex(options, "detect_leaks=")
		if last < 0 {
			continue
		}
		value := options[last+len("detect_leaks="):]
		if strings.HasPrefix(value, "0") || strings.HasPrefix(value, "false") || strings.HasPrefix(value, "no") {
			return false
		}
		break // LSAN_OPTIONS overrides ASAN_OPTIONS
	}
	// The run-time is a library with GCC, and part of the executable with Clang.
	for i, m := range p.Modules() {
		if i > 0 && !strings.Contains(m.Name(), "san") {
			continue
		}
		// A stripped executable may export only the allocator's entry point.
		for _, symbol := range []string{"__lsan_do_leak_check", "__asan_init"} {
			if _, _, found := m.Symbol(symbol); found {
				return true
			}
		}
	}
	return false
}

// tracingCost is what a watch knows of the harm that it could do. It passes from
// each watch of a process to the next.
type tracingCost struct {
	windowStart time.Time
	stops       int
	restUntil   time.Time

	// parents are the threads that have started a process, and forked is when
	// one last did.
	parents []int
	forked  time.Time
}

// countStop returns errManyStops if this stop is one too many.
func (c *tracingCost) countStop(now time.Time) error {
	if now.Sub(c.windowStart) > stopWindow {
		c.windowStart, c.stops = now, 0
	}
	c.stops++
	if c.stops < maxStops {
		return nil
	}
	c.restUntil = now.Add(max(minRest, restFactor*now.Sub(c.windowStart)))
	c.stops = 0
	return errManyStops
}

// noteFork records that a thread has started a process.
func (c *tracingCost) noteFork(tid int) {
	c.forked = time.Now()
	if !slices.Contains(c.parents, tid) {
		c.parents = append(c.parents, tid)
	}
}

// findParents notes the threads that had children before the watch began.
func (c *tracingCost) findParents(pid int) {
	tids, _ := procfs.IDs(procfs.Path(pid, "task")) // if it is gone, seizing it fails
	for _, tid := range tids {
		if hasChildren(pid, tid) && !slices.Contains(c.parents, tid) {
			c.noteFork(tid)
		}
	}
}

// hasChildren errs on the side of yes for a live thread, as some kernels lack the file.
func hasChildren(pid, tid int) bool {
	children, err := procfs.Read(procfs.ThreadPath(pid, tid, "children"), 64)
	if err != nil {
		return unix.Access(procfs.ThreadPath(pid, tid, ""), unix.F_OK) == nil
	}
	return len(children) > 0
}

// nextCheck returns a channel that fires when check is due; nil if it never is.
func (c *tracingCost) nextCheck() <-chan time.Time {
	if len(c.parents) == 0 {
		return nil
	}
	return time.After(min(max(time.Since(c.forked)/20, minWriteCheck), maxWriteCheck))
}

// check returns why the process should not be traced now, or nil. A child's
// SIGCHLD goes to the thread that started the child.
func (c *tracingCost) check(pid int) error {
	if time.Now().Before(c.restUntil) {
		return errManyStops
	}
	c.parents = slices.DeleteFunc(c.parents, func(tid int) bool { return !hasChildren(pid, tid) })
	for _, tid := range c.parents {
		if inPartialCall(pid, tid) && !catches(pid, unix.SIGCHLD) {
			return errBlockedWrite
		}
	}
	return nil
}

// inPartialCall reports whether a thread sleeps in a call that a signal would
// end with only a part of its data sent.
func inPartialCall(pid, tid int) bool {
	data, _ := procfs.Read(procfs.ThreadPath(pid, tid, "syscall"), 256)
	first, _, _ := strings.Cut(string(data), " ")
	number, err := strconv.Atoi(first)
	return err == nil && slices.Contains([]int{unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDFILE}, number)
}

// catches reports whether a process has a handler for a signal.
func catches(pid int, sig unix.Signal) bool {
	mask := strings.Join(procfs.ReadFields(procfs.Path(pid, "status")).Words("SigCgt:"), "")
	caught, _ := strconv.ParseUint(mask, 16, 64)
	return caught&(1<<(sig-1)) != 0
}
