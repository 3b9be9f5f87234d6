package debugger

import (
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

func TestTheTimeScreenSamplesWhileItIsOnShow(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := openMPI(t)
	job := c.Start(t, 2, c.Compile(t, "slow/slow.c", "-Wno-unknown-pragmas"), "heavy")
	job.Await("ready", 2)
	term := open(t, nil, "attach", job.PID())
	term.sees("RUNNING", "9 Time")
	t.Log(term.press("9").sees("of its time waiting for rank 1.", "in refine", "Busy over time", "@@@@"))
	term.press("1").sees("`pdbg profile`")
	term.press("q").sees("exit status 0")
}
