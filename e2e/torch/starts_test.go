package torch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/expect"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const startsSource = "torch/starts.py"

func starts(t *testing.T, p mpitest.PyTorch, args ...string) []string {
	return append([]string{p.Tool(t, "python"), mpitest.Source(startsSource)}, args...)
}

func TestRanksThatNeverMeetAreExplained(t *testing.T) {
	mpitest.OnlyInFull(t)
	eachVersion(t, func(t *testing.T, p mpitest.PyTorch) {
		mpitest.Exclusive(t)
		port, other := mpitest.SparePort(t), mpitest.SparePort(t)
		for name, says := range map[string]string{
			"port":   "rank 0 listens on port " + port + " and rank 2 calls 127.0.0.1:" + other + " in vain",
			"size":   "rank 2 gave a world size of 4",
			"number": "rank 2 gave the rank 1",
			"late":   "Rank 2 has not joined start-up",
		} {
			t.Run(name, func(t *testing.T) {
				job := mpitest.Start(t, mpitest.TorchEnv(), starts(t, p, name, port, other)...)
				job.Await("ready", size)
				want := expect.Finding{Verdict: snapshot.Stalled, Kind: snapshot.StuckInInit, Ranks: "2", Says: says, Line: mpitest.Line(t, startsSource, "# meets.")}
				if name == "late" {
					want.Line = mpitest.Line(t, startsSource, "Event().wait()")
				}
				mpitest.Record(t, "torch", "start-"+name, saysNoMPI(t, want.Await(t, job)))
			})
		}
	})
}

func TestSpawnedRanksThatMeetAreOneJob(t *testing.T) {
	mpitest.OnlyInFull(t)
	code, s, said := run(t, mpitest.TorchEnv(), starts(t, mpitest.NewestPyTorch, "port", mpitest.SparePort(t), "healthy"), "--hang-after", "3s")
	if code != 0 || len(s.Findings) > 0 || len(s.Jobs) > 1 {
		t.Errorf("exit code %d\n%s\n%s", code, expect.Report(s), said)
	}
}

func TestALaunchersOwnNumbersWinOverSlurms(t *testing.T) {
	for name, settings := range map[string][]string{
		"alone":       nil,
		"under Slurm": {"SLURM_JOB_ID=5", "SLURM_STEP_ID=0", "SLURM_PROCID=0", "SLURM_STEP_NUM_TASKS=1"},
	} {
		t.Run(name, func(t *testing.T) {
			if settings == nil {
				mpitest.OnlyInFull(t)
			}
			job := mpitest.Start(t, mpitest.TorchEnv(settings...), starts(t, mpitest.NewestPyTorch, "own_launcher", mpitest.SparePort(t))...)
			job.Await("ready", 2)
			s := job.Dump()
			if want := "ranks 0-1  sleeping   starts.py:"; s.Verdict != snapshot.Running || s.Jobs[0].Size != 2 || !strings.Contains(expect.Report(saysNoMPI(t, s)), want) {
				t.Error(expect.Report(s))
			}
		})
	}
}

// The module stands for a large package on a slow file system.
func TestASlowImportIsNotTakenForAMissingJob(t *testing.T) {
	mpitest.OnlyInFull(t)
	folder := t.TempDir()
	mpitest.Must(t, os.WriteFile(filepath.Join(folder, "large.py"), []byte("import time\ntime.sleep(7)\n"), 0o600))
	python := []string{mpitest.NewestPyTorch.Tool(t, "python"), "-c"}
	for script, isTold := range map[string]bool{"import large": false, "import time; time.sleep(7)": true} {
		_, _, said := run(t, mpitest.TorchEnv("PYTHONPATH="+folder), append(slices.Clip(python), script))
		if strings.Contains(said, "no rank has been found") != isTold {
			t.Errorf("for %q pdbg said %q", script, said)
		}
	}
}
