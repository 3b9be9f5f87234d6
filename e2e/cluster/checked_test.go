package cluster

import (
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// A rank on another node gets only the variables that its launcher was asked to pass on.
func TestCheckReachesEachProgramOfACommand(t *testing.T) {
	mpitest.OnlyInFull(t)
	for _, name := range []string{"openmpi-system", "openmpi-5"} {
		t.Run(name, func(t *testing.T) {
			b, env := build(t, name)
			c, program := newClusterOf(t, computeNodes[:2]), b.Compile(t, "checked/reduce.c")
			c.startSSH()
			job := c.start(t, append(env, "XDG_CACHE_HOME="+mpitest.Cache(), "OMPI_CC=gcc"), mpitest.Binary(t), "run", "--json", "--check", "--",
				b.Tool("mpirun"), "--host", "n1", "-n", "1", program, "fault", ":", "--host", "n2", "-n", "1", program, "fault")
			code := job.Wait()
			s := mpitest.Result{Stdout: job.Stdout.String(), Stderr: job.Stderr.String(), Code: code}.Snapshot(t)
			if code != 123 || len(s.Findings) != 1 || s.Findings[0].Kind != snapshot.CollectiveMismatch {
				t.Errorf("exit code %d:\n%s", code, &job.Stderr)
			}
		})
	}
}
