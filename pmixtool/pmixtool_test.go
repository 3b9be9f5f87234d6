package pmixtool_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/mpitest"
	"github.com/pdbg/pdbg/pmixtool"
)

func TestMain(m *testing.M) {
	pmixtool.ServeIfChild()
	m.Run()
}

// A request that meets the launcher's shutdown can hang it for ever. Here a
// daemon stretches the time between the job's end and that shutdown.
func TestALauncherWhoseJobHasEndedIsLeftAlone(t *testing.T) {
	c, dir := mpitest.OpenMPI5(t), t.TempDir()
	awaiting := func(file string) []string {
		return []string{"/bin/sh", "-c", `echo ready; until [ -e "$0" ]; do sleep 0.02; done`, filepath.Join(dir, file)}
	}
	create := func(file string) { mpitest.Must(t, os.WriteFile(filepath.Join(dir, file), nil, 0o600)) }
	job := c.Start(t, 2, awaiting("ranks")...)
	job.Await("ready", 2)
	server := pmixtool.Server{PID: job.Cmd.Process.Pid}
	if jobs, err := server.Tables(t.Context()); err != nil || len(jobs) != 1 || len(jobs[0].Procs) != 2 {
		t.Fatalf("the running job is %+v: %v", jobs, err)
	}
	mpitest.Must(t, server.SpawnDaemons(t.Context(), awaiting("daemon"), nil))

	create("ranks")
	refused := func(err error) bool { return err != nil && strings.Contains(err.Error(), "job has ended") }
	job.Until("pdbg to ask no more", func() bool {
		_, err := server.Tables(t.Context())
		return refused(err)
	})
	if err := server.SpawnDaemons(t.Context(), []string{"/bin/true"}, nil); !refused(err) {
		t.Errorf("starting daemons after the job's end: %v", err)
	}
	if create("daemon"); job.Wait() != 0 {
		t.Errorf("exit code %d\n%s", job.Wait(), &job.Stderr)
	}
}
