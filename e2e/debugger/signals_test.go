package debugger

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pdbg/pdbg/control/console"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

func TestControlLosesNoSignal(t *testing.T) {
	const file, counted = "debug/signals.c", 40
	job := start(t, openMPI(t), 1, file, "-O0")
	var pid, sent int
	_, err := fmt.Sscanf(job.Stdout.String(), "ready as %d", &pid)
	mpitest.Must(t, err)
	send := func() {
		mpitest.Must(t, syscall.Tgkill(pid, pid, counted))
		sent++
	}
	session := openSession(t, job)
	commands := console.New(session)
	// underFire sends signals for as long as a command takes. It slows down, since a
	// rank that gets them faster than its tracer hands them on runs only its handler.
	underFire := func(line string) {
		t.Helper()
		done, finished := context.WithCancel(t.Context())
		var result console.Result
		go func() {
			defer finished()
			result = commands.Run(t.Context(), line)
		}()
		for began := time.Now(); done.Err() == nil; time.Sleep(time.Millisecond + time.Since(began)/100) {
			send()
		}
		if answer := strings.Join(result.Lines, "\n"); !strings.Contains(answer, "stopped in") {
			t.Fatalf("%s: %s%s", line, answer, result.Error)
		}
	}

	round := fmt.Sprint("signals.c:", mpitest.Line(t, file, "ROUND"))
	for _, trap := range []string{"break " + round, "watch rounds"} {
		runAll(t, commands, "break "+round, "continue", "delete")
		runAll(t, commands, trap+" if rounds % 40 == 0")
		for range 3 {
			underFire("continue")
		}
		runAll(t, commands, "delete")
	}
	for _, motion := range []string{"step", "next"} {
		runAll(t, commands, fmt.Sprint("break signals.c:", mpitest.Line(t, file, "/* BLOCK */")), "continue", "delete")
		for range 12 { // through the system call, with signals waiting
			send()
			send()
			runAll(t, commands, motion)
		}
	}
	session.Close()
	finish(t, job, 1)
	if want := fmt.Sprintf("\n%d signals,", sent); !strings.Contains(job.Stdout.String(), want) {
		t.Errorf("%d signals were sent\n%s", sent, &job.Stdout)
	}
}
