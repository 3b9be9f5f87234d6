package slow

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestTheRankThatOthersWaitForIsNamed(t *testing.T) {
	mpitest.EachOf(t, 1, configs(t), func(t *testing.T, c mpitest.Config) {
		for _, name := range mpitest.Sample(t, 1, []string{"heavy", "line"}) {
			t.Run(name, func(t *testing.T) {
				job := start(t, c, 4, name)
				r := profile(t, job, 4)
				r.warns(snapshot.Imbalance, "", 3)
				r.says(`^RUNNING  4 ranks, .*, sampled for 4 s`, `Ranks 0-2 spend \d+% of their time waiting for rank 3\.`,
					fmt.Sprintf(`rank 3  \d+%% in refine +slow.c:%d +the others: 0%%`, mpitest.Line(t, "slow/slow.c", "REFINE")), `within \d+ points`)
				wantOtherFormats(t, r.Snapshot)
			})
		}
	})
}

func wantOtherFormats(t *testing.T, s *snapshot.Snapshot) {
	file := filepath.Join(t.TempDir(), "slow.json.zst")
	mpitest.Must(t, s.Save(file))
	page := mpitest.Pdbg(t, "report", "--format", "html", file).Stdout
	for _, want := range []string{"Ranks over time", "Flame graph of rank 3", "<title>refine: "} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	p, err := pprof.ParseData([]byte(mpitest.Pdbg(t, "report", "--format", "pprof", file).Stdout))
	mpitest.Must(t, err)
	var refining []string
	for _, sample := range p.Sample {
		if len(sample.Location) > 0 && sample.Location[0].Line[0].Function.Name == "refine" {
			refining = append(refining, sample.Label["rank"]...)
		}
	}
	if !slices.Equal(slices.Compact(refining), []string{"3"}) {
		t.Errorf("pprof has ranks %v in refine", refining)
	}
}

func TestABusyRankThatNobodyWaitsForIsNotBlamed(t *testing.T) {
	mpitest.OnlyInFull(t)
	r := profile(t, start(t, openMPI(t), 4, "halves"), 5)
	r.warns(snapshot.Imbalance, "", 3)
	r.says(`Rank 1 spends \d+% of its time waiting for rank 3\.`)
}

func TestRanksThatHoldEachOtherUpInTurn(t *testing.T) {
	mpitest.OnlyInFull(t)
	twoCores(t)
	r := profile(t, start(t, openMPI(t), 2, "turns"), 5)
	r.warns(snapshot.Imbalance, "", 0, 1)
	r.says("waiting for one another", "not always the same rank", `\d+% in refine`)
}

func TestABalancedJobGetsNoWarning(t *testing.T) {
	mpitest.OnlyInFull(t)
	twoCores(t)
	mpitest.Each(t, configs(t), func(t *testing.T, c mpitest.Config) {
		job := start(t, c, 2, "even")
		if r := profile(t, job, 3); len(r.Warnings) > 0 || r.Verdict != snapshot.Running {
			t.Error("it has one")
		}
		stop(t, job)
	})
}

func TestAJobThatOnlyExchangesMessages(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.Each(t, configs(t), func(t *testing.T, c mpitest.Config) {
		r := profile(t, start(t, c, 4, "messages"), 3)
		r.warns(snapshot.OnlyMessages, "", 0, 1, 2, 3)
		r.says(`in MPI_Allreduce, from main +slow.c:`)
	})
}

func TestASlowFileIsNamed(t *testing.T) {
	mpitest.OnlyInFull(t)
	for name, before := range ways(t) {
		t.Run(name, func(t *testing.T) {
			r := profile(t, start(t, openMPI(t), 2, "saves"), 3, before...)
			r.warns(snapshot.Imbalance, "", 1)
			if name != "without perf" { // which leaves a writer unknown while it runs
				r.warns(snapshot.SlowFile, "", 1)
			}
			r.says(`rank 1  \d+% in save, in I/O on /.*/state.dat`)
		})
	}
}

func TestSamplesDoNotFallIntoStepWithTheProgram(t *testing.T) {
	mpitest.OnlyInFull(t)
	r := profile(t, start(t, openMPI(t), 1, "clock"), 5)
	p, in, all := r.Jobs[0].Profile, 0, 0
	for sample := range p.All() {
		if all++; slices.ContainsFunc(p.Frames(sample.Sample), func(f snapshot.Frame) bool { return f.Function == "keep_time" }) {
			in++
		}
	}
	if in < all/10 || in > all*3/4 { // in step, it would be none or all
		t.Errorf("%d of %d samples are in a function that takes a third of the time", in, all)
	}
}

func TestPython(t *testing.T) {
	mpitest.OnlyInFull(t)
	for _, name := range []string{"mpi4py", "thread", "torch"} {
		t.Run(name, func(t *testing.T) {
			c, script := openMPI(t), mpitest.Source("slow/slow.py")
			env, argv := c.Env(), c.Command(2, append(c.Python(t), script, name)...)
			if name == "torch" {
				env, argv = mpitest.TorchEnv(), []string{mpitest.PyTorches()[0].Tool(t, "torchrun"), "--standalone", "--nproc-per-node", "2", script, name}
			}
			job := mpitest.Start(t, env, argv...)
			job.Await("ready", 2)
			r := profile(t, job, 4)
			r.warns(snapshot.Imbalance, "", 1)
			r.says(`rank 1  \d+% in (refine|<genexpr>) +slow.py:8`)
		})
	}
}

func TestATimeOutEndsWithAProfile(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := openMPI(t)
	for _, flag := range []string{"--no-catch", "--verbose", "--catch-all"} {
		t.Run(flag, func(t *testing.T) {
			argv := slices.Concat([]string{mpitest.Binary(t), "run", flag, "--timeout", "3s", "--"}, c.Command(2, c.Compile(t, "slow/slow.c", "-fopenmp"), "heavy"))
			job := mpitest.Start(t, append(c.Env(), "OMP_NUM_THREADS=1"), argv...)
			if job.Wait() == 0 || !strings.Contains(job.Stderr.String(), "of its time waiting for rank 1.") {
				t.Errorf("exit code %d\n%s", job.Wait(), &job.Stderr)
			}
		})
	}
}

func TestAProfileEndsEarly(t *testing.T) {
	mpitest.OnlyInFull(t)
	for _, why := range []string{"the job ends", "Ctrl-C"} {
		t.Run(why, func(t *testing.T) {
			job := start(t, openMPI(t), 2, "heavy")
			var text, log mpitest.Output
			cmd := exec.Command(mpitest.Binary(t), "profile", "--for", "1h", "--log", "-", job.PID())
			cmd.Stdout, cmd.Stderr = &text, &log
			mpitest.Must(t, cmd.Start())
			job.Until("some samples", func() bool { return strings.Count(log.String(), "sampled a job") >= 2 })
			if why == "Ctrl-C" {
				mpitest.Must(t, cmd.Process.Signal(syscall.SIGINT))
			} else {
				stop(t, job)
			}
			if err := cmd.Wait(); err != nil || !strings.Contains(text.String(), "of its time waiting for rank 1.") {
				t.Errorf("%v\n%s", err, &text)
			}
		})
	}
}

func TestAHungJobIsNotSampled(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := openMPI(t)
	job := c.Start(t, 2, c.Compile(t, "looks/ring.c"))
	job.Await("ready", 2)
	if r := mpitest.Pdbg(t, "profile", "--for", "1h", job.PID()); r.Code != 120 || !strings.HasPrefix(r.Stdout, "DEADLOCK") {
		t.Errorf("exit code %d\n%s", r.Code, r.Stdout)
	}
}
