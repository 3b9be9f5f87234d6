// Package machine runs real jobs that fail because of a limit, their network or one of their nodes.
// What each must get is model-labelled.
package machine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

func configs(t *testing.T) []mpitest.Config {
	all := mpitest.Configs(t, mpitest.OpenMPI, "ob1")
	if mpitest.Has(mpitest.MPICH) {
		all = append(all, mpitest.Configs(t, mpitest.MPICH, "shm")...)
	}
	return all
}

func compile(t *testing.T, b mpitest.Build, file string) string {
	flags := map[string][]string{"faults.c": {"-fopenmp", "-lm"}, "invalid.f90": {"-ffpe-trap=invalid,zero,overflow"}}[file]
	if strings.HasSuffix(file, ".c") {
		flags = append(flags, mpitest.SharedCodeFlag(t, "machine"), "-DCAUSES"+mpitest.SharedCodeFlag(t, "causes")[len("-DCORPUS"):])
	}
	return b.Compile(t, "machine/"+file, flags...)
}

// watched is a job of two ranks under `pdbg run`.
type watched struct {
	*mpitest.Job
	t     *testing.T
	saved string
}

// setting is how such a job is started.
type setting struct {
	// before is a shell command that runs first, in a mount namespace of the job's own. $SMALL is an empty folder.
	before string
	// rank is the words before the program, and flags are pdbg's.
	rank, flags string
	// redirect is that of pdbg's and the job's streams.
	redirect string
}

// start runs a case up to its gate.
func start(t *testing.T, c mpitest.Config, s setting, program ...string) watched {
	saved := filepath.Join(t.TempDir(), "snapshot.json")
	argv := slices.Concat([]string{"sh", "-ec", "touch hold; " + cmp.Or(s.before, ":") + `; exec "$@" ` + s.redirect, "sh",
		mpitest.Binary(t), "run", "-o", saved}, strings.Fields(s.flags), []string{"--"}, c.Command(2, append(strings.Fields(s.rank), program...)...))
	if s.before != "" {
		mpitest.NeedRoot(t)
		argv = append([]string{"unshare", "--mount"}, argv...)
	}
	return watched{mpitest.Start(t, append(c.Env(), "SMALL="+t.TempDir()), argv...), t, saved}
}

// pidOf waits for a process to say its process id, on the job's standard output or in a file of its folder that ends in .log.
func pidOf(job *mpitest.Job, who string) (pid int) {
	said := regexp.MustCompile(who + ` is pid (\d+)\r?\n`)
	job.Until("the rank's pid", func() bool {
		text := job.Stdout.String()
		logs, _ := filepath.Glob(filepath.Join(job.Cmd.Dir, "*.log"))
		for _, log := range logs {
			more, _ := os.ReadFile(log)
			text += string(more)
		}
		if m := said.FindStringSubmatch(text); m != nil {
			pid, _ = strconv.Atoi(m[1])
		}
		return pid != 0
	})
	return pid
}

// release opens the gate once both ranks are watched.
func (w watched) release() {
	pids, inARow := []int{pidOf(w.Job, "rank 0"), pidOf(w.Job, "rank 1")}, 0
	w.Until("the ranks to be traced", func() bool {
		if inARow++; slices.ContainsFunc(pids, isUntraced) {
			inARow = 0
		}
		return inARow > 5
	})
	mpitest.Must(w.t, os.Remove(filepath.Join(w.Cmd.Dir, "hold")))
}

func isUntraced(pid int) bool {
	threads, _ := procfs.IDs(procfs.Path(pid, "task"))
	return !slices.ContainsFunc(threads, func(id int) bool { return procfs.ReadFields(procfs.Path(id, "status")).Number("TracerPid:") != 0 })
}

func (w watched) outcome() *snapshot.Snapshot {
	w.Wait()
	s, err := snapshot.Load(w.saved)
	if err != nil {
		w.t.Fatalf("%v\n%s", err, &w.Stderr)
	}
	return s
}

func wantHealthy(t *testing.T, s *snapshot.Snapshot) {
	t.Helper()
	if s.Verdict != snapshot.Finished || len(s.Findings)+len(s.Warnings) > 0 || s.ExitStatus == nil || *s.ExitStatus != 0 {
		t.Errorf("a healthy job is %s, with %+v and %+v", s.Verdict, s.Findings, s.Warnings)
	}
}

// words is all that a finding says.
func words(f snapshot.Finding) string {
	text := f.Summary + "\n" + f.Advice
	for _, e := range f.Evidence {
		text += fmt.Sprintf("\n%s %s:%d\n%s", e.Text, e.File, e.Line, strings.Join(e.Details, "\n"))
	}
	return text
}

// wantWords checks that text has each part, and lacks those that start with an exclamation mark.
func wantWords(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if rest, unwanted := strings.CutPrefix(part, "!"); strings.Contains(text, rest) == unwanted {
			t.Errorf("want %q in\n%s", part, text)
		}
	}
}

func first(t *testing.T, s *snapshot.Snapshot) snapshot.Finding {
	t.Helper()
	all := slices.Concat(s.Findings, s.Warnings)
	if len(all) == 0 {
		t.Fatalf("the job is %s, with no finding", s.Verdict)
	}
	t.Log(words(all[0]))
	return all[0]
}

// newCgroup puts a process in a cgroup of its own, of a controller's if the machine has version 1.
func newCgroup(t *testing.T, controller string, pid int) (dir string) {
	parent := "/sys/fs/cgroup"
	if _, err := os.Stat(filepath.Join(parent, controller)); err == nil {
		parent = filepath.Join(parent, controller)
	}
	dir, err := os.MkdirTemp(parent, "pdbg-test-")
	mpitest.Need(t, err == nil, fmt.Sprintf("a cgroup of its own (%v)", err))
	t.Cleanup(func() { _ = os.Remove(dir) })
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0o644))
	return dir
}
