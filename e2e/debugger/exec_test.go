// Package debugger tests run control and the terminal screens on real jobs.
package debugger

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/console"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

func TestMain(m *testing.M) {
	agent.ServeIfChild()
	mpitest.Main(m)
}

func openMPI(t *testing.T) mpitest.Config { return mpitest.Configs(t, mpitest.OpenMPI, "ucx")[0] }

// onBothFamilies runs a test on the first build of Open MPI and of MPICH. A short
// run takes one of them.
func onBothFamilies(t *testing.T, test func(*testing.T, mpitest.Config)) {
	configs := []mpitest.Config{openMPI(t)}
	if mpitest.Has(mpitest.MPICH) {
		configs = append(configs, mpitest.Configs(t, mpitest.MPICH, "shm")[0])
	}
	mpitest.EachOf(t, 1, configs, test)
}

func start(t *testing.T, c mpitest.Config, ranks int, file string, flags ...string) *mpitest.Job {
	t.Helper()
	job := c.Start(t, ranks, c.Compile(t, file, flags...))
	job.Await("ready", ranks)
	return job
}

const relax = "debug/relax.c"

// at returns FILE:LINE for a marker in relax.c.
func at(t *testing.T, marker string) string {
	return fmt.Sprintf("relax.c:%d", mpitest.Line(t, relax, "/* "+marker+" */"))
}

// finish lets relax.c end, and checks its results.
func finish(t *testing.T, job *mpitest.Job, ranks int) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(job.Cmd.Dir, "stop"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if code := job.Wait(); code != 0 || strings.Count(job.Stdout.String(), "correct") != ranks {
		t.Errorf("the job exited %d\nstdout:\n%s\nstderr:\n%s", code, &job.Stdout, &job.Stderr)
	}
}

// script runs commands, each followed by " => " and a part of its answer or
// error if that matters, and returns their results.
func script(t *testing.T, job *mpitest.Job, steps ...string) []console.Result {
	t.Helper()
	args := []string{"exec", "--json", job.PID()}
	for _, step := range steps {
		command, _, _ := strings.Cut(step, " => ")
		args = append(args, "-c", command)
	}
	run := mpitest.Pdbg(t, args...)
	var out struct{ Results []console.Result }
	if err := json.Unmarshal([]byte(run.Stdout), &out); err != nil || len(out.Results) != len(steps) {
		t.Fatalf("pdbg exited %d (%v)\n%s\n%s", run.Code, err, run.Stdout, run.Stderr)
	}
	failed := 0
	for i, result := range out.Results {
		_, want, _ := strings.Cut(steps[i], " => ")
		got := strings.Join(strings.Fields(strings.Join(result.Lines, " | ")), " ")
		if result.Error != "" {
			got, failed = got+" ERROR "+result.Error, 1
		}
		if !strings.Contains(got, want) || (result.Error != "" && !strings.Contains(want, "ERROR")) {
			t.Errorf("%s\n got: %s\nwant: %s", result.Command, got, want)
		}
	}
	if run.Code != failed {
		t.Errorf("pdbg exited %d, want %d", run.Code, failed)
	}
	return out.Results
}

// gatherAt brings all ranks to a line of the same round. Those that were past
// it when they were stopped come only with the second continue.
func gatherAt(place string) []string {
	return []string{"break " + place, "continue", "continue => stopped in iterate " + place + " (breakpoint 1)", "delete 1"}
}

