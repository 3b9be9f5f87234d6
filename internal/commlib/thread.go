package commlib

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// StackKind is what a saved stack alone says about its thread.
type StackKind uint8

// The kinds.
const (
	// OtherStack is any stack but those below.
	OtherStack StackKind = iota
	// ServiceStack is that of a thread which a communication library, an
	// allocator or a progress bar has started for itself, and which runs nothing else.
	ServiceStack
	// DeviceStack is the same for a GPU's run-time.
	DeviceStack
	// WorkerStack is that of a thread which OpenMP has started, and which shows
	// nothing but OpenMP's run-time.
	WorkerStack
	// TeamStack is that of any other thread which has called OpenMP's run-time and is in it.
	TeamStack
	// RegionStack is that of a thread which is at work in a parallel region or a task.
	RegionStack
)

// KindOf sorts a whole stack, given innermost first.
func KindOf(frames []snapshot.Frame) StackKind {
	if slices.ContainsFunc(frames, func(f snapshot.Frame) bool { return f.Signal || f.Unexplained }) {
		return OtherStack
	}
	if keepsHouse(frames) {
		return ServiceStack
	}
	// The C library starts every thread, and makes its system calls.
	isBase := func(f snapshot.Frame) bool {
		kind := RuntimeOf(f.Module)
		return f.Origin == snapshot.OriginSystem && f.Module != "" && (kind == Base || kind == NoRuntime)
	}
	own := slices.DeleteFunc(slices.Clone(frames), isBase)
	in := func(kind Runtime) func(snapshot.Frame) bool {
		return func(f snapshot.Frame) bool { return RuntimeOf(f.Module) == kind }
	}
	all := func(holds func(snapshot.Frame) bool) bool {
		return !slices.ContainsFunc(own, func(f snapshot.Frame) bool { return !holds(f) })
	}
	switch {
	case len(own) == 0:
		return OtherStack // such as the C library's threads for timers and asynchronous I/O
	case all(func(f snapshot.Frame) bool { return IsLibrary(f.Origin) || in(Allocator)(f) }):
		return ServiceStack
	case all(in(GPU)):
		return DeviceStack
	case !slices.ContainsFunc(own, in(OpenMP)):
		return OtherStack
	case !in(OpenMP)(own[0]) || !onlyPolls(frames[:slices.IndexFunc(frames, in(OpenMP))]):
		return RegionStack
	case all(in(OpenMP)) && !slices.ContainsFunc(own, opensRegion):
		return WorkerStack
	}
	return TeamStack
}

// housekeeping matches "file:function" of the Python threads that only redraw a progress bar or flush a log.
var housekeeping = regexp.MustCompile(`-packages/(tqdm/_monitor|rich/live|tensorboard/summary/writer/event_file_writer)\.py:run$`)

// keepsHouse reports whether a thread was started for that, and runs none of the user's code.
func keepsHouse(frames []snapshot.Frame) bool {
	for _, f := range slices.Backward(frames) {
		if f.Origin == snapshot.OriginProgram {
			return housekeeping.MatchString(f.File+":"+f.Function) && !slices.ContainsFunc(frames, IsUsers)
		}
	}
	return false
}

// onlyPolls reports whether the C library's frames at the top of a stack are those
// of a wait loop. Any other function there may be a task's tail call.
func onlyPolls(top []snapshot.Frame) bool {
	return len(top) == 0 || pollingFunction.MatchString(top[len(top)-1].Function)
}

func opensRegion(f snapshot.Frame) bool {
	return strings.HasPrefix(f.Function, "GOMP_parallel") || strings.HasPrefix(f.Function, "__kmpc_fork")
}

// Idle reports whether a thread outside the libraries' calls is known to run none
// of the program's code until another thread of its process wakes it. inRegion says
// whether any thread of the process may be in an OpenMP parallel region.
func Idle(t *snapshot.Thread, kind StackKind, inRegion bool) bool {
	switch {
	case t.State == snapshot.StateExited, t.Wait == snapshot.WaitFutex:
		return true
	case t.Error != "", t.Call != nil: // a stack that was cut short may hide anything
		return false
	case kind == WorkerStack:
		return !inRegion || t.Wait == snapshot.WaitSpin
	case kind == TeamStack:
		return t.Wait == snapshot.WaitSpin
	}
	return kind == ServiceStack
}

// InRegion reports whether a thread may be in an OpenMP parallel region, where
// there can be tasks for the workers.
func InRegion(t *snapshot.Thread, kind StackKind) bool {
	return kind == TeamStack || kind == RegionStack || t.Error != "" || t.Stack < 0
}

var (
	sleepCalls = strings.Fields("nanosleep clock_nanosleep pause restart_syscall sigsuspend")
	ioCalls    = strings.Fields(`read write readv writev pread pwrite preadv pwritev open openat fsync fdatasync fcntl flock
		io_getevents recvfrom recvmsg sendto sendmsg accept accept4 connect`)
)

// InIO reports whether a thread is held up in a file or socket operation.
func InIO(t *snapshot.Thread) bool {
	return t.State == snapshot.StateIO || (t.State == snapshot.StateSleeping && slices.Contains(ioCalls, t.Syscall))
}

// InTimedSleep reports whether a thread sleeps until a time or a signal.
func InTimedSleep(t *snapshot.Thread) bool {
	return t.State == snapshot.StateSleeping && slices.Contains(sleepCalls, t.Syscall)
}

// Unread reports whether nothing is known of what a live rank does.
func Unread(r *snapshot.Rank) bool {
	if r.State == snapshot.StateExited || r.Call != nil {
		return false
	}
	return r.State == snapshot.StateUnreadable || len(r.Threads) == 0 || r.Threads[0].Stack < 0
}
