package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// Flux and PALS cannot be installed here. These tests run real ranks, but every command
// of those schedulers is a STAND-IN from testdata/standin.

// standIns is a cluster on which pdbg finds the stand-ins, and may not use ssh.
type standIns struct {
	*cluster
	env  []string
	ring string
}

func newStandIns(t *testing.T) standIns {
	b, _ := build(t, "mpich-system")
	c := newCluster(t)
	c.startSSH()
	bin := c.dir + "/bin"
	mpitest.Must(t, os.CopyFS(bin, os.DirFS(filepath.Join("testdata", "standin"))))
	c.sh(login, "cc -Wall -Wextra -Werror -o bin/mpiexec bin/mpiexec.c")
	return standIns{c, []string{"env", "PATH=" + bin + ":" + os.Getenv("PATH")}, b.Compile(t, ringSource)}
}

func (s standIns) launch(argv ...string) *mpitest.Job {
	return s.start(s.t, os.Environ(), slices.Concat(s.env, argv, []string{s.ring})...)
}

func (s standIns) pdbg(args ...string) mpitest.Result {
	return s.run(login, slices.Concat(s.env, []string{mpitest.Binary(s.t)}, args)...)
}

// wantFound tries the ways to name a job, of which its id is the first.
func (s standIns) wantFound(job *mpitest.Job, source snapshot.Source, id string, others ...string) {
	t := s.t
	for _, target := range append([]string{id, s.pidOn(job), ""}, others...)[:mpitest.Rounds(1, 3+len(others))] {
		if found := wantRing(t, s.pdbg(strings.Fields("dump --json "+target)...), source); found.ID != id {
			t.Errorf("%q is called %s", target, found.ID)
		}
		s.wantNoTrace(job, s.ring)
	}
	if listed := s.pdbg("jobs").Stdout; !strings.Contains(listed, id) {
		t.Errorf("jobs are:\n%s", listed)
	}
}

func wantRefusal(t *testing.T, result mpitest.Result, says ...string) {
	t.Helper()
	for _, text := range says {
		if result.Code == 0 || !strings.Contains(strings.Join(strings.Fields(result.Stderr), " "), text) {
			t.Errorf("exit code %d, and no %q in: %s", result.Code, text, result.Stderr)
		}
	}
}

func TestFluxStandIn(t *testing.T) {
	s := newStandIns(t)
	job := s.launch("flux", "run")
	job.Await("ready", 4)
	s.wantFound(job, snapshot.SourceFlux, "flux:f3ETxsR9H", "flux:ƒ3ETxsR9H")
	wantRefusal(t, s.pdbg("dump", "flux:f9"), "f9 unknown", "`flux jobs` lists")
	wantRefusal(t, s.pdbg("dump", "flux:--all"), "write flux:JOB")
	wantRefusal(t, s.cluster.pdbg("dump", "flux:f9"), "flux is not on the PATH", "--hosts")
	wantRefusal(t, s.cluster.pdbg("dump", "--via", "flux"), "that a scheduler lists", "leave out --via")
	old := s
	old.env = append(slices.Clone(s.env), "INSTANCE_URI=ssh://n1/local", "FLUX_RELEASE=0.75.0")
	wantRefusal(t, old.pdbg("dump", "flux:f3ETxsR9H"), "is a batch job, and Flux before 0.76")
	if !mpitest.Full() {
		return
	}
	private := s.dir + "/tmp/pdbg"
	s.sh(login, "cp "+mpitest.Binary(t)+" "+private)
	wantRing(t, s.run(login, append(s.env, private, "dump", "--json", "flux:f3ETxsR9H")...), snapshot.SourceFlux)
	s.sh(login, "sed -i 's/^exec)/exec) echo no broker >\\&2; exit 1;/' bin/flux")
	wantRefusal(t, s.pdbg("dump", "flux:f3ETxsR9H"), "flux exec did not start its agent: no broker", "logins are not allowed", "--rsh")
	s.sh(login, "sed -i 's/no broker/flux-exec: Access denied/' bin/flux")
	wantRefusal(t, s.pdbg("dump", "flux:f3ETxsR9H"), "Access denied (Flux before 0.84")
}

const apid = "pals:3f0c2a54-7b1e-4d0a-9c55-0e6f1d2b8a77"

func (s *standIns) enterPBSJob() {
	s.sh(login, "rm bin/flux") // it would claim the same ranks
	s.env = append(s.env, "PBS_JOBID=77.pbs", "PBS_NODEFILE="+s.write("nodefile", "n1\nn2\nn3\nn4\n"))
}

func TestPALSStandIn(t *testing.T) {
	s := newStandIns(t)
	s.enterPBSJob()
	job := s.launch("mpiexec")
	job.Await("ready", 4)
	s.wantFound(job, snapshot.SourcePALS, apid)
	wantRefusal(t, s.pdbg("dump", "pals:7"), "write pals:APID")
	s.env = s.env[:2] // outside the PBS job
	wantRefusal(t, s.pdbg("dump", apid), "pals:APID@FIRST_NODE")
	if mpitest.Full() {
		wantRing(t, s.pdbg("dump", "--json", apid+"@n1"), snapshot.SourcePALS)
	}
}

func TestPALSStandInOnOneNode(t *testing.T) {
	s := newStandIns(t)
	job := s.launch("ON_THIS_NODE=1", "mpiexec")
	job.Await("ready", 4)
	if result := s.pdbg("dump", s.pidOn(job)); result.Code != 120 {
		t.Errorf("exit code %d\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	wantRefusal(t, s.pdbg("dump", "--via", "pals", s.pidOn(job)), "PALS_LOCAL_LAUNCH=0")
}

func TestRunOnStandIns(t *testing.T) {
	mpitest.OnlyInFull(t)
	for source, launcher := range map[snapshot.Source]string{snapshot.SourceFlux: "flux run", snapshot.SourcePALS: "mpiexec"} {
		t.Run(string(source), func(t *testing.T) {
			s := newStandIns(t)
			if source == snapshot.SourcePALS {
				s.enterPBSJob()
			}
			job := s.launch(append([]string{mpitest.Binary(t)}, strings.Fields("run --json --hang-after 1s --confirm-after 100ms -o out.json -- "+launcher)...)...)
			code := job.Wait()
			wantRing(t, mpitest.Result{Code: code, Stdout: s.sh(login, "cat out.json"), Stderr: job.Stderr.String()}, source)
		})
	}
}
