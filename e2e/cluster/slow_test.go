package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// The network card is a stand-in: just the file in which the kernel says that a link is up.
func TestASlowNodeBesideAnIdleCard(t *testing.T) {
	mpitest.OnlyInFull(t)
	m := newMachineJob(t, "openmpi-5", "")
	m.sh("n1", "mount -t tmpfs none /sys/class && mkdir -p /sys/class/infiniband/mlx5_0/ports/1 && echo '4: ACTIVE' >/sys/class/infiniband/mlx5_0/ports/1/state")
	profile := func(name string) *snapshot.Snapshot {
		job := m.start(t, m.env, m.build.Tool("mpirun"), "--host", "n1:2,n2:2", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1", "-n", "4", m.build.Compile(t, "slow/slow.c", "-Wno-unknown-pragmas"), name)
		defer m.end(job)
		job.Await("ready", 4)
		return m.pdbg("profile", "--json", "--for", "5s", m.pidOn(job)).Snapshot(t)
	}
	if w := profile("node").Warnings; len(w) == 0 || w[0].Kind != snapshot.Imbalance || !slices.Equal(w[0].Hosts, []string{"n2"}) || !strings.Contains(w[0].Evidence[0].Text, "in refine") {
		t.Errorf("the warnings are %+v", w)
	}
	if w := profile("messages").Warnings; !slices.ContainsFunc(w, func(f snapshot.Finding) bool {
		return f.Reason == snapshot.ReasonIdleCard && slices.Max(f.Ranks) < 2 && strings.Contains(f.Evidence[0].Text, "mlx5_0 is up")
	}) {
		t.Errorf("the warnings are %+v", w)
	}
}
