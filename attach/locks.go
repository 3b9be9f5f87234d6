package attach

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pdbg/pdbg/snapshot"
)

// futexBlocker says what kind of lock a thread sleeps on, and which thread holds it.
func futexBlocker(v *View, t *Thread) *snapshot.Blocker {
	const (
		// In glibc's pthread_mutex_t, the futex is followed by a count and the owner.
		ownerAt   = 8
		contended = 2
	)
	address, value := t.arguments[0], int(uint32(t.arguments[2]))
	isThread := func(id int) bool { return slices.ContainsFunc(v.Threads, func(t Thread) bool { return t.ID == id }) }
	b := &snapshot.Blocker{Kind: snapshot.BlockerCondition, Timed: t.arguments[3] != 0}
	if _, left := t.Futex(v.Memory); left > time.Minute {
		b.Long = true
	}
	switch locking := t.frameOf("pthread_mutex_lock", "__pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_mutex_clocklock"); {
	case t.awaitsGIL():
		b.Kind, b.Thread, b.Timed = snapshot.BlockerGIL, gilHolder(v, address), false // it tries again and again
	case locking >= 0:
		b.Kind = snapshot.BlockerMutex
		if owner, _ := readWord(v.Memory, address+ownerAt); isThread(int(uint32(owner))) {
			b.Thread = int(uint32(owner))
		}
		if locking+1 < len(t.Frames) && t.Frames[locking+1].Module != nil && strings.HasPrefix(t.Frames[locking+1].Module.Name(), "libgfortran") {
			b.Kind = snapshot.BlockerUnit
		}
	case t.awaitsPythonLock():
		b.Kind = snapshot.BlockerPythonLock
	case value == contended && t.isIn("malloc", "calloc", "realloc", "free", "cfree", "memalign", "posix_memalign", "__libc_malloc", "__libc_free"):
		b.Kind = snapshot.BlockerMalloc
	case value != t.ID && value > contended && isThread(value): // the kernel clears a thread's id when it ends
		b.Kind, b.Thread = snapshot.BlockerJoin, value
	}
	return b
}

// awaitsGIL takes any timed wait on a condition in CPython for the GIL, its only such wait.
func (t *Thread) awaitsGIL() bool {
	i := t.frameOf("pthread_cond_timedwait")
	return i >= 0 && i+1 < len(t.Frames) && t.Interpreter != nil && t.Frames[i+1].Module == t.Interpreter
}

// awaitsPythonLock is also true in the standard library's conditions, queues and joins, which are built on locks.
func (t *Thread) awaitsPythonLock() bool {
	const deepest = 12
	return len(t.Script) > 0 &&
		slices.ContainsFunc(t.Frames[:min(len(t.Frames), deepest)], func(f Frame) bool { return f.Module == t.Interpreter && pythonLocking.MatchString(f.Symbol()) })
}

var pythonLocking = regexp.MustCompile(`^(PyThread_acquire_lock_timed|lock_PyThread_acquire_lock|rlock_acquire|_thread_R?[lL]ock_|_PyMutex_LockTimed)`)

// gilHolder returns the thread whose state is named just before the GIL's condition, or 0.
func gilHolder(v *View, futex uint64) int {
	const reach = 96
	for back := uint64(8); back <= reach; back += 8 {
		word, _ := readWord(v.Memory, futex&^7-back)
		if i := slices.IndexFunc(v.Threads, func(t Thread) bool { return word != 0 && t.script.State == word }); i >= 0 {
			return v.Threads[i].ID
		}
	}
	return 0
}
