package capture

import (
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

func TestALimitOnProcessorTimeIsATimer(t *testing.T) {
	child := exec.CommandContext(t.Context(), "sleep", "60")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Wait() }) // the context has killed it
	pid, xcpu := child.Process.Pid, signalBit(unix.SIGXCPU)
	if err := unix.Prlimit(pid, unix.RLIMIT_CPU, &unix.Rlimit{Cur: 30, Max: 30}, nil); err != nil {
		t.Fatal(err)
	}
	if got := limitSignals(pid, ^uint64(0)); got != xcpu {
		t.Errorf("got %q, want SIGXCPU", signalNames(got))
	}
	if got := limitSignals(pid, ^xcpu); got != 0 {
		t.Errorf("got %q, though SIGXCPU is not caught", signalNames(got))
	}
}
