package causes

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// system is the MPI that Debian's libraries are built for.
func system(t *testing.T) mpitest.Config {
	c := mpitest.Config{Build: mpitest.NewBuild("openmpi-system"), Engine: "ob1"}
	c.Need(t)
	return c
}

func needLibraries(t *testing.T) {
	dirs, _ := filepath.Glob("/usr/lib/petscdir/petsc3*/*-real")
	mpitest.Need(t, len(dirs) > 0, "python3-petsc4py-real, python3-h5py-mpi and python3-lammps")
	t.Setenv("PETSC_DIR", dirs[0])
	t.Setenv("PYTHONPATH", filepath.Join(dirs[0], "lib/python3/dist-packages"))
}

var libraries = in("libraries.py",
	fault{name: "petsc_norm", size: 3, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "0", says: says("Rank 0 alone is in VecNorm", "VecNorm -> MPI_Allreduce")},
	fault{name: "petsc_assembly", size: 3, verdict: deadlock, kind: snapshot.MissingParticipant, ranks: "2", says: says("Rank 2 has ended its script", "in MatAssembly")},
	fault{name: "petsc_exception", size: 3, verdict: stalled, kind: snapshot.MissingParticipant, ranks: "1", says: says("Rank 1 has ended its script and is in Petsc", "in KSPSolve")},
	fault{name: "hdf5_empty", size: 3, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "2", says: says("Rank 2 alone is in close", "skipped the H5Dwrite")},
	// In these two the odd rank has passed its extra call, which matched the others' next.
	fault{name: "hdf5_metadata", size: 3, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "0", says: says("Rank 0 is out of step", "only rank 0 made")},
	fault{name: "lammps_gather", size: 3, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "0", says: says("Rank 0 is out of step", "only rank 0 made")},
)

func TestLibraries(t *testing.T) {
	needLibraries(t)
	for _, f := range mpitest.Sample(t, 1, libraries) {
		t.Run(f.name, func(t *testing.T) { f.check(t, system(t)) })
	}
}

func TestCheckIsSilentOnOthersPrograms(t *testing.T) {
	mpitest.OnlyInFull(t)
	needLibraries(t)
	c := system(t)
	for _, name := range []string{"petsc", "hdf5", "lammps"} {
		t.Run(name, func(t *testing.T) { fault{file: "libraries.py", name: name, size: 3}.checkTwin(t, c) })
	}
	t.Run("hpcc", func(t *testing.T) {
		mpitest.NeedPrograms(t, "hpcc")
		checkSilent(t, c, append([]string{"sh", "-c", `printf %s "$0" >hpccinf.txt && exec "$@"`, mpitest.HPCCInput(200, 1, 2)}, c.Command(2, "hpcc")...))
	})
}

// The user's line can be put inside a package, and is quoted in the page.
func TestSourceSaysWhoseCodeIsWhose(t *testing.T) {
	needLibraries(t)
	c, f := system(t), libraries[slices.IndexFunc(libraries, func(f fault) bool { return f.name == "hdf5_empty" })]
	job := c.Start(t, f.size, f.program(t, c)...)
	saved := filepath.Join(t.TempDir(), "saved.json")
	mpitest.Must(t, f.awaitFinding(t, job).Save(saved))
	if page := mpitest.Pdbg(t, "report", "--format", "html", saved).Stdout; !strings.Contains(page, "field[world.rank] = numpy.ones(100)") {
		t.Error("the page does not quote the source")
	}
	const packages = "/usr/lib/python3/dist-packages"
	for _, s := range []*snapshot.Snapshot{job.Dump("--source", packages), mpitest.Pdbg(t, "report", "--format", "json", "--source", packages, saved).Snapshot(t)} {
		if call := s.Jobs[0].Ranks[0].Call; s.Verdict != deadlock || call.File != "dataset.py" || call.Via != "H5Dwrite" {
			t.Errorf("rank 0 is in %+v\n%s", call, report(s))
		}
	}
}

