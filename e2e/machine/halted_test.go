package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// wantHalted checks the report of a job in which no rank waits for rank 1 yet.
func wantHalted(t *testing.T, job *mpitest.Job, pid int, parts ...string) *snapshot.Snapshot {
	t.Helper()
	host, _ := os.Hostname()
	s, process := job.Dump(), fmt.Sprintf("pid %d on %s", pid, host)
	f := first(t, s)
	if s.Verdict != snapshot.Running || len(s.Findings) != 1 || f.Kind != snapshot.Straggler || !slices.Equal(f.Ranks, []int{1}) {
		t.Errorf("the job is %s, with %+v", s.Verdict, s.Findings)
	}
	wantWords(t, f.Summary, append(parts, process)...)
	headline, _, _ := strings.Cut(mpitest.Pdbg(t, "dump", job.PID()).Stdout, "\n")
	wantWords(t, headline, "rank 1 cannot run ("+process+")")
	return s
}

// wantRecovery checks that nothing is said of the job any more, and that it ends well.
func wantRecovery(t *testing.T, job *mpitest.Job) {
	t.Helper()
	if s := job.Dump(); s.Verdict != snapshot.Running || len(s.Findings)+len(s.Warnings) > 0 {
		t.Errorf("a healthy job is %s, with %+v and %+v", s.Verdict, s.Findings, s.Warnings)
	}
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Cmd.Dir, "stop"), nil, 0o644))
	if code := job.Wait(); code != 0 {
		t.Errorf("the job exited with %d\n%s", code, &job.Stderr)
	}
}

func awaitState(job *mpitest.Job, pid int, state snapshot.State) {
	job.Until("rank 1 to be "+string(state), func() bool {
		stat, _ := procfs.ReadStat(procfs.Path(pid, "stat"))
		return stat.State() == state
	})
}

func TestAStoppedRankIsNamedWhileOthersCompute(t *testing.T) {
	mpitest.EachOf(t, 1, mpitest.Configs(t, mpitest.OpenMPI, "ob1"), func(t *testing.T, c mpitest.Config) {
		job := c.Start(t, 3, compile(t, c.Build, "nodes.c"), "compute")
		pid := pidOf(job, "rank 1")
		job.Signal(pid, syscall.SIGSTOP)
		awaitState(job, pid, snapshot.StateStopped)
		wantHalted(t, job, pid, "Rank 1 is stopped")
		job.Signal(pid, syscall.SIGCONT)
		wantRecovery(t, job)
	})
}

func TestAFrozenRankIsNamedWhileOthersCompute(t *testing.T) {
	c := configs(t)[0]
	job := c.Start(t, 2, compile(t, c.Build, "nodes.c"), "compute")
	pid := pidOf(job, "rank 1")
	dir := newCgroup(t, "freezer", pid)
	file, frozen, thawed := filepath.Join(dir, "cgroup.freeze"), "1", "0"
	if _, err := os.Stat(file); err != nil {
		file, frozen, thawed = filepath.Join(dir, "freezer.state"), "FROZEN", "THAWED"
	}
	thaw := func() { _ = os.WriteFile(file, []byte(thawed), 0o644) }
	defer thaw()
	mpitest.Must(t, os.WriteFile(file, []byte(frozen), 0o644))
	wantHalted(t, job, pid, "Rank 1 is frozen")
	thaw()
	wantRecovery(t, job)
}

func TestARankInUninterruptibleIOIsNamedWithItsFile(t *testing.T) {
	mpitest.NeedRoot(t)
	c := configs(t)[0]
	job := c.Start(t, 2, compile(t, c.Build, "nodes.c"), "write_output")
	holder := pidOf(job, "holder")
	mpitest.Need(t, !strings.Contains(job.Stdout.String(), "no userfaultfd"), "userfaultfd")
	stat, err := procfs.ReadStat(procfs.Path(holder, "stat"))
	mpitest.Must(t, err)
	awaitState(job, stat.Parent, snapshot.StateIO)
	s := wantHalted(t, job, stat.Parent, "output.dat", "uninterruptible I/O", fmt.Sprint("nodes.c:", mpitest.Line(t, "machine/nodes.c", "stuck write")))
	mpitest.Record(t, "machine", "write_output", s)
	job.Signal(holder, syscall.SIGKILL)
	wantRecovery(t, job)
}
