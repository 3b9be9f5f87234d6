package corpus

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// neverDeadlocked dumps a healthy job n times and counts the verdicts.
func neverDeadlocked(t *testing.T, job *mpitest.Job, n int) map[snapshot.Verdict]int {
	t.Helper()
	verdicts := map[snapshot.Verdict]int{}
	for range n {
		s := job.Dump()
		verdicts[s.Verdict]++
		if s.Verdict != snapshot.Running && s.Verdict != snapshot.Stalled {
			t.Fatalf("a healthy job was accused:\n%s", report(s))
		}
	}
	t.Logf("verdicts: running %d stalled %d", verdicts[snapshot.Running], verdicts[snapshot.Stalled])
	return verdicts
}

func TestHealthyTwins(t *testing.T) {
	configs := append(allConfigs(t), onFabric(t)...)
	for _, p := range mpitest.Sample(t, 3, programs(t)) {
		for _, c := range configs {
			if !p.runsOn(c) || !p.takesTurn(c, configs) {
				continue
			}
			t.Run(p.file+"/"+c.String(), func(t *testing.T) {
				job := p.start(t, c, "healthy", "600")
				neverDeadlocked(t, job, mpitest.SoakRounds(1, 4))
				finish(t, job)
			})
		}
	}
}

func TestBusyJobIsUnharmedByManyDumps(t *testing.T) {
	configs, dumps := openMPI(t), mpitest.Rounds(6, 50)
	if !mpitest.Soak() {
		configs = configs[len(configs)-1:]
	}
	mpitest.Each(t, configs, func(t *testing.T, c mpitest.Config) {
		job := load(t, "send_ring.c").start(t, c, "healthy", "600")
		if verdicts := neverDeadlocked(t, job, dumps); verdicts[snapshot.Running] != dumps {
			t.Errorf("want running every time; got %v", verdicts)
		}
		finish(t, job)
	})
}

// TestBenchmarkSuites looks at programs that were not written for pdbg, as the
// system's packages build them, starting each again whenever it ends.
func TestBenchmarkSuites(t *testing.T) {
	mpitest.OnlyInFull(t)
	for _, suite := range []struct {
		program, script string
		ranks           int
	}{
		{"hpcc", `cp "$INPUT" hpccinf.txt && exec "$@"`, 4},
		{"NPopenmpi", `exec "$@" -a`, 2},
	} {
		t.Run(suite.program, func(t *testing.T) {
			mpitest.NeedPrograms(t, suite.program)
			input := filepath.Join(t.TempDir(), "input")
			if err := os.WriteFile(input, []byte(mpitest.HPCCInput(2000, 2, 2)), 0o644); err != nil {
				t.Fatal(err)
			}
			for _, engine := range []string{"ob1", "ucx"} {
				c := mpitest.Config{Build: mpitest.NewBuild("openmpi-system"), Engine: engine}
				t.Run(engine, func(t *testing.T) {
					command := append([]string{"sh", "-c", suite.script, "sh"}, c.Command(suite.ranks, suite.program)...)
					for left := mpitest.SoakRounds(4, 60); left > 0; {
						job := mpitest.Start(t, append(c.Env(), "INPUT="+input), command...)
						seen := watchSuite(t, job, left)
						left -= seen
						if seen == 0 {
							t.Fatalf("the job was never seen at work\nstdout:\n%s\nstderr:\n%s", &job.Stdout, &job.Stderr)
						}
						job.Kill()
					}
				})
			}
		})
	}
}

// watchSuite dumps a job up to n times while it runs, and returns how often.
func watchSuite(t *testing.T, job *mpitest.Job, n int) (seen int) {
	time.Sleep(time.Second)
	verdicts := map[snapshot.Verdict]int{}
	for seen < n && !job.Ended() {
		result := mpitest.Pdbg(t, "dump", "--json", job.PID())
		if !strings.HasPrefix(result.Stdout, "{") { // not started yet, or over
			time.Sleep(100 * time.Millisecond)
			continue
		}
		s := result.Snapshot(t)
		if s.Verdict == snapshot.Deadlock || s.Verdict == snapshot.Crashed {
			t.Fatalf("a healthy job was accused:\n%s", report(s))
		}
		if s.Verdict != snapshot.Finished {
			verdicts[s.Verdict]++
			seen++
		}
	}
	if job.Ended() && job.Wait() != 0 {
		t.Errorf("the job failed:\n%s", &job.Stderr)
	}
	t.Logf("verdicts: running %d stalled %d", verdicts[snapshot.Running], verdicts[snapshot.Stalled])
	return seen
}

func TestCheckIsSilentOnHealthyTwins(t *testing.T) {
	configs := allConfigs(t)
	for _, p := range mpitest.Sample(t, 1, programs(t)) {
		for _, c := range configs {
			if !p.runsOn(c) || !p.takesTurn(c, configs) {
				continue
			}
			t.Run(p.file+"/"+c.String(), func(t *testing.T) {
				run := []string{mpitest.Binary(t), "run", "--check", "--timeout", "1m", "--mpicc", c.Tool("mpicc"), "--"}
				env := append(c.Env(), "XDG_CACHE_HOME="+mpitest.Cache())
				job := mpitest.Start(t, env, append(run, c.Command(ranks, append(p.command(t, c), "healthy", "0.1")...)...)...)
				if code := job.Wait(); code != 0 || strings.Contains(job.Stderr.String(), "Warning") {
					t.Errorf("the job exited %d:\n%s", code, &job.Stderr)
				}
			})
		}
	}
}