func TestPythonAndNativeFramesAreInOrder(t *testing.T) {
	each(t, 1, in("scripts.py", fault{name: "through_native", size: 2, verdict: deadlock, kind: snapshot.Cycle, ranks: "0-1"}), func(t *testing.T, f fault, c mpitest.Config) {
		job := &f.awaitFinding(t, c.Start(t, f.size, f.program(t, c)...)).Jobs[0]
		var order []string
		for _, frame := range job.Frames(&job.Ranks[0].Threads[0]) {
			if slices.Contains([]string{"compare", "qsort_r", "through_native", "<module>"}, frame.Function) {
				order = append(order, frame.Function)
			}
		}
		if strings.Join(order, " ") != "compare qsort_r through_native <module>" {
			t.Errorf("the frames are %v", order)
		}
	})
}

func compile(t *testing.T, compiler, file string, flags ...string) string {
	exe := filepath.Join(t.TempDir(), "program")
	cmd := exec.Command(compiler, slices.Concat([]string{"-g", mpitest.Source("causes/" + file), "-o", exe}, flags)...)
	cmd.Env = append(os.Environ(), "OSHMEM_CC=gcc")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return exe
}

func TestOpenSHMEM(t *testing.T) {
	c := mpitest.OpenMPI5(t)
	f := fault{file: "shmem.c", name: "flag_never_set", size: 3, verdict: stalled, kind: snapshot.Cycle, ranks: "0-2", says: says("Rank 1 waits in shmem_wait_until", "shmem_barrier_all")}
	exe := compile(t, c.Tool("oshcc"), f.file, "-Wall", "-Wextra", "-Werror", "-Wl,-rpath,"+filepath.Join(c.Prefix, "lib"))
	f.awaitFinding(t, c.Start(t, f.size, exe, f.name))
}

func TestCoarrays(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.NeedPrograms(t, "caf.openmpi")
	exe := compile(t, "caf.openmpi", "images.f90")
	for _, f := range in("images.f90",
		fault{name: "never_posted", size: 2, verdict: stalled, kind: snapshot.Cycle, ranks: "0-1", says: says("Rank 1 waits in event wait", "sync all -> MPI_Barrier")},
		fault{name: "never_synced", size: 2, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "0-1", says: says("sync images", "sync all")},
	) {
		t.Run(f.name, func(t *testing.T) { f.awaitFinding(t, system(t).Start(t, f.size, exe, f.name)) })
	}
}

func TestSpawnedJobsAreOneGraph(t *testing.T) {
	f := fault{file: "spawn.c", name: "both_receive", size: 1, verdict: stalled, kind: snapshot.Cycle, ranks: "0", says: says("2 jobs wait on each other", "`spawn both_receive`")}
	mpitest.EachOf(t, 1, []mpitest.Config{system(t), {Build: mpitest.NewBuild("mpich-5"), Engine: "shm"}}, func(t *testing.T, c mpitest.Config) {
		c.Need(t)
		f.awaitFinding(t, mpitest.Start(t, append(c.Env(), "OMPI_MCA_btl=self,tcp"), c.Command(f.size, f.program(t, c)...)...))
	})
}

func TestCoupledJobsAreOneGraph(t *testing.T) {
	mpitest.OnlyInFull(t)
	bin := filepath.Join(mpitest.Cache(), "adios2", "bin")
	mpitest.NeedPrograms(t, filepath.Join(bin, "python"))
	for _, f := range in("coupled.py",
		fault{name: "cross", size: 2, verdict: stalled, kind: snapshot.Cycle, ranks: "0", says: says("`coupled.py writer cross`", "`coupled.py reader cross`", "wait on each other")},
		fault{name: "slow", size: 2, verdict: stalled, kind: snapshot.Straggler, ranks: "0", says: says("`coupled.py reader slow`", "holds up `coupled.py writer slow`", "sleeping")},
	) {
		t.Run(f.name, func(t *testing.T) {
			dir := t.TempDir()
			start := func(role string) *mpitest.Job {
				return mpitest.Start(t, os.Environ(), filepath.Join(bin, "mpiexec"), "-n", "2", "-wdir", dir, filepath.Join(bin, "python"), "-B", mpitest.Source("causes/"+f.file), role, f.name)
			}
			if s := f.awaitFinding(t, start("writer"), start("reader")); len(s.Findings) != 1 {
				t.Errorf("want one finding; got\n%s", report(s))
			}
		})
	}
}
