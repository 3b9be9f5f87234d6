package alone

import (
	"cmp"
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

// TestAJobThatCanGoOnIsLeftAlone holds each job until pdbg has reported it and said why it goes on.
func TestAJobThatCanGoOnIsLeftAlone(t *testing.T) {
	const thread, handler = "another thread could still", "a handler for "
	type wait struct {
		name, file, flags, argument string
		// script starts the program, if it is not empty.
		script string
		// build is the one that it needs, if any.
		build string
		ranks int
		// library is a pattern for one of the system's that it is linked with, if any.
		library string
		// The program goes on when rank 0 gets the signal, or if there is none, at the file "go".
		signal syscall.Signal
		says   string
	}
	for _, w := range mpitest.Sample(t, 4, []wait{
		{name: "a watchdog under MPI_THREAD_FUNNELED", file: "watchdog.c", build: "mpich-5", says: thread},
		{name: "a watchdog beside a cycle", file: "watchdog.c", argument: "one", ranks: 3, build: "openmpi-system", says: "may yet end the job"},
		{name: "a handler posts a semaphore", file: "handler_posts.c", signal: syscall.SIGUSR1, says: handler},
		{name: "a handler notifies a condition", file: "handler_notifies.cpp", signal: syscall.SIGUSR1, says: handler},
		{name: "a handler sets the flag that a thread sleeps on", file: "handler_sets_flag.c", signal: syscall.SIGUSR1, says: handler},
		{name: "a handler saves and exits", file: "handler_exits.c", ranks: 1, build: "mpich-system", signal: syscall.SIGUSR1, says: handler},
		{name: "the same, installed by name", file: "handler_exits.c", flags: "-DBY_NAME", ranks: 1, build: "mpich-system", signal: syscall.SIGUSR1, says: handler},
		{name: "the same, installed through a pointer", file: "handler_exits.c", flags: "-DBY_POINTER", ranks: 1, build: "openmpi-system", signal: syscall.SIGUSR1, says: handler},
		{name: "the same, installed by PETSc", file: "handler_by_petsc.c", library: "libpetsc_real.so.*", ranks: 1, build: "openmpi-system", signal: syscall.SIGQUIT, says: handler},
		{name: "the same, installed through ctypes", file: "handler_by_ctypes.py", ranks: 1, build: "openmpi-system", signal: syscall.SIGUSR1, says: handler},
		{name: "a handler in Python", file: "handler_in_python.py", build: "openmpi-system", signal: syscall.SIGUSR1, says: handler},
		{name: "a task in the progress loop", file: "async_task.c", build: "mpich-5", says: "uses MPIX_Async_start"},
		{name: "the same, looked up by name", file: "async_task.c", flags: "-DBY_NAME", build: "mpich-5", says: "uses MPIX_Async_start"},
		{name: "a script checks the input first", file: "solver.c", script: "prestep.sh", says: "Start-up may still be completed"},
	}) {
		t.Run(w.name, func(t *testing.T) {
			builds := mpitest.Sample(t, 1, configs(t))
			if w.build != "" {
				builds = []mpitest.Config{only(t, w.build)}
			}
			flags := strings.Fields(w.flags)
			if w.library != "" {
				found, _ := filepath.Glob("/usr/lib/*/" + w.library)
				mpitest.Need(t, len(found) > 0, w.library)
				flags = append(flags, found[0])
			}
			mpitest.Each(t, builds, func(t *testing.T, c mpitest.Config) {
				ranks, program := cmp.Or(w.ranks, 2), correct(t, c, w.file, flags...)
				if w.script != "" {
					program = append([]string{mpitest.Source("correct/" + w.script)}, program...)
				}
				command := c.Command(ranks, append(program, strings.Fields(w.argument)...)...)
				release := func(job *mpitest.Job) {
					if first := pids(job, ranks)[0]; w.signal != 0 {
						job.Signal(first, w.signal)
					}
					touch(t, job, "go")
					job.Wait()
				}
				alone := mpitest.Start(t, c.Env(), command...)
				release(alone)
				under := run(t, c.Env(), eager, command)
				pids(under.Job, ranks)
				under.awaitReport(w.says)
				under.awaitLog("msg=diagnosed", 3) // a proof and its confirmation would have come by then
				release(under.Job)
				wantSame(t, alone, under.Job)
			})
		})
	}
}

// freeze puts processes into a cgroup and freezes that, until thaw is called.
func freeze(t *testing.T, mount string, pids []int) (thaw func()) {
	mpitest.NeedRoot(t)
	file, frozen, thawed := "cgroup.freeze", "1", "0"
	if filepath.Base(mount) == "freezer" {
		file, frozen, thawed = "freezer.state", "FROZEN", "THAWED"
	}
	dir, err := os.MkdirTemp(mount, "pdbg-test-")
	mpitest.Need(t, err == nil, "a cgroup of its own below "+mount)
	write := func(path, text string) error { return os.WriteFile(path, []byte(text), 0o644) }
	thaw = func() {
		_ = write(filepath.Join(dir, file), thawed) // it may be gone already
		for _, pid := range pids {
			_ = write(filepath.Join(mount, "cgroup.procs"), strconv.Itoa(pid))
		}
		_ = os.Remove(dir)
	}
	t.Cleanup(thaw)
	for _, pid := range pids {
		mpitest.Must(t, write(filepath.Join(dir, "cgroup.procs"), strconv.Itoa(pid)))
	}
	mpitest.Must(t, write(filepath.Join(dir, file), frozen))
	return thaw
}

func TestFrozenRanksHaveNotHadTheirTurn(t *testing.T) {
	freezers := slices.DeleteFunc([]string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/freezer"}, func(mount string) bool {
		_, err := os.Stat(filepath.Join(mount, "cgroup.procs"))
		return err != nil
	})
	mpitest.Need(t, len(freezers) > 0, "a cgroup freezer")
	for _, mount := range freezers {
		t.Run(filepath.Base(mount), func(t *testing.T) {
			c := configs(t)[0]
			job := c.Start(t, 2, correct(t, c, "ping_pong.c")...)
			thaw := freeze(t, mount, pids(job, 2))
			s := job.Dump()
			thaw()
			if s.Verdict != snapshot.Stalled || !s.Jobs[0].Ranks[0].Frozen || !s.Jobs[0].Ranks[1].Frozen {
				t.Errorf("verdict %s, doubts %q", s.Verdict, s.Doubts)
			}
			wantFirst(t, s.Findings, snapshot.Straggler, "Ranks 0-1 are frozen")
			touch(t, job, "go")
			if status := job.Wait(); status != 0 {
				t.Errorf("the job exited with %d\n%s", status, &job.Stderr)
			}
		})
	}
}

