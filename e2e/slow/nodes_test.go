package slow

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestRanksBoundToOneCore(t *testing.T) {
	mpitest.NeedPrograms(t, "taskset")
	core, _ := twoCores(t)
	job := start(t, openMPI(t), 2, "even", "taskset", "-c", core)
	r := reportOf(t, job.Dump())
	r.warns(snapshot.Placement, snapshot.ReasonSharedCores, 0, 1)
	r.says("2 busy threads on core "+core+" wait", "the job does not use core", "`pdbg profile` says")
	if text := mpitest.Pdbg(t, "doctor", job.PID()).Stdout; !strings.Contains(text, "placement: Ranks 0-1 are bound to the same cores.") {
		t.Error(text)
	}
}

func TestMoreThreadsThanCores(t *testing.T) {
	mpitest.OnlyInFull(t)
	job := start(t, openMPI(t), 2, "even", fmt.Sprint("OMP_NUM_THREADS=", 4*runtime.NumCPU()))
	reportOf(t, job.Dump()).warns(snapshot.Placement, snapshot.ReasonTooManyThreads, 0, 1)
}

func TestAThrottledCgroup(t *testing.T) {
	mpitest.OnlyInFull(t)
	job := start(t, openMPI(t), 2, "even")
	var pids []int
	for _, r := range job.Dump("--once").Jobs[0].Ranks {
		pids = append(pids, r.PID)
	}
	mpitest.LimitProcessor(t, job, 200, pids)
	r := reportOf(t, job.Dump())
	r.warns(snapshot.Placement, snapshot.ReasonThrottled, 0, 1)
	r.says("the limit of 0.2 cores was reached")
}

// pinned gives each of two ranks a core.
func pinned(t testing.TB) []string {
	first, second := twoCores(t)
	return []string{"sh", "-c", `[ $OMPI_COMM_WORLD_RANK = 0 ] && core=` + first + ` || core=` + second + `; exec taskset -c $core "$@"`, "sh"}
}

// takeSecondCore starts a process that spins there.
func takeSecondCore(t testing.TB) *mpitest.Job {
	_, core := twoCores(t)
	return mpitest.Start(t, os.Environ(), "taskset", "-c", core, "sha256sum", "/dev/zero")
}

func TestAnotherProcessOnACore(t *testing.T) {
	mpitest.OnlyInFull(t)
	job, rival := start(t, openMPI(t), 2, "even", pinned(t)...), takeSecondCore(t)
	r := profile(t, job, 4)
	r.warns(snapshot.Imbalance, "", 1)
	r.warns(snapshot.Placement, snapshot.ReasonOtherProcess, 1)
	r.says(`where sha256sum \(pid ` + rival.PID())
}

func TestMemory(t *testing.T) {
	mpitest.OnlyInFull(t)
	t.Run("leak", func(t *testing.T) {
		profile(t, start(t, openMPI(t), 2, "leak"), 3).warns(snapshot.MemoryPressure, snapshot.ReasonMemoryGrowth, 1)
	})
	t.Run("hoard", func(t *testing.T) {
		r := profile(t, start(t, openMPI(t), 2, "hoard"), 3)
		r.warns(snapshot.MemoryPressure, snapshot.ReasonMemoryOutlier, 1)
		if slices.ContainsFunc(r.Warnings, func(f snapshot.Finding) bool { return f.Reason == snapshot.ReasonMemoryGrowth }) {
			t.Error("memory that stays is said to grow")
		}
	})
}

func TestTCPWithinANode(t *testing.T) {
	mpitest.OnlyInFull(t)
	for engine, setting := range map[string]string{"ob1": "OMPI_MCA_btl=self,tcp", "ucx": "UCX_TLS=self,tcp"} {
		mpitest.Each(t, mpitest.Configs(t, mpitest.OpenMPI, engine), func(t *testing.T, c mpitest.Config) {
			job := start(t, c, 2, "messages", setting, "OMPI_MCA_btl_tcp_if_include=lo")
			job.Await("well under way", 1)
			r := reportOf(t, job.Dump())
			r.warns(snapshot.SlowNetwork, snapshot.ReasonTCPOnNode, 0, 1)
			r.says(strings.Split(setting, "=")[0])
		})
	}
}
