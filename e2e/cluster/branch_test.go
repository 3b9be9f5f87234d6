package cluster

import (
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

func TestValuesAreComparedAcrossNodes(t *testing.T) {
	mpitest.OnlyInFull(t)
	b, env := build(t, "mpich-system")
	c := newCluster(t)
	c.startSSH()
	job := c.start(t, env, append(spread(b, b.Compile(t, "branches/shapes.c", "-O2", mpitest.SharedCodeFlag(t, "causes"), "-I", mpitest.Source("causes"))), "skipped")...)
	job.Await("ready", 4)
	if result := c.pdbg("dump", "--for", "20s"); !strings.Contains(result.Stdout, "grid->ncells is 0 on rank 2, but 512 on ranks 0-1,3") {
		t.Errorf("exit code %d\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
}