// Both ranks are on this machine, in a network of their own that drops every packet for a while.
func TestUnacknowledgedDataOnLoopbackIsADoubt(t *testing.T) {
	mpitest.NeedRoot(t)
	mpitest.NeedPrograms(t, "ip", "tc", "nsenter", "unshare")
	c := only(t, "mpich-5")
	c.Engine = "ucx"
	env := append(c.Env(), "UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo", "MPIR_CVAR_NOLOCAL=1")
	job := mpitest.Start(t, env, slices.Concat([]string{"unshare", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"},
		c.Command(2, append(correct(t, c, "ping_pong.c"), "once")...))...)
	pids(job, 2)
	tc := func(words string) {
		command := mpitest.Start(t, os.Environ(), append([]string{"nsenter", "--net", "--target", job.PID(), "tc", "qdisc"}, strings.Fields(words)...)...)
		if command.Wait() != 0 {
			t.Fatal(&command.Stderr)
		}
	}
	tc("add dev lo root pfifo limit 0")
	touch(t, job, "serve")
	job.Until("both ranks to wait", func() bool {
		return !slices.ContainsFunc(job.Dump("--once").Jobs[0].Ranks, func(r snapshot.Rank) bool { return r.Call == nil || r.Call.Name != "MPI_Recv" })
	})
	if s := job.Dump(); s.Verdict != snapshot.Stalled || s.Jobs[0].Ranks[0].Undelivered == nil {
		t.Errorf("verdict %s, findings %+v, doubts %q", s.Verdict, s.Findings, s.Doubts)
	}
	tc("del dev lo root")
	if status := job.Wait(); status != 0 {
		t.Errorf("the job exited with %d\n%s", status, &job.Stderr)
	}
}

func TestEndStalled(t *testing.T) {
	c := configs(t)[0]
	stalls, flags := c.Command(2, correct(t, c, "watchdog.c")...), []string{"--end-stalled", "1s"}
	t.Run("run", func(t *testing.T) {
		job := run(t, c.Env(), flags, stalls)
		wantFirst(t, job.outcome(121, snapshot.Stalled).Findings, snapshot.Cycle, "wait on each other")
		if left := job.Processes(); len(left) > 0 {
			t.Errorf("processes %v are left", left)
		}
	})
	t.Run("watch", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		job := mpitest.Start(t, c.Env(), stalls...)
		pids(job, 2)
		supervise(t, c.Env(), slices.Concat([]string{"watch"}, flags, []string{job.PID()})...).outcome(121, snapshot.Stalled)
		if job.Wait() == 0 {
			t.Error("the job was not ended")
		}
	})
}

func TestNoWatchpointsCostsTheProofThatNeedsThem(t *testing.T) {
	mpitest.NeedWatchpoints(t)
	c := only(t, "mpich-5")
	job := c.Start(t, 2, c.Compile(t, "looks/ring.c"))
	job.Await("ready", 2)
	if with, without := job.Dump(), job.Dump("--no-watchpoints"); with.Verdict != snapshot.Deadlock || without.Verdict != snapshot.Stalled {
		t.Errorf("with watchpoints %s, without %s", with.Verdict, without.Verdict)
	}
}
