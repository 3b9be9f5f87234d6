package debugger

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/control/console"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

const mishap, badSlot = "debug/mishap.c", "slot = 17592186044416"

func TestFailureStopsTheJob(t *testing.T) {
	onBothFamilies(t, func(t *testing.T, c mpitest.Config) {
		for way, reason := range map[string]string{"fault": "(SIGSEGV", "abort": "(MPI_Abort)", "error": "MPI error)"} {
			t.Run(way, func(t *testing.T) {
				job := c.Start(t, 2, c.Compile(t, mishap, "-O0"), way)
				job.Await("ready", 2)
				session := openSession(t, job)
				commands := console.New(session)
				runAll(t, commands, "halt")
				touch(t, job, "fail")
				var answers []string
				for _, line := range []string{"continue", "focus 1", "locals"} {
					answers = append(answers, commands.Run(t.Context(), line).Lines...)
				}
				for _, want := range []string{"rank 0  stopped in main", "rank 1  stopped in fetch  " + placeOf(t, mishap, "/* "+way), reason, badSlot} {
					if got := strings.Join(answers, "\n"); !strings.Contains(got, want) {
						t.Errorf("%q is not in\n%s", want, got)
					}
				}
				session.Close()
				if job.Wait() == 0 {
					t.Error("the failure did not take its course")
				}
			})
		}
	})
}

func TestLocalsAreSavedOnlyIfAsked(t *testing.T) {
	c := openMPI(t)
	for _, flags := range [][]string{nil, {"--locals"}} {
		job := mpitest.Start(t, c.Env(), slices.Concat([]string{mpitest.Binary(t), "run", "--json", "-o", "saved.json"}, flags, []string{"--"}, c.Command(2, c.Compile(t, mishap, "-O0"), "fault"))...)
		job.Until("the ranks to be watched", func() bool { return strings.Count(job.Stderr.String(), "ready") == 2 && len(tracers(job)) == 2 })
		touch(t, job, "fail")
		if code, report := job.Wait(), job.Stderr.String(); code != 122 || !strings.Contains(report, badSlot) || !strings.Contains(report, "weights = {0.25, 0.5, 31337}") {
			t.Errorf("run %v exited %d:\n%s", flags, code, report)
		}
		saved, err := os.ReadFile(filepath.Join(job.Cmd.Dir, "saved.json"))
		mpitest.Must(t, err)
		for _, text := range []string{string(saved), job.Stdout.String()} {
			if strings.Contains(text, "0.5, 31337") != (flags != nil) {
				t.Errorf("run %v gave\n%.2000s", flags, text)
			}
		}
	}
}

func TestValuesInCoreFiles(t *testing.T) {
	mpitest.NeedPrograms(t, "gdb")
	job := start(t, openMPI(t), 2, heat, "-O0", "-std=c++17")
	cores := []string{filepath.Join(job.Cmd.Dir, "core.0"), filepath.Join(job.Cmd.Dir, "core.1")}
	steps := []string{"break " + placeOf(t, heat, "/* SUM"), "continue", "continue"}
	for rank, core := range cores {
		commands := core + ".gdb"
		mpitest.Must(t, os.WriteFile(commands, []byte("gcore "+core), 0o644))
		steps = append(steps, fmt.Sprintf("gdb %d gdb -batch -nx -readnever -x %s", rank, commands))
	}
	script(t, job, steps...)
	finish(t, job, 2)
	const found = "rod.u[777] is NaN on rank 1"
	if run := mpitest.Run(t, exec.Command(mpitest.Binary(t), "exec", "-c", "print rod.u; next; set var rank = 1", cores[1], cores[0])); run.Code != 1 ||
		!strings.Contains(run.Stdout, found) || !strings.Contains(run.Stderr, "can only be read") || !strings.Contains(run.Stderr, "cannot be changed") {
		t.Errorf("exec gave %+v", run)
	}
	term := open(t, nil, "attach", cores[1])
	term.sees("Diagnosis")
	term.press(":").enter("plot rod.u").sees("rank 1  across [0] to [999]", "*!*")
}

func TestScreensStopAtACrash(t *testing.T) {
	mpitest.NeedPrograms(t, "gdb")
	c := openMPI(t)
	mpitest.Binary(t)
	mpitest.Exclusive(t)
	settings := slices.DeleteFunc(c.Env(), func(entry string) bool { return !strings.HasPrefix(entry, "OMPI_") })
	term := open(t, settings, append([]string{"run", "--tui", "--"}, c.Command(2, c.Compile(t, mishap, "-O0"), "fault")...)...)
	term.sees("Diagnosis")
	term.press(":").sees("| ready")
	for tries := 0; strings.Count(term.enter("status").sees("  running"), "running\n") == 0; tries++ {
		if time.Sleep(200 * time.Millisecond); tries == 300 {
			t.Fatal("the ranks are still free")
		}
	}
	mpitest.Must(t, os.WriteFile(filepath.Join(filepath.Dir(term.socket), "fail"), nil, 0o644))
	term.sees("rank 1  stopped in fetch", "SIGSEGV", "return table[slot]")
	term.enter("focus 1").sees("The focus is rank 1.")
	term.tmux("send-keys", "-l", "print slo")
	term.press("Tab").sees("print slot")
	term.press("Enter").sees(badSlot)
	term.enter("gdb 1").sees("(gdb)")
	term.enter("print slot").sees("$1 = 17592186044416")
	term.enter("detach").enter("quit").sees("back from another debugger")
	term.enter("quit").sees("exit status")
}
