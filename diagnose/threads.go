package diagnose

import (
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// checkThreads looks, in a rank that waits in MPI, for another thread that
// could still call MPI. One that is at work becomes the rank's worker; one
// that sleeps until something wakes it only casts doubt.
func (a *analysis) checkThreads(r *rankState) {
	if r.worker == nil && (r.ThreadLevel == snapshot.ThreadFunneled || r.ThreadLevel == snapshot.ThreadSerialized) {
		return // no other thread may call MPI while this one is inside
	}
	for i := range r.Threads {
		t := &r.Threads[i]
		if slices.ContainsFunc(r.waits, func(w wait) bool { return w.ID == t.ID }) || a.idle(t) {
			continue
		}
		r.doubt = "another thread could still call MPI"
		atWork := t.State == snapshot.StateRunning || commlib.InTimedSleep(t) || commlib.InIO(t)
		if atWork && r.worker == nil && r.ThreadLevel != snapshot.ThreadSingle {
			r.worker = t
		}
	}
}

var (
	openMP = []string{"libgomp", "libomp", "libiomp"}
	// workerPools run only the numerical kernels that another thread gives them.
	workerPools = []string{"libopenblas", "libscipy_openblas", "libblis", "libmkl"}
	// joins return only once other threads of the rank have gone on.
	joins = []string{
		"GOMP_barrier", "GOMP_parallel", "GOMP_loop_end", "GOMP_sections_end", "GOMP_single_copy_start",
		"gomp_team_barrier_wait", "gomp_barrier_wait", "__kmpc_barrier", "__kmpc_fork_call", "pthread_join", "std::thread::join",
	}
)

// idle reports whether a thread will run no program code until another thread
// of its rank does: a library's own thread, or one that waits for its team.
func (a *analysis) idle(t *snapshot.Thread) bool {
	if t.State == snapshot.StateExited {
		return true
	}
	if len(a.job.Frames(t)) == 0 {
		return false
	}
	// A stack that was cut short may hide the program's frames.
	return a.stacks[t.Stack] == joining || (a.stacks[t.Stack] == libraryOnly && t.Error == "" && t.Call == nil)
}

// stackKind is what a stack alone says about whether its thread is idle.
type stackKind uint8

const (
	inProgram   stackKind = iota
	libraryOnly           // has none of the program's frames
	joining               // waits for other threads of its rank
)

func hasModule(f snapshot.Frame, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(f.Module, p) })
}

func kindOf(frames []snapshot.Frame) stackKind {
	inner := slices.IndexFunc(frames, func(f snapshot.Frame) bool {
		return f.Origin == snapshot.OriginProgram && !hasModule(f, openMP...) && !hasModule(f, workerPools...)
	})
	if inner < 0 {
		// An interpreter's frames may stand for Python code that could not be read.
		if slices.ContainsFunc(frames, func(f snapshot.Frame) bool { return hasModule(f, "python", "libpython") }) {
			return inProgram
		}
		// The C library's own threads run timers and I/O, and then the program's
		// code. So does an OpenMP worker that is anywhere but in its run-time.
		owned := func(f snapshot.Frame) bool {
			return f.Origin == snapshot.OriginMPI || hasModule(f, workerPools...)
		}
		if !slices.ContainsFunc(frames, owned) && (len(frames) == 0 || !hasModule(frames[0], openMP...)) {
			return inProgram
		}
		return libraryOnly
	}
	if inner == 0 {
		return inProgram
	}
	callee := frames[inner-1]
	// libgomp's barriers end in a jump to a function without a symbol. So do
	// its locks, but those are not held by a thread that is idle.
	if (callee.Function == "" && hasModule(callee, openMP...)) ||
		slices.ContainsFunc(joins, func(name string) bool { return strings.HasPrefix(callee.Function, name) }) {
		return joining
	}
	return inProgram
}
