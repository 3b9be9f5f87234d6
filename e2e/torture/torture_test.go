// Package torture mistreats pdbg in the middle of its looks, and checks that
// the job never notices. PDBG_TEST_FULL=1 (`make torture`) runs it at length.
package torture

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pdbg/pdbg/e2e/internal/sentinel"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/snapshot"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

const ranks = 2

// watched is a job that checks itself, on this machine.
type watched struct{ sentinel.Job }

func startSentinel(t *testing.T) watched {
	c := mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0]
	started := c.Start(t, ranks, sentinel.Compile(t, c.Build))
	started.Await("ready", ranks)
	job := watched{sentinel.Job{Job: started, T: t, Dir: started.Cmd.Dir}}
	for _, m := range regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(job.Stdout.String(), -1) {
		pid, _ := strconv.Atoi(m[1])
		job.PIDs = append(job.PIDs, pid)
	}
	return job
}

func (job watched) start(args ...string) *exec.Cmd {
	cmd := exec.Command(mpitest.Binary(job.T), append(args, job.PID())...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // an orphaned group would ignore SIGTSTP
	mpitest.Must(job.T, cmd.Start())
	return cmd
}

func (job watched) timeOneLook() time.Duration {
	mpitest.Binary(job.T)
	began := time.Now()
	job.Dump("--once")
	return time.Since(began)
}

func TestKillingPdbg(t *testing.T) {
	job, random := startSentinel(t), seed.Rand()
	look, hits, total := job.timeOneLook(), 0, mpitest.SoakRounds(60, 1000)
	signals := []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
	for round := range total {
		args, sig := []string{"dump", "--once"}, signals[random.IntN(len(signals))]
		if round%5 == 0 {
			args, sig = []string{"watch"}, syscall.SIGKILL
		}
		cmd := job.start(args...)
		if job.MidLook(random, look) {
			hits++
		}
		if args[0] == "watch" {
			time.Sleep(time.Duration(random.Int64N(int64(look))))
		}
		_ = cmd.Process.Signal(sig)
		_ = cmd.Wait()
		job.WantFree()
	}
	job.WantHits(hits, total)
	job.Finish()
}

func TestFreezingPdbg(t *testing.T) {
	job, random := startSentinel(t), seed.Rand()
	look := job.timeOneLook()
	for round := range mpitest.SoakRounds(10, 200) {
		cmd := job.start([]string{"dump", "watch"}[round%2])
		job.MidLook(random, look)
		_ = cmd.Process.Signal(syscall.SIGTSTP)
		job.Until("pdbg to stop", func() bool {
			stat, _ := procfs.ReadStat(procfs.Path(cmd.Process.Pid, "stat"))
			return stat.State() == snapshot.StateStopped || stat.State() == snapshot.StateExited
		})
		job.WantFree()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	job.Finish()
}

func TestSeveralPdbgsAtOnce(t *testing.T) {
	job := startSentinel(t)
	binary := mpitest.Binary(t)
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			for range mpitest.SoakRounds(5, 100) {
				out, err := exec.Command(binary, "dump", "--once", "--json", job.PID()).Output()
				if text := string(out); !strings.Contains(text, `"sentinel.c"`) && !strings.Contains(text, `/sentinel.c"`) || strings.Contains(text, "unreadable") {
					t.Errorf("%v\n%s", err, out)
				}
			}
		})
	}
	group.Wait()
	job.WantFree()
	job.Finish()
}

func TestStoppedRankStaysStopped(t *testing.T) {
	c := mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0]
	job := c.Start(t, ranks, c.Compile(t, "looks/ring.c"))
	job.Await("ready", ranks)
	pid := job.Dump().Jobs[0].Ranks[1].PID
	stopped := func() bool {
		stat, _ := procfs.ReadStat(procfs.Path(pid, "stat"))
		return stat.Code == 'T'
	}
	job.Signal(pid, syscall.SIGSTOP)
	job.Until("the rank to stop", stopped)
	for _, command := range [][]string{{"dump"}, {"watch", "--timeout", "500ms"}} {
		s := mpitest.Pdbg(t, append(command, "--json", job.PID())...).Snapshot(t)
		if r := s.Jobs[0].Ranks[1]; s.Verdict != snapshot.Stalled || r.State != snapshot.StateStopped || r.Call == nil {
			t.Errorf("%s: verdict %s; the rank is %s in %+v", command[0], s.Verdict, r.State, r.Call)
		}
		job.Until("the rank to be stopped as before", stopped)
	}
	job.Signal(pid, syscall.SIGCONT)
	if verdict := job.Dump().Verdict; verdict != snapshot.Deadlock {
		t.Errorf("after SIGCONT the verdict is %s", verdict)
	}
}

func TestClosedOutput(t *testing.T) {
	job := startSentinel(t)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer writer.Close()
	file := filepath.Join(t.TempDir(), "kept.json")
	cmd := exec.Command(mpitest.Binary(t), "dump", "--once", "-o", file, job.PID())
	cmd.Stdout = writer
	if cmd.Run() == nil {
		t.Error("a report that nobody got was a success")
	}
	if _, err := snapshot.Load(file); err != nil {
		t.Error(err)
	}
	job.WantFree()
	job.Finish()
}

// The ranks are put on one core, so that samples stop them.
func TestKillingAProfile(t *testing.T) {
	mpitest.OnlyInFull(t)
	job, random := startSentinel(t), seed.Rand()
	for _, pid := range job.PIDs {
		mpitest.Must(t, exec.Command("taskset", "-apc", strconv.Itoa(procfs.Cores(0).Min()), strconv.Itoa(pid)).Run())
	}
	for range mpitest.SoakRounds(10, 300) {
		cmd := job.start("profile")
		time.Sleep(500 * time.Millisecond) // its first looks
		job.MidLook(random, 500*time.Millisecond)
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		job.WantFree()
	}
	job.Finish()
}
