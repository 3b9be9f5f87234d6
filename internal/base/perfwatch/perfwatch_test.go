package perfwatch

import (
	"reflect"
	"runtime"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

var watchedWord atomic.Uint64

func TestWatchpointSeesWritesAndNotReads(t *testing.T) {
	mpitest.NeedWatchpoints(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	watchpoint, err := New(unix.Gettid(), uint64(reflect.ValueOf(&watchedWord).Pointer()))
	mpitest.Must(t, err)
	defer watchpoint.Close()
	var before uint64
	for round, writes := range []int{0, 1, 0, 100_000, 1, 0} {
		for range writes {
			watchedWord.Store(0) // the value stays the same
		}
		watchedWord.Load()
		hits, err := watchpoint.Hits()
		if err != nil || (hits > before) != (writes > 0) {
			t.Fatalf("round %d: %d writes took the count from %d to %d: %v", round, writes, before, hits, err)
		}
		before = hits
	}
}

//go:noinline
func watchedFunction() { watchedWord.Add(1) }

func TestBreakpointSeesCalls(t *testing.T) {
	mpitest.NeedWatchpoints(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	breakpoint, err := NewBreakpoint(unix.Gettid(), uint64(reflect.ValueOf(watchedFunction).Pointer()))
	mpitest.Must(t, err)
	defer breakpoint.Close()
	for round, calls := range []int{0, 1, 0, 100_000, 1, 0} {
		for range calls {
			watchedFunction()
		}
		if hit, err := breakpoint.Hit(); err != nil || hit != (calls > 0) {
			t.Fatalf("round %d: after %d calls, hit is %v: %v", round, calls, hit, err)
		}
	}
}
