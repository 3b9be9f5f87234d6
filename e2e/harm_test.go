package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const sensitiveSource = "looks/sensitive.c"

// awaitLog waits until a pdbg that was given --log - has logged a text.
func (s supervised) awaitLog(text string) {
	s.t.Helper()
	s.Until("the log to say "+strconv.Quote(text), func() bool { return strings.Contains(s.Stderr.String(), text) })
}

func TestLeakCheckWorks(t *testing.T) {
	c := anyBuild(t)
	exe := c.Compile(t, sensitiveSource, "-pthread", "-fsanitize=address")
	// MPI itself leaks. With whole stacks, its leaks can be told by their callers, beyond those that it has unloaded.
	suppressions := filepath.Join(t.TempDir(), "leaks")
	mpitest.Must(t, os.WriteFile(suppressions, []byte("leak:libmpi\nleak:libopen-\nleak:libpmix\nleak:libevent\nleak:libhwloc\nleak:vasprintf\nleak:strdup\n"), 0o644))
	program := []string{"env", "LSAN_OPTIONS=fast_unwind_on_malloc=0:malloc_context_size=24:suppressions=" + suppressions, exe}

	for _, how := range []string{"nothing", "leak"} {
		t.Run("run/"+how, func(t *testing.T) {
			job := startRun(t, c, "--log -", 1, append(program, how)...)
			job.awaitLog("tracing a rank")
			touch(t, job.Job, "go")
			if how == "nothing" {
				job.outcome(0, snapshot.Finished)
				return
			}
			job.outcome(1, snapshot.Finished)
			wantText(t, job.Stderr.String(), "Direct leak of 12345 byte", "pdbg: it is not known where rank 0 ended")
		})
	}
	t.Run("watch", func(t *testing.T) {
		job := c.Start(t, 1, append(program, "nothing")...)
		job.Await("ready", 1)
		watch := supervise(t, c.Env(), "watch", "--log", "-", job.PID())
		watch.awaitLog("tracing a rank")
		touch(t, job, "go")
		watch.outcome(0, snapshot.Finished)
		if code := job.Wait(); code != 0 {
			t.Errorf("the job's exit code is %d\n%s", code, &job.Stderr)
		}
	})
}

// startSensitive runs one rank of looks/sensitive.c, and lets it begin once all its threads are traced.
func startSensitive(t *testing.T, args ...string) (job supervised, pid int) {
	c := anyBuild(t)
	job = startRun(t, c, "--catch-all --log -", 1, append([]string{c.Compile(t, sensitiveSource, "-pthread")}, args...)...)
	pid = pidOf(t, job.Job, 0)
	awaitWatch(job, pid)
	touch(t, job.Job, "go")
	return job, pid
}

// wantCrashCaught lets looks/sensitive.c crash once it is traced again.
func wantCrashCaught(t *testing.T, job supervised, pid int) {
	t.Helper()
	job.Await("unharmed", 1)
	awaitWatch(job, pid)
	touch(t, job.Job, "crash")
	wantFinding(t, job.outcome(122, snapshot.Crashed), snapshot.Crash, 0)
}

func TestARanksChildIsNotTraced(t *testing.T) {
	job, pid := startSensitive(t, "child", "crash")
	job.Await("unharmed", 1)
	job.Until("the child to run free", func() bool {
		return slices.ContainsFunc(job.Processes(), func(child int) bool {
			stat, _ := procfs.ReadStat(procfs.Path(child, "stat"))
			return stat.Parent == pid && !traced(child)
		})
	})
	wantCrashCaught(t, job, pid)
}

func TestAFloodOfStopsPausesTracing(t *testing.T) {
	mpitest.OnlyInFull(t)
	for _, how := range []string{"signals", "threads"} {
		t.Run(how, func(t *testing.T) {
			job, pid := startSensitive(t, how, "crash")
			job.awaitLog("tracing would slow it down")
			touch(t, job.Job, "stop")
			wantCrashCaught(t, job, pid)
		})
	}
}

