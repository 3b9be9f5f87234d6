// Package causes checks that the first finding names the cause of each case in
// testprogs/causes, and that `run --check` is silent on each case's healthy twin.
package causes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
)

func TestMain(m *testing.M) {
	agent.ServeIfChild()
	mpitest.Main(m)
}

// fault is one case of a program, and the first finding that it must get.
type fault struct {
	file, name string
	size       int
	// flag is that of `pdbg run`. Without one the job is started alone, and dumped.
	flag string
	// only is the one family of MPI on which the case has this outcome, if it is set.
	only mpitest.Family
	// debian is set if it needs the system's own builds.
	debian bool

	verdict snapshot.Verdict
	kind    snapshot.Kind
	ranks   string
	// says are parts of the finding. Some row of it must be at the line that is marked
	// with the case's name and a full stop, unless unmarked is set.
	says     []string
	unmarked bool
}

func says(parts ...string) []string { return parts }

// configs returns a build of each family, or all of them in a full run.
func configs(t *testing.T) []mpitest.Config {
	all := mpitest.Configs(t, mpitest.OpenMPI, "ob1")
	if mpitest.Has(mpitest.MPICH) {
		all = append(all, mpitest.Configs(t, mpitest.MPICH, "shm")...)
	}
	return all
}

func (f fault) runsOn(c mpitest.Config) bool {
	return (f.only == "" || f.only == c.Family) && (c.Prefix == "" || (!f.debian && filepath.Ext(f.file) != ".f90"))
}

// each runs test on the faults: in a full run on one build of each family, and otherwise
// on a sample, with one build for each.
func each(t *testing.T, sample int, faults []fault, test func(*testing.T, fault, mpitest.Config)) {
	all := configs(t)
	indexes := make([]int, len(faults))
	for i := range indexes {
		indexes[i] = i
	}
	for n, i := range mpitest.Sample(t, sample, indexes) {
		f := faults[i]
		var chosen []mpitest.Config
		for _, family := range []mpitest.Family{mpitest.OpenMPI, mpitest.MPICH} {
			fit := slices.DeleteFunc(slices.Clone(all), func(c mpitest.Config) bool { return c.Family != family || !f.runsOn(c) })
			if len(fit) > 0 {
				chosen = append(chosen, fit[i%len(fit)])
			}
		}
		if !mpitest.Full() && len(chosen) > 1 {
			chosen = chosen[(n+seed.Turn(2))%2:][:1]
		}
		t.Run(f.name+f.flag, func(t *testing.T) {
			mpitest.Each(t, chosen, func(t *testing.T, c mpitest.Config) { test(t, f, c) })
		})
	}
}

func (f fault) program(t *testing.T, c mpitest.Config) []string {
	if filepath.Ext(f.file) == ".py" {
		return append(c.Python(t), "-B", mpitest.Source("causes/"+f.file), f.name)
	}
	return []string{c.Compile(t, "causes/"+f.file, mpitest.SharedCodeFlag(t, "causes")), f.name}
}

func report(s *snapshot.Snapshot) string {
	var b strings.Builder
	_ = ui.Text(&b, s, ui.Options{Verbose: os.Getenv("PDBG_TEST_VERBOSE") != ""})
	return b.String()
}

func words(f snapshot.Finding) string {
	all := []string{f.Summary, f.Parted, f.Advice}
	for _, e := range f.Evidence {
		all = append(append(all, e.Text), e.Details...)
	}
	return strings.Join(all, "\n")
}

func (f fault) isFoundIn(t *testing.T, s *snapshot.Snapshot) bool {
	all := slices.Concat(s.Findings, s.Warnings)
	if s.Verdict != f.verdict || len(all) == 0 {
		return false
	}
	first := all[0]
	atLine := f.unmarked || slices.ContainsFunc(first.Evidence, func(e snapshot.Evidence) bool {
		return e.File == f.file && e.Line == mpitest.Line(t, "causes/"+f.file, " "+f.name+".")
	})
	return atLine && first.Kind == f.kind && snapshot.NewRankSet(first.Ranks...).String() == f.ranks &&
		!slices.ContainsFunc(f.says, func(part string) bool { return !strings.Contains(words(first), part) })
}

