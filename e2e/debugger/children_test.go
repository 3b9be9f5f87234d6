package debugger

import (
	"strings"
	"testing"

	"github.com/pdbg/pdbg/control/console"
)

func TestBreakpointsSpareChildren(t *testing.T) {
	const file, ticks = "debug/children.c", 200
	job := start(t, openMPI(t), 1, file, "-O0", "-pthread")
	session := openSession(t, job)
	commands := console.New(session)
	runAll(t, commands, "break shared", "break execve", `log tick "tick {number}"`)
	touch(t, job, "go")
	answer := func(line string) string {
		result := commands.Run(t.Context(), line)
		return strings.Join(result.Lines, "\n") + result.Error
	}
	if got := answer("continue"); !strings.Contains(got, "stopped in shared") || strings.Count(got, "tick ") != ticks {
		t.Fatalf("want %d ticks, and the parent's own stop; got\n%s", ticks, got)
	}
	runAll(t, commands, "tbreak "+placeOf(t, file, "STEPPED"), "continue", "next")
	if got, want := answer("next"), placeOf(t, file, "LAST"); !strings.Contains(got, want) {
		t.Errorf("want a stop at %s; got\n%s", want, got)
	}
	session.Close()
	finish(t, job, 1)
}