func TestBreakPrintAndStep(t *testing.T) {
	onBothFamilies(t, func(t *testing.T, c mpitest.Config) {
		job := start(t, c, 4, relax, "-O0")
		results := script(t, job, slices.Concat(gatherAt(at(t, "CALL")), []string{
			"print rank => rank 3 3 | by rank: [_-*@] from 0 to 3",
			"print residual => ranks 0-1,3 0.25 | rank 2 1e+06 <- outlier",
			"print first.heat[2] * size => = -8 (ranks 0-3)",
			`print first => phase = STEADY`,
			`print first.next->label => "last"`,
			"print first.tilt < 0 && first.edge => = true",
			"print grid[0] => = {1, 2, 3}",
			"print *(grid[1] + 1) => = 5",
			"print first.heat[1]@2 => = {0.5, -2}",
			"print ((struct cell *)(long)&first)->next->label => \"last\"",
			"print *(const int *)grid + (enum phase)1 == 2 => = true",
			"print (*(struct cell **)&first.next)->phase => = WARM_UP",
			"print (size) - 1 + (float)1 / 4 => = 3.25",
			"print (struct nothing *)0 => ERROR ranks 0-3: there is no type nothing",
			"print grid[2] => ERROR ranks 0-3: a subscript is outside the bounds",
			"print last.next->tilt => ERROR ranks 0-3: the pointer is null",
			"print 1 + => ERROR ranks 0-3: the expression ends",
			"step => ranks 0-3 stopped in weigh " + at(t, "WEIGH"),
			"locals => scale = 2 (ranks 0-3)",
			"up => stopped in iterate",
			"down => stopped in weigh",
			"finish => stopped in iterate " + at(t, "CALL"),
			"next => ranks 0-3 stopped in iterate " + at(t, "AFTER_CALL"),
			"break factorial if n == 2 => Breakpoint 2",
			"continue => ranks 0-3 stopped in factorial",
			"bt => #1 factorial " + at(t, "RECURSE") + " | #2 iterate",
			"next", "next => " + at(t, "MULTIPLY"),
			"print n * 10 + below => = 21 (ranks 0-3)",
			"break nowhere.c:1 => ERROR ranks 0-3: the program has no code at nowhere.c:1",
			"delete", "watch rounds",
			"continue => ranks 0-3 stopped in iterate",
			"status => (watchpoint 3: rounds went from",
			"detach => ranks 0-3 running free",
		})...)
		if r := results[4].Replies; len(r) != 4 || r[2].Rank != 2 || r[2].State != control.Stopped || *r[2].Values[0].Number != 2 {
			t.Errorf("print rank gave %+v", r)
		}
		finish(t, job, 4)
	})
}

// A look or an interruption in mid-step must not make a rank stop again where it stood.
func TestStepLeavesItsOwnBreakpoint(t *testing.T) {
	job := start(t, openMPI(t), 2, relax, "-O0")
	steps := gatherAt(at(t, "CALL"))[:3]
	for range mpitest.Rounds(3, 30) {
		steps = append(steps, "step => ranks 0-1 stopped in weigh "+at(t, "WEIGH"), "continue => ranks 0-1 stopped in iterate "+at(t, "CALL"), "queues")
	}
	script(t, job, steps...)
	finish(t, job, 2)
}

// The write is the last instruction of its line, so the watchpoint traps just where the breakpoint is.
func TestQuietWatchpointHidesNoTrap(t *testing.T) {
	job := start(t, openMPI(t), 2, relax, "-O0")
	after := fmt.Sprint("relax.c:", mpitest.Line(t, relax, "/* COUNT */")+1)
	script(t, job, append(gatherAt(at(t, "COUNT")), "watch rounds if rounds < 0", "break "+after,
		"continue => ranks 0-1 stopped in iterate "+after+" (breakpoint 3)")...)
	finish(t, job, 2)
}

func TestStepThatBlocksSaysWhatItWaitsFor(t *testing.T) {
	onBothFamilies(t, func(t *testing.T, c mpitest.Config) {
		job := start(t, c, 2, relax, "-O1")
		script(t, job, slices.Concat(gatherAt(at(t, "AFTER_CALL")), []string{
			"focus 0", "break " + at(t, "RECEIVE"), "continue => (breakpoint 2)", "delete",
			"next => rank 0 blocked in MPI_Recv(source=1, tag=5, MPI_COMM_WORLD) " + at(t, "RECEIVE") + ", waiting on rank 1",
			"queues => receives from rank 1, tag 5, 4 bytes",
			"print grid[1][2] => = 0 (rank 0)",
			"up => rank 0 in main relax.c:", "print more + $rank => = 1 (rank 0)", "info locals => correct = 1", "down => in iterate",
			"x/3dw grid => : 1 2 3", "info breakpoints => rank 0 running",
			"focus all", "continue => rank 0 stopped in iterate",
			"status => (next)",
		})...)
		finish(t, job, 2)
	})
}

func TestCppValuesAboveStrippedFrames(t *testing.T) {
	script(t, start(t, openMPI(t), 2, "debug/mesh.cpp", "-O0"),
		"bt => => #", "halt => stopped in mesh::Patch::exchange",
		`locals => name = "north face of the long wall" (ranks 0-1) | links = {{1}, {2, 3}} (ranks 0-1) | precise = -0.75`,
		"print heights => rank 0 {1.5, 2.5, 0} | rank 1 {1.5, 2.5, 10}",
		"print links[1][1] + corners + mesh::refinements => = 10",
		"print static_cast<mesh::Shape *>(this)->corners + (size_t)-1 => = 3",
		"up", "print patch.extent => = {7, -8}",
		"break Patch::exchange => Breakpoint 1", "threads => => thread 0 mesh::Patch::exchange")
}

