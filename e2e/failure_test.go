package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func launchers(t *testing.T) []mpitest.Config {
	if mpich := mpitest.NewBuild("mpich-system"); mpich.Installed() || mpitest.InCI() {
		return append(builds(t), mpitest.Config{Build: mpich, Engine: "shm"})
	}
	return builds(t)
}

func wantLineOnStack(t *testing.T, job *snapshot.Job, rank int, marker string) {
	t.Helper()
	line, frames := mpitest.Line(t, failSource, marker), job.Frames(&job.Ranks[rank].Threads[0])
	if !slices.ContainsFunc(frames, func(f snapshot.Frame) bool { return f.Line == line && filepath.Base(f.File) == "fail.c" }) {
		t.Errorf("fail.c:%d is not on the stack %+v", line, frames)
	}
}

func TestFirstFailure(t *testing.T) {
	const errRank = 6 // MPI_ERR_RANK, in both families
	mpitest.EachOf(t, 2, launchers(t), func(t *testing.T, c mpitest.Config) {
		for _, want := range []struct {
			how, marker           string
			kind                  snapshot.Kind
			signal, address, call string
			code                  int
		}{
			{how: "segv", marker: "faults", kind: snapshot.Crash, signal: "SIGSEGV", address: "0x1230"},
			{how: "assert", marker: "asserts", kind: snapshot.Crash, signal: "SIGABRT"},
			{how: "abort", marker: "aborts", kind: snapshot.Abort, call: "MPI_Abort", code: 42},
			{how: "error", marker: "errs", kind: snapshot.Abort, call: "MPI_Send", code: errRank},
		} {
			t.Run(want.how, func(t *testing.T) {
				job := startRun(t, c, "", 3, c.Compile(t, failSource), want.how)
				s := job.outcome(122, snapshot.Crashed)
				wantFinding(t, s, want.kind, 1)
				j := &s.Jobs[0]
				if f := j.Failure; f.Signal != want.signal || f.Address != want.address || (want.code != 0 && (f.Code == nil || *f.Code != want.code)) {
					t.Errorf("failure is %+v\n%s", f, &job.Stderr)
				}
				if want.call != "" {
					wantCall(t, j.Failure.Call, want.call, failSource, want.marker)
				}
				wantLineOnStack(t, j, 1, want.marker)
				wantText(t, job.Stderr.String(), fmt.Sprint("fail.c:", mpitest.Line(t, failSource, want.marker)))
				wantCall(t, j.Ranks[0].Call, "MPI_Recv", failSource, "waits")
				wantCall(t, j.Ranks[2].Call, "MPI_Recv", failSource, "waits")
			})
		}
	})
}

// watchFailing starts looks/fail.c and a watch on it.
func watchFailing(t *testing.T, c mpitest.Config, how ...string) (job *mpitest.Job, watch supervised) {
	job = c.Start(t, 2, append([]string{c.Compile(t, failSource)}, how...)...)
	first, second := pidOf(t, job, 0), pidOf(t, job, 1)
	watch = supervise(t, c.Env(), "watch", job.PID())
	awaitWatch(watch, first, second)
	return job, watch
}

// awaitWatch returns once the ranks are traced for good, not just for a look.
func awaitWatch(watch supervised, pids ...int) {
	inARow := 0
	watch.Until("the ranks to be traced", func() bool {
		inARow++
		if slices.ContainsFunc(pids, func(pid int) bool { return !traced(pid) }) {
			inARow = 0
		}
		return inARow > 20
	})
}

// hasThreadHeld reports whether a thread of the process waits for its tracer.
func hasThreadHeld(pid int) bool {
	tids, _ := procfs.IDs(procfs.Path(pid, "task"))
	return slices.ContainsFunc(tids, func(tid int) bool {
		return slices.Contains(procfs.ReadFields(procfs.Path(tid, "status")).Words("State:"), "t")
	})
}

func TestKilledFromOutside(t *testing.T) {
	mpitest.EachOf(t, 1, launchers(t), func(t *testing.T, c mpitest.Config) {
		t.Run("rank", func(t *testing.T) {
			job, watch := watchFailing(t, c, "sleep")
			mpitest.Must(t, syscall.Kill(pidOf(t, job, 1), syscall.SIGKILL))
			s := watch.outcome(122, snapshot.Crashed)
			wantFinding(t, s, snapshot.Killed, 1)
			wantCall(t, s.Jobs[0].Ranks[0].Call, "MPI_Recv", failSource, "waits")
		})
		t.Run("launcher", func(t *testing.T) {
			job, watch := watchFailing(t, c, "sleep")
			mpitest.Must(t, job.Cmd.Process.Kill())
			s := watch.outcome(122, snapshot.Crashed)
			wantFinding(t, s, snapshot.LauncherLost)
			wantText(t, s.Jobs[0].Failure.Process, job.PID())
		})
		// A rank of Open MPI answers the loss by aborting.
		t.Run("launcher, and a rank answers first", func(t *testing.T) {
			job, watch := watchFailing(t, c, "sleep")
			waiter := pidOf(t, job, 0)
			mpitest.Must(t, watch.Cmd.Process.Signal(syscall.SIGSTOP))
			mpitest.Must(t, job.Cmd.Process.Kill())
			watch.Until("the rank to give up", func() bool { return hasThreadHeld(waiter) })
			mpitest.Must(t, watch.Cmd.Process.Signal(syscall.SIGCONT))
			wantFinding(t, watch.outcome(122, snapshot.Crashed), snapshot.LauncherLost)
		})
	})
}

