package wording

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// ProgramFrame returns the innermost frame of a thread that runs the program's
// own code, with File as a base name; a zero frame if there is none. A frame
// with a line is preferred to those of libraries without one.
func (j *Job) ProgramFrame(t *snapshot.Thread) snapshot.Frame {
	var found snapshot.Frame
	for _, f := range j.Frames(t) {
		switch {
		case f.Origin != snapshot.OriginProgram || strings.HasPrefix(f.File, "/usr/include/"):
		case f.File != "":
			f.File = path.Base(f.File)
			return f
		case found.Function == "":
			found = f
		}
	}
	return found
}

var (
	gpuLibraries = []string{"libcuda", "libamdhip", "libhsa-runtime", "libze_", "libOpenCL", "libnccl", "librccl"}
	sleepCalls   = strings.Fields("nanosleep clock_nanosleep pause restart_syscall rt_sigsuspend rt_sigtimedwait")
	ioCalls      = strings.Fields(`read write readv writev pread64 pwrite64 preadv pwritev open openat close fsync
		fdatasync fcntl flock stat newfstatat statx io_getevents io_uring_enter recvfrom recvmsg sendto sendmsg
		accept accept4 connect`)
)

// InIO reports whether a thread is held up in a file or socket operation.
func InIO(t *snapshot.Thread) bool {
	return t.State == snapshot.StateIO || (t.State == snapshot.StateSleeping && slices.Contains(ioCalls, t.Syscall))
}

// InTimedSleep reports whether a thread sleeps until a time or a signal.
func InTimedSleep(t *snapshot.Thread) bool {
	return t.State == snapshot.StateSleeping && slices.Contains(sleepCalls, t.Syscall)
}

// HasModule reports whether a frame's module starts with one of the prefixes.
func HasModule(f snapshot.Frame, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(f.Module, p) })
}

// Activity says what a thread that does not wait in MPI is doing, in words
// that can follow "is": "computing", "waiting for I/O (read)".
func (j *Job) Activity(r *snapshot.Rank, t *snapshot.Thread) string {
	switch {
	case r.State == snapshot.StateExited:
		return exited(r.Exit)
	case r.State == snapshot.StateStopped:
		return "stopped"
	case Unread(r):
		return "not read"
	case slices.ContainsFunc(j.Frames(t), func(f snapshot.Frame) bool { return HasModule(f, gpuLibraries...) }):
		return "waiting for a GPU"
	}
	text := "computing"
	switch {
	case InIO(t):
		text = "waiting for I/O"
	case t.State == snapshot.StateSleeping && t.Syscall == "futex":
		text = "sleeping on a lock or another thread"
	case t.State == snapshot.StateSleeping:
		text = "sleeping"
	}
	if t.State != snapshot.StateRunning && t.Syscall != "" && t.Syscall != "futex" && !InTimedSleep(t) {
		text += " (" + t.Syscall + ")"
	}
	switch {
	case t.Call != nil && t.Call.Callback:
		text += " in a callback of " + t.Call.Name
	case t.Call != nil:
		text += " inside " + t.Call.Name
	case r.Phase == snapshot.PhaseBeforeInit:
		text += " before MPI_Init"
	case r.Phase == snapshot.PhaseFinalized:
		text += " after MPI_Finalize"
	}
	return text
}

// Unread reports whether nothing is known of what a live rank does.
func Unread(r *snapshot.Rank) bool {
	if r.State == snapshot.StateExited || r.Call != nil {
		return false
	}
	return r.State == snapshot.StateUnreadable || len(r.Threads) == 0 || r.Threads[0].Stack < 0
}

func exited(e *snapshot.Exit) string {
	switch {
	case e == nil:
		return "gone"
	case e.Signal != "":
		return "gone (" + e.Signal + ")"
	}
	return fmt.Sprintf("gone (exit status %d)", e.Code)
}