// awaitFinding dumps jobs until they have reached the fault.
func (f fault) awaitFinding(t *testing.T, jobs ...*mpitest.Job) *snapshot.Snapshot {
	t.Helper()
	args := []string{"dump", "--json"}
	for _, job := range jobs {
		job.Await("ready", f.size)
		args = append(args, job.PID())
	}
	for pause := 100 * time.Millisecond; ; pause *= 3 {
		time.Sleep(pause)
		s := mpitest.Pdbg(t, args...).Snapshot(t)
		if f.isFoundIn(t, s) {
			f.record(t, s)
			return s
		}
		if s.Verdict == snapshot.Deadlock || pause > 2*time.Second {
			t.Fatalf("want %+v; got\n%s", f, report(s))
		}
	}
}

// run starts a command under `pdbg run`, which saves what it reports in the returned file.
func run(t *testing.T, c mpitest.Config, flag string, command []string) (job *mpitest.Job, saved string) {
	saved = filepath.Join(t.TempDir(), "saved.json")
	args := []string{mpitest.Binary(t), "run", "-o", saved, "--hang-after", "300ms", "--confirm-after", "100ms", "--timeout", "2m", "--mpicc", c.Tool("mpicc")}
	env := append(c.Env(), "XDG_CACHE_HOME="+mpitest.Cache())
	return mpitest.Start(t, env, slices.Concat(args, strings.Fields(flag), []string{"--"}, command)...), saved
}

var exitCodes = map[snapshot.Verdict]int{snapshot.Deadlock: 120, snapshot.Crashed: 122, snapshot.Finished: 123}

func (f fault) check(t *testing.T, c mpitest.Config) {
	if f.flag == "" {
		f.awaitFinding(t, c.Start(t, f.size, f.program(t, c)...))
		return
	}
	job, saved := run(t, c, f.flag, c.Command(f.size, f.program(t, c)...))
	code, ends := exitCodes[f.verdict]
	found := func() bool {
		s, err := snapshot.Load(saved)
		return err == nil && f.isFoundIn(t, s)
	}
	job.Until("a report of the fault", func() bool { return job.Ended() || (!ends && found()) })
	if !found() || (ends && job.Wait() != code) {
		t.Fatalf("want %+v, and exit code %d; got\n%s", f, code, &job.Stderr)
	}
	s, err := snapshot.Load(saved)
	mpitest.Must(t, err)
	f.record(t, s)
}

// record keeps one snapshot for each case and MPI.
func (f fault) record(t *testing.T, s *snapshot.Snapshot) {
	product, _, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(s.Jobs[0].MPI, "Open ", "Open")), " ")
	mpitest.Record(t, "causes", fmt.Sprintf("%s-%s-%d%s-%s", f.file, f.name, f.size, strings.TrimSpace(f.flag), product), s)
}

// checkSilent runs a correct job under the checks.
func checkSilent(t *testing.T, c mpitest.Config, command []string) {
	job, saved := run(t, c, "--check", command)
	code := job.Wait()
	s, err := snapshot.Load(saved)
	mpitest.Must(t, err)
	if code != 0 || len(s.Findings)+len(s.Warnings) > 0 || len(s.Jobs) == 0 {
		t.Fatalf("a correct job exited %d:\n%s\n%s", code, report(s), &job.Stderr)
	}
	for _, r := range s.Jobs[0].Ranks {
		if r.Queues.Trace == nil || !r.Queues.Trace.Checked {
			t.Errorf("rank %d was not checked:\n%s", r.Rank, report(s))
		}
	}
}

func (f fault) checkTwin(t *testing.T, c mpitest.Config) {
	checkSilent(t, c, c.Command(f.size, append(f.program(t, c), "healthy")...))
}
