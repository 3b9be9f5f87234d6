package ptrace

import (
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// OnOwnThread runs trace on a thread that ends afterwards. The kernel then
// detaches whatever that thread still traces, stopped or not.
func OnOwnThread(trace func()) {
	ended := make(chan int)
	go func() {
		runtime.LockOSThread()
		tid := unix.Gettid()
		if _, err := Peek(Any); err == nil || tid == os.Getpid() {
			// This thread will not do. If it has children, waitid would mix their exits
			// up with those of tracees; if it is the main thread, Go never ends it.
			// It stays locked, so that the next try gets another thread.
			OnOwnThread(trace)
			runtime.UnlockOSThread()
			ended <- 0
			return
		}
		trace()
		ended <- tid
	}()
	// Wait until the thread is gone: if pdbg were suspended before, it would stay the tracer.
	for tid := <-ended; tid != 0 && unix.Tgkill(os.Getpid(), tid, 0) == nil; {
		time.Sleep(50 * time.Microsecond)
	}
}
