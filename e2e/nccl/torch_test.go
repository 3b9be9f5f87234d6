package nccl

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/expect"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const pythonSource = "nccl/faults.py"

var torchHangs = []fault{
	{"skip", nvlink, snapshot.Straggler, "1", "Rank 1 has not launched collective 3 of the default group, the all_reduce that rank 0 waits for"},
	{"kinds", nvlink, snapshot.CollectiveMismatch, "2", "In collective 2 on the default group, rank 2 called broadcast, but ranks 0-1 called all_reduce"},
	{"sizes", network, snapshot.CollectiveMismatch, "1", "rank 1 gave 600 elements, but ranks 0,2 gave 500 elements"},
	{"order", nvlink, snapshot.CollectiveMismatch, "0", "Rank 0 is in all_reduce on group 1, but ranks 1-2 are in all_reduce on the default group"},
	{"crossed", nvlink, snapshot.CollectiveMismatch, "2", "Rank 2 alone is in dist.barrier"},
	{"first", nvlink, snapshot.Straggler, "0", "Rank 0 has not launched collective 1 of group 1"},
	{"barrier", nvlink, snapshot.CollectiveMismatch, "0", "rank 0 called barrier, but ranks 1-2 called all_reduce"},
	{"stray", network, snapshot.Cycle, "0-1", "a send to rank 0"},
	{"network", broken, snapshot.StalledTransfer, "0-2", "All members of the default group have launched collective 3 (all_reduce), and it does not end"},
}

// eachPyTorch runs a test with the environment and the command of each PyTorch for CUDA.
func eachPyTorch(t *testing.T, test func(t *testing.T, env, command []string)) {
	all := slices.DeleteFunc(installations(), func(in installation) bool { return !in.isPyTorch() })
	if len(all) == 0 {
		t.Skip("`make matrix` installs PyTorch for CUDA")
	}
	for _, in := range all {
		t.Run(string(in), func(t *testing.T) {
			mpitest.Exclusive(t)
			settings, library, _ := in.settings(t)
			test(t, mpitest.TorchEnv(append(settings, "LD_PRELOAD="+library)...),
				[]string{in.file(t, "bin/python"), "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", strconv.Itoa(size), mpitest.Source(pythonSource)})
		})
	}
}

func TestPyTorchsHangsAreExplained(t *testing.T) {
	eachPyTorch(t, func(t *testing.T, env, command []string) {
		for _, f := range torchHangs {
			t.Run(f.String(), func(t *testing.T) {
				s := f.await(t, mpitest.Start(t, append(slices.Clip(env), f.setting), append(slices.Clip(command), f.name)...), pythonSource, size)
				if text := expect.Report(s); strings.Contains(text, "MPI") {
					t.Error(text)
				}
				mpitest.Record(t, "nccl", "torch-"+f.String(), s)
			})
		}
	})
}

func TestPyTorchsRecorderGivesTheLineOfALaunch(t *testing.T) {
	eachPyTorch(t, func(t *testing.T, env, command []string) {
		f := torchHangs[0]
		f.says += " (faults.py:" + strconv.Itoa(mpitest.Line(t, pythonSource, " issued.")) + ")"
		s := f.await(t, mpitest.Start(t, append(env, "TORCH_FR_BUFFER_SIZE=2000"), append(command, f.name)...), pythonSource, size)
		for rank, issued := range []int64{3, 2, 3} {
			if g := s.Jobs[0].Ranks[rank].Queues.Groups; len(g) != 2 || g[0].Enqueued != issued || g[0].Completed != 2 || g[1].Enqueued != issued {
				t.Errorf("rank %d has the groups %+v", rank, g)
			}
		}
	})
}

// TestPyTorchWithNoWatchdogIsExplainedByNCCLsCounts stands for any version whose process groups are not read.
func TestPyTorchWithNoWatchdogIsExplainedByNCCLsCounts(t *testing.T) {
	eachPyTorch(t, func(t *testing.T, env, command []string) {
		job := mpitest.Start(t, append(env, "TORCH_NCCL_BLOCKING_WAIT=1", nvlink), append(command, skip.name)...)
		job.Await("ready", size)
		s := expect.Finding{Verdict: snapshot.Stalled, Kind: skip.kind, Ranks: skip.ranks, Says: skip.says, Line: mpitest.Line(t, pythonSource, " skip.")}.Await(t, job)
		if !slices.Equal(s.Jobs[0].Libraries, []snapshot.Library{"pytorch", "nccl"}) {
			t.Errorf("the libraries are %v", s.Jobs[0].Libraries)
		}
	})
}

func TestPyTorchsHealthyTwinsFinish(t *testing.T) {
	eachPyTorch(t, func(t *testing.T, env, command []string) { runHealthy(t, env, command, torchHangs) })
}
