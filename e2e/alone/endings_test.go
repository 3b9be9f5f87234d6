package alone

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const endingsSource = "endings/endings.c"

func at(t *testing.T, source, marker string) string {
	return fmt.Sprintf("at %s:%d", filepath.Base(source), mpitest.Line(t, source, marker))
}

// ownStatus stands for the status that the job has exited with, which is not 0.
const ownStatus = -1

func TestWatchExitsAsTheJobEnds(t *testing.T) {
	type ending struct {
		name, how, flags string
		// oldKernel has pdbg take the kernel for one that keeps no status.
		oldKernel bool
		code      int
		// marker is on the line of the crash.
		marker string
	}
	for _, e := range mpitest.Sample(t, 3, []ending{
		{name: "well", how: "healthy"},
		{name: "well, on an old kernel", how: "healthy", oldKernel: true},
		{name: "a status after MPI_Finalize", how: "status", code: ownStatus},
		{name: "the same on an old kernel", how: "status", oldKernel: true, code: ownStatus},
		{name: "exit(1)", how: "exit", code: ownStatus},
		{name: "a crash among many threads", how: "threads", code: 122, marker: "faults on the main thread"},
		{name: "a crash after MPI_Finalize", how: "late", code: 122},
		{name: "a crash under AddressSanitizer", how: "segv", flags: "-fsanitize=address", code: ownStatus},
	}) {
		t.Run(e.name, func(t *testing.T) {
			mpitest.EachOf(t, 1, configs(t), func(t *testing.T, c mpitest.Config) {
				if e.marker != "" && c.Name == "mpich-5" { // it has no handler for faults
					mpitest.NeedWatchpoints(t)
				}
				exe := c.Compile(t, endingsSource, append(strings.Fields(e.flags), "-pthread")...)
				job := c.Start(t, 2, "env", "ASAN_OPTIONS=replace_intrin=0", exe, e.how)
				pids(job, 2)
				argv := []string{mpitest.Binary(t), "watch", "-o", "out.json", "--log", "log", job.PID()}
				if e.oldKernel {
					argv = append([]string{"setarch", "--uname-2.6"}, argv...)
				}
				watch := supervised{mpitest.Start(t, c.Env(), argv...), t}
				watch.awaitLog("tracing a rank", 2)
				touch(t, job, "go")
				code, verdict := e.code, snapshot.Finished
				if status := job.Wait(); code == ownStatus && status != 0 {
					code = status
				} else if code == 122 {
					verdict = snapshot.Crashed
				}
				if s := watch.outcome(code, verdict); e.marker != "" {
					wantFirst(t, s.Findings, snapshot.Crash, at(t, endingsSource, e.marker))
				}
			})
		})
	}
}

func TestWatchThatReturnsEarlyIsNoSuccess(t *testing.T) {
	c := configs(t)[0]
	job := c.Start(t, 2, correct(t, c, "ping_pong.c")...)
	pids(job, 2)
	if result := mpitest.Pdbg(t, "watch", "--timeout", "300ms", job.PID()); result.Code != 143 || job.Ended() {
		t.Errorf("exit code %d\n%s", result.Code, result.Stderr)
	}
}

func TestACrashOnAnotherThreadHasItsLine(t *testing.T) {
	for build, flags := range map[string]string{"openmpi-system": "", "mpich-5": "--catch-all"} {
		t.Run(build, func(t *testing.T) {
			c := only(t, build)
			job := run(t, c.Env(), strings.Fields(flags), c.Command(2, c.Compile(t, endingsSource, "-pthread"), "worker"))
			pids(job.Job, 2)
			job.awaitLog(tracing, 2)
			touch(t, job.Job, "go")
			wantFirst(t, job.outcome(122, snapshot.Crashed).Findings, snapshot.Crash, at(t, endingsSource, "faults on a thread"))
		})
	}
}

func TestACrashInTheFirstMoments(t *testing.T) {
	const source = "endings/assert_at_once.c"
	mpitest.EachOf(t, 1, configs(t), func(t *testing.T, c mpitest.Config) {
		command := c.Command(4, c.Compile(t, source))
		run(t, c.Env(), []string{"--check"}, append(command, "healthy")).outcome(0, snapshot.Finished)
		for range mpitest.SoakRounds(mpitest.Rounds(1, 3), 40) {
			s := run(t, c.Env(), []string{"--check"}, command).outcome(122, snapshot.Crashed)
			wantFirst(t, s.Findings, snapshot.Crash, "Rank 0 crashed with SIGABRT "+at(t, source, "FAULT"))
			wantFirst(t, run(t, c.Env(), nil, command).outcome(122, snapshot.Crashed).Findings, snapshot.Crash, "crashed with SIGABRT")
		}
	})
}

