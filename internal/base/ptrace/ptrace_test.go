package ptrace

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
)

const (
	childVariable = "PDBG_TEST_EPOLL_CHILD"
	// interrupted is the child's exit code if its call fails with EINTR.
	interrupted = 4
)

// The child's main thread waits in epoll for its standard input to close.
func init() {
	if os.Getenv(childVariable) == "" {
		return
	}
	fd, _ := unix.EpollCreate1(0) // a failure shows in the exit code
	_ = unix.EpollCtl(fd, unix.EPOLL_CTL_ADD, 0, &unix.EpollEvent{Events: unix.EPOLLIN})
	switch _, err := unix.EpollWait(fd, make([]unix.EpollEvent, 1), -1); {
	case errors.Is(err, unix.EINTR):
		os.Exit(interrupted)
	case err != nil:
		os.Exit(1)
	}
	os.Exit(0)
}

// stopChild stops each thread of a child that waits in epoll, lets it go, and returns its exit code.
func stopChild(t *testing.T, atStop func(r Report)) int {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), childVariable+"=1", "GODEBUG=asyncpreemptoff=1")
	input, err := cmd.StdinPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	pid := cmd.Process.Pid
	for deadline := time.Now().Add(time.Minute); !inEpoll(pid); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the child did not reach epoll")
		}
	}
	OnOwnThread(func() {
		seized, err := SeizeAll(pid, TraceClone)
		if all, _ := procfs.IDs(procfs.Path(pid, "task")); err != nil || seized[0] != pid || !slices.Contains(all, seized[len(seized)-1]) || len(seized) < 2 {
			t.Errorf("seized %v of %v: %v", seized, all, err)
			return
		}
		_ = Interrupt(pid) // the wait would fail
		r, err := Wait(pid)
		for errors.Is(err, unix.EINTR) {
			r, err = Wait(pid)
		}
		if err != nil || !r.Stopped || r.Stop.Event != EventStop || r.Stop.JobControl() || r.Stop.Pending() != 0 {
			t.Errorf("the report is %+v, %v", r, err)
		}
		atStop(r)
	})
	input.Close()
	_ = cmd.Wait() // the code is returned
	return cmd.ProcessState.ExitCode()
}

func inEpoll(pid int) bool {
	text, _ := os.ReadFile(procfs.Path(pid, "syscall"))
	number, _, _ := strings.Cut(string(text), " ")
	n, err := strconv.Atoi(number)
	return err == nil && strings.HasPrefix(SyscallByNumber(n).Name, "epoll")
}

func TestAStopInterruptsACallUnlessItIsRestarted(t *testing.T) {
	code := stopChild(t, func(r Report) {
		regs, err := GetRegisters(r.TID)
		call := SyscallByNumber(CurrentSyscall(r.TID))
		if err != nil || regs.Get(RegPC) == 0 || regs.Get(RegSP) == 0 || (runtime.GOARCH == "amd64" && call.OnStop != Fails) {
			t.Errorf("the thread is in %+v with the registers %x: %v", call, regs, err)
		}
	})
	if code != interrupted {
		t.Errorf("after a bare stop the child exits with %d, want %d", code, interrupted)
	}
	if runtime.GOARCH != "amd64" {
		return
	}
	if code := stopChild(t, func(r Report) { RestartInterrupted(r.TID, r.Stop) }); code != 0 {
		t.Errorf("after a restart the child exits with %d", code)
	}
}
