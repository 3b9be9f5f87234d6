package installed

import (
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// workload is an application for two ranks. Its setup leaves its command in a file. The inputs
// are small, so that messages take much of the time; lengthen makes three of them last a few seconds.
type workload struct{ executable, setup, lengthen string }

func setupOf(name string) string { return ". " + mpitest.Source("accuracy/"+name+".sh") }

var workloads = []workload{
	{"lmp", setupOf("lammps"), `sed -i 's/^run .*/run 10000/; /^dump/d; s/^thermo .*/thermo 1000/' in.melt`},
	{"gmx_mpi", setupOf("gromacs"), `sed -i 's/^nsteps .*/nsteps = 2000/; /^nstxout/d' grompp.mdp; gmx grompp`},
	{"icoFoam", setupOf("openfoam") + `; sed -i 's/Subdomains 4/Subdomains 2/; s/(2 2 1)/(2 1 1)/' system/decomposeParDict; decomposePar -force`,
		`sed -i 's/^endTime .*/endTime 15;/; s/^writeInterval .*/writeInterval 10000000;/' system/controlDict`},
	{"pw.x", setupOf("espresso"), `sed -i 's/ecutwfc = 12/ecutwfc = 40/; s/1 1 1 1 1 1/6 6 6 1 1 1/' silicon.in`},
	{"hpcc", `printf %s "$0" >hpccinf.txt; echo hpcc >command`, ":"},
}

// prepare returns a function that runs the workload after some words, in a folder of its own.
func (w workload) prepare(t testing.TB, c mpitest.Config, more string) func(before ...string) *mpitest.Job {
	mpitest.NeedPrograms(t, w.executable)
	setup := exec.Command("sh", "-ec", w.setup+"; "+more, mpitest.HPCCInput(1000, 1, 2))
	setup.Dir = t.TempDir()
	if out, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	env := append(c.Env(), "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "XDG_CACHE_HOME="+mpitest.Cache())
	return func(before ...string) *mpitest.Job {
		return mpitest.Start(t, env, slices.Concat([]string{"sh", "-ec", `cp -r "$0"/. .; exec "$@"`, setup.Dir}, before,
			c.Command(2, "sh", "-c", `read -r command <command; exec $command`))...)
	}
}

func checking(pdbg string, c mpitest.Config) []string {
	return []string{pdbg, "run", "--check", "--mpicc", c.Tool("mpicc"), "-o", "out.json", "--"}
}

func TestApplicationsPassTheChecks(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := openMPI(t)
	for _, w := range workloads {
		t.Run(w.executable, func(t *testing.T) {
			job := w.prepare(t, c, ":")(checking(mpitest.Binary(t), c)...)
			s, _ := outcome(t, job)
			if job.Wait() != 0 || len(s.Findings) > 0 || slices.ContainsFunc(s.Warnings, func(f snapshot.Finding) bool { return f.Kind != snapshot.HandleLeak }) {
				t.Errorf("exit code %d, with %+v and %+v", job.Wait(), s.Findings, s.Warnings)
			}
			for _, f := range s.Warnings {
				t.Log(f.Summary)
			}
		})
	}
}

// BenchmarkChecks times each application alone, under --check, and under that of the pdbg which
// PDBG_TEST_RELEASED names, if any. They take turns, and each gives its least time: on a shared machine
// a rank that loses its core makes the other spin, and a run several times as long.
func BenchmarkChecks(b *testing.B) {
	const rounds = 5
	c := openMPI(b)
	ways := map[string][]string{"alone-s": nil, "checked-s": checking(mpitest.Binary(b), c)}
	if older := os.Getenv("PDBG_TEST_RELEASED"); older != "" {
		ways["older-s"] = checking(older, c)
	}
	for _, w := range workloads {
		b.Run(w.executable, func(b *testing.B) {
			start, seconds := w.prepare(b, c, w.lengthen), map[string][]float64{}
			for range rounds {
				for way, before := range ways {
					job, began := start(before...), time.Now()
					if job.Wait() != 0 {
						b.Fatalf("%s:\n%s", way, &job.Stderr)
					}
					seconds[way] = append(seconds[way], time.Since(began).Seconds())
				}
			}
			b.ReportMetric(0, "ns/op")
			for way, times := range seconds {
				b.ReportMetric(slices.Min(times), way)
			}
		})
	}
}
