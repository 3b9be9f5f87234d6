package cluster

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// batchRecipe returns the batch script in docs/guide/unattended.md. Only its five minutes of
// waiting are cut short; options of sbatch override its number of nodes.
func batchRecipe(t *testing.T) string {
	return recipe(t, "guide/unattended.md", "#SBATCH", "5m", soon)
}

// submit runs a batch script to its end, with ./solver standing for a command, and
// returns the snapshot that the script saved.
func (c *cluster) submit(t *testing.T, env []string, script, solver string, options ...string) *snapshot.Snapshot {
	t.Helper()
	c.write("solver", "#!/bin/sh\nexec "+solver+"\n")
	env = withPdbg(t, env)
	batch := c.start(t, env, slices.Concat([]string{"sbatch", "--wait", "--parsable", "--output=batch.out"}, options, []string{c.write("batch", script)})...)
	// sbatch itself asks for the job's state only every few seconds.
	batch.Await("\n", 1)
	id := strings.TrimSpace(batch.Stdout.String())
	batch.Until("the batch job to end", func() bool { return c.sh(login, "sleep 0.2; squeue -h -j "+id+" 2>/dev/null; true") == "" })
	s, err := snapshot.Load(filepath.Join(c.dir, "pdbg-"+id+".json.zst"))
	if err != nil {
		t.Fatalf("%v\n%s", err, c.sh(login, "cat batch.out"))
	}
	return s
}

// wantCycle checks that all four ranks of a ring were read, as one job on so many nodes.
func wantCycle(t *testing.T, s *snapshot.Snapshot, nodes int) {
	t.Helper()
	hosts := map[string]bool{}
	var notes []string
	for _, job := range s.Jobs {
		notes = append(notes, job.ID)
		notes = append(notes, job.Notes...)
		for _, r := range job.Ranks {
			hosts[r.Host] = true
		}
	}
	if s.Verdict != snapshot.Deadlock || len(s.Jobs) != 1 || len(s.Findings[0].Cycle) != 4 || len(hosts) != nodes {
		t.Errorf("verdict %s on %v, jobs %q, doubts %q, findings %+v", s.Verdict, hosts, notes, s.Doubts, s.Findings)
	}
}

func TestBatchRecipe(t *testing.T) {
	openMPI, env := build(t, "openmpi-5")
	mpich, _ := build(t, "mpich-system")
	c := newCluster(t)
	c.startSlurm()
	recipe := batchRecipe(t)
	// The stand-in for Cray's start-up gives pmi2's ranks the variables of Slurm's cray_shasta plug-in.
	const cray = `env PALS_RANKID=$SLURM_PROCID PALS_APID=$SLURM_JOB_ID.$SLURM_STEP_ID `
	for _, nodes := range []int{1, 2}[:mpitest.Rounds(1, 2)] {
		for _, way := range []struct {
			name, plugin, launcher, wrapper string
			build                           mpitest.Build
		}{
			{"srun with pmi2", "pmi2", "srun", "", mpich},
			{"srun with PMIx", "pmix", "srun", "", openMPI},
			{"srun with Cray's variables", "pmi2", "srun", cray, mpich},
			{"Hydra", "none", mpich.Tool("mpiexec"), "", mpich},
			{"Open MPI's mpirun", "none", openMPI.Tool("mpirun") + " --bind-to none", "", openMPI},
		}[:mpitest.Rounds(1, 5)] {
			env := append(slices.Clone(env), "SLURM_MPI_TYPE="+way.plugin)
			script := strings.Replace(recipe, "srun", way.launcher, 1)
			size := sizeOn(nodes)
			t.Run(fmt.Sprintf("%s/%d nodes/hang", way.name, nodes), func(t *testing.T) {
				ring := way.build.Compile(t, ringSource)
				wantCycle(t, c.submit(t, env, script, way.wrapper+ring, size...), nodes)
				if left := c.running(ring+"\x00", computeNodes...); len(left) > 0 {
					t.Errorf("the deadlocked ranks %v were not ended", left)
				}
			})
			if way.launcher != "srun" || way.wrapper != "" || !mpitest.Full() {
				continue
			}
			t.Run(fmt.Sprintf("%s/%d nodes/crash", way.name, nodes), func(t *testing.T) {
				env := append(env, "SLURM_KILL_BAD_EXIT=1", "SLURM_DISTRIBUTION=cyclic")
				script := strings.Replace(script, "exec pdbg", crashTimer+"exec pdbg", 1)
				wantCrash(t, c.submit(t, env, script, way.build.Compile(t, failSource)+crashSoon, size...))
			})
		}
	}
}

// startBatch submits a script whose ranks print "ready", and returns the job's number
// once so many have. The job ends with the test.
func (c *cluster) startBatch(t *testing.T, env []string, ready int, script string, options ...string) string {
	t.Helper()
	output := filepath.Join(c.dir, strings.ReplaceAll(t.Name(), "/", "-")+".out")
	submitted := c.start(t, env, slices.Concat([]string{"sbatch", "--parsable", "--open-mode=append", "--output=" + output}, options,
		[]string{c.write("batch", "#!/bin/bash\n"+script+"\n")})...)
	if submitted.Wait() != 0 {
		t.Fatal(&submitted.Stderr)
	}
	id := strings.TrimSpace(submitted.Stdout.String())
	t.Cleanup(func() {
		c.sh(login, "scancel --signal=KILL "+id+"; scancel "+id+`; while [ -n "$(squeue -h)" ]; do sleep 0.2; done`)
	})
	c.sh(login, fmt.Sprintf(`for i in $(seq 600); do [ "$(grep -sc ready %s)" = %d ] && exit; sleep 0.1; done; cat %[1]s >&2; exit 1`, output, ready))
	return id
}

