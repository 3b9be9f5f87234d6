package plugins_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// finalizeFaults checks the ranks of finalize.c, which stop at the given places.
func finalizeFaults(job *snapshot.Job, places []string) (faults []string) {
	for i, place := range places {
		rank := &job.Ranks[i]
		past := place == "past" || place == "pending"
		if rank.PastCallbacks != past {
			faults = append(faults, fmt.Sprintf("%s: past_callbacks is %v in phase %q", place, rank.PastCallbacks, rank.Phase))
		}
		unread := rank.Queues.Coverage == snapshot.CoverageNone
		if rank.Queues.HasGap(snapshot.GapFinalized) != (past && unread) {
			faults = append(faults, fmt.Sprintf("%s: the gaps are %v", place, rank.Queues.Gaps))
		}
		want := snapshot.World{Rank: i, Size: len(places)}
		if (rank.World == nil && !unread) || (rank.World != nil && *rank.World != want) {
			faults = append(faults, fmt.Sprintf("%s: the world is %+v, want %+v", place, rank.World, want))
		}
	}
	return faults
}

func startFinalize(t *testing.T, c mpitest.Config, places ...string) *mpitest.Job {
	job := c.Start(t, len(places), append([]string{c.Compile(t, "queues/finalize.c", "-O2")}, places...)...)
	job.Await("ready", len(places))
	return job
}

func TestPastCallbacksOnlyOnceTheyHaveReturned(t *testing.T) {
	mpitest.Each(t, eachBuild(t), func(t *testing.T, c mpitest.Config) {
		places := []string{"running", "self", "past", "pending"}
		if hidesWorld(c.Build) {
			places = places[:2]
		}
		if c.Family == mpitest.MPICH {
			places = append(places, "world")
		}
		settled(t, startFinalize(t, c, places...), func(job *snapshot.Job) []string { return finalizeFaults(job, places) })
	})
}

// Open MPI 4 runs the world's callbacks after all ranks have met in MPI_Finalize.
func TestNotPastCallbacksInOneOfTheWorld(t *testing.T) {
	c := mpitest.Config{Build: mpitest.NewBuild("openmpi-system"), Engine: "ob1"}
	c.Need(t)
	rank := startFinalize(t, c, "world").Dump("--once").Jobs[0].Ranks[0]
	if rank.PastCallbacks || rank.Phase != snapshot.PhaseFinalizing {
		t.Errorf("past_callbacks is %v in phase %q", rank.PastCallbacks, rank.Phase)
	}
}

// pdbg may meet MPICH for the first time when every rank has released MPI_COMM_SELF.
func TestPastCallbacksWithNoRankRunning(t *testing.T) {
	mpitest.Each(t, mpitest.Configs(t, mpitest.MPICH, "shm"), func(t *testing.T, c mpitest.Config) {
		places := []string{"world", "past"}
		settled(t, startFinalize(t, c, places...), func(job *snapshot.Job) []string { return finalizeFaults(job, places) })
	})
}

func TestWorldIsTheLibrarysAndNotTheLaunchers(t *testing.T) {
	mpitest.Each(t, eachBuild(t), func(t *testing.T, c mpitest.Config) {
		// Variables that a job inherits from another launcher can give a wrong rank and size.
		env := append(c.Env(), "PALS_APID=1", "PALS_RANKID=0")
		job := mpitest.Start(t, env, c.Command(3, c.Compile(t, "queues/finalize.c", "-O2"), "running", "running", "running")...)
		job.Await("ready", 3)
		seen := job.Dump("--once").Jobs[0]
		read := slices.DeleteFunc(seen.Ranks, func(rank snapshot.Rank) bool { return rank.PID == 0 })
		if len(read) == 0 {
			t.Fatal("no rank was read")
		}
		for _, rank := range read {
			if rank.World == nil || rank.World.Size != 3 || !strings.Contains(job.Stdout.String(), fmt.Sprintf("pid %d is rank %d\n", rank.PID, rank.World.Rank)) {
				t.Errorf("pid %d has the world %+v in\n%s", rank.PID, rank.World, &job.Stdout)
			}
		}
	})
}
