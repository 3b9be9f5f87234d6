// Package corpus runs pdbg on the faulty programs of testprogs/faults and on
// their healthy twins. `make test-all` runs every program on every MPI
// configuration; `make test` takes some programs, each on one configuration.
package corpus

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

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

const ranks = 4

// program is a faulty program with what its own comment says to expect.
type program struct {
	file  string
	flags []string
	// The verdict, and its first finding.
	verdict snapshot.Verdict
	kind    snapshot.Kind
	ranks   []int
	// linesAbove is how far above the marked line the finding must point.
	linesAbove int
}

var (
	expectLine = regexp.MustCompile(`Expect: (\S+) (\S+) (\S+)`)
	flagsLine  = regexp.MustCompile(`Flags: (.+)`)
)

func load(t *testing.T, file string) program {
	t.Helper()
	text, err := os.ReadFile(mpitest.Source("faults/" + file))
	if err != nil {
		t.Fatal(err)
	}
	p := program{file: file}
	if m := flagsLine.FindStringSubmatch(string(text)); m != nil {
		p.flags = strings.Fields(m[1])
	}
	if m := expectLine.FindStringSubmatch(string(text)); m != nil {
		set, err := snapshot.ParseRankSet(m[3])
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		p.verdict, p.kind, p.ranks = snapshot.Verdict(m[1]), snapshot.Kind(m[2]), set.Slice()
	}
	return p
}

// programs returns all that have an expectation.
func programs(t *testing.T) []program {
	t.Helper()
	files, _ := filepath.Glob(mpitest.Source("faults/*.*"))
	var all []program
	for _, file := range files {
		if p := load(t, filepath.Base(file)); p.kind != "" {
			all = append(all, p)
		}
	}
	if len(all) < 30 {
		t.Fatalf("found only %d faulty programs", len(all))
	}
	return all
}

func openMPI(t *testing.T) []mpitest.Config {
	return mpitest.Configs(t, mpitest.OpenMPI, "ob1", "ucx")
}

// allConfigs adds MPICH's, unless only Open MPI is installed.
func allConfigs(t *testing.T) []mpitest.Config {
	configs := openMPI(t)
	if !mpitest.Has(mpitest.MPICH) {
		return configs
	}
	for _, b := range mpitest.Builds(t, mpitest.MPICH) {
		configs = append(configs, mpitest.Config{Build: b, Engine: "shm"})
	}
	return configs
}

// onFabric returns a configuration for each of libfabric's providers that pdbg reads.
func onFabric(t *testing.T) []mpitest.Config {
	configs := mpitest.Configs(t, mpitest.OpenMPI, "cm")
	if mpitest.Has(mpitest.MPICH) {
		configs = append(configs, mpitest.Configs(t, mpitest.MPICH, "ofi-sockets")...)
	}
	return slices.DeleteFunc(configs, func(c mpitest.Config) bool { return c.Name == "mpich-system" })
}

// eachProgram runs test on the programs and their configurations. A short run
// takes one program in every so many, on one configuration.
func eachProgram(t *testing.T, configs []mpitest.Config, every int, test func(*testing.T, program, mpitest.Config)) {
	for i, p := range programs(t) {
		i += seed.Turn(every * len(configs))
		if !mpitest.Full() && i%every != 0 {
			continue
		}
		chosen := slices.DeleteFunc(slices.Clone(configs), func(c mpitest.Config) bool { return !p.runsOn(c) })
		if !mpitest.Full() {
			chosen = []mpitest.Config{chosen[i/every%len(chosen)]}
		}
		t.Run(p.file, func(t *testing.T) {
			mpitest.Exclusive(t)
			mpitest.Each(t, chosen, func(t *testing.T, c mpitest.Config) { test(t, p, c) })
		})
	}
}

// takesTurn reports whether a slow test runs a program on a configuration. The
// programs take turns, except in a soak run.
func (p program) takesTurn(c mpitest.Config, configs []mpitest.Config) bool {
	configs = slices.DeleteFunc(slices.Clone(configs), func(c mpitest.Config) bool { return !p.runsOn(c) })
	turn := int(sha256.Sum256([]byte(p.file))[0]) % len(configs)
	return mpitest.Soak() || configs[turn] == c
}

// runsOn reports whether the program can be run. conda-forge's MPICH has Fortran
// modules of a newer compiler.
func (p program) runsOn(c mpitest.Config) bool {
	switch {
	case c.Family == mpitest.OpenMPI:
		return true
	case filepath.Ext(p.file) == ".py":
		_, err := os.Stat(mpitest.MPI4PyForMPICH())
		return err == nil || mpitest.InCI()
	}
	return filepath.Ext(p.file) != ".f90" || strings.HasPrefix(p.file, "mpifh") || c.Prefix == ""
}

// line returns the line that the first finding must point at.
func (p program) line(t *testing.T) int {
	return mpitest.Line(t, "faults/"+p.file, " HERE") - p.linesAbove
}

func (p program) command(t *testing.T, c mpitest.Config) []string {
	if filepath.Ext(p.file) == ".py" {
		return append(c.Python(t), "-B", mpitest.Source("faults/"+p.file))
	}
	return []string{c.Compile(t, "faults/"+p.file, append(slices.Clone(p.flags), mpitest.SharedCodeFlag(t, "faults"))...)}
}

// start runs the program until every rank is about to take its first step.
func (p program) start(t *testing.T, c mpitest.Config, args ...string) *mpitest.Job {
	t.Helper()
	job := c.Start(t, ranks, append(p.command(t, c), args...)...)
	job.Await("ready", ranks)
	return job
}

// finish tells a healthy job to stop, and checks that its results were right.
func finish(t *testing.T, job *mpitest.Job) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(job.Cmd.Dir, "stop"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if code := job.Wait(); code != 0 || strings.Count(job.Stdout.String(), "correct") != ranks {
		t.Errorf("the job exited %d\nstdout:\n%s\nstderr:\n%s", code, &job.Stdout, &job.Stderr)
	}
}

// report renders a snapshot for a failure's message.
func report(s *snapshot.Snapshot) string {
	var b strings.Builder
	_ = ui.Text(&b, s, ui.Options{Verbose: os.Getenv("PDBG_TEST_VERBOSE") != ""})
	return b.String()
}
