package debugger

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

const secret = "hunter2"

var secretArguments = []string{"--password", secret, "--steps=5", "s3://me:" + secret + "@bucket", "--token=a/" + secret}

func wantNoSecret(t *testing.T, where, text string, parts ...string) {
	t.Helper()
	if strings.Contains(text, secret) || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) {
		t.Errorf("%s must have %q, and no secret:\n%.5000s", where, parts, text)
	}
}

func TestCommandLinesShowNoSecret(t *testing.T) {
	c := openMPI(t)
	env := append(c.Env(), "UCX_LOG_LEVEL_TRIGGER=fatal", "OMPI_MCA_own_setting=https://me:"+secret+"@host")
	job := mpitest.Start(t, env, append(c.Command(1, c.Compile(t, "debug/logins.cpp", "-O0")), secretArguments...)...)
	job.Await("ready", 1)
	listed := mpitest.Pdbg(t, "jobs", "--json", "--log", "-")
	wantNoSecret(t, "jobs --json", listed.Stdout+listed.Stderr, "--password *** --steps=5 s3://***@bucket --token=***")
	wantNoSecret(t, "jobs", mpitest.Pdbg(t, "jobs").Stdout, job.PID())
	dumped := mpitest.Pdbg(t, "dump", "--once", "--json", "--log", "-", job.PID())
	wantNoSecret(t, "dump --json", dumped.Stdout+dumped.Stderr, "UCX_LOG_LEVEL_TRIGGER")
}

func TestCrashReportShowsNoSecret(t *testing.T) {
	c := openMPI(t)
	for name, program := range map[string]func(*testing.T) []string{
		"C++": func(t *testing.T) []string { return []string{c.Compile(t, "debug/logins.cpp", "-O0")} },
		"Python": func(t *testing.T) []string {
			mpitest.OnlyInFull(t)
			return append(c.Python(t), "-B", mpitest.Source("debug/logins.py"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			pdbg := []string{mpitest.Binary(t), "run", "--locals", "--verbose", "--log", "-", "-o", "saved.json", "--"}
			job := mpitest.Start(t, c.Env(), slices.Concat(pdbg, c.Command(1, program(t)...), secretArguments)...)
			job.Until("the rank to be watched", func() bool {
				return strings.Contains(job.Stdout.String(), "ready") && strings.Contains(job.Stderr.String(), "tracing a rank")
			})
			touch(t, job, "fail")
			job.Wait()
			saved, err := os.ReadFile(filepath.Join(job.Cmd.Dir, "saved.json"))
			mpitest.Must(t, err)
			shown := []string{"token", "not read", "8080", "8081", "jacobi", "example.org"}
			wantNoSecret(t, "the report", job.Stderr.String(), shown...)
			wantNoSecret(t, "the saved file", string(saved), shown...)
		})
	}
}

func TestSecretIsShownWhenAskedFor(t *testing.T) {
	job := start(t, openMPI(t), 1, "debug/logins.cpp", "-O0")
	script(t, job, "halt", "print token => "+secret)
}
