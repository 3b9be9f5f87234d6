package limits

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/cmd/pdbg/internal/launch"
	"github.com/pdbg/pdbg/internal/base/lazy"
)

// A Go program cannot recover from a failed allocation. So under a memory limit
// pdbg does its work in a child, and the parent, its guard, reports how that
// ended. The child's descriptor 2, on which the run-time writes its last message,
// is a pipe to the guard; its os.Stderr is the real standard error.

const (
	// guardVariable tells the child the descriptor of the real standard error.
	guardVariable = "PDBG_GUARDED_STDERR"
	// exitGoFatal is the status with which Go's run-time ends a program.
	exitGoFatal = 2
	// maxCrashText is how much of the run-time's message is kept.
	maxCrashText = 64 << 10
)

// outOfMemory matches the ways in which the run-time says so. A thread needs memory too.
var outOfMemory = lazy.Regexp(`out of memory|cannot allocate|failed to (allocate|reserve|create new OS thread)|pthread_create failed|cannot map pages`)

// guarded is set in the child.
var guarded bool

// The child sets itself up in init, on the main thread, which lives as long as it does.
func init() {
	fd, err := strconv.Atoi(os.Getenv(guardVariable))
	if err != nil {
		return
	}
	guarded = true
	_ = os.Unsetenv(guardVariable) // the job must not see it
	unix.CloseOnExec(fd)
	runtimeStderr = os.Stderr
	os.Stderr = os.NewFile(uintptr(fd), "/dev/stderr")
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0) // killing the guard kills pdbg
}

// runtimeStderr keeps descriptor 2 from being closed by the garbage collector.
var runtimeStderr *os.File //nolint:unused // it only holds a reference

// memoryLimit returns the shell's flag for the lowest limit on memory, and that
// limit in bytes. The flag is empty if there is none.
func memoryLimit() (flag string, bytes uint64) {
	bytes = unix.RLIM_INFINITY
	for name, resource := range map[string]int{"-v": unix.RLIMIT_AS, "-d": unix.RLIMIT_DATA} {
		var limit unix.Rlimit
		err := unix.Getrlimit(resource, &limit)
		if err == nil && limit.Cur < bytes {
			flag, bytes = name, limit.Cur
		}
	}
	return flag, bytes
}

// NeedsGuard reports whether memory is limited and this process has no guard.
func NeedsGuard() bool {
	flag, _ := memoryLimit()
	return flag != "" && !guarded
}

// RunGuarded runs this program again with the same arguments, and returns its
// exit status. It returns an error if Go's run-time ended the program.
func RunGuarded() (int, error) {
	runtime.LockOSThread() // the child is killed when the thread that started it ends
	defer runtime.UnlockOSThread()
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	stderr, err := unix.Dup(int(os.Stderr.Fd())) // inherited by the child
	if err != nil {
		return 0, err
	}
	defer unix.Close(stderr)
	crashes, crashWriter, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer crashes.Close()

	signals, others := launch.CatchSignals(), launch.CatchOtherSignals()
	child, err := launch.Command{Argv: append([]string{self}, os.Args[1:]...), Env: append(os.Environ(), guardVariable+"="+strconv.Itoa(stderr)),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: crashWriter}.Start()
	crashWriter.Close()
	if err != nil {
		return 0, err
	}
	go child.ForwardAll(others)
	go func() {
		child.ForwardAll(signals)
		_ = crashes.SetReadDeadline(time.Now().Add(time.Second)) // in case another process holds the pipe
	}()
	text, _ := io.ReadAll(io.LimitReader(crashes, maxCrashText))
	_, _ = io.Copy(io.Discard, crashes)
	<-child.Done()
	status, sig := child.Status()
	return status, crashError(status == exitGoFatal || sig == unix.SIGABRT, text)
}

// crashError says why the run-time ended the child, if it did.
func crashError(fatalStatus bool, text []byte) error {
	flag, limit := memoryLimit()
	switch {
	case !fatalStatus || len(text) == 0:
		_, _ = os.Stderr.Write(text)
		return nil
	case outOfMemory().Match(text):
		return fmt.Errorf("out of memory, under a limit of %d MiB; raise it with `ulimit %s`. A job that pdbg was watching goes on", limit>>20, flag)
	}
	return fmt.Errorf("internal error: %s", text)
}
