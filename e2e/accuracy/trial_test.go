package accuracy

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const ranks = 4

// program is an application of Debian's, with a small input.
type program struct {
	name, executable string
	// heldOut is set for one whose reports nobody has read while the diagnosis was tuned. Keep it so.
	heldOut bool
}

var programs = []program{
	{"lammps", "lmp", false}, {"gromacs", "gmx_mpi", false}, {"hpcc", "hpcc", false}, {"petsc", "pkg-config", false},
	{"openfoam", "icoFoam", true}, {"espresso", "pw.x", true},
}

// faults are those of inject.c.
var faults = []string{"skip", "drop", "tag", "double", "peer", "count", "root", "stop"}

// setup is a program that is ready to run.
type setup struct {
	program
	config           mpitest.Config
	folder, injector string
	// calls has, for each rank and fault, the number of calls that the fault could strike.
	calls [ranks]map[string]int
}

func prepare(t testing.TB, p program) *setup {
	s := &setup{program: p, config: mpitest.Config{Build: mpitest.NewBuild("openmpi-system"), Engine: "ob1"}, folder: t.TempDir()}
	s.config.Need(t)
	mpitest.NeedPrograms(t, p.executable)
	s.injector = s.config.Compile(t, "accuracy/inject.c", "-O2", "-shared", "-fPIC")
	script := exec.Command("sh", "-e", mpitest.Source("accuracy/"+p.name+".sh"))
	if p.name == "hpcc" {
		script = exec.Command("sh", "-c", `printf %s "$0" >hpccinf.txt; echo hpcc >command`, mpitest.HPCCInput(100, 2, 2))
	}
	script.Dir = s.folder
	if out, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", p.name, err, out)
	}
	job := s.start(t, "count-calls")
	if job.Wait() != 0 {
		t.Fatalf("%s fails with no fault:\n%s%s", p.name, &job.Stdout, &job.Stderr)
	}
	for rank := range s.calls {
		text, err := os.ReadFile(filepath.Join(job.Cmd.Dir, fmt.Sprint("calls.", rank)))
		mpitest.Must(t, err)
		s.calls[rank] = map[string]int{}
		for line := range strings.Lines(string(text)) {
			var fault string
			var n int
			_, err := fmt.Sscan(line, &fault, &n)
			mpitest.Must(t, err)
			s.calls[rank][fault] = n
		}
	}
	return s
}

// start runs the program on a copy of its input, with an order for the injector, after some words.
func (s *setup) start(t testing.TB, order string, before ...string) *mpitest.Job {
	env := append(s.config.Env(), "INJECT="+order, "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "XDG_CACHE_HOME="+mpitest.Cache())
	rank := []string{"sh", "-c", `read -r command <command; LD_PRELOAD="$0 $LD_PRELOAD" exec $command`, s.injector}
	return mpitest.Start(t, env, slices.Concat([]string{"sh", "-c", `cp -r "$0"/. . && exec "$@"`, s.folder}, before, s.config.Command(ranks, rank...))...)
}

// injection is one wrong call.
type injection struct {
	fault      string
	rank, call int
}

func (i injection) String() string { return fmt.Sprintf("%s %d %d", i.fault, i.rank, i.call) }

// draw picks a rank and one of its calls for a fault, unless the program has none that it could strike.
func (s *setup) draw(random *rand.Rand, fault string) (injection, bool) {
	rank := random.IntN(ranks)
	if s.calls[rank][fault] == 0 {
		return injection{}, false
	}
	return injection{fault, rank, 1 + random.IntN(s.calls[rank][fault])}, true
}

// try runs the program with a fault under `pdbg run`. It returns the report if the job has hung or
// crashed, and nil if it has come to its end, be it with a wrong result or an error of its own.
func (s *setup) try(t testing.TB, i injection, flags ...string) *snapshot.Snapshot {
	job := s.start(t, i.String(), slices.Concat([]string{mpitest.Binary(t), "run", "-o", "out.json", "--hang-after", "500ms", "--confirm-after", "100ms",
		"--end-stalled", "1s", "--timeout", "15s"}, flags, []string{"--"})...)
	job.Wait()
	job.Kill()
	report, err := snapshot.Load(filepath.Join(job.Cmd.Dir, "out.json"))
	if err != nil {
		t.Fatalf("%s, %s: %v\n%s", s.name, i, err, &job.Stderr)
	}
	// A program whose loops are timed may not make as many calls again.
	if _, err := os.Stat(filepath.Join(job.Cmd.Dir, "injected")); err != nil || report.Verdict == snapshot.Finished {
		return nil
	}
	return report
}

// names reports whether the first finding names a rank, and at most one other.
func names(report *snapshot.Snapshot, rank int) bool {
	return len(report.Findings) > 0 && len(report.Findings[0].Ranks) <= 2 && slices.Contains(report.Findings[0].Ranks, rank)
}
