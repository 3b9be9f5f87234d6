package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func readCores(t *testing.T, files ...string) *snapshot.Snapshot {
	t.Helper()
	result := mpitest.Pdbg(t, append([]string{"cores", "--json"}, files...)...)
	s := result.Snapshot(t)
	wantSchema(t, result.Stdout)
	if s.Jobs[0].Source != snapshot.SourceCore {
		t.Errorf("source is %s", s.Jobs[0].Source)
	}
	return s
}

func TestCoresFromGcore(t *testing.T) {
	mpitest.NeedPrograms(t, "gcore")
	mpitest.EachOf(t, 1, builds(t), func(t *testing.T, c mpitest.Config) {
		job := startRing(t, c, 2)
		prefix := filepath.Join(t.TempDir(), "core")
		var files []string
		for _, r := range job.Dump().Jobs[0].Ranks {
			pid := strconv.Itoa(r.PID)
			wantExit(t, run(t, "gcore", "-o", prefix, pid), 0)
			files = append(files, prefix+"."+pid)
		}
		job.Kill()
		slices.Reverse(files)
		s := readCores(t, files...)
		wantRingRanks(t, &s.Jobs[0], 2)
		wantFinding(t, s, snapshot.Cycle, 0, 1)

		mpitest.Must(t, os.Truncate(files[0], 3000))
		j := readCores(t, files...).Jobs[0]
		wantCall(t, j.Ranks[0].Call, "MPI_Ssend", ringSource, "hangs")
		wantText(t, strings.Join(j.Notes, "\n"), "cut short")
		if j.Ranks[1].Queues.Sends != nil {
			t.Errorf("a rank with no core has queues %+v", j.Ranks[1].Queues)
		}
	})
}

func TestCoresFromTheKernel(t *testing.T) {
	pattern, err := os.ReadFile("/proc/sys/kernel/core_pattern")
	mpitest.Must(t, err)
	mpitest.Need(t, strings.HasPrefix(string(pattern), "core"), "a kernel.core_pattern that starts with \"core\"")
	c := anyBuild(t)
	wrapper := script(t, `ulimit -c unlimited; mkdir $OMPI_COMM_WORLD_RANK; cd $OMPI_COMM_WORLD_RANK; exec "$@"`)
	job := c.Start(t, 2, wrapper, c.Compile(t, failSource), "segv", "../go")
	waiter := pidOf(t, job, 0)
	settled(t, job, 0)
	mpitest.Must(t, job.Cmd.Process.Signal(syscall.SIGSTOP)) // or it would cut the cores short
	touch(t, job, "go")
	job.Signal(waiter, syscall.SIGQUIT)
	job.Until("the ranks to end", func() bool { return len(job.Processes()) == 1 })
	files, _ := filepath.Glob(filepath.Join(job.Cmd.Dir, "[01]", "core*"))
	s := readCores(t, files...)
	wantFinding(t, s, snapshot.Crash, 1)
	j := &s.Jobs[0]
	wantLineOnStack(t, j, 1, "faults")
	wantCall(t, j.Ranks[0].Call, "MPI_Recv", failSource, "waits")
	if receives := j.Ranks[0].Queues.Receives; len(receives) != 1 || receives[0].Tag != 5 || j.Failure.Address != "0x1230" {
		t.Errorf("receives %+v (%s), failure %+v", receives, j.Ranks[0].Queues.Note, j.Failure)
	}

	// The notes come first in such a core, and the libraries' data is lost.
	mpitest.Must(t, os.Truncate(files[0], 1<<20))
	cut := readCores(t, files[0]).Jobs[0].Ranks[0]
	wantText(t, cut.Queues.Note, "cut short")
	if cut.Phase != "" {
		t.Errorf("a cut core is said to be %s", cut.Phase)
	}
}
