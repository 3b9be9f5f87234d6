package installed

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// application is one of Debian's. Each script changes the input that setup has made, and its command.
type application struct {
	executable, setup string
	// lengthen makes it run for minutes, and spoil makes it fail.
	lengthen, spoil string
	// places matches each place of a running rank, but for those that avoided matches.
	places, avoided string
	// failure matches the summary of the spoiled run.
	failure string
}

var applications = []application{
	{
		executable: "gmx_mpi", setup: "accuracy/gromacs.sh",
		lengthen: `sed -i 's/$/ -nsteps 100000000/' command`,
		spoil:    `sed -i 's/^dt .*/dt = 0.05/; s/^nsteps .*/nsteps = 5000/' grompp.mdp; gmx grompp -maxwarn 9`,
		places:   `\w`, avoided: `CommandLineModuleManager|Mdrunner|\+0x|ddSendrecv`,
		failure: `(called MPI_Abort with code 1|crashed with SIGSEGV.*) in [\w:]+[.,]`,
	},
	{
		executable: "icoFoam", setup: "accuracy/openfoam.sh",
		lengthen: `sed -i 's/^endTime .*/endTime 5000;/; s/^writeInterval .*/writeInterval 10000000;/' system/controlDict`,
		spoil:    `sed -i 's/^endTime .*/endTime 500;/; s/^deltaT .*/deltaT 0.5;/' system/controlDict; sed -i 's/(1 0 0)/(1000 0 0)/' processor*/0/U; sed -i 's/^env/env FOAM_SIGFPE=true/' command`,
		places:   `^Foam::|^icoFoam\+0x`, avoided: `Pstream|::reduce$`,
		failure: `crashed with SIGFPE.* in Foam::\w*(Smoother::smooth|PCG::|sum)`,
	},
	{
		executable: "pw.x", setup: "accuracy/espresso.sh",
		lengthen: `sed -i 's/ecutwfc = 12/ecutwfc = 200/; s/1 1 1 1 1 1/8 8 8 1 1 1/' silicon.in`,
		spoil:    `sed -i 's/Si.pz-vbc/missing/' silicon.in`,
		places:   `^pw\.x\+0x|^p?[dz]\w+_$|^C?[dz]\w+2d$|^BI_|^C?blacs`, avoided: `^$`,
		failure: `called MPI_Abort with code 1 in pw\.x\+0x`,
	},
	{
		executable: "nwchem.openmpi", setup: "installed/nwchem.sh",
		lengthen: `sed -i 's/6-31g/cc-pv5z/; s/task scf/task ccsd/' water.nw`,
		spoil:    `sed -i 's/6-31g/missing/' water.nw`,
		places:   `\w`, avoided: `^main$`,
		failure: `called MPI_Abort with code \d+ in nwchem\.openmpi\+0x`,
	},
}

func TestApplications(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := openMPI(t)
	for _, a := range applications {
		t.Run(a.executable, func(t *testing.T) {
			mpitest.NeedPrograms(t, a.executable)
			setup := exec.Command("sh", "-e", mpitest.Source(a.setup))
			setup.Dir = t.TempDir()
			if out, err := setup.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			start := func(t *testing.T, change string) *mpitest.Job {
				before := []string{"sh", "-ec", `cp -r "$0"/. .; ` + change + `; exec "$@"`, setup.Dir}
				env := append(c.Env(), "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1")
				return startRun(t, env, before, c.Command(4, "sh", "-c", `read -r command <command; exec $command`))
			}
			t.Run("healthy", func(t *testing.T) {
				job := start(t, ":")
				if s, _ := outcome(t, job); job.Wait() != 0 || s.Verdict != snapshot.Finished || len(s.Findings)+len(s.Warnings) > 0 {
					t.Errorf("exit code %d, %s, with %+v and %+v", job.Wait(), s.Verdict, s.Findings, s.Warnings)
				}
			})
			t.Run("running", func(t *testing.T) { a.wantPlaces(t, start(t, a.lengthen)) })
			t.Run("failing", func(t *testing.T) {
				s, _ := outcome(t, start(t, a.spoil))
				if s.Verdict != snapshot.Crashed || !regexp.MustCompile(a.failure).MatchString(s.Findings[0].Summary) {
					t.Fatalf("%s, with %+v", s.Verdict, s.Findings)
				}
				text := textOf(t, s.Findings, s.Jobs[0].Failure.Kind)
				t.Log(text)
				wantIn(t, text, "its build-id is ")
				wantNotIn(t, text, "at raise", "at ompi_mpi_abort", "sigHandler", "CommandLineModuleManager::run.")
			})
		})
	}
}

// wantPlaces looks at a healthy job until it has seen calls from three places.
func (a application) wantPlaces(t *testing.T, job *mpitest.Job) {
	var places []string
	job.Until("the application's own output", func() bool { return strings.Count(job.Stdout.String()+job.Stderr.String(), "\n") > 20 })
	job.Until("calls from three places", func() bool {
		s := job.Dump("--once")
		if len(s.Warnings) > 0 {
			t.Fatalf("warnings are %+v", s.Warnings)
		}
		for _, r := range s.Jobs[0].Ranks {
			if r.Call != nil && !slices.Contains(places, r.Call.Function) {
				places = append(places, r.Call.Function)
			}
		}
		return len(places) >= 3
	})
	t.Log(places)
	for _, place := range places {
		if !regexp.MustCompile(a.places).MatchString(place) || regexp.MustCompile(a.avoided).MatchString(place) {
			t.Errorf("a rank is in %q", place)
		}
	}
}
