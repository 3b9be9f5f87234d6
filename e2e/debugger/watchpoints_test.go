package debugger

import (
	"testing"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// On MPICH's shared memory a look takes debug registers too.
func TestWatchpointsAfterALook(t *testing.T) {
	mpitest.OnlyInFull(t)
	watchOnAll := []string{"queues", "watch rank => Watchpoint 1 on rank, on ranks 0-1", "queues", "detach"}
	configs := mpitest.Configs(t, mpitest.MPICH, "shm")
	// The system's MPICH has no shared memory of its own.
	mpitest.Each(t, configs[len(configs)-1:], func(t *testing.T, c mpitest.Config) {
		t.Run("of its own", func(t *testing.T) {
			script(t, start(t, c, 2, "looks/ring.c", "-O0"), watchOnAll...)
		})
		t.Run("by another pdbg", func(t *testing.T) {
			job := start(t, c, 2, "looks/ring.c", "-O0")
			before := job.Dump()
			watcher := mpitest.Start(t, c.Env(), mpitest.Binary(t), "watch", "--hang-after", "1h", job.PID())
			lookThroughWatcher := func() snapshot.Verdict {
				watcher.Until("the ranks to be watched", func() bool {
					ranks := before.Jobs[0].Ranks
					return attach.AnyTracer(ranks[0].PID) == watcher.Cmd.Process.Pid && attach.AnyTracer(ranks[1].PID) == watcher.Cmd.Process.Pid
				})
				return job.Dump().Verdict
			}
			lookThroughWatcher()
			script(t, job, "halt", "detach")
			if verdict := lookThroughWatcher(); verdict != before.Verdict {
				t.Errorf("the verdict was %s, and after a halt it is %s", before.Verdict, verdict)
			}
			script(t, job, watchOnAll...)
		})
	})
}
