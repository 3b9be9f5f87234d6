package installed

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const coupled, coupler = "installed/coupled.c", "installed/coupler.c"

func mpich(t *testing.T) mpitest.Config {
	c := mpitest.Config{Build: mpitest.NewBuild("mpich-system"), Engine: "shm"}
	c.Need(t)
	return c
}

func libraryFor(t *testing.T, c mpitest.Config, flags ...string) string {
	return c.Compile(t, coupler, append(flags, "-shared", "-fPIC")...)
}

func linkedWith(t *testing.T, c mpitest.Config, library string, flags ...string) string {
	return c.Compile(t, coupled, append(flags, "-Wl,--no-as-needed", library)...)
}

func TestTwoMPIs(t *testing.T) {
	type mixture struct {
		name, own, other string
		program, library mpitest.Config
		before           []string
	}
	// With no limit on the stack, libraries are mapped upwards.
	upwards := []string{"sh", "-c", `ulimit -s unlimited && exec "$@"`, "sh"}
	cases := []mixture{
		{"openmpi", "Open MPI", "MPICH", openMPI(t), mpich(t), nil},
		{"mpich", "MPICH", "Open MPI", mpich(t), openMPI(t), nil},
		{"openmpi-upwards", "Open MPI", "MPICH", openMPI(t), mpich(t), upwards},
		{"mpich-upwards", "MPICH", "Open MPI", mpich(t), openMPI(t), upwards},
	}
	for _, c := range mpitest.Sample(t, 2, cases) {
		t.Run(c.name, func(t *testing.T) {
			program := linkedWith(t, c.program, libraryFor(t, c.library))
			s, _ := outcome(t, startRun(t, c.program.Env(), c.before, c.program.Command(2, program, "couple")))
			text := textOf(t, s.Findings, snapshot.MixedLibraries)
			wantIn(t, text, "coupled was built for "+c.own, "coupler was built for "+c.other, "coupled -> coupler -> libmpi", "Use a build of coupler for "+c.own)
			if !strings.HasPrefix(s.Jobs[0].MPI, c.own) || !strings.HasPrefix(s.Findings[0].Evidence[0].Text, c.own) || len(s.Findings) != 2 {
				t.Fatalf("the job runs on %s, with the findings %+v", s.Jobs[0].MPI, s.Findings)
			}
			wantIn(t, strings.Join(s.Findings[0].Evidence[0].Details, "\n"), "it comes first")
			if c.own == "MPICH" {
				wantIn(t, s.Findings[1].Summary, "fatal MPI error in MPI_Allreduce at coupler.c")
			}
		})
	}
}

func TestAPreloadedMPI(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := mpich(t)
	s, _ := outcome(t, startRun(t, c.Env(), nil, c.Command(2, "env", "LD_PRELOAD=libmpi.so.40", linkedWith(t, c, libraryFor(t, c)), "couple")))
	wantIn(t, textOf(t, slices.Concat(s.Findings, s.Warnings), snapshot.MixedLibraries), "was preloaded or opened by name", "Look for libmpi.so.40", "LD_PRELOAD")
}

// Fortran's calls reach the second MPI, which nobody has started.
func TestAnErrorInTheOtherMPI(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := mpich(t)
	program := linkedWith(t, c, openMPI(t).Compile(t, "installed/coupler.f90", "-shared", "-fPIC"))
	s, _ := outcome(t, startRun(t, c.Env(), nil, c.Command(2, program, "couple")))
	wantIn(t, textOf(t, s.Findings, snapshot.MixedLibraries), "coupler was built for Open MPI")
	wantIn(t, strings.Join(s.Findings[0].Evidence[1].Details, "\n"), "failed inside it")
	wantNotIn(t, textOf(t, s.Findings[1:], snapshot.Abort), "MPI_ERR_")
}

