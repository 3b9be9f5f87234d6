package cluster

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	ringSource = "looks/ring.c"
	failSource = "looks/fail.c"
)

// build returns an MPI that the test needs, set up to cross the network.
func build(t *testing.T, name string) (b mpitest.Build, env []string) {
	b = mpitest.NewBuild(name)
	b.Need(t)
	return b, append(os.Environ(), "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp",
		"OMPI_MCA_mpi_yield_when_idle=1", "UCX_TLS=self,tcp", "PRTE_MCA_plm_ssh_no_tree_spawn=1", "PRTE_MCA_routed_radix=64")
}

// spread returns the words that run a program with one rank on each compute node.
func spread(b mpitest.Build, program ...string) []string {
	hosts := strings.Join(computeNodes, ",")
	if b.Family == mpitest.MPICH {
		return slices.Concat([]string{b.Tool("mpiexec"), "-hosts", hosts, "-n", "4"}, program)
	}
	return slices.Concat([]string{b.Tool("mpirun"), "--host", hosts, "--bind-to", "none", "-n", "4"}, program)
}

func (c *cluster) start(t *testing.T, env []string, argv ...string) *mpitest.Job {
	return mpitest.Start(t, env, c.on(login, argv...)...)
}

// pidOn returns the id that a job's command has inside the login node.
func (c *cluster) pidOn(job *mpitest.Job) string {
	for _, pid := range c.processes(login) {
		if status := procfs.ReadFields(procfs.Path(pid, "status")); int(status.Number("PPid:")) == job.Cmd.Process.Pid {
			ids := status.Words("NSpid:")
			return ids[len(ids)-1]
		}
	}
	c.t.Fatalf("the job has ended\n%s", &job.Stderr)
	return ""
}

func wantRing(t *testing.T, result mpitest.Result, source snapshot.Source) *snapshot.Job {
	t.Helper()
	s := result.Snapshot(t)
	job := &s.Jobs[0]
	if result.Code != 120 || len(s.Jobs) != 1 || job.Source != source || len(job.Notes) > 0 || s.Findings[0].Kind != snapshot.Cycle || len(s.Findings[0].Ranks) != 4 {
		t.Fatalf("exit code %d, %d jobs, source %s, notes %q, doubts %q, findings %+v\n%s", result.Code, len(s.Jobs), job.Source, job.Notes, s.Doubts, s.Findings, result.Stderr)
	}
	for i, r := range job.Ranks {
		frames, q := job.Frames(&r.Threads[0]), r.Queues
		if r.Host != computeNodes[i] || r.Call.Line != mpitest.Line(t, ringSource, "hangs") || len(q.Sends) != 1 || q.Sends[0].Peer != (i+1)%4 ||
			q.Receives == nil || !slices.ContainsFunc(frames, func(f snapshot.Frame) bool { return f.Function == "exchange_halo" }) {
			t.Errorf("rank %d on %s is in %+v with queues %+v and stack %+v", i, r.Host, r.Call, q, frames)
		}
	}
	return job
}

// wantNoTrace waits for the agents to exit, leaving the job as it was.
func (c *cluster) wantNoTrace(job *mpitest.Job, program string) {
	c.t.Helper()
	job.Until("the agents to exit", func() bool { return len(c.agents()) == 0 })
	for _, pid := range c.running(program+"\x00", c.nodes...) {
		if status := procfs.ReadFields(procfs.Path(pid, "status")); attach.AnyTracer(pid) != 0 || strings.ContainsAny(status.Words("State:")[0], "Tt") {
			c.t.Errorf("process %d is left stopped or traced", pid)
		}
	}
	if job.Ended() {
		c.t.Fatalf("the job has ended\n%s", &job.Stderr)
	}
}