func TestSlurmJobsOfEveryShape(t *testing.T) {
	mpitest.OnlyInFull(t)
	b, env := build(t, "mpich-system")
	openMPI, _ := build(t, "openmpi-5")
	c := newCluster(t)
	c.startSlurm()
	ring, openRing := b.Compile(t, ringSource), openMPI.Compile(t, ringSource)
	dump := func(t *testing.T, target string, nodes int) *snapshot.Snapshot {
		t.Helper()
		s := c.pdbg("dump", "--json", target).Snapshot(t)
		wantCycle(t, s, nodes)
		return s
	}
	t.Run("array", func(t *testing.T) {
		// The third task has the array's own number, and does not start.
		id := c.startBatch(t, env, 8, "srun --mpi=pmi2 "+ring, "--array=0-2%2", "--nodes=1", "--ntasks=4")
		if dump(t, "slurm:"+id+"_0", 1).Jobs[0].ID == dump(t, "slurm:"+id+"_1.0", 1).Jobs[0].ID {
			t.Error("two tasks are the same job")
		}
		if result := c.pdbg("dump", "slurm:"+id); result.Code != 2 || !strings.Contains(result.Stderr, "such as slurm:"+id+"_") {
			t.Errorf("exit code %d: %s", result.Code, result.Stderr)
		}
	})
	t.Run("last task of an array", func(t *testing.T) {
		id := c.startBatch(t, env, 8, "srun --mpi=pmi2 "+ring, "--array=0-1", "--nodes=1", "--ntasks=4")
		dump(t, "slurm:"+id, 1)
	})
	t.Run("heterogeneous job", func(t *testing.T) {
		const component = "#SBATCH --nodes=1 --ntasks=2 --exclusive\n"
		id := c.startBatch(t, env, 4, component+"#SBATCH hetjob\n"+component+"srun --mpi=pmix "+openRing+" : "+openRing)
		dump(t, "slurm:"+id, 2)
	})
	t.Run("heterogeneous step", func(t *testing.T) {
		id := c.startBatch(t, env, 4, "srun --mpi=pmix -N1 -n2 "+openRing+" : -N1 -n2 "+openRing, "--nodes=2", "--exclusive")
		dump(t, "slurm:"+id+".0", 2)
	})
	t.Run("Hydra from its own node", func(t *testing.T) {
		id := c.startBatch(t, env, 4, b.Tool("mpiexec")+" "+ring, "--nodelist=n1,n2", "--ntasks=4", "--ntasks-per-node=2")
		wantCycle(t, c.run("n1", mpitest.Binary(t), "dump", "--json").Snapshot(t), 2)
		dump(t, "slurm:"+id, 2)
	})
}

// `scripts/matrix.sh impi-2021.17` installs Intel MPI.
func TestIntelMPIOnSeveralNodes(t *testing.T) {
	mpitest.OnlyInFull(t)
	intel := mpitest.Config{Build: mpitest.NewBuild("impi-2021.17")}
	intel.Need(t)
	c := newCluster(t)
	c.startSlurm()
	script := strings.Replace(batchRecipe(t), "-- srun", "--timeout 6s -- "+intel.Tool("mpiexec"), 1)
	env := append(intel.Env(), "FI_PROVIDER=tcp", "I_MPI_PIN=0")
	wantIntelRing(t, c.submit(t, env, script, intel.Compile(t, ringSource), sizeOn(2)...))
}

// wantIntelRing checks that a ring of Intel MPI on two nodes was read as one job.
func wantIntelRing(t *testing.T, s *snapshot.Snapshot) {
	t.Helper()
	if len(s.Jobs) != 1 || (s.Verdict != snapshot.Stalled && s.Verdict != snapshot.Deadlock) || len(s.Jobs[0].Ranks) != 4 {
		t.Fatalf("verdict %s of %d jobs", s.Verdict, len(s.Jobs))
	}
	for i, r := range s.Jobs[0].Ranks {
		if r.Host != computeNodes[i/2] || r.Call == nil || r.Call.Line != mpitest.Line(t, ringSource, "hangs") {
			t.Errorf("rank %d on %s is in %+v: %s", i, r.Host, r.Call, r.Error)
		}
	}
}

func TestIntelMPIWithNoRankBesideItsLauncher(t *testing.T) {
	mpitest.OnlyInFull(t)
	intel := mpitest.Config{Build: mpitest.NewBuild("impi-2021.17")}
	intel.Need(t)
	c := newCluster(t)
	c.startSSH()
	c.startSlurm()
	env := append(intel.Env(), "FI_PROVIDER=tcp", "I_MPI_PIN=0")
	ring := intel.Compile(t, ringSource)
	bySSH := []string{intel.Tool("mpiexec"), "-branch-count", "1", "-ppn", "2", "-n", "4", "-hosts", "n1,n2", ring}
	t.Run("dump", func(t *testing.T) {
		job := c.start(t, env, bySSH...)
		job.Await("ready", 4)
		wantIntelRing(t, c.pdbg("dump", "--json", c.pidOn(job)).Snapshot(t))
		wantIntelRing(t, c.pdbg("dump", "--json").Snapshot(t))
		c.sh(login, "kill "+c.pidOn(job))
		job.Wait()
	})
	t.Run("run in an allocation", func(t *testing.T) {
		c.start(t, env, slices.Concat([]string{"salloc", "--quiet", "--nodelist=n1,n2"}, sizeOn(2),
			[]string{mpitest.Binary(t), "run", "--timeout", "8s", "-o", "out.json", "--", intel.Tool("mpiexec"), ring})...).Wait()
		s, err := snapshot.Load(c.dir + "/out.json")
		mpitest.Must(t, err)
		wantIntelRing(t, s)
	})
}
