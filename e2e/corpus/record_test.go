package corpus

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// record saves a snapshot in a folder of diagnose/testdata if PDBG_TEST_RECORD is set,
// without the names that belong to this machine.
// A later one of the same program and family replaces it.
func record(t *testing.T, folder, program string, c mpitest.Config, s *snapshot.Snapshot) {
	if os.Getenv("PDBG_TEST_RECORD") == "" {
		return
	}
	base := func(path *string) {
		if !strings.HasPrefix(*path, "/usr/include/") { // which tells a system header
			*path = (*path)[strings.LastIndex(*path, "/")+1:]
		}
	}
	scrub := func(threads []snapshot.Thread) {
		for _, thread := range threads {
			if thread.Call != nil {
				base(&thread.Call.Path)
			}
		}
	}
	s.Tool = ""
	job := &s.Jobs[0]
	job.ID, job.Daemons, job.Setups, job.Notes = "job", nil, nil, nil
	for _, findings := range [][]snapshot.Finding{s.Findings, s.Warnings} {
		for i := range findings {
			findings[i].Job = job.ID
		}
	}
	for i := range job.Ranks {
		r := &job.Ranks[i]
		r.Host, r.Exe, r.Memory = "node", "", nil
		scrub(append(r.Threads, snapshot.Thread{Call: r.Call}))
		scrub(job.Earlier.Ranks[i].Threads)
	}
	for _, stack := range append(job.Stacks, job.Earlier.Stacks...) {
		for i := range stack.Frames {
			base(&stack.Frames[i].File)
		}
	}
	dir := filepath.Join(mpitest.Root(), "diagnose", "testdata", folder)
	mpitest.Must(t, os.MkdirAll(dir, 0o755))
	name := strings.NewReplacer(" ", "_", ".", "_").Replace(program) + "-" + string(c.Family) + ".json.zst"
	mpitest.Must(t, s.Save(filepath.Join(dir, name)))
}