func TestFortranValuesAboveStrippedFrames(t *testing.T) {
	script(t, start(t, openMPI(t), 2, "debug/fields.f90", "-O0"),
		"print pressure => (real(kind=8) (0:1,3)) | rank 0 {{1, 11}, {2, 12}, {3, 13}} | rank 1 {{101, 111}",
		"print PRESSURE(1, 2:3) => rank 1 {112, 113}",
		"print row => rank 0 {11, 12, 13}",
		"print unused => ERROR ranks 0-1: not allocated",
		`locals => fixed = {6, 7} (ranks 0-1) | title = "inlet"`,
		"locals => row (real(kind=8) (3))",
		"print dble(fixed(2)) / n => = 3.5",
		"print wave => = (1, -2)",
		"print .not. converged .and. n /= 3 => = true",
		"up", "print probe => = {id = 9, track = {0.5, 1.5}}",
		"print probe%track(2) * 2d0 => = 3")
}

func TestRefusals(t *testing.T) {
	for _, commands := range []string{"", "launch", "frame x", "print", "halt now", "info", "info registers", "x"} {
		if run := mpitest.Pdbg(t, "exec", "-c", commands, "1"); run.Code != 2 || strings.Contains(run.Stderr, "job") {
			t.Errorf("%q: exit %d, %s", commands, run.Code, run.Stderr)
		}
	}
	if run := mpitest.Pdbg(t, "run", "--stop-at-start", "--", "true"); run.Code != 2 || !strings.Contains(run.Stderr, "needs --tui") {
		t.Errorf("--stop-at-start alone: exit %d, %s", run.Code, run.Stderr)
	}
	job := start(t, openMPI(t), 2, relax, "-g0")
	script(t, job, "focus 2 => ERROR the job has ranks 0 to 1", "halt => stopped in", "locals => ERROR ranks 0-1: "+job.Cmd.Args[len(job.Cmd.Args)-1]+" has no debug information; compile it with -g", "queues => rank")
	finish(t, job, 2)
}

// tracers returns the processes that trace a job's.
func tracers(job *mpitest.Job) []int {
	var pids []int
	for _, pid := range job.Processes() {
		if tracer := attach.AnyTracer(pid); tracer != 0 {
			pids = append(pids, tracer)
		}
	}
	return pids
}

// However pdbg ends, ranks that stand at a breakpoint or run with one armed
// go on to the right result.
func TestJobOutlivesTheDebugger(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			job := start(t, openMPI(t), 2, relax, "-O0")
			var out mpitest.Output
			pdbg := exec.Command(mpitest.Binary(t), "exec", job.PID(), "-c", strings.Join(oneStoppedOneArmed(t), ";")+"; bt"+strings.Repeat("; continue", 100))
			pdbg.Stdout, pdbg.Stderr = &out, &out
			mpitest.Must(t, pdbg.Start())
			defer func() { _ = pdbg.Process.Kill() }()
			job.Until("rank 1 to block", func() bool {
				return strings.Contains(out.String(), "(pdbg) bt") || strings.Contains(out.String(), "pdbg: ")
			})
			if helpers := tracers(job); len(helpers) != 2 {
				t.Fatalf("the ranks are traced by %v\n%s", helpers, &out)
			}
			mpitest.Must(t, pdbg.Process.Signal(signal))
			_ = pdbg.Wait() // it was signalled
			wantUnharmed(t, job)
		})
	}
}

// oneStoppedOneArmed leaves rank 0 of relax.c standing still, and rank 1
// waiting for it with a breakpoint in its way.
func oneStoppedOneArmed(t *testing.T) []string {
	return []string{"break " + at(t, "CALL"), "continue", "continue", "delete", "focus 1", "break " + at(t, "WEIGH") + " if scale == 0", "continue"}
}

func wantUnharmed(t *testing.T, job *mpitest.Job) {
	t.Helper()
	job.Until("the ranks to be let go", func() bool { return len(tracers(job)) == 0 })
	if s := job.Dump(); s.Verdict != "running" {
		t.Errorf("the job is %s", s.Verdict)
	}
	finish(t, job, 2)
}
