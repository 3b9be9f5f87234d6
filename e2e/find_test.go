package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestEachWayOfFindingRanks(t *testing.T) {
	mpitest.Each(t, builds(t), func(t *testing.T, c mpitest.Config) {
		job := startRing(t, c, 3)
		result := mpitest.Pdbg(t, "dump", "--json", job.PID())
		wantExit(t, result, 120)
		wantSchema(t, result.Stdout)
		s := result.Snapshot(t)
		wantRing(t, s, 3)
		offered, lacking := snapshot.SourcePMIx, snapshot.SourceMPIR
		if strings.HasPrefix(s.Jobs[0].MPI, "Open MPI 4") {
			offered, lacking = lacking, offered
		}
		if s.Jobs[0].Source != offered {
			t.Errorf("%s was found through %s, want %s", s.Jobs[0].MPI, s.Jobs[0].Source, offered)
		}
		for _, via := range []snapshot.Source{offered, snapshot.SourceProc} {
			got := mpitest.Pdbg(t, "dump", "--json", "--once", "--via", string(via), strconv.Itoa(s.Jobs[0].Ranks[2].PID)).Snapshot(t)
			if j := got.Jobs[0]; j.Source != via || j.ID != s.Jobs[0].ID || len(j.Notes) > 0 || got.Verdict != snapshot.Stalled {
				t.Errorf("via %s: source %s, id %s, notes %q, verdict %s", via, j.Source, j.ID, j.Notes, got.Verdict)
			}
			wantRingRanks(t, &got.Jobs[0], 3)
		}
		wantExit(t, mpitest.Pdbg(t, "dump", "--via", string(lacking), job.PID()), 2, "cannot find the ranks through "+string(lacking), "--via")

		// A launcher that cannot answer costs one way of finding them.
		mpitest.Must(t, job.Cmd.Process.Signal(syscall.SIGSTOP))
		wantRingRanks(t, &job.Dump("--once").Jobs[0], 3)
	})
}

func TestRanksBehindWrappers(t *testing.T) {
	mpitest.EachOf(t, 1, builds(t), func(t *testing.T, c mpitest.Config) {
		ring := c.Compile(t, ringSource)
		other := copyInto(t, sharedDir(t), c.Compile(t, ringSource, "-O0"))
		wrapper := script(t, `sleep 600 & "$@"; echo done`)
		job := c.Start(t, 2, wrapper, wrapper, ring, ":", "-n", "1", other)
		job.Await("ready", 3)
		s := job.Dump()
		wantRing(t, s, 3)
		for i, want := range []string{ring, ring, other} {
			if got := s.Jobs[0].Ranks[i].Exe; got != want {
				t.Errorf("rank %d runs %s, want %s", i, got, want)
			}
		}
		if notes := s.Jobs[0].Notes; len(notes) > 0 {
			t.Errorf("notes: %q", notes)
		}
	})
}

func TestRanksInAMountNamespace(t *testing.T) {
	mpitest.NeedRoot(t)
	c := anyBuild(t)
	hidden := sharedDir(t)
	wrapper := script(t, `mount -t tmpfs none `+hidden+` && cp "$1" `+hidden+`/ring && exec `+hidden+`/ring`)
	job := c.Start(t, 2, "unshare", "--mount", wrapper, c.Compile(t, ringSource))
	job.Await("ready", 2)
	if _, err := os.Stat(filepath.Join(hidden, "ring")); err == nil {
		t.Fatal("the program can be seen from outside")
	}
	wantRing(t, job.Dump(), 2)
}

func TestStaticallyLinkedMPI(t *testing.T) {
	b := mpitest.NewBuild("mpich-system") // the only build with a static library
	b.Need(t)
	mpitest.NeedPrograms(t, "pkg-config")
	exe := filepath.Join(t.TempDir(), "ring")
	flags := strings.Fields(run(t, "pkg-config", "--cflags", "mpich").Stdout)
	wantExit(t, run(t, slices.Concat([]string{"gcc", "-g", "-O1", "-o", exe, mpitest.Source(ringSource)}, flags,
		strings.Fields("-l:libmpich.a -lucp -lucs -lhwloc -lpthread -lm"))...), 0)
	job := mpitest.Config{Build: b, Engine: "shm"}.Start(t, 2, script(t, `"$@"; true`), exe)
	job.Await("ready", 2)
	s := settled(t, job, 0, 1)
	for _, r := range s.Jobs[0].Ranks {
		wantCall(t, r.Call, "MPI_Ssend", ringSource, "hangs")
	}
	if library := s.Jobs[0].Setups[0].Library; library != exe {
		t.Errorf("MPI is in %s, want the executable", library)
	}
}

func TestTwoJobsAtOnce(t *testing.T) {
	configs := builds(t)
	a, b := startRing(t, configs[0], 2), startRing(t, configs[len(configs)-1], 3)
	var listed []agent.JobInfo
	mpitest.Must(t, json.Unmarshal([]byte(mpitest.Pdbg(t, "jobs", "--json").Stdout), &listed))
	for job, size := range map[*mpitest.Job]int{a: 2, b: 3} {
		if !slices.ContainsFunc(listed, func(j agent.JobInfo) bool { return j.PID == job.Cmd.Process.Pid && j.Size == size }) {
			t.Errorf("job %s of %d ranks is not in %+v", job.PID(), size, listed)
		}
	}
	wantExit(t, mpitest.Pdbg(t, "dump"), 2, "running MPI jobs", a.PID(), b.PID())
	wantRing(t, b.Dump(), 3)
	both := a.Dump(b.PID(), a.PID())
	if len(both.Jobs) != 2 || len(both.Findings) != 2 || both.Findings[0].Job == both.Findings[1].Job {
		t.Errorf("%d jobs with findings %+v", len(both.Jobs), both.Findings)
	}
}

// A launcher may take a tool for a job of its own, and then wait for it for ever
// or end with it.
func TestToolsDoNotChangeWhenTheLauncherExits(t *testing.T) {
	c := mpitest.OpenMPI5(t)
	job := c.Start(t, 2, c.Compile(t, failSource), "healthy", "go")
	job.Until("the ranks to start", func() bool {
		mpitest.Pdbg(t, "dump", "--once", job.PID())
		return strings.Count(job.Stdout.String(), "ready") == 2
	})
	for range 3 {
		if source := job.Dump("--once").Jobs[0].Source; source != snapshot.SourcePMIx {
			t.Errorf("source is %s", source)
		}
	}
	touch(t, job, "go")
	if job.Wait() != 0 {
		t.Errorf("exit code %d\n%s", job.Wait(), &job.Stderr)
	}
}

func TestLauncherWithAWrongTable(t *testing.T) {
	c := anyBuild(t)
	first := strconv.Itoa(startRing(t, c, 4).Dump("--once").Jobs[0].Ranks[0].PID)
	launcher := mpitest.Start(t, os.Environ(), c.Compile(t, "looks/bad_table.c"), first, first, "0", "99999999")
	launcher.Await("ready", 1)
	s := launcher.Dump()
	wantRing(t, s, 4)
	wantText(t, strings.Join(s.Jobs[0].Notes, "\n"), "repeated, zero, dead or foreign pid for ranks 0-3")
}
