// Package torture mistreats pdbg in the middle of its looks, and checks that
// the job never notices. PDBG_TEST_FULL=1 (`make torture`) runs it at length.
package torture

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/mpitest"
	"github.com/pdbg/pdbg/internal/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

const ranks = 2

func rounds(short, full int) int {
	if os.Getenv("PDBG_TEST_FULL") != "" {
		return full
	}
	return short
}

// sentinel is a run of looks/sentinel.c.
type sentinel struct {
	*mpitest.Job
	t    *testing.T
	pids []int
}

func startSentinel(t *testing.T) sentinel {
	c := mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0]
	s := sentinel{Job: c.Start(t, ranks, c.Compile(t, "looks/sentinel.c", "-pthread")), t: t}
	s.Await("ready", ranks)
	for _, m := range regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(s.Stdout.String(), -1) {
		pid, _ := strconv.Atoi(m[1])
		s.pids = append(s.pids, pid)
	}
	return s
}

// held reports whether any thread of any rank is stopped or traced.
func (s sentinel) held() bool {
	return slices.ContainsFunc(s.pids, func(pid int) bool {
		tids, _ := procfs.IDs(procfs.Path(pid, "task"))
		return slices.ContainsFunc(tids, func(tid int) bool {
			status := procfs.ReadFields(procfs.ThreadPath(pid, tid, "status"))
			return status.Number("TracerPid:") != 0 || slices.Contains(status.Words("State:"), "T") || slices.Contains(status.Words("State:"), "t")
		})
	})
}

func (s sentinel) wantFree() {
	s.t.Helper()
	s.Until("the ranks to be neither stopped nor traced", func() bool { return !s.held() })
}

// finish lets the job end and checks its own account.
func (s sentinel) finish() {
	s.t.Helper()
	if err := os.WriteFile(filepath.Join(s.Cmd.Dir, "finish"), nil, 0o644); err != nil {
		s.t.Fatal(err)
	}
	code := s.Wait()
	if s.t.Log(s.Stdout.String()); code != 0 || strings.Count(s.Stdout.String(), "result: 0 wrong, 0 signals lost, 0 interrupted;") != ranks {
		s.t.Errorf("the job was disturbed; exit code %d\n%s", code, &s.Stderr)
	}
}

func (s sentinel) start(args ...string) *exec.Cmd {
	cmd := exec.Command(mpitest.Binary(s.t), append(args, s.PID())...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // an orphaned group would ignore SIGTSTP
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	return cmd
}

// midLook returns at a random moment of a look, and whether a rank was being
// held: half of the time it waits for that.
func (s sentinel) midLook(random *rand.Rand, look time.Duration) bool {
	until := time.Now().Add(time.Duration(random.Int64N(int64(look))))
	if random.IntN(2) == 0 {
		time.Sleep(time.Until(until))
		return s.held()
	}
	for until = time.Now().Add(2 * look); time.Now().Before(until); {
		if s.held() {
			return true
		}
	}
	return false
}

func (s sentinel) timeOneLook() time.Duration {
	mpitest.Binary(s.t)
	began := time.Now()
	s.Dump("--once")
	return time.Since(began)
}

func TestKillingPdbg(t *testing.T) {
	job, random := startSentinel(t), rand.New(rand.NewPCG(1, 2))
	look, hits, total := job.timeOneLook(), 0, rounds(60, 1000)
	signals := []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
	for round := range total {
		args, sig := []string{"dump", "--once"}, signals[random.IntN(len(signals))]
		if round%5 == 0 {
			args, sig = []string{"watch"}, syscall.SIGKILL
		}
		cmd := job.start(args...)
		if job.midLook(random, look) {
			hits++
		}
		if args[0] == "watch" {
			time.Sleep(time.Duration(random.Int64N(int64(look))))
		}
		_ = cmd.Process.Signal(sig)
		_ = cmd.Wait()
		job.wantFree()
	}
	if t.Logf("%d of %d signals came while a rank was held", hits, total); hits == 0 {
		t.Error("so nothing was tested")
	}
	job.finish()
}

func TestFreezingPdbg(t *testing.T) {
	job, random := startSentinel(t), rand.New(rand.NewPCG(3, 4))
	look := job.timeOneLook()
	for round := range rounds(10, 200) {
		cmd := job.start([]string{"dump", "watch"}[round%2])
		job.midLook(random, look)
		_ = cmd.Process.Signal(syscall.SIGTSTP)
		job.Until("pdbg to stop", func() bool {
			stat, _ := procfs.ReadStat(procfs.Path(cmd.Process.Pid, "stat"))
			return stat.State() == snapshot.StateStopped || stat.State() == snapshot.StateExited
		})
		job.wantFree()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	job.finish()
}

func TestSeveralPdbgsAtOnce(t *testing.T) {
	job := startSentinel(t)
	binary := mpitest.Binary(t)
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			for range rounds(5, 100) {
				out, err := exec.Command(binary, "dump", "--once", "--json", job.PID()).Output()
				if text := string(out); !strings.Contains(text, `"sentinel.c"`) && !strings.Contains(text, `/sentinel.c"`) || strings.Contains(text, "unreadable") {
					t.Errorf("%v\n%s", err, out)
				}
			}
		})
	}
	group.Wait()
	job.wantFree()
	job.finish()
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
	_ = syscall.Kill(pid, syscall.SIGSTOP)
	job.Until("the rank to stop", stopped)
	for _, command := range [][]string{{"dump"}, {"watch", "--timeout", "500ms"}} {
		s := mpitest.Pdbg(t, append(command, "--json", job.PID())...).Snapshot(t)
		if r := s.Jobs[0].Ranks[1]; s.Verdict != snapshot.Stalled || r.State != snapshot.StateStopped || r.Call == nil {
			t.Errorf("%s: verdict %s; the rank is %s in %+v", command[0], s.Verdict, r.State, r.Call)
		}
		job.Until("the rank to be stopped as before", stopped)
	}
	_ = syscall.Kill(pid, syscall.SIGCONT)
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
	job.wantFree()
	job.finish()
}
