package wording

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// Awaited writes what a thread is blocked on, in words that can follow "waiting for".
func (j *Job) Awaited(t *snapshot.Thread) string {
	b := t.Blocker
	other := j.otherProcess(b)
	switch b.Kind {
	case snapshot.BlockerInput:
		return "standard input"
	case snapshot.BlockerPrompt:
		return "a command at the prompt of Python's debugger"
	case snapshot.BlockerLoader:
		return "a batch from its DataLoader"
	case snapshot.BlockerFile:
		return "the file " + b.Name
	case snapshot.BlockerPipe:
		pipe := "a pipe" + Around(" (", b.Name, ")")
		if b.Writing {
			return "room in " + pipe + Around(" that ", other, " should read")
		}
		return "data on " + pipe + Around(" from ", other, "")
	case snapshot.BlockerSocket:
		return socket(t, other)
	case snapshot.BlockerChild:
		return cmp.Or(Around("its child ", other, ""), "a child process") + " to end"
	case snapshot.BlockerFileLock:
		return "a lock on the file " + b.Name + Around(", which ", other, " holds")
	case snapshot.BlockerJoin:
		return "another thread to end"
	case snapshot.BlockerEvents:
		return "one of several files or sockets"
	case snapshot.BlockerSignal:
		return "a signal"
	}
	switch lock := Lock(b.Kind); {
	case lock == "":
		return "a condition or a semaphore"
	case b.Thread == t.ID && b.Thread != 0:
		return lock + ", which the same thread holds"
	case b.Thread != 0:
		return lock + ", which another thread holds"
	default:
		return lock
	}
}

// Lock names a lock that threads take. It is empty for other kinds.
func Lock(kind snapshot.BlockerKind) string {
	return map[snapshot.BlockerKind]string{
		snapshot.BlockerMutex: "a mutex", snapshot.BlockerMalloc: "malloc's lock",
		snapshot.BlockerUnit: "the lock of a Fortran I/O unit", snapshot.BlockerGIL: "Python's GIL", snapshot.BlockerPythonLock: "a lock",
	}[kind]
}

func socket(t *snapshot.Thread, other string) string {
	b := t.Blocker
	switch {
	case t.Syscall == "accept" || t.Syscall == "accept4":
		return "a connection" + Around(" on ", b.Name, "")
	case t.Syscall == "connect":
		return "a connection" + Around(" to ", b.Name, "")
	case b.Writing:
		return "room on a socket" + Around(" to ", cmp.Or(other, b.Name), "")
	}
	return "data on a socket" + Around(" from ", cmp.Or(other, b.Name), "")
}

func (j *Job) otherProcess(b *snapshot.Blocker) string {
	switch {
	case b.Rank != nil:
		return "rank " + j.number(*b.Rank) + Around(" of job ", b.Job, "")
	case b.PID != 0:
		return fmt.Sprintf("%s(pid %d)", Around("`", b.Command, "` "), b.PID)
	}
	return ""
}

// Holder returns the other thread of a rank that one is blocked on, or nil.
func Holder(r *snapshot.Rank, t *snapshot.Thread) *snapshot.Thread {
	if t.Blocker == nil || t.Blocker.Thread == 0 || t.Blocker.Thread == t.ID {
		return nil
	}
	if i := slices.IndexFunc(r.Threads, func(other snapshot.Thread) bool { return other.ID == t.Blocker.Thread }); i >= 0 {
		return &r.Threads[i]
	}
	return nil
}

// Holders follows a thread's wait through the other threads of its rank, a line for each.
func (j *Job) Holders(r *snapshot.Rank, t *snapshot.Thread) (lines []string) {
	const most = 3
	for holder := Holder(r, t); holder != nil && len(lines) < most; holder = Holder(r, holder) {
		if holder == t {
			return append(lines, "that is the first thread again, so these wait on each other")
		}
		e := j.Thread(r, holder)
		lines = append(lines, "that thread: "+e.Text+Around("  ", Place(e.File, e.Line, e.Function), ""))
	}
	return lines
}