func TestLooksLeaveLargeWritesWhole(t *testing.T) {
	c := anyBuild(t)
	for _, how := range []string{"pipe", "socket"}[:mpitest.Rounds(1, 2)] {
		t.Run(how, func(t *testing.T) {
			job := c.Start(t, 1, c.Compile(t, sensitiveSource, "-pthread"), how)
			touch(t, job, "go")
			job.Await("writing", 1)
			rank, err := attach.Open(pidOf(t, job, 0))
			mpitest.Must(t, err)
			for range mpitest.Rounds(200, 5000) {
				_, err := rank.Look(func(*attach.View) {})
				mpitest.Must(t, err)
			}
			touch(t, job, "stop")
			if job.Wait() != 0 {
				t.Errorf("writes were cut short: %s", &job.Stdout)
			}
		})
	}
}

func TestNoCatch(t *testing.T) {
	c := anyBuild(t)
	t.Run("gives a crash no stack", func(t *testing.T) {
		job := startRun(t, c, "--no-catch --log -", 2, c.Compile(t, failSource), "segv", "go")
		pid := pidOf(t, job.Job, 1)
		job.awaitLog("rank=1 pid=" + strconv.Itoa(pid) + ` reason="--no-catch`)
		if traced(pid) {
			t.Error("the rank is traced")
		}
		// Under Yama, only run may look at the ranks.
		dump := mpitest.Pdbg(t, "dump", "--once", "--log", "-", job.PID())
		wantText(t, dump.Stderr, "watcher="+job.PID()+" error=<nil>")
		touch(t, job.Job, "go")
		s := job.outcome(122, snapshot.Crashed)
		if f := s.Jobs[0].Failure; f.Kind != snapshot.Crash || f.Signal != "SIGSEGV" || (attach.KeepsExitStatus() && f.Rank != 1) {
			t.Errorf("failure is %+v", f)
		}
	})
	t.Run("still ends a deadlock", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		job := startRun(t, c, "--no-catch --hang-after 300ms --confirm-after 100ms", 2, c.Compile(t, ringSource))
		wantRing(t, job.outcome(120, snapshot.Deadlock), 2)
	})
}

func TestRunPassesOnIgnoredAndBlockedSignals(t *testing.T) {
	show := []string{"grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"}
	for _, setup := range []string{
		"env",
		"env --ignore-signal=PIPE",
		"env --ignore-signal=HUP,INT,QUIT,TERM,USR1,CHLD,TSTP,URG,PROF,SEGV,RTMAX --block-signal=TERM,USR2,CHLD,URG",
		"prlimit --as=8000000000 env --ignore-signal=PIPE,CHLD --block-signal=TERM",
	} {
		before := strings.Fields(setup)
		alone := run(t, slices.Concat(before, show)...)
		under := run(t, slices.Concat(before, []string{mpitest.Binary(t), "run", "--"}, show)...)
		if alone.Stdout == "" || under != alone {
			t.Errorf("%s: alone %+v, under run %+v", setup, alone, under)
		}
	}
}

func TestExecLeavesAStoppedRankStopped(t *testing.T) {
	c := anyBuild(t)
	job := c.Start(t, 2, c.Compile(t, failSource), "sleep")
	stopped, other := pidOf(t, job, 1), pidOf(t, job, 0)
	stateOf := func(pid int) byte {
		stat, _ := procfs.ReadStat(procfs.Path(pid, "stat"))
		return stat.Code
	}
	mpitest.Must(t, syscall.Kill(stopped, syscall.SIGSTOP))
	job.Until("the rank to stop", func() bool { return stateOf(stopped) == 'T' })
	touch(t, job, "wake") // if the rank runs at all, the job ends

	result := mpitest.Pdbg(t, "exec", "--log", "-", "-c", "bt", job.PID())
	wantExit(t, result, 0, `msg="attached for run control" pid=`+strconv.Itoa(stopped)+` error=<nil> helper="pdbg-control`)
	wantText(t, result.Stdout, "rank 1", "fail.c:")
	job.Until("the rank to be stopped still", func() bool { return stateOf(stopped) == 'T' })
	if stateOf(other) == 'T' || traced(stopped) {
		t.Errorf("the other rank is in state %c; traced: %v", stateOf(other), traced(stopped))
	}
	mpitest.Must(t, syscall.Kill(stopped, syscall.SIGCONT))
	if code := job.Wait(); code != 0 {
		t.Errorf("exit code %d\n%s", code, &job.Stderr)
	}
}
