// Package branches checks that a finding names the branch at which the ranks parted, and the values that differ.
package branches

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
)

const ranks = 4

var (
	seed   = flag.Uint64("seed", rand.Uint64N(1e6), "what the programs are drawn from; a fresh one by default")
	rounds = flag.Int("rounds", 2, "how often each fault is generated for each compiler and level")
	keep   = flag.String("keep", "", "a folder for the programs whose first line is not the right one, and their reports")
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// toolchain is a way to build a program.
type toolchain struct {
	*language
	wrapper, compiler, level string
}

func (c toolchain) String() string {
	return strings.TrimSpace(c.name + " " + c.compiler + " " + c.level)
}

func toolchains() (all []toolchain) {
	for _, level := range []string{"-O0", "-O2"} {
		all = append(all, toolchain{&languages[0], "mpicc", "gcc", level}, toolchain{&languages[0], "mpicc", "clang", level},
			toolchain{&languages[1], "mpicxx", "g++", level}, toolchain{&languages[1], "mpicxx", "clang++", level}, toolchain{&languages[2], "mpif90", "gfortran", level})
	}
	return append(all, toolchain{language: &languages[3]})
}

// config is Debian's Open MPI, which has bindings for all four languages.
func config(t testing.TB) mpitest.Config {
	build := mpitest.NewBuild("openmpi-system")
	build.Need(t)
	return mpitest.Config{Build: build, Engine: "ob1"}
}

// build returns the command of a program.
func (c toolchain) build(t testing.TB, source string) []string {
	if c.compiler == "" {
		return append(config(t).Python(t), "-B", source)
	}
	mpitest.NeedPrograms(t, c.compiler)
	exe := filepath.Join(t.TempDir(), "program")
	cmd := exec.Command(config(t).Tool(c.wrapper), "-g", c.level, "-DOMPI_SKIP_MPICXX", source, "-o", exe)
	cmd.Dir, cmd.Env = filepath.Dir(exe), append(os.Environ(), "OMPI_CC="+c.compiler, "OMPI_CXX="+c.compiler, "OMPI_FC="+c.compiler)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("compiling %s: %v\n%s", source, err, out)
	}
	return []string{exe}
}

// hang starts a job whose ranks say when they are ready, and dumps it until it stands still. It returns nil if the job ends.
func hang(t testing.TB, c mpitest.Config, command []string) *snapshot.Snapshot {
	job := c.Start(t, ranks, command...)
	defer job.Kill()
	var s *snapshot.Snapshot
	job.Until("a hang or the end", func() bool {
		if s = nil; strings.Count(job.Stdout.String(), "ready") == ranks {
			if r := mpitest.Pdbg(t, "dump", "--json", "--locals", job.PID()); r.Code == 120 || r.Code == 121 {
				s = r.Snapshot(t)
			}
		}
		return job.Ended() || (s != nil && s.Findings[0].Kind != snapshot.Straggler)
	})
	if job.Ended() {
		return nil
	}
	return s
}

func report(s *snapshot.Snapshot) string {
	var b strings.Builder
	_ = ui.Text(&b, s, ui.Options{})
	text, _, _ := strings.Cut(b.String(), "\nRanks\n")
	return text
}

// outcome is what became of a generated program.
type outcome int

const (
	rightAlone outcome = iota
	rightFirst
	rightLater
	silent
	wrongAlone
	wrongSeveral
	didNotHang
)

var outcomes = []string{"right, alone", "right, first", "right, later", "no line", "wrong, alone", "wrong, several", "no hang"}

// try returns the outcome of a program, with its text and its report.
func (c toolchain) try(t testing.TB, p program) (outcome, string) {
	text, fault := c.write(p)
	source := filepath.Join(t.TempDir(), "generated"+c.extension)
	mpitest.Must(t, os.WriteFile(source, []byte(text), 0o600))
	s := hang(t, config(t), c.build(t, source))
	if s == nil {
		return didNotHang, text
	}
	shown := fmt.Sprintf("%s\n%v, %s on rank %d at line %d\n%s", text, c, p.fault, p.odd, fault, report(s))
	switch f := s.Findings[0]; {
	case f.Branch == nil:
		return silent, shown
	case f.Branch.Line == fault && len(f.OtherBranches) == 0:
		return rightAlone, shown
	case f.Branch.Line == fault:
		return rightFirst, shown
	case slices.ContainsFunc(f.OtherBranches, func(b snapshot.Branch) bool { return b.Line == fault }):
		return rightLater, shown
	case len(f.OtherBranches) == 0:
		return wrongAlone, shown
	}
	return wrongSeveral, shown
}

func TestEachCompilerGivesTheBranch(t *testing.T) {
	all := toolchains()
	for _, c := range mpitest.Sample(t, 2, all) {
		t.Run(c.String(), func(t *testing.T) {
			n := slices.Index(all, c)
			if result, shown := c.try(t, generate(rand.New(rand.NewPCG(1, uint64(n))), faults[n%len(faults)])); result > rightFirst {
				t.Errorf("%s\n%s", shown, outcomes[result])
			}
		})
	}
}

// BenchmarkGenerated counts the outcomes of programs that nobody has chosen. `make branches` runs it.
func BenchmarkGenerated(b *testing.B) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "seed %d\t%s\n", *seed, strings.Join(outcomes, "\t"))
	row := func(name string, counts []int) {
		fmt.Fprintln(table, name+"\t"+strings.ReplaceAll(strings.Trim(fmt.Sprint(counts), "[]"), " ", "\t"))
	}
	total := make([]int, len(outcomes))
	for i, c := range toolchains() {
		counts := make([]int, len(outcomes))
		for n := range *rounds * len(faults) {
			name := fmt.Sprintf("%s-%d", strings.ReplaceAll(c.String(), " ", "_"), n)
			b.Run(name, func(b *testing.B) {
				result, shown := c.try(b, generate(rand.New(rand.NewPCG(*seed, uint64(i<<16+n))), faults[n%len(faults)]))
				counts[result]++
				total[result]++
				if *keep != "" && result > rightFirst && result != didNotHang {
					mpitest.Must(b, os.WriteFile(filepath.Join(*keep, name+".txt"), []byte(shown+outcomes[result]+"\n"), 0o600))
				}
			})
		}
		row(c.String(), counts)
	}
	row("all", total)
	mpitest.Must(b, table.Flush())
}
