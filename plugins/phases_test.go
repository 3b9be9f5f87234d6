package plugins_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestQueuesAreUnknownOutsideMPI(t *testing.T) {
	mpitest.EachOf(t, 2, matching(t), func(t *testing.T, c mpitest.Config) {
		for name, want := range map[string]snapshot.Phase{"before": snapshot.PhaseBeforeInit, "after": snapshot.PhaseFinalized} {
			rank := start(t, c, 1, "phases.c", name).Dump("--once").Jobs[0].Ranks[0]
			if q := rank.Queues; rank.Phase != want || q.Coverage != snapshot.CoverageNone || q.Sends != nil || q.Note == "" ||
				q.HasGap(snapshot.GapFinalized) != (name == "after") || rank.PastCallbacks != (name == "after") {
				t.Errorf("%s: the phase is %q, with %+v", name, rank.Phase, q)
			}
		}
	})
}

func TestEachThreadHasItsOwnReceive(t *testing.T) {
	mpitest.EachOf(t, 2, matching(t), func(t *testing.T, c mpitest.Config) {
		settled(t, start(t, c, 2, "phases.c", "threads"), func(job *snapshot.Job) []string {
			rank := job.Ranks[0]
			ops := rank.Queues.Receives
			wrong := func(op snapshot.Op) bool { return op.AwaitedBy == 0 || (op.AwaitedBy == rank.PID) != (op.Tag == 1) }
			if len(ops) != 2 || slices.ContainsFunc(ops, wrong) || (rank.ThreadLevel != snapshot.ThreadMultiple && c.Name != "mpich-system") {
				return []string{fmt.Sprintf("process %d at level %q: %+v", rank.PID, rank.ThreadLevel, rank.Queues)}
			}
			return nil
		})
	})
}

func TestOpenMPISessions(t *testing.T) {
	mpitest.Each(t, []mpitest.Config{mpitest.OpenMPI5(t)}, func(t *testing.T, c mpitest.Config) {
		settled(t, start(t, c, 2, "phases.c", "session"), func(job *snapshot.Job) []string {
			a, b := job.Ranks[0].Queues, job.Ranks[1].Queues
			if len(a.Receives) != 1 || len(b.Receives) != 1 || a.Receives[0].CommID != b.Receives[0].CommID ||
				job.Comm(a.Receives[0].CommID).Members.String() != "0-1" {
				return []string{fmt.Sprintf("%+v\n%+v\n%+v", a, b, job.Comms)}
			}
			return nil
		})
	})
}

func TestStaticallyLinkedMPI(t *testing.T) {
	configs := mpitest.Configs(t, mpitest.MPICH, "ucx")
	at := slices.IndexFunc(configs, func(c mpitest.Config) bool { return c.Prefix == "" })
	archive, _ := exec.Command("gcc", "-print-file-name=libmpich.a").Output()
	path := strings.TrimSpace(string(archive))
	mpitest.Need(t, at >= 0 && filepath.IsAbs(path), "the system's libmpich.a")
	c := configs[at]
	program := c.Compile(t, "queues/random.c", "-Wl,--as-needed", path, "-l:libucp.so.0", "-l:libucs.so.0", "-l:libhwloc.so.15", "-lm")
	job := c.Start(t, randomRanks, program, "8", randomOperations)
	job.Await("ready", randomRanks)
	if seen := exactly(t, job); seen.Setups[0].Library != program {
		t.Errorf("MPI is in %s", seen.Setups[0].Library)
	}
}
