package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// TestTorchrunUnderSlurm has one agent on each of two nodes, with two ranks and one.
func TestTorchrunUnderSlurm(t *testing.T) {
	mpitest.OnlyInFull(t)
	torchrun := mpitest.NewestPyTorch.Tool(t, "torchrun")
	_, env := build(t, "openmpi-5")
	c := newCluster(t)
	c.startSlurm()
	script := `echo "job $SLURM_JOB_ID."; export GLOO_SOCKET_IFNAME=$(ip -o -4 addr | cut -d' ' -f2 | grep -vx lo | head -1); exec ` + torchrun +
		` --nnodes 2 --node-rank $SLURM_PROCID --nproc-per-node $((2 - SLURM_PROCID)) --master-addr n1 ` + mpitest.Source("torch/faults.py") + " uneven"
	job := c.start(t, env, "srun", "--nodelist=n1,n2", "--ntasks=2", "sh", "-c", script)
	job.Await("ready", 3)
	id, _, _ := strings.Cut(strings.TrimPrefix(job.Stdout.String(), "job "), ".")
	for _, target := range []string{"slurm:" + id, c.pidOn(job)} {
		var s *snapshot.Snapshot
		for try := 0; try < 5 && (s == nil || s.Verdict != snapshot.Deadlock); try++ {
			time.Sleep(time.Duration(try) * time.Second)
			s = c.pdbg("dump", "--json", target).Snapshot(t)
		}
		if s.Verdict != snapshot.Deadlock || len(s.Jobs) != 1 || len(s.Jobs[0].Ranks) != 3 || s.Jobs[0].Ranks[2].Host != "n2" ||
			!strings.HasPrefix(s.Findings[0].Summary, "Rank 0 alone is in backward") {
			t.Errorf("%s: verdict %s on %d jobs, findings %+v, doubts %q", target, s.Verdict, len(s.Jobs), s.Findings, s.Doubts)
		}
	}
}
