// Package alone checks that a job under pdbg does what it would do alone, and that pdbg's
// exit code, verdict and JUnit file agree with how the job ends.
package alone

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// eager has pdbg end a job within a second of a proof.
var eager = []string{"--hang-after", "300ms", "--confirm-after", "100ms"}

// configs returns each main build on its default engine.
func configs(t *testing.T) []mpitest.Config {
	all := mpitest.Configs(t, mpitest.OpenMPI, "ob1")
	if mpitest.Has(mpitest.MPICH) {
		all = append(all, mpitest.Configs(t, mpitest.MPICH, "shm")...)
	}
	return all
}

// only returns one build, which the test needs.
func only(t *testing.T, name string) mpitest.Config {
	b := mpitest.NewBuild(name)
	b.Need(t)
	if b.Family == mpitest.MPICH {
		return mpitest.Config{Build: b, Engine: "shm"}
	}
	return mpitest.Config{Build: b, Engine: "ob1"}
}

// correct returns the command of a program in testprogs/correct.
func correct(t *testing.T, c mpitest.Config, file string, flags ...string) []string {
	if filepath.Ext(file) == ".py" {
		return append(c.Python(t), "-B", mpitest.Source("correct/"+file))
	}
	return []string{c.Compile(t, "correct/"+file, append(flags, "-pthread", mpitest.SharedCodeFlag(t, "correct"))...)}
}

// supervised is `pdbg run` or `pdbg watch`, with a log and a saved snapshot.
type supervised struct {
	*mpitest.Job
	t *testing.T
}

func supervise(t *testing.T, env []string, args ...string) supervised {
	argv := slices.Concat([]string{mpitest.Binary(t), args[0], "-o", "out.json", "--log", "log"}, args[1:])
	return supervised{mpitest.Start(t, env, argv...), t}
}

func run(t *testing.T, env, flags, command []string) supervised {
	return supervise(t, env, slices.Concat([]string{"run"}, flags, []string{"--"}, command)...)
}

func (s supervised) awaitLog(text string, times int) {
	s.t.Helper()
	s.Until("the log to say "+strconv.Quote(text), func() bool {
		log, _ := os.ReadFile(filepath.Join(s.Cmd.Dir, "log")) // it may not be there yet
		return strings.Count(string(log), text) >= times
	})
}

// awaitReport waits until pdbg has printed a text, however its lines are broken.
func (s supervised) awaitReport(text string) {
	s.t.Helper()
	s.Until("pdbg to say "+strconv.Quote(text), func() bool {
		return strings.Contains(strings.Join(strings.Fields(s.Stderr.String()), " "), text)
	})
}

// outcome waits for the exit code, checks that the JUnit file agrees with it, and returns the snapshot.
func (s supervised) outcome(code int, verdict snapshot.Verdict) *snapshot.Snapshot {
	s.t.Helper()
	got, saved := s.Wait(), filepath.Join(s.Cmd.Dir, "out.json")
	snap, err := snapshot.Load(saved)
	if err != nil || got != code || snap.Verdict != verdict {
		s.t.Fatalf("exit code %d (%v), want %d and %s\n%s", got, err, code, verdict, &s.Stderr)
	}
	junit := mpitest.Pdbg(s.t, "report", "--format", "junit", saved).Stdout
	if !strings.Contains(junit, "<testcase") || strings.Contains(junit, "<failure") != (code != 0) {
		s.t.Errorf("exit code %d, but the JUnit file is\n%s", code, junit)
	}
	if replayed := mpitest.Pdbg(s.t, "report", "--replay", "--format", "json", saved).Snapshot(s.t); replayed.Verdict != verdict {
		s.t.Errorf("the verdict %s is replayed as %s", verdict, replayed.Verdict)
	}
	return snap
}

// pids waits until so many ranks are ready, and returns their pids.
func pids(job *mpitest.Job, ranks int) []int {
	all, ready := make([]int, ranks), regexp.MustCompile(`ready (\d+) pid (\d+)\n`)
	job.Until("the ranks to be ready", func() bool {
		for _, m := range ready.FindAllStringSubmatch(job.Stderr.String(), -1) {
			rank, _ := strconv.Atoi(m[1])
			all[rank], _ = strconv.Atoi(m[2])
		}
		return !slices.Contains(all, 0)
	})
	return all
}

func touch(t *testing.T, job *mpitest.Job, name string) {
	t.Helper()
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Cmd.Dir, name), nil, 0o644))
}

// result is how a job has ended.
type result struct {
	status int
	// said are the lines of its ranks, sorted.
	said string
}

func resultOf(job *mpitest.Job) result {
	status := job.Wait()
	lines := regexp.MustCompile(`rank \d+:.*\n`).FindAllString(job.Stdout.String(), -1)
	return result{status, strings.Join(slices.Sorted(slices.Values(lines)), "")}
}

func wantSame(t *testing.T, alone, under *mpitest.Job) {
	t.Helper()
	if want, got := resultOf(alone), resultOf(under); got != want || want.said == "" {
		t.Errorf("alone: status %d and\n%s%s\nunder pdbg: status %d and\n%s%s", want.status, want.said, &alone.Stderr, got.status, got.said, &under.Stderr)
	}
}

func wantFirst(t *testing.T, findings []snapshot.Finding, kind snapshot.Kind, says string) {
	t.Helper()
	if len(findings) == 0 || findings[0].Kind != kind || !strings.Contains(findings[0].Summary, says) {
		t.Errorf("want %s that says %q first; got %+v", kind, says, findings)
	}
}
