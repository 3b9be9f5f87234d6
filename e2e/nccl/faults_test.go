package nccl

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/expect"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	cSource = "nccl/faults.c"
	size    = 3
)

// The settings of the simulated GPU.
const (
	network     = "SIMULATED_LINK=network"
	nvlink      = "SIMULATED_LINK=nvlink"
	broken      = "SIMULATED_BREAK=3"
	otherLayout = "SIMULATED_LAYOUT=other"
)

// fault is a case of a program, and the first finding that it must get. The verdict is always stalled.
type fault struct {
	name, setting string
	kind          snapshot.Kind
	ranks, says   string
}

var (
	skip = fault{"skip", network, snapshot.Straggler, "1", "Rank 1 has not launched all_reduce 3 of NCCL communicator"}

	hangs = []fault{
		skip,
		{"skip", nvlink, skip.kind, skip.ranks, skip.says},
		{"crossed", network, snapshot.CollectiveMismatch, "2", "Rank 2 is in MPI_Barrier on MPI_COMM_WORLD, but ranks 0-1 are in all_reduce on NCCL"},
		{"crossed", nvlink, snapshot.CollectiveMismatch, "2", "Rank 2 has not launched all_reduce 2"},
		{"kinds", network, snapshot.CollectiveMismatch, "2", "rank 2 called broadcast, but ranks 0-1 called all_reduce"},
		{"kinds", nvlink, snapshot.CollectiveMismatch, "2", "rank 2 has launched 2 x broadcast and 2 x all_reduce, but ranks 0-1 have launched 1 x broadcast and 3 x all_reduce"},
		{"order", nvlink, snapshot.CollectiveMismatch, "0", "Ranks 1-2 have not launched all_reduce 2"},
		{"first", nvlink, snapshot.Straggler, "1", "Rank 1 has not launched all_reduce 1"},
		{"first_ring", nvlink, snapshot.Cycle, "0-2", "ncclGroupStart"},
		{"ring", network, snapshot.Cycle, "0-2", "ncclGroupStart"},
		{"stray", network, snapshot.Cycle, "0-1", "Rank 1 waits for rank 0 to receive, but rank 0 is in all_reduce"},
		{"network", broken, snapshot.StalledTransfer, "0-2", "have launched collective 3 (all_reduce), and it does not end on ranks 0-2 ("},
		{"finalized", network, snapshot.MissingParticipant, "0", "Rank 0 is already in MPI_Finalize"},
		{"init", network, snapshot.CollectiveMismatch, "1", "it skipped the ncclCommInitRank"},
		{"tag", network, snapshot.TagMismatch, "0-1", "tag 41"},
	}
)

func (f fault) String() string {
	_, value, _ := strings.Cut(f.setting, "=")
	return f.name + "-" + value
}

func (f fault) await(t *testing.T, job *mpitest.Job, source string, ranks int) *snapshot.Snapshot {
	t.Helper()
	job.Await("ready", ranks)
	return expect.Finding{Verdict: snapshot.Stalled, Kind: f.kind, Ranks: f.ranks, Says: f.says, Line: mpitest.Line(t, source, " "+f.name+".")}.Await(t, job)
}

// start runs faults.c, and returns the job and the address of its RAS service.
func (in installation) start(t *testing.T, setting string, args ...string) (*mpitest.Job, string) {
	settings, _, ras := in.settings(t)
	c := mpi(t)
	return mpitest.Start(t, slices.Concat(c.Env(), settings, []string{setting}), c.Command(size, append([]string{in.program(t, cSource)}, args...)...)...), ras
}

func TestHangsAreExplained(t *testing.T) {
	eachLibrary(t, func(t *testing.T, in installation) {
		for _, f := range mpitest.Sample(t, 3, hangs) {
			t.Run(f.String(), func(t *testing.T) {
				job, _ := in.start(t, f.setting, f.name)
				mpitest.Record(t, "nccl", f.String(), f.await(t, job, cSource, size))
			})
		}
	})
}

func TestRanksWithNoLauncherAreFoundByTheirCommunicator(t *testing.T) {
	const source = "nccl/unlaunched.c"
	settings, _, _ := usual.settings(t)
	job := mpitest.Start(t, append(mpitest.TorchEnv(), settings...), "sh", "-c", `"$0" 0 id & "$0" 1 id & wait`, usual.program(t, source))
	if s := skip.await(t, job, source, 2); len(s.Jobs) != 1 || !strings.HasPrefix(s.Jobs[0].MPI, "NCCL 2.29.") || strings.Contains(expect.Report(s), "MPI") {
		t.Error(expect.Report(s))
	}
}

func TestJobsThatWorkGetNoFinding(t *testing.T) {
	mpitest.Exclusive(t)
	for _, name := range mpitest.Sample(t, 1, []string{"busy", "kernel"}) {
		for _, setting := range mpitest.Sample(t, 1, []string{network, nvlink, otherLayout}) {
			t.Run(fault{name: name, setting: setting}.String(), func(t *testing.T) {
				job, _ := usual.start(t, setting, name)
				job.Await("ready", size)
				for range 3 {
					if s := job.Dump(); s.Verdict != snapshot.Running || len(s.Findings) > 0 || len(s.Jobs[0].Ranks[0].Queues.Groups) != 3 {
						t.Fatal(expect.Report(s))
					}
				}
			})
		}
	}
}

// runHealthy runs the twins of some faults one after another in one job, which is looked at all the while.
func runHealthy(t *testing.T, env, command []string, faults []fault, more ...string) {
	for _, f := range faults {
		more = append(more, f.name)
	}
	saved := filepath.Join(t.TempDir(), "saved.json")
	job := mpitest.Start(t, env, slices.Concat([]string{mpitest.Binary(t), "run", "-o", saved, "--hang-after", "100ms", "--confirm-after", "100ms", "--"},
		command, []string{strings.Join(more, ","), "healthy"})...)
	code := job.Wait()
	if s, err := snapshot.Load(saved); err != nil || code != 0 || s.Verdict != snapshot.Finished || len(s.Findings)+len(s.Warnings) > 0 {
		t.Errorf("exit code %d, %v\n%s", code, err, &job.Stderr)
	}
}

func TestHealthyTwinsFinish(t *testing.T) {
	eachLibrary(t, func(t *testing.T, in installation) {
		settings, _, _ := in.settings(t)
		runHealthy(t, append(mpi(t).Env(), settings...), mpi(t).Command(size, in.program(t, cSource)), hangs, "kernel", "busy")
	})
}