func TestOpenMPI5(t *testing.T) {
	b, env := build(t, "openmpi-5")
	c := newCluster(t)
	c.startSSH()
	ring := b.Compile(t, ringSource)
	job := c.start(t, env, spread(b, ring)...)
	job.Await("ready", 4)
	target := c.pidOn(job)

	t.Run("agents by PMIx", func(t *testing.T) {
		// With no ssh on its PATH, pdbg has only the launcher to start them.
		for range 2 {
			wantRing(t, c.run(login, "env", "PATH=/nonexistent", mpitest.Binary(t), "dump", "--json"), snapshot.SourcePMIx)
			c.wantNoTrace(job, ring)
		}
	})
	t.Run("agents by ssh, with the binary shipped", func(t *testing.T) {
		private := c.dir + "/tmp/pdbg"
		c.sh(login, "cp "+mpitest.Binary(t)+" "+private)
		wantRing(t, c.run(login, private, "dump", "--json", "--rsh", "ssh -x", target), snapshot.SourcePMIx)
		c.wantNoTrace(job, ring)
		if left := c.sh("n1", "ls "+c.dir+"/tmp"); strings.Contains(left, "pdbg") {
			t.Errorf("left on the node: %s", left)
		}
	})
	t.Run("from the nodes' /proc alone", func(t *testing.T) {
		wantRing(t, c.run("n2", mpitest.Binary(t), "dump", "--json", "--hosts", "n[1-4]"), snapshot.SourceProc)
	})
	t.Run("the front end is killed", func(t *testing.T) {
		watch := c.start(t, env, mpitest.Binary(t), "watch", "--hang-after", "1h", target)
		watch.Until("the ranks to be traced", func() bool {
			return !slices.ContainsFunc(c.running(ring+"\x00", computeNodes...), func(pid int) bool {
				return attach.AnyTracer(pid) == 0
			})
		})
		for _, pid := range c.agents() {
			if args, _ := procfs.Read(procfs.Path(pid, "cmdline"), 1024); len(args) > 200 {
				t.Errorf("an agent's command line is long enough for a key: %q", args)
			}
		}
		signalAll(c.running("\x00watch\x00", login), syscall.SIGKILL)
		c.wantNoTrace(job, ring)
	})
	t.Run("an agent is killed", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		watch := c.start(t, env, mpitest.Binary(t), "watch", "--json", "--hang-after", "1h", target)
		watch.Until("the agents", func() bool { return len(c.agents()) == 4 })
		watch.Until("its first look", func() bool {
			return attach.AnyTracer(c.running(ring+"\x00", "n3")[0]) != 0
		})
		signalAll(c.running("\x00agent\x00", "n3"), syscall.SIGKILL)
		signalAll(c.running(mpitest.Binary(t)+"\x00watch\x00", login)[:1], syscall.SIGTERM)
		watch.Wait()
		wantLost(t, mpitest.Result{Stdout: watch.Stdout.String(), Stderr: watch.Stderr.String(), Code: 121}, 2)
		c.wantNoTrace(job, ring)
	})
	t.Run("a node is frozen", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		frozen := c.processes("n2")
		signalAll(frozen, syscall.SIGSTOP)
		defer signalAll(frozen, syscall.SIGCONT)
		wantLost(t, c.pdbg("dump", "--json", "--node-timeout", "3s", "--rsh", "ssh", target), 1)
	})
	t.Run("a node is cut off", func(t *testing.T) {
		c.sh("n4", "ip link set eth0 down")
		wantLost(t, c.pdbg("dump", "--json", "--node-timeout", "4s", target), 3)
	})
}

// wantLost checks the report on a ring of which one node was out of reach.
func wantLost(t *testing.T, result mpitest.Result, lost int) {
	t.Helper()
	s := result.Snapshot(t)
	if notes := strings.Join(s.Jobs[0].Notes, "\n"); s.Verdict != snapshot.Stalled || result.Code != 121 || !strings.Contains(notes, "node "+computeNodes[lost]+":") {
		t.Errorf("verdict %s, exit code %d, notes %q", s.Verdict, result.Code, notes)
	}
	for i, r := range s.Jobs[0].Ranks {
		if unread := r.State == snapshot.StateUnreadable && r.Queues.Sends == nil && strings.Contains(r.Error, computeNodes[lost]); unread != (i == lost) || (r.Call == nil) != unread {
			t.Errorf("rank %d is %s in %+v: %s", i, r.State, r.Call, r.Error)
		}
	}
}

func TestHydra(t *testing.T) {
	b, env := build(t, "mpich-system")
	c := newCluster(t)
	c.startSSH()
	ring := b.Compile(t, ringSource)
	job := c.start(t, env, spread(b, ring)...)
	job.Await("ready", 4)
	wantRing(t, c.pdbg("dump", "--json"), snapshot.SourceProc)
	c.wantNoTrace(job, ring)
}

