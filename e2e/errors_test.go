package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestBadUsage(t *testing.T) {
	sleep := exec.Command("sleep", "60")
	mpitest.Must(t, sleep.Start())
	defer func() { _ = sleep.Process.Kill(); _ = sleep.Wait() }()
	junk := filepath.Join(t.TempDir(), "junk")
	mpitest.Must(t, os.WriteFile(junk, []byte("hello\n"), 0o644))
	for _, c := range []struct{ args, says string }{
		{"dump 99999999", "there is no process 99999999"},
		{"dump " + strconv.Itoa(sleep.Process.Pid), `("sleep") is not part of an MPI or PyTorch job`},
		{"dump banana", "not a process id"},
		{"dump --via carrier-pigeon", "use pmix, mpir"},
		{"dump --frobnicate", "pdbg dump --help"},
		{"dump -o /nonexistent/x.json", "cannot write /nonexistent/x.json"},
		{"frobnicate", "unknown command"},
		{"run", "give the command"},
		{"run --hang-after -1s true", "positive time"},
		{"run -- /nonexistent/mpirun", "cannot start the job"},
		{"report /nonexistent.json", "no such file"},
		{"report " + junk, "not a pdbg snapshot"},
		{"report --format pdf " + junk, "use text, json"},
		{"cores " + junk, "not a core file"},
	} {
		t.Run(strings.ReplaceAll(c.args, "/", ""), func(t *testing.T) {
			result := mpitest.Pdbg(t, strings.Fields(c.args)...)
			wantExit(t, result, 2, c.says)
			if result.Stdout != "" {
				t.Errorf("stdout: %s", result.Stdout)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	mpitest.NeedRoot(t)
	job := startRing(t, anyBuild(t), 2)
	dump := []string{mpitest.Binary(t), "dump", job.PID()}
	wantExit(t, run(t, slices.Concat(asNobody, dump)...), 2, "ptrace refused", "belongs to root", "Run pdbg as that user")
	// This is root as a container has it.
	contained := run(t, slices.Concat([]string{"setpriv", "--bounding-set=-sys_ptrace"}, dump)...)
	wantExit(t, contained, 2, "ptrace refused", "--cap-add=SYS_PTRACE")
}

func TestOneRankUnderAnotherTracer(t *testing.T) {
	mpitest.NeedPrograms(t, "gdb")
	job := startRing(t, anyBuild(t), 3)
	pid := settled(t, job, 0, 1, 2).Jobs[0].Ranks[1].PID
	gdb := mpitest.Start(t, os.Environ(), "gdb", "-nx", "-batch", "-readnever", "-p", strconv.Itoa(pid), "-ex", "shell echo holding; sleep 600")
	gdb.Await("holding", 1)
	s := job.Dump()
	wantText(t, s.Jobs[0].Ranks[1].Error, `already traced by "gdb"`, "Detach")
	wantCall(t, s.Jobs[0].Ranks[2].Call, "MPI_Ssend", ringSource, "hangs")
	if held := s.Jobs[0].Ranks[1]; s.Verdict != snapshot.Stalled || held.State != snapshot.StateStopped || len(held.Queues.Sends) != 1 {
		t.Errorf("verdict %s; the held rank is %s with queues %+v", s.Verdict, held.State, held.Queues)
	}
}

func TestOneRankVanished(t *testing.T) {
	job := startRing(t, anyBuild(t), 3)
	pid := settled(t, job, 0, 1, 2).Jobs[0].Ranks[1].PID
	mpitest.Must(t, job.Cmd.Process.Signal(syscall.SIGSTOP)) // or it would end the others
	job.Signal(pid, syscall.SIGKILL)
	var j snapshot.Job
	job.Until("the rank to be gone", func() bool {
		j = job.Dump("--once").Jobs[0]
		return j.Ranks[1].State == snapshot.StateExited
	})
	if q := j.Ranks[1].Queues; q.Sends != nil || q.Coverage != snapshot.CoverageNone || q.Note == "" {
		t.Errorf("the queues of a rank that is gone are %+v", q)
	}
	wantCall(t, j.Ranks[0].Call, "MPI_Ssend", ringSource, "hangs")
	wantCall(t, j.Ranks[2].Call, "MPI_Ssend", ringSource, "hangs")
}

func TestOutputs(t *testing.T) {
	c := anyBuild(t)
	job := mpitest.Start(t, append(c.Env(), "API_TOKEN=hunter2", "UCX_SECRET_KEY=hunter2", "UCX_RNDV_THRESH=4321"), c.Command(2, c.Compile(t, ringSource))...)
	job.Await("ready", 2)
	file := filepath.Join(t.TempDir(), "hang.json.zst")
	printed := mpitest.Pdbg(t, "dump", "--json", "-o", file, job.PID())
	if again := mpitest.Pdbg(t, "report", "--format", "json", file); again.Code != 0 || again.Stdout != printed.Stdout {
		t.Errorf("the saved snapshot differs from the printed one (exit %d)", again.Code)
	}
	wantText(t, printed.Stdout, "UCX_RNDV_THRESH")
	if strings.Contains(printed.Stdout, "hunter2") {
		t.Error("a secret was saved")
	}
	text := mpitest.Pdbg(t, "report", file)
	wantExit(t, text, 0)
	wantText(t, text.Stdout, "DEADLOCK", "MPI_Ssend", "ring.c:"+strconv.Itoa(mpitest.Line(t, ringSource, "hangs")))

	onTerminal := func(env string) string {
		return run(t, "script", "-qec", "env TERM=xterm NO_COLOR="+env+" "+mpitest.Binary(t)+" report "+file, "/dev/null").Stdout
	}
	const escape = "\x1b["
	if plain := onTerminal("1"); strings.Contains(text.Stdout, escape) || !strings.Contains(onTerminal(""), escape) || strings.Contains(plain, escape) || plain == "" {
		t.Error("want colour on a terminal only, and none with NO_COLOR")
	}

	// A full disk costs the file, not the report.
	full := mpitest.Pdbg(t, "dump", "--once", "-o", "/dev/full", job.PID())
	wantExit(t, full, 125, "no space left")
	wantText(t, full.Stdout, "MPI_Ssend")
}
