package debugger

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/control"
	"github.com/pdbg/pdbg/internal/control/console"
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

// runAll runs commands that must succeed, and returns the last one's answer.
func runAll(t *testing.T, commands *console.Console, lines ...string) (answer string) {
	t.Helper()
	for _, line := range lines {
		result := commands.Run(t.Context(), line)
		answer = strings.Join(result.Lines, "\n")
		if result.Error != "" {
			t.Fatalf("%s: %s", line, result.Error)
		}
	}
	return answer
}

// helperOf returns the process that traces a rank of Open MPI.
func helperOf(t *testing.T, job *mpitest.Job, rank int) int {
	for _, pid := range job.Processes() {
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		if tracer := attach.Tracer(pid); tracer != 0 && strings.Contains(string(env), fmt.Sprintf("PMIX_RANK=%d\x00", rank)) {
			return tracer
		}
	}
	t.Fatalf("rank %d has no tracer", rank)
	return 0
}

func TestJobOutlivesItsHelpers(t *testing.T) {
	job := start(t, openMPI(t), 2, relax, "-O0")
	commands := console.New(openSession(t, job))
	runAll(t, commands, oneStoppedOneArmed(t)...)
	// Rank 1's first, while rank 0 keeps it from reaching the trap.
	mpitest.Must(t, syscall.Kill(helperOf(t, job, 1), syscall.SIGKILL))
	if got := commands.Run(t.Context(), "continue").Error; !strings.Contains(got, "the helper that controlled this rank has ended") {
		t.Errorf("the error is %q", got)
	}
	mpitest.Must(t, syscall.Kill(helperOf(t, job, 0), syscall.SIGKILL))
	wantUnharmed(t, job)
}

// Rank 0 is on its way, and gets to the breakpoint by rank 1's continue before
// its own has come.
func TestLateContinueSkipsNoBreakpoint(t *testing.T) {
	job := start(t, openMPI(t), 2, relax, "-O0")
	session := openSession(t, job)
	commands := console.New(session)
	if got := runAll(t, commands, "break "+at(t, "CALL"), "continue", "continue", "focus 0", "continue"); !strings.Contains(got, "blocked in MPI_Recv") {
		t.Fatal(got)
	}
	helper := helperOf(t, job, 0)
	mpitest.Must(t, syscall.Kill(helper, syscall.SIGSTOP))
	time.AfterFunc(300*time.Millisecond, func() { _ = syscall.Kill(helper, syscall.SIGCONT) })
	if got := runAll(t, commands, "focus all", "continue"); !strings.HasPrefix(got, "ranks 0-1  stopped in iterate") {
		t.Error(got)
	}
	session.Close()
	finish(t, job, 2)
}

// A pause is a SIGTRAP, which one byte past a trap looks like that trap.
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
	for round := range mpitest.Rounds(300, 3000) {
		time.Sleep(time.Duration(500+round%37*10) * time.Microsecond)
		do(control.Request{Op: control.Pause})
		do(control.Request{Op: control.Unpause})
	}
	session.Close()
	finish(t, job, 1)
}
