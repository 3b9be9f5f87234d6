package cluster

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const slurmConf = `ClusterName=pdbg
SlurmctldHost=login
SlurmctldPort=16817
SlurmdPort=16818
SrunPortRange=20000-20200
SlurmUser=root
AuthInfo=socket=@DIR@/munge/socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
StateSaveLocation=@DIR@/tmp
SlurmdSpoolDir=@DIR@/tmp
TmpFS=@DIR@/tmp
SlurmctldPidFile=@DIR@/tmp/slurmctld.pid
SlurmdPidFile=@DIR@/tmp/slurmd.pid
SlurmctldLogFile=@DIR@/slurmctld.log
SlurmdLogFile=@DIR@/slurmd-%n.log
ReturnToService=2
NodeName=n[1-4] CPUs=4 State=UNKNOWN
PartitionName=all Nodes=ALL Default=YES
`

// startSlurm starts its daemons inside the nodes, with which they end.
func (c *cluster) startSlurm() {
	mpitest.NeedPrograms(c.t, "slurmctld", "slurmd", "munged", "srun")
	c.write("slurm.conf", slurmConf)
	c.write("cgroup.conf", "CgroupPlugin=cgroup/v1\n") // unused, but the other wants systemd
	c.sh(login, `mkdir munge && head -c 128 /dev/urandom >munge/key && chmod 600 munge/key && cd munge &&
		munged --force --socket=$PWD/socket --key-file=$PWD/key --pid-file=$PWD/pid --log-file=$PWD/log --seed-file=$PWD/seed && slurmctld`)
	for _, node := range computeNodes {
		c.sh(node, "slurmd || { cat slurmd-*.log >&2; exit 1; }")
	}
	c.sh(login, `for i in $(seq 600); do [ "$(sinfo -h -t idle -o %D)" = 4 ] && exit; sleep 0.1; done; cat *.log >&2; exit 1`)
}

func TestSlurm(t *testing.T) {
	openMPI, env := build(t, "openmpi-5")
	mpich, _ := build(t, "mpich-system")
	c := newCluster(t) // with no sshd
	c.startSlurm()
	rings := []string{openMPI.Compile(t, ringSource, "-O0"), mpich.Compile(t, ringSource)}
	allocation := c.start(t, env, "salloc", "--quiet", "--nodes=4", "--exclusive", "sh", "-c", `echo "job $SLURM_JOB_ID."; sleep 600`)
	allocation.Await("job ", 1)
	id := strings.Trim(allocation.Stdout.String(), "job .\n")
	step := func(plugin, program string) *mpitest.Job {
		job := c.start(t, env, "srun", "--jobid="+id, "--overlap", "--nodes=4", "--ntasks=4", "--mpi="+plugin, program)
		job.Await("ready", 4)
		return job
	}

	first := step("pmix", rings[0])
	if job := wantRing(t, c.pdbg("dump", "--json", "slurm:"+id), snapshot.SourceSlurm); job.ID != "slurm:"+id+".0" {
		t.Errorf("the step is called %s", job.ID)
	}
	if all := wantRing(t, c.pdbg("dump", "--json", c.pidOn(first)), snapshot.SourceMPIR).Programs; len(all) != 1 || all[0].Path != rings[0] || all[0].Ranks.Len() != 4 {
		t.Errorf("the nodes run %+v", all)
	}
	c.wantNoTrace(first, rings[0])
	if mpitest.Full() {
		c.wantEveryCommand(env, "slurm:"+id)
		c.wantNoTrace(first, rings[0])
	}

	c.wantLaterSlurm(id)

	second := step("pmi2", rings[1])
	var listed []agent.JobInfo
	mpitest.Must(t, json.Unmarshal([]byte(c.run("n1", mpitest.Binary(t), "jobs", "--json").Stdout), &listed))
	if len(listed) != 2 || listed[1].Size != 4 {
		t.Fatalf("jobs are %+v", listed)
	}
	mpitest.Must(t, json.Unmarshal([]byte(c.pdbg("jobs", "--json").Stdout), &listed))
	if len(listed) != 2 || !slices.Equal(listed[1].Hosts, computeNodes) {
		t.Fatalf("jobs are %+v", listed)
	}
	if s := c.pdbg("dump", "--json", "slurm:"+id).Snapshot(t); len(s.Jobs) != 2 || len(s.Findings) != 2 || s.Verdict != snapshot.Deadlock {
		t.Errorf("%d jobs, verdict %s, findings %+v", len(s.Jobs), s.Verdict, s.Findings)
	}
	// This binary is on the login node alone.
	private := c.dir + "/tmp/pdbg"
	c.sh(login, "cp "+mpitest.Binary(t)+" "+private)
	if job := wantRing(t, c.run(login, private, "dump", "--json", listed[1].ID), snapshot.SourceSlurm); !strings.HasPrefix(job.MPI, "MPICH") {
		t.Errorf("step %s runs %s", listed[1].ID, job.MPI)
	}
	c.wantNoTrace(second, rings[1])

	for target, says := range map[string]string{"slurm:999": "squeue --me", "slurm:" + id + ".77": "no running step 77", "slurm:x": "slurm:JOB.STEP"} {
		if result := c.pdbg("dump", target); result.Code != 2 || !strings.Contains(result.Stderr, says) {
			t.Errorf("%s: exit code %d: %s", target, result.Code, result.Stderr)
		}
	}
}

// wantLaterSlurm dumps step 0 of a job through STAND-INS for what Debian's Slurm lacks. They wrap its commands:
// squeue shows no step, as under the step manager, and srun is refused a network, as on a full node of Slingshot.
func (c *cluster) wantLaterSlurm(id string) {
	t := c.t
	c.sh(login, "mkdir later")
	c.write("later/squeue", "#!/bin/sh\ncase \"$*\" in *--steps*) ;; *) exec /usr/bin/squeue \"$@\" ;; esac\n")
	c.write("later/scontrol", "#!/bin/sh\n/usr/bin/scontrol \"$@\" | sed 's,^\\(SwitchType *= \\).*,\\1switch/hpe_slingshot,'\n")
	c.write("later/srun", "#!/bin/sh\ncase \"$*\" in *--network=no_vni*) exec /usr/bin/srun \"$@\" ;; *) exit 1 ;; esac\n")
	c.sh(login, "chmod +x later/*")
	wantRing(t, c.run(login, "env", "PATH="+c.dir+"/later:"+os.Getenv("PATH"), mpitest.Binary(t), "dump", "--json", "slurm:"+id+".0"), snapshot.SourceSlurm)
}

// wantEveryCommand tries watch, exec and attach on a deadlocked ring.
func (c *cluster) wantEveryCommand(env []string, target string) {
	t := c.t
	wantRing(t, c.pdbg("watch", "--json", "--hang-after", "1s", target), snapshot.SourceSlurm)
	if result := c.pdbg("exec", "-c", "focus 2; halt; print rank * 111", target); result.Code != 0 || !strings.Contains(result.Stdout, "222") {
		t.Errorf("exit code %d\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	mpitest.WantScreens(t, func(argv ...string) *mpitest.Job { return c.start(t, env, argv...) }, c.dir, "attach "+target)
}
