package pmixtool_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/pmixtool"
)

func TestMain(m *testing.M) {
	pmixtool.ServeIfChild()
	m.Run()
}

// gate is a file that programs wait for.
type gate string

func newGate(t *testing.T) gate { return gate(filepath.Join(t.TempDir(), "open")) }

func (g gate) waiter() []string {
	return []string{"/bin/sh", "-c", `echo ready; until [ -e "$0" ]; do sleep 0.02; done`, string(g)}
}

func (g gate) open(t *testing.T) { mpitest.Must(t, os.WriteFile(string(g), nil, 0o600)) }

// startAsked starts two ranks, and asks for their table from the first moment.
func startAsked(t *testing.T, c mpitest.Config, ranks gate) (*mpitest.Job, pmixtool.Server) {
	job := c.Start(t, 2, ranks.waiter()...)
	server := pmixtool.Server{PID: job.Cmd.Process.Pid}
	job.Until("the table", func() bool {
		jobs, _ := server.Tables(t.Context())
		return len(jobs) == 1 && len(jobs[0].Procs) == 2 && jobs[0].Procs[0].PID > 0 && jobs[0].Procs[1].PID > 0
	})
	job.Await("ready", 2)
	return job, server
}

func TestToolsLeaveTheLauncherUnharmed(t *testing.T) {
	mpitest.EachPRRTE(t, func(t *testing.T, c mpitest.Config) {
		ranks := newGate(t)
		job, server := startAsked(t, c, ranks)
		for range 3 {
			_, err := server.Tables(t.Context())
			mpitest.Must(t, err)
		}
		ranks.open(t)
		if job.Wait() != 0 {
			t.Errorf("exit code %d\n%s", job.Wait(), &job.Stderr)
		}
	})
}

// A request that meets the launcher's shutdown can hang it for ever. Here a
// daemon stretches the time between the job's end and that shutdown.
func TestALauncherWhoseJobHasEndedIsLeftAlone(t *testing.T) {
	ranks, daemon := newGate(t), newGate(t)
	job, server := startAsked(t, mpitest.OpenMPI5(t), ranks)
	mpitest.Must(t, server.SpawnDaemons(t.Context(), daemon.waiter(), nil))

	ranks.open(t)
	refused := func(err error) bool { return err != nil && strings.Contains(err.Error(), "job has ended") }
	job.Until("pdbg to ask no more", func() bool {
		_, err := server.Tables(t.Context())
		return refused(err)
	})
	if err := server.SpawnDaemons(t.Context(), []string{"/bin/true"}, nil); !refused(err) {
		t.Errorf("starting daemons after the job's end: %v", err)
	}
	daemon.open(t)
	if job.Wait() != 0 {
		t.Errorf("exit code %d\n%s", job.Wait(), &job.Stderr)
	}
}
