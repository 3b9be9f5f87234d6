package torch

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/internal/testkit/expect"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func meetingPlace(t *testing.T) string {
	return "MEET_AT=file://" + filepath.Join(t.TempDir(), "store")
}

func TestSpawnedRanksAreFoundByTheirGroups(t *testing.T) {
	eachVersion(t, func(t *testing.T, p mpitest.PyTorch) {
		command := []string{p.Tool(t, "python"), mpitest.Source(source), order.name}
		order := order
		order.verdict = snapshot.Stalled // the script that spawns them could catch the error at gloo's time limit
		order.await(t, mpitest.Start(t, mpitest.TorchEnv(meetingPlace(t)), command...))
		if !mpitest.Full() {
			return
		}
		if code, s, _ := run(t, mpitest.TorchEnv(meetingPlace(t)), command, "--end-stalled", "8s"); code != 121 || !order.isFoundIn(t, s) {
			t.Errorf("exit code %d\n%s", code, expect.Report(s))
		}
	})
}

func TestRanksUnderMpirun(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0]
	command := c.Command(size, mpitest.NewestPyTorch.Tool(t, "python"), mpitest.Source(source), uneven.name)
	uneven.await(t, mpitest.Start(t, append(c.Env(), meetingPlace(t)), command...))
}

func TestEveryCommand(t *testing.T) {
	mpitest.OnlyInFull(t)
	job := mpitest.Start(t, mpitest.TorchEnv(), mpitest.NewestPyTorch.Torchrun(t, size, "with_loader")...)
	f := hangs[slices.IndexFunc(hangs, func(f fault) bool { return f.name == "with_loader" })]
	s := f.await(t, job)

	var listed []agent.JobInfo
	mpitest.Must(t, json.Unmarshal([]byte(mpitest.Pdbg(t, "jobs", "--json").Stdout), &listed))
	if !slices.ContainsFunc(listed, func(j agent.JobInfo) bool { return j.ID == s.Jobs[0].ID && j.Size == size }) {
		t.Errorf("the jobs are %+v", listed)
	}
	for _, args := range [][]string{{"dump", strconv.Itoa(s.Jobs[0].Ranks[2].PID)}, {"watch", "--hang-after", "300ms", job.PID()}} {
		if seen := mpitest.Pdbg(t, append(args, "--json")...).Snapshot(t); !f.isFoundIn(t, seen) {
			t.Errorf("%v:\n%s", args, expect.Report(seen))
		}
	}
	saved := filepath.Join(t.TempDir(), "saved.json")
	mpitest.Pdbg(t, "dump", "-o", saved, job.PID())
	for _, format := range []string{"text", "html", "junit"} {
		if result := mpitest.Pdbg(t, "report", "--format", format, saved); !strings.Contains(result.Stdout, f.says) {
			t.Errorf("%s: %s%s", format, result.Stdout, result.Stderr)
		}
	}
	if result := mpitest.Pdbg(t, "exec", "-c", "focus 0; halt; bt", job.PID()); result.Code != 0 || !strings.Contains(result.Stdout, "with_loader") {
		t.Errorf("exit code %d\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	f.await(t, job)
}

// TestWaitsInAGPUsLibraries uses a stand-in, which has only their names.
func TestWaitsInAGPUsLibraries(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0]
	library, folder := c.Compile(t, "torch/device.c", "-shared", "-fPIC"), t.TempDir()
	for _, name := range []string{"libcuda.so.1", "libnccl.so.2"} {
		if result := mpitest.Start(t, nil, "cp", library, filepath.Join(folder, name)); result.Wait() != 0 {
			t.Fatal(&result.Stderr)
		}
	}
	job := mpitest.Start(t, mpitest.TorchEnv("STAND_INS="+folder), mpitest.NewestPyTorch.Torchrun(t, size, "device")...)
	job.Await("ready", size)
	want := "Rank 1 is waiting in NCCL at faults.py:" + strconv.Itoa(mpitest.Line(t, source, " device.")) + "; ranks 0,2 are waiting in CUDA"
	job.Until(want, func() bool {
		s := job.Dump()
		return s.Verdict == snapshot.Running && len(s.Warnings) > 0 && s.Warnings[0].Kind == snapshot.DeviceWait && strings.HasPrefix(s.Warnings[0].Summary, want)
	})
}