func TestAJobThatRecoversExitsWithZero(t *testing.T) {
	c := configs(t)[0]
	expectFailure := []string{"sh", "-c", `! "$@"`, "sh"}
	for _, r := range mpitest.Sample(t, 2, []struct {
		name    string
		command func(*testing.T) []string
		kind    snapshot.Kind
	}{
		{"MPI_Abort with 0", func(t *testing.T) []string { return c.Command(2, c.Compile(t, endingsSource, "-pthread"), "abort0") }, snapshot.Abort},
		{"a test expects a crash", func(t *testing.T) []string {
			return append(expectFailure, c.Command(2, c.Compile(t, endingsSource, "-pthread"), "segv")...)
		}, snapshot.Crash},
		{"a test expects an exit", func(t *testing.T) []string {
			return append(expectFailure, c.Command(2, c.Compile(t, endingsSource, "-pthread"), "exit")...)
		}, ""},
		{"ULFM", func(t *testing.T) []string {
			c := only(t, "openmpi-5")
			// After a failure, the barrier in its MPI_Finalize hangs in one run of six, with no pdbg.
			return slices.Concat(c.Launcher(), []string{"--with-ft", "ulfm", "--mca", "async_mpi_finalize", "1", "-n", "3"}, correct(t, c, "survivors.c"))
		}, snapshot.Killed},
	}) {
		t.Run(r.name, func(t *testing.T) {
			job := run(t, c.Env(), nil, r.command(t))
			job.awaitReport("ready 1")
			job.awaitLog(tracing, 2)
			touch(t, job.Job, "go")
			if s := job.outcome(0, snapshot.Finished); r.kind != "" {
				wantFirst(t, s.Warnings, r.kind, "The command went on.")
			}
		})
	}
}

func TestLaterJobsAreWatchedAfterACrash(t *testing.T) {
	mpitest.EachOf(t, 1, configs(t), func(t *testing.T, c mpitest.Config) {
		if c.Name == "mpich-5" {
			mpitest.NeedWatchpoints(t)
		}
		crashes, hangs := c.Command(2, c.Compile(t, "looks/fail.c"), "assert"), c.Command(2, c.Compile(t, "looks/ring.c"))
		job := run(t, c.Env(), eager, []string{"sh", "-c", strings.Join(crashes, " ") + "; " + strings.Join(hangs, " ")})
		s := job.outcome(120, snapshot.Deadlock)
		wantFirst(t, s.Findings, snapshot.Cycle, "wait on each other")
		wantFirst(t, s.Warnings, snapshot.Crash, "Rank 1 crashed with SIGABRT")
	})
}

func TestTheProcessThatHoldsALauncherIsNamed(t *testing.T) {
	c := only(t, "mpich-system")
	exe := c.Compile(t, "endings/daemon_child.c")
	run(t, c.Env(), nil, c.Command(2, exe, "healthy")).outcome(0, snapshot.Finished)
	job := c.Start(t, 2, exe)
	job.Await("the helper is", 1)
	want := "it waits for " + regexp.MustCompile(`pid \d+`).FindString(job.Stdout.String()) + " (daemon_child), which rank 0 started"
	for _, command := range mpitest.Sample(t, 1, [][]string{{"dump", "--for", "7s"}, {"watch"}}) {
		result := mpitest.Pdbg(t, append(command, "--json", job.PID())...)
		wantFirst(t, result.Snapshot(t).Findings, snapshot.LauncherStuck, want)
		if result.Code != 121 {
			t.Errorf("%s exited with %d", command[0], result.Code)
		}
	}
}

func TestKillSparesAPersistentLauncher(t *testing.T) {
	c := only(t, "openmpi-5")
	env := append(c.Env(), "PRTE_ALLOW_RUN_AS_ROOT=1", "PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1")
	machine := mpitest.Start(t, env, c.Tool("prte"), "--host", "localhost:4")
	machine.Await("DVM ready", 1)
	submit := func(program ...string) *mpitest.Job {
		return mpitest.Start(t, env, slices.Concat([]string{"env", "TMPDIR=" + machine.Cmd.Dir, c.Tool("prun"), "--pid", machine.PID(), "--bind-to", "none", "-n", "2"}, program)...)
	}
	stop := filepath.Join(t.TempDir(), "stop")
	other := submit(c.Compile(t, "looks/fail.c"), "healthy", stop)
	other.Await("ready", 2)
	hung := submit(c.Compile(t, "looks/ring.c"))
	hung.Await("ready", 2)
	s := supervise(t, env, slices.Concat([]string{"watch", "--kill"}, eager, []string{hung.PID()})...).outcome(120, snapshot.Deadlock)
	hung.Wait()
	mpitest.Must(t, os.WriteFile(stop, nil, 0o644))
	if status := other.Wait(); status != 0 || machine.Ended() || len(s.Jobs) != 1 {
		t.Errorf("%d jobs were watched; the other one exited with %d\n%s%s", len(s.Jobs), status, &other.Stderr, &machine.Stderr)
	}
}
