package find

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// AgentVariable is set in pdbg's own agents, which launchers start like ranks.
const AgentVariable = "PDBG_AGENT"

// AgentShell starts an agent for a launcher. The spelling is its own, so that a
// launcher's table tells agents from ranks behind a shell.
const AgentShell = "/bin/./sh"

// SlurmPrefix comes before JOB.STEP in a target and in the id of a step.
const SlurmPrefix = "slurm:"

// identity is what a launcher told a rank about itself.
type identity struct {
	known bool
	// job is empty where the environment does not name it.
	job string
	// nonce tells apart jobs that got the same name.
	nonce string
	// meeting is as in Job.
	meeting string
	rank    int
	// spawned is set for a process that Hydra started for MPI_Comm_spawn.
	spawned bool
	// renumbered is set if the ranks are not the tasks that a launcher's table lists.
	renumbered bool
	// size and localSize are 0 if unknown.
	size, localSize int
}

// convention is one family of launchers' variables.
type convention struct {
	rank            string
	size, localSize []string
	// needs is a variable that must be set too, if it is not empty.
	needs string
	job   func(procfs.Environ) string
}

func variable(name string) func(procfs.Environ) string {
	return func(env procfs.Environ) string { return env.Get(name) }
}

// hydraJob returns the name that Intel MPI's Hydra gives a job. MPICH's names it
// only on its daemon's command line.
func hydraJob(env procfs.Environ) string {
	if id := env.Get("I_MPI_HYDRA_UUID"); id != "" {
		return hydraPrefix + id
	}
	return ""
}

func slurmStep(env procfs.Environ) string {
	if step := env.Get("SLURM_STEP_ID"); step != "" {
		return SlurmPrefix + env.Get("SLURM_JOB_ID") + "." + step
	}
	return ""
}

// FluxID spells a job's id as Flux does outside a UTF-8 locale.
func FluxID(id string) string { return strings.Replace(id, "ƒ", "f", 1) }

func fluxJob(env procfs.Environ) string { return "flux:" + FluxID(env.Get("FLUX_JOB_ID")) }

// palsJob names an application of PALS, whose id is a UUID. On HPE Cray machines Slurm
// and Flux set the same variables, with JOB.STEP or a number as the id.
func palsJob(env procfs.Environ) string {
	apid := env.Get("PALS_APID")
	if step := slurmStep(env); step == SlurmPrefix+apid {
		return step
	}
	if env.Get("FLUX_JOB_ID") != "" && !strings.Contains(apid, "-") {
		return fluxJob(env)
	}
	return "pals:" + apid
}

// mpispawnJob names a job of MVAPICH's mpirun_rsh after that process. PMI_PORT is
// each node's own there.
func mpispawnJob(env procfs.Environ) string {
	return "mpirun_rsh-" + env.Get("MPISPAWN_MPIRUN_HOST") + "-" + env.Get("MPISPAWN_MPIRUN_ID")
}

// conventions are in order of nesting: mpirun and Hydra may themselves run under
// srun, PALS or Flux, whose variables their ranks then inherit.
var conventions = []convention{
	{rank: "RANK", size: []string{"WORLD_SIZE"}, localSize: []string{"LOCAL_WORLD_SIZE"}, needs: "TORCHELASTIC_RUN_ID", job: torchJob},
	{rank: "OMPI_COMM_WORLD_RANK", size: []string{"OMPI_COMM_WORLD_SIZE"}, localSize: []string{"OMPI_COMM_WORLD_LOCAL_SIZE"},
		job: func(env procfs.Environ) string {
			return cmp.Or(env.Get("PMIX_NAMESPACE"), env.Get("OMPI_MCA_ess_base_jobid"))
		}},
	{rank: "PMI_RANK", size: []string{"PMI_SIZE"}, localSize: []string{"MPI_LOCALNRANKS"}, needs: "MPI_LOCALNRANKS", job: hydraJob},
	{rank: "PMI_ID", localSize: []string{"MPI_LOCALNRANKS"}, needs: "MPI_LOCALNRANKS", job: variable("PMI_PORT")},
	{rank: "PMI_ID", size: []string{"MPISPAWN_GLOBAL_NPROCS"}, localSize: []string{"MV2_COMM_WORLD_LOCAL_SIZE", "MVP_COMM_WORLD_LOCAL_SIZE"},
		needs: "MPISPAWN_MPIRUN_ID", job: mpispawnJob},
	{rank: "PALS_RANKID", size: []string{"PMI_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"}, localSize: []string{"PALS_LOCAL_SIZE"}, job: palsJob},
	{rank: "FLUX_TASK_RANK", size: []string{"FLUX_JOB_SIZE"}, job: fluxJob},
	{rank: "PMI_RANK", size: []string{"PMI_SIZE"}, job: slurmStep},
	{rank: "PMI_ID", job: variable("PMI_PORT")},
	{rank: "PMIX_RANK", size: []string{"SLURM_STEP_NUM_TASKS"}, job: func(env procfs.Environ) string {
		return cmp.Or(slurmStep(env), env.Get("PMIX_NAMESPACE"))
	}},
	{rank: "SLURM_PROCID", size: []string{"SLURM_STEP_NUM_TASKS"}, job: slurmStep},
	{rank: "RANK", size: []string{"WORLD_SIZE"}, localSize: []string{"LOCAL_WORLD_SIZE"}, needs: "MASTER_PORT", job: torchJob},
}

func identify(env procfs.Environ) identity { return identifyBy(conventions, env) }

func identifyBy(conventions []convention, env procfs.Environ) identity {
	number := func(names ...string) int {
		for _, name := range names {
			if n, err := strconv.Atoi(env.Get(name)); err == nil && n >= 0 && n < snapshot.MaxRanks {
				return n
			}
		}
		return -1
	}
	for _, c := range conventions {
		rank := number(c.rank)
		if rank < 0 || (c.needs != "" && env.Get(c.needs) == "") {
			continue
		}
		id := identity{known: true, job: c.job(env), rank: rank, nonce: env.Get("OMPI_MCA_orte_precondition_transports"),
			spawned: env.Get("PMI_SPAWNED") == "1", size: max(number(c.size...), 0), localSize: max(number(c.localSize...), 0)}
		if tasks := env.Get("SLURM_GTIDS"); tasks != "" && id.localSize == 0 && id.job == slurmStep(env) {
			id.localSize = 1 + strings.Count(tasks, ",")
		}
		if env.Get(AgentVariable) != "" {
			break
		}
		if c.rank == "SLURM_PROCID" && id.job == "" { // a batch script has one, and is no rank
			continue
		}
		id.renumbered = c.rank == "RANK"
		if id.renumbered {
			id.localSize, id.meeting = max(number(c.localSize...), 0), torchMeeting(env)
		}
		return id
	}
	return identity{}
}

// Identify reads the job, rank and size from the environment of a process
// that no longer runs. The job's name is empty if that does not hold it.
func Identify(entries []string) (job string, rank, size int, ok bool) {
	var data []byte
	for _, entry := range entries {
		data = append(append(data, entry...), 0)
	}
	id := identify(procfs.NewEnviron(data))
	return id.job, id.rank, id.size, id.known
}
