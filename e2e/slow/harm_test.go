package slow

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// The ranks share a core, which is where pdbg would rather stop them.
func TestSamplesDisturbNoCall(t *testing.T) {
	mpitest.NeedPrograms(t, "taskset")
	core, _ := twoCores(t)
	c := openMPI(t)
	for name, before := range ways(t) {
		for _, call := range []string{"write", "send", "send seldom", "epoll_wait"} {
			t.Run(name+"/"+call, func(t *testing.T) {
				mpitest.OnlyInFull(t)
				job := c.Start(t, 2, append([]string{"taskset", "-c", core, c.Compile(t, "slow/transfers.c")}, strings.Fields(call)...)...)
				job.Await("ready", 2)
				if r := profile(t, job, mpitest.SoakRounds(5, 60), before...); r.Jobs[0].Profile == nil {
					t.Error("the job was not sampled")
				}
				stop(t, job)
			})
		}
	}
}

func TestWhatCannotBeSampledIsUnknown(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := openMPI(t)
	argv := append([]string{mpitest.Binary(t), "run", "--catch-all", "--log", "-", "--"}, c.Command(2, c.Compile(t, "slow/slow.c", "-fopenmp"), "even")...)
	job := mpitest.Start(t, append(c.Env(), "OMP_NUM_THREADS=1"), argv...)
	job.Until("the ranks to be traced", func() bool { return strings.Count(job.Stderr.String(), "tracing a rank") == 2 })
	r := profile(t, job, 1, ways(t)["without perf"]...)
	r.says(`unknown\n  ranks 0-1 +0% +0% +0% +100%`, "perf_event_paranoid")
	if result := mpitest.Run(t, exec.Command(mpitest.Binary(t), "profile", "--for", "1s", job.PID())); strings.Contains(result.Stdout, "unknown") || result.Code != 0 {
		t.Errorf("with the kernel's timer, exit code %d\n%s", result.Code, result.Stdout)
	}
	stop(t, job)
}
