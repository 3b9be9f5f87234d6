package debugger

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/console"
	"github.com/pdbg/pdbg/control/controller"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// openSession lets a test act between two commands.
func openSession(t *testing.T, job *mpitest.Job) *agent.Session {
	session, err := agent.Open(t.Context(), []string{job.PID()}, agent.Options{})
	mpitest.Must(t, err)
	t.Cleanup(session.Close)
	return session
}

// runAll runs commands that must succeed.
func runAll(t *testing.T, commands *console.Console, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if result := commands.Run(t.Context(), line); result.Error != "" {
			t.Fatalf("%s: %s", line, result.Error)
		}
	}
}

// pidOf returns the process of a traced rank of Open MPI.
func pidOf(t *testing.T, job *mpitest.Job, rank int) int {
	for _, pid := range job.Processes() {
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		if attach.Tracer(pid) != 0 && strings.Contains(string(env), fmt.Sprintf("PMIX_RANK=%d\x00", rank)) {
			return pid
		}
	}
	t.Fatalf("rank %d has no tracer", rank)
	return 0
}

// helperOf returns the process that traces a rank.
func helperOf(t *testing.T, job *mpitest.Job, rank int) int {
	return attach.Tracer(pidOf(t, job, rank))
}

// isTrapped reports whether a process's main thread is stopped for its tracer.
func isTrapped(pid int) bool {
	return slices.Contains(procfs.ReadFields(procfs.Path(pid, "status")).Words("State:"), "t")
}

func TestJobOutlivesItsHelper(t *testing.T) {
	job := start(t, openMPI(t), 2, relax, "-O0")
	commands := console.New(openSession(t, job))
	runAll(t, commands, oneStoppedOneArmed(t)...)
	runAll(t, commands, "halt")
	job.Signal(helperOf(t, job, 1), syscall.SIGKILL)
	if got := commands.Run(t.Context(), "continue").Error; !strings.Contains(got, "the helper that controlled this rank has ended") {
		t.Errorf("the error is %q", got)
	}
	wantUnharmed(t, job)
}

// A rank reaches a breakpoint after its last reply and before the next continue,
// as when another rank's continue comes first. A session asks for the state just
// before, which narrows the race, so the test talks to the controller.
func TestLateContinueSkipsNoBreakpoint(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("push.c is x86-64 code")
	}
	const file = "debug/push.c"
	job := start(t, openMPI(t), 1, file, "-O0")
	pid := job.Dump("--once").Jobs[0].Ranks[0].PID
	ranks := controller.New([]controller.Target{{PID: pid}})
	defer ranks.Close()
	do := func(request control.Request) control.Reply {
		request.Ranks = snapshot.NewRankSet(0)
		replies, err := ranks.Do(t.Context(), request)
		if err != nil || replies[0].Error != "" {
			t.Fatalf("%s: %v, %+v", request.Op, err, replies)
		}
		return replies[0]
	}
	line := mpitest.Line(t, file, "MPI_Finalize")
	do(control.Request{Op: control.Break, Number: 1, Text: fmt.Sprint("push.c:", line)})
	if reply := do(control.Request{Op: control.Continue}); reply.State != control.Running {
		t.Fatalf("the rank is %s", reply.State)
	}
	job.Until("the rank to run", func() bool { return !isTrapped(pid) })
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Cmd.Dir, "stop"), nil, 0o644))
	job.Until("the rank to reach the breakpoint", func() bool { return isTrapped(pid) })
	reply := do(control.Request{Op: control.Continue})
	job.Until("the stop to be reported", func() bool {
		if reply.State == control.Running {
			reply = do(control.Request{Op: control.Status})
		}
		return reply.State != control.Running
	})
	if reply.State != control.Stopped || reply.Frame == nil || reply.Frame.Line != line {
		t.Errorf("after the late continue the rank is %s in %+v", reply.State, reply.Frame)
	}
	ranks.Close()
	finish(t, job, 1)
}

// A pause one byte past a trap must not be taken for that trap.
func TestPausesRepeatNoInstruction(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only x86-64 has instructions as short as its trap and reports the address after that")
	}
	const file = "debug/push.c"
	job := start(t, openMPI(t), 1, file, "-O0")
	place := func(marker string) string { return fmt.Sprint("push.c:", mpitest.Line(t, file, marker)) }
	script(t, job, "break "+place("PUSH"), "continue", "next => stopped in main "+place("POP"))
	session := openSession(t, job)
	do := func(request control.Request) {
		request.Ranks = snapshot.NewRankSet(0)
		if replies, err := session.Control(t.Context(), request); err != nil || replies[0].Error != "" {
			t.Fatalf("%s: %v, %+v", request.Op, err, replies)
		}
	}
	do(control.Request{Op: control.Break, Number: 1, Text: place("PUSH"), Condition: "argc == 0"})
	do(control.Request{Op: control.Continue})
	// The program prints the address after the push. The kernel shows a stopped
	// thread's program counter at the end of this file.
	pastTrap, state := " "+strings.Fields(job.Stdout.String())[1]+"\n", procfs.Path(pidOf(t, job, 0), "syscall")
	hits, deadline := 0, time.Now().Add(mpitest.Timeout)
	for round := 0; hits < mpitest.Rounds(10, 100); round++ {
		if time.Now().After(deadline) {
			t.Fatalf("only %d of %d pauses came just past the trap", hits, round)
		}
		time.Sleep(time.Duration(500+round%37*10) * time.Microsecond)
		do(control.Request{Op: control.Pause})
		text, err := os.ReadFile(state)
		mpitest.Must(t, err)
		if strings.HasSuffix(string(text), pastTrap) {
			hits++
		}
		do(control.Request{Op: control.Unpause})
	}
	session.Close()
	finish(t, job, 1)
}