func TestRunAcrossNodes(t *testing.T) {
	b, env := build(t, "openmpi-5")
	c := newCluster(t)
	c.startSSH()
	run := func(t *testing.T, program ...string) *mpitest.Job {
		return c.start(t, env, slices.Concat([]string{mpitest.Binary(t), "run", "--json", "--hang-after", "1s", "--"}, spread(b, program...))...)
	}
	outcome := func(job *mpitest.Job) mpitest.Result {
		code := job.Wait()
		return mpitest.Result{Code: code, Stdout: job.Stdout.String(), Stderr: job.Stderr.String()}
	}
	// once lets rank 1 of looks/fail.c go on when it is being watched.
	once := func(t *testing.T, how string) *snapshot.Snapshot {
		exe, trigger := b.Compile(t, failSource), "go-"+how
		job := run(t, exe, how, c.dir+"/"+trigger)
		job.Until("the stall to be reported", func() bool { return strings.Contains(job.Stderr.String(), "the job goes on") })
		c.write(trigger, "")
		result := outcome(job)
		s := result.Snapshot(t)
		if want := map[string]int{"segv": 122, "status": 7}[how]; result.Code != want {
			t.Fatalf("exit code %d, want %d\n%s", result.Code, want, result.Stderr)
		}
		return s
	}
	t.Run("deadlock", func(t *testing.T) {
		ring := b.Compile(t, ringSource)
		wantRing(t, outcome(run(t, ring)), snapshot.SourcePMIx)
	})
	t.Run("crash", func(t *testing.T) {
		job := once(t, "segv").Jobs[0]
		if f := job.Failure; f.Kind != snapshot.Crash || f.Rank != 1 || f.Address != "0x1230" || job.Ranks[3].Call == nil {
			t.Errorf("failure %+v; rank 3 is %+v", f, job.Ranks[3])
		}
	})
	t.Run("a short traced job", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		s := outcome(c.start(t, append(env, "XDG_CACHE_HOME="+mpitest.Cache(), "OMPI_CC=gcc"), mpitest.Binary(t), "run", "--json", "--trace", "--",
			b.Tool("mpirun"), "--host", "n1,n2", "-n", "2", b.Compile(t, "queues/traced.c"), "left-over")).Snapshot(t)
		if s.Verdict != snapshot.Finished || len(s.Warnings) != 1 || s.Warnings[0].Kind != snapshot.NeverReceived {
			t.Errorf("verdict %s, warnings %+v, jobs %+v", s.Verdict, s.Warnings, s.Jobs)
		}
	})
	t.Run("finish", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		if s := once(t, "status"); s.Verdict != snapshot.Finished || s.Jobs[0].Ranks[1].Exit == nil || s.Jobs[0].Ranks[1].Exit.Code != 7 {
			t.Errorf("verdict %s; rank 1 is %+v", s.Verdict, s.Jobs[0].Ranks[1])
		}
	})
}

func TestControlOfARemoteRank(t *testing.T) {
	mpitest.OnlyInFull(t)
	b, env := build(t, "openmpi-5")
	c := newCluster(t)
	c.startSSH()
	job := c.start(t, env, spread(b, b.Compile(t, failSource, "-O0"), "healthy", c.dir+"/go")...)
	job.Await("ready", 4)
	session := c.start(t, env, mpitest.Binary(t), "exec", "-c", "focus 1; break fail.c:"+fmt.Sprint(mpitest.Line(t, failSource, "usleep(10000)"))+"; continue; up; print size; detach", c.pidOn(job))
	if code, out := session.Wait(), session.Stdout.String(); code != 0 || !strings.Contains(out, "breakpoint 1") || !regexp.MustCompile(`(?s)print size.*\b4\b`).MatchString(out) {
		t.Errorf("exit code %d\n%s%s", code, out, &session.Stderr)
	}
	// The launcher has had agents as its daemons, and still ends as it would have.
	c.write("go", "")
	if job.Wait() != 0 {
		t.Errorf("the job exited %d\n%s", job.Wait(), &job.Stderr)
	}
}
