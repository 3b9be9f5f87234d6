package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// underGDB launches a job through the shim under stock gdb, which stops at
// MPIR_Breakpoint and then runs the commands.
func underGDB(t *testing.T, c mpitest.Config, options []string, how string, commands ...string) *mpitest.Job {
	mpitest.NeedPrograms(t, "gdb")
	argv := []string{"gdb", "-nx", "-batch", "-ex", "set breakpoint pending on", "-ex", "break MPIR_Breakpoint", "-ex", "run"}
	for _, command := range commands {
		argv = append(argv, "-ex", command)
	}
	return mpitest.Start(t, append(c.Env(), "XDG_CACHE_HOME="+t.TempDir()),
		slices.Concat(argv, []string{"--args", mpitest.Binary(t), "mpir", "--"}, slices.Insert(c.Command(2, c.Compile(t, failSource), how), 1, options...))...)
}

func TestShimHoldsALaunchForGDB(t *testing.T) {
	mpitest.EachPRRTE(t, func(t *testing.T, c mpitest.Config) { wantHeld(t, c) })
	t.Run("with run-time options", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		wantHeld(t, mpitest.OpenMPI5(t), "--runtime-options", "recoverable")
	})
}

func wantHeld(t *testing.T, c mpitest.Config, options ...string) {
	job := underGDB(t, c, options, "healthy", "set var MPIR_being_debugged = 1", "print MPIR_debug_state",
		"print *MPIR_proctable@MPIR_proctable_size", "shell sleep 1; echo releasing", "continue")
	job.Wait()
	held, after, _ := strings.Cut(job.Stdout.String(), "releasing")
	host, _ := os.Hostname()
	wantText(t, held, "$1 = 1", `"`+host+`"`, `/fail"`)
	wantText(t, after, "exited normally")
	if strings.Contains(held, "ready") {
		t.Errorf("the ranks were not held:\n%s", held)
	}
	if want := fmt.Sprintf(`(?s)pid = %d\}.*pid = %d\}`, pidOf(t, job, 0), pidOf(t, job, 1)); !regexp.MustCompile(want).MatchString(held) {
		t.Errorf("the table does not match %s:\n%s", want, held)
	}
}

func TestShimReportsAnAbort(t *testing.T) {
	job := underGDB(t, mpitest.OpenMPI5(t), nil, "abort", "continue", "print MPIR_debug_state", "print MPIR_debug_abort_string", "continue")
	job.Wait()
	wantText(t, job.Stdout.String(), "$1 = 2", "status 42", "exited with code 052")
}

func TestJobOutlivesTheShim(t *testing.T) {
	job := underGDB(t, mpitest.OpenMPI5(t), nil, "healthy", "kill", "shell sleep 600")
	job.Await("ready", 2)
}

func TestShimForARunningJob(t *testing.T) {
	c := mpitest.OpenMPI5(t)
	job := startRing(t, c, 3)
	shim := mpitest.Start(t, c.Env(), mpitest.Binary(t), "mpir", "--pid", job.PID())
	shim.Until("the table", func() bool { return strings.Contains(shim.Stderr.String(), "offers MPIR for 3 ranks") })
	s := shim.Dump("--via", "mpir")
	wantRing(t, s, 3)
	if s.Jobs[0].Source != snapshot.SourceMPIR || len(s.Jobs[0].Notes) > 0 {
		t.Errorf("source %s, notes %q", s.Jobs[0].Source, s.Jobs[0].Notes)
	}
	job.Kill()
	if code := shim.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	wantExit(t, mpitest.Pdbg(t, "mpir", "--pid", "99999999"), 2, "cannot get a process table")
}
