// Package e2e runs the pdbg binary against real MPI jobs.
package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

const (
	ringSource = "looks/ring.c"
	failSource = "looks/fail.c"
)

// builds returns each Open MPI build with one engine, not all with the same.
func builds(t *testing.T) (configs []mpitest.Config) {
	for i, b := range mpitest.Builds(t, mpitest.OpenMPI) {
		configs = append(configs, mpitest.Config{Build: b, Engine: []string{"ob1", "ucx"}[i%2]})
	}
	return configs
}

// anyBuild is for behaviour that does not depend on the MPI.
func anyBuild(t *testing.T) mpitest.Config { return builds(t)[0] }

func startRing(t *testing.T, c mpitest.Config, ranks int) *mpitest.Job {
	t.Helper()
	job := c.Start(t, ranks, c.Compile(t, ringSource))
	job.Await("ready", ranks)
	return job
}

// settled dumps a job until the given ranks are all inside MPI.
func settled(t *testing.T, job *mpitest.Job, ranks ...int) (s *snapshot.Snapshot) {
	t.Helper()
	job.Until("the ranks to block", func() bool {
		s = job.Dump("--once")
		return !slices.ContainsFunc(ranks, func(r int) bool { return s.Jobs[0].Ranks[r].Call == nil })
	})
	return s
}

func wantCall(t *testing.T, got *snapshot.Call, name, source, marker string) {
	t.Helper()
	line := mpitest.Line(t, source, marker)
	if got == nil || got.Name != name || got.File != filepath.Base(source) || got.Line != line {
		t.Errorf("call is %+v, want %s at %s:%d", got, name, source, line)
	}
}

// wantRing checks the diagnosis of looks/ring.c.
func wantRing(t *testing.T, s *snapshot.Snapshot, ranks int) {
	t.Helper()
	if s.Verdict != snapshot.Deadlock || len(s.Findings) == 0 || s.Findings[0].Kind != snapshot.Cycle || len(s.Findings[0].Ranks) != ranks {
		t.Fatalf("verdict %s, findings %+v, doubts %q; want a cycle of %d", s.Verdict, s.Findings, s.Doubts, ranks)
	}
	wantRingRanks(t, &s.Jobs[0], ranks)
}

func wantRingRanks(t *testing.T, job *snapshot.Job, ranks int) {
	t.Helper()
	if job.Size != ranks {
		t.Fatalf("size is %d, want %d", job.Size, ranks)
	}
	for _, r := range job.Ranks {
		wantCall(t, r.Call, "MPI_Ssend", ringSource, "hangs")
		if sends := r.Queues.Sends; len(sends) != 1 || sends[0].Peer != (r.Rank+1)%ranks || sends[0].Bytes != 40000 {
			t.Errorf("rank %d sends %+v (%s)", r.Rank, sends, r.Queues.Note)
		}
	}
}

func wantExit(t *testing.T, r mpitest.Result, code int, stderr ...string) {
	t.Helper()
	if r.Code != code {
		t.Errorf("exit code %d, want %d\n%s", r.Code, code, r.Stderr)
	}
	wantText(t, r.Stderr, stderr...)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func wantSchema(t *testing.T, document string) {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(mpitest.Root(), "docs", "reference", "snapshot.schema.json"))
	mpitest.Must(t, err)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
	mpitest.Must(t, err)
	mpitest.Must(t, schema.Validate(value))
}

// pidOf returns the pid that a rank printed.
func pidOf(t *testing.T, job *mpitest.Job, rank int) (pid int) {
	t.Helper()
	pattern := regexp.MustCompile(`ready ` + strconv.Itoa(rank) + ` pid (\d+)\n`)
	job.Until("the rank's pid", func() bool {
		m := pattern.FindStringSubmatch(job.Stdout.String() + job.Stderr.String())
		if m != nil {
			pid, _ = strconv.Atoi(m[1])
		}
		return m != nil
	})
	return pid
}

func touch(t *testing.T, job *mpitest.Job, name string) {
	t.Helper()
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Cmd.Dir, name), nil, 0o644))
}

// traced reports whether any thread of a process is.
func traced(pid int) bool { return attach.AnyTracer(pid) != 0 }

// sharedDir returns a folder that every user can use.
func sharedDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "pdbg")
	mpitest.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	mpitest.Must(t, os.Chmod(dir, os.ModeSticky|0o777))
	return dir
}

func copyInto(t *testing.T, dir, file string) string {
	data, err := os.ReadFile(file)
	mpitest.Must(t, err)
	path := filepath.Join(dir, filepath.Base(file))
	mpitest.Must(t, os.WriteFile(path, data, 0o755))
	return path
}

func script(t *testing.T, body string) string {
	path := filepath.Join(sharedDir(t), "wrapper.sh")
	mpitest.Must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755))
	return path
}

// asNobody prefixes a command that is to run as an ordinary user with no home.
var asNobody = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "HOME=/nonexistent"}

func run(t *testing.T, argv ...string) mpitest.Result {
	t.Helper()
	return mpitest.Run(t, exec.Command(argv[0], argv[1:]...))
}

func load(t *testing.T, path string) *snapshot.Snapshot {
	t.Helper()
	data, err := os.ReadFile(path)
	mpitest.Must(t, err)
	s, err := snapshot.Read(bytes.NewReader(data))
	mpitest.Must(t, err)
	return s
}
