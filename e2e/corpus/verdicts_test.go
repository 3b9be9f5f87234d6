package corpus

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestSavedVerdictIsDerivedAgain(t *testing.T) {
	p := load(t, "tag_typo.c")
	s := p.diagnosis(t, p.start(t, openMPI(t)[0]))
	want, file := report(s), filepath.Join(t.TempDir(), "hang.json.zst")
	s.Verdict, s.Findings = snapshot.Running, []snapshot.Finding{}
	mpitest.Must(t, s.Save(file))
	if got := report(mpitest.Pdbg(t, "report", "--replay", "--format", "json", file).Snapshot(t)); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestMovingRanksDoNotHideACycle(t *testing.T) {
	c := openMPI(t)[0]
	job := c.Start(t, ranks, c.Compile(t, "looks/hidden_cycle.c"))
	job.Await("ready", ranks)
	var s *snapshot.Snapshot
	for range 3 { // both looks may fall between two polls
		s = job.Dump()
		if s.Verdict == snapshot.Running && len(s.Warnings) == 1 && s.Warnings[0].Kind == snapshot.Cycle && slices.Equal(s.Warnings[0].Ranks, []int{0, 1}) {
			return
		}
	}
	t.Errorf("want running, with a warning of the cycle; got\n%s", report(s))
}

// A shell that Slurm or Flux has started hands these on to the ranks of an mpiexec.
func TestInheritedVariablesDoNotMergeRanks(t *testing.T) {
	c := mpitest.Configs(t, mpitest.MPICH, "shm")[0]
	env := append(c.Env(), "PALS_RANKID=0", "PALS_APID=7.0", "FLUX_TASK_RANK=0", "FLUX_JOB_ID=f1", "FLUX_JOB_SIZE=1")
	job := mpitest.Start(t, env, c.Command(2, c.Compile(t, "looks/ring.c"))...)
	job.Await("ready", 2)
	if s := job.Dump(); s.Verdict != snapshot.Deadlock || !slices.Equal(s.Findings[0].Cycle, []int{0, 1}) {
		t.Errorf("want a cycle of two ranks; got\n%s", report(s))
	}
}

// MPI takes its numbers from the launcher's server, and pdbg here from variables
// that a wrapper has swapped.
func TestWrongRankNumbersProveNothing(t *testing.T) {
	c := openMPI(t)[0]
	const swap = `OMPI_COMM_WORLD_RANK=$((1 - OMPI_COMM_WORLD_RANK)) exec "$0"`
	job := c.Start(t, 2, "sh", "-c", swap, c.Compile(t, "looks/ring.c"))
	job.Await("ready", 2)
	s := job.Dump("--via", "proc")
	if s.Verdict != snapshot.Stalled || !strings.Contains(strings.Join(s.Doubts, "\n"), "disagree about a rank's number") {
		t.Errorf("want a stall, with the reason; got\n%s", report(s))
	}
}
