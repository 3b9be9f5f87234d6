package perfwatch

import (
	"reflect"
	"runtime"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

var watchedWord atomic.Uint64

func TestTripwireSeesWritesAndNotReads(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	watchpoint, err := New(unix.Gettid(), uint64(reflect.ValueOf(&watchedWord).Pointer()))
	if err != nil {
		t.Skip(err)
	}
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