func TestASecondMPIThatDoesNoHarmIsAWarning(t *testing.T) {
	c := mpich(t)
	library := libraryFor(t, openMPI(t))
	t.Run("opened", func(t *testing.T) {
		job := c.Start(t, 2, c.Compile(t, coupled), "ignore", library)
		job.Await("ready", 2)
		s := job.Dump("--once")
		wantIn(t, textOf(t, s.Warnings, snapshot.MixedLibraries), "coupler was built for Open MPI")
		if r := s.Jobs[0].Ranks[0]; !strings.HasPrefix(s.Jobs[0].MPI, "MPICH") || r.Phase != snapshot.PhaseInitialized {
			t.Errorf("the job runs on %s, in the phase %q", s.Jobs[0].MPI, r.Phase)
		}
	})
	t.Run("finished", func(t *testing.T) {
		// Two MPICHs of different names agree on their handles.
		other := mpitest.Config{Build: mpitest.NewBuild("mpich-5")}
		other.Need(t)
		job := startRun(t, c.Env(), nil, c.Command(2, linkedWith(t, c, libraryFor(t, other)), "couple"))
		s, _ := outcome(t, job)
		wantIn(t, textOf(t, s.Warnings, snapshot.MixedLibraries), "coupled was built for MPICH 4", "coupler was built for MPICH 5")
		if job.Wait() != 0 || s.Verdict != snapshot.Finished {
			t.Errorf("exit code %d, %s", job.Wait(), s.Verdict)
		}
	})
	t.Run("beside-a-crash", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		s, _ := outcome(t, startRun(t, c.Env(), nil, c.Command(2, linkedWith(t, c, library), "null")))
		wantIn(t, textOf(t, s.Findings, snapshot.Crash), "coupled.c")
		wantIn(t, textOf(t, s.Warnings, snapshot.MixedLibraries), "two MPI libraries")
	})
}

func TestOddBuilds(t *testing.T) {
	c := openMPI(t)
	library, another := libraryFor(t, c, "-Wl,-soname,coupler"), libraryFor(t, c, "-Wl,-soname,coupler", "-DCOUPLE_BY=2")
	program := linkedWith(t, c, library)
	copied := copyOf(t, program, "coupled")
	rank := func(program, library string) []string {
		return []string{"env", "LD_LIBRARY_PATH=" + strings.TrimSuffix(library, "/coupler"), program, "ignore"}
	}
	// Rank 1 has a copy of the right build, and rank 5 a program that is meant to differ.
	command := c.Command(1, rank(program, library)...)
	for _, next := range [][]string{
		rank(copied, library), rank(program, library), rank(linkedWith(t, c, library, "-DSTEPS=2"), library), rank(program, another),
		rank(copyOf(t, linkedWith(t, c, library, "-DSTEPS=3"), "viewer"), another),
	} {
		command = slices.Concat(command, []string{":", "-n", "1"}, next)
	}
	job := mpitest.Start(t, c.Env(), command...)
	job.Await("ready", 6)
	s := job.Dump("--once")
	if len(s.Warnings) != 2 {
		t.Fatalf("warnings are %+v", s.Warnings)
	}
	wantIn(t, textOf(t, s.Warnings, snapshot.SetupDiffers), "Rank 3 has another build of the executable than the rest.")
	wantIn(t, textOf(t, s.Warnings[1:], snapshot.SetupDiffers), "Rank 4 has another build of coupler than the rest.", another)
}

func TestThePageServesATicket(t *testing.T) {
	c := openMPI(t)
	program := c.Compile(t, stripped)
	job := c.Start(t, 2, program, "hang", "-a", "-b", "-c", "-d", "<b>mesh.in", "--token", "hunter2", "https://me:swordfish@localhost/data")
	job.Await("ready", 2)
	file := filepath.Join(t.TempDir(), "hang.json")
	mpitest.Pdbg(t, "dump", "--once", "-o", file, job.PID())
	s, err := snapshot.Load(file)
	mpitest.Must(t, err)
	page, ranks := mpitest.Pdbg(t, "report", "--format", "html", file).Stdout, s.Jobs[0].Ranks
	wantIn(t, page, program+" hang -a -b -c -d &lt;b&gt;mesh.in --token ***", "<td>"+job.Cmd.Dir+"</td>", "<td>"+ranks[0].Host+": ranks 0-1",
		fmt.Sprintf("pid %d %d", ranks[0].PID, ranks[1].PID), s.Jobs[0].Setups[0].Library, s.Jobs[0].Setups[0].LibraryID, "OMPI_MCA_pml=ob1")
	saved, err := os.ReadFile(file)
	mpitest.Must(t, err)
	wantNotIn(t, page+string(saved), "hunter2", "swordfish")
}

// copyOf returns a copy of a program, in another folder.
func copyOf(t *testing.T, program, name string) string {
	data, err := os.ReadFile(program)
	mpitest.Must(t, err)
	path := filepath.Join(t.TempDir(), name)
	mpitest.Must(t, os.WriteFile(path, data, 0o755))
	return path
}