func TestAbortUnderWatch(t *testing.T) {
	mpitest.EachOf(t, 1, builds(t), func(t *testing.T, c mpitest.Config) {
		job, watch := watchFailing(t, c, "abort", "go")
		touch(t, job, "go")
		s := watch.outcome(122, snapshot.Crashed)
		wantFinding(t, s, snapshot.Abort, 1)
		if s.Jobs[0].Failure.Code == nil || *s.Jobs[0].Failure.Code != 42 {
			t.Errorf("failure is %+v", s.Jobs[0].Failure)
		}
	})
}

// Hydra may be gone before the rank that asked it to abort has exited.
func TestAbortOutlivesTheLauncher(t *testing.T) {
	mpitest.EachOf(t, 1, builds(t), func(t *testing.T, c mpitest.Config) {
		job, watch := watchFailing(t, c, "abort", "go")
		aborter := pidOf(t, job, 1)
		mpitest.Must(t, watch.Cmd.Process.Signal(syscall.SIGSTOP))
		touch(t, job, "go")
		watch.Until("the rank to abort", func() bool { return hasThreadHeld(aborter) })
		_ = job.Cmd.Process.Kill() // it may have exited
		watch.Until("the launcher to end", func() bool {
			stat, err := procfs.ReadStat(procfs.Path(job.Cmd.Process.Pid, "stat"))
			return err != nil || stat.State() == snapshot.StateExited
		})
		mpitest.Must(t, watch.Cmd.Process.Signal(syscall.SIGCONT))
		wantFinding(t, watch.outcome(122, snapshot.Crashed), snapshot.Abort, 1)
	})
}

func TestOutOfMemory(t *testing.T) {
	const limit = 200 << 20
	c := anyBuild(t)
	job := c.Start(t, 2, c.Compile(t, failSource), "leak", "go")
	mpitest.LimitMemory(t, pidOf(t, job, 1), limit)
	watch := supervise(t, c.Env(), "watch", job.PID())
	awaitWatch(watch, pidOf(t, job, 0), pidOf(t, job, 1))
	touch(t, job, "go")
	s := watch.outcome(122, snapshot.Crashed)
	wantFinding(t, s, snapshot.Killed, 1)
	history := s.Jobs[0].Ranks[1].Memory
	first, last := history[0], history[len(history)-1]
	if len(history) < 3 || last.Limit != limit || last.OOMKills <= first.OOMKills || last.Peak < first.Peak+limit/2 {
		t.Errorf("memory history: %+v", history)
	}
	wantText(t, strings.ToLower(s.Findings[0].Summary), "memory")
	job.Kill()
}

func TestCoupledJobs(t *testing.T) {
	c := anyBuild(t)
	exe := c.Compile(t, failSource)
	writer, reader := c.Start(t, 2, exe, "segv", "go"), c.Start(t, 2, exe, "sleep")
	pids := []int{pidOf(t, writer, 1), pidOf(t, reader, 1)}
	watch := supervise(t, c.Env(), "watch", reader.PID(), writer.PID())
	awaitWatch(watch, pids...)
	touch(t, writer, "go")
	s := watch.outcome(122, snapshot.Crashed)
	wantFinding(t, s, snapshot.Crash, 1)
	if len(s.Jobs) != 2 || s.Findings[0].Job != s.Jobs[1].ID || reader.Ended() {
		t.Errorf("%d jobs; the first finding is about %s", len(s.Jobs), s.Findings[0].Job)
	}
	wantCall(t, s.Jobs[0].Ranks[0].Call, "MPI_Recv", failSource, "waits")
}

func TestHangThatBeginsBetweenTheLooks(t *testing.T) {
	c := anyBuild(t)
	job := c.Start(t, 2, c.Compile(t, failSource), "late")
	job.Await("spinning", 1)
	s := job.Dump()
	wantFinding(t, s, snapshot.Cycle, 0, 1)
	if s.Verdict != snapshot.Deadlock {
		t.Errorf("verdict %s after %d looks: %q", s.Verdict, s.Looks, s.Doubts)
	}
}
