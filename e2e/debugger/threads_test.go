package debugger

import (
	"strings"
	"testing"

	"github.com/pdbg/pdbg/control/console"
)

// Each pass of a thread counts once, and a child process passes untouched.
func TestThreadsAndAChildPassALogPoint(t *testing.T) {
	const file = "debug/crowd.c"
	job := start(t, openMPI(t), 1, file, "-O0", "-pthread")
	session := openSession(t, job)
	commands := console.New(session)
	runAll(t, commands, "log "+placeOf(t, file, "/* PASS")+` "pass {i}"`, "watch sums[3] if sums[3] == 19900")
	touch(t, job, "go")
	var lines []string
	for _, line := range []string{"continue", "continue"} {
		lines = append(lines, commands.Run(t.Context(), line).Lines...)
	}
	got := strings.Join(lines, "\n")
	if passes := strings.Count(got, "rank 0: pass "); passes != 800 || strings.Count(got, "pass 199\n") != 4 || !strings.Contains(got, "to 19900") || !strings.Contains(got, "exited with status 0") {
		t.Errorf("%d passes were logged, and the end is\n%s", passes, strings.Join(lines[max(0, len(lines)-8):], "\n"))
	}
	session.Close()
	finish(t, job, 1)
}
