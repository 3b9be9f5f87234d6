package debugger

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

const turns, fortranTurns = "debug/turns.cpp", "debug/turns.f90"

// startWith builds a program with a command like "clang++ -O2" behind Open MPI's wrapper, and starts it.
func startWith(t *testing.T, command string, ranks int, file string) *mpitest.Job {
	c, words := openMPI(t), strings.Fields(command)
	if words[0] == "g++" || words[0] == "gfortran" {
		return start(t, c, ranks, file, words[1:]...)
	}
	mpitest.NeedPrograms(t, words[0])
	program := filepath.Join(t.TempDir(), "program")
	cmd := exec.Command(c.Tool("mpicxx"), slices.Concat([]string{"-g", "-Wall", "-Wextra", "-Werror", "-DOMPI_SKIP_MPICXX", mpitest.Source(file), "-o", program}, words[1:])...)
	if strings.HasSuffix(file, ".f90") {
		cmd = exec.Command(c.Tool("mpif90"), slices.Concat([]string{"-g", mpitest.Source(file), "-o", program}, words[1:])...)
	}
	cmd.Dir, cmd.Env = filepath.Dir(program), append(c.Env(), "OMPI_CXX="+words[0], "OMPI_FC="+words[0])
	if r := mpitest.Run(t, cmd); r.Code != 0 {
		t.Fatal(r.Stderr)
	}
	job := c.Start(t, ranks, program)
	job.Await("ready", ranks)
	return job
}

// eachCompiler runs a test with the first command, and in a full test with the others too.
func eachCompiler(t *testing.T, commands []string, test func(t *testing.T, command string)) {
	for i, command := range commands {
		t.Run(command, func(t *testing.T) {
			if i > 0 {
				mpitest.OnlyInFull(t)
			}
			test(t, command)
		})
	}
}

// onceOrMore is for a loop whose turns are not all marked, and an inlined function that starts inside its own loop.
const onceOrMore = -1

// wantPasses checks how often log points at some places print in each of two rounds.
func wantPasses(t *testing.T, job *mpitest.Job, round string, passes map[string]int) {
	t.Helper()
	steps := []string{"break " + round, "continue => " + round}
	for place := range passes {
		steps = append(steps, fmt.Sprintf("log %s %q", place, "at "+place))
	}
	results := script(t, job, append(steps, "continue => "+round, "continue => "+round)...)
	for _, result := range results[len(steps):] {
		for place, want := range passes {
			if got := strings.Count(strings.Join(result.Lines, "\n")+"\n", ": at "+place+"\n"); got != want && (want != onceOrMore || got == 0) {
				t.Errorf("%s was passed %d times in a round, want %d", place, got, want)
			}
		}
	}
}

func TestBreakpointsInOptimizedCpp(t *testing.T) {
	eachCompiler(t, []string{"g++ -O2", "g++ -O3 -funroll-loops", "clang++ -O2", "g++ -O0", "clang++ -O0"}, func(t *testing.T, command string) {
		job, cell, visit := startWith(t, command, 1, turns), placeOf(t, turns, "CELL"), placeOf(t, turns, "VISIT")
		round := placeOf(t, turns, "ROUND")
		cells := 8
		if command == "clang++ -O2" {
			cells = onceOrMore
		}
		wantPasses(t, job, round, map[string]int{"Row::advance": 1, cell: cells, visit: 1, "total": 1})
		steps := []string{"break " + cell + " if i == 5", "continue => stopped in grid::Row::advance " + cell, "print i => = 5", "delete",
			"break " + round, "continue", "delete", "watch row.visits[0:1][0]", "continue => stopped in main turns.cpp:"}
		if strings.HasPrefix(command, "clang++ -O2") {
			steps = append(steps, "break "+placeOf(t, turns, "UNUSED")+" => so it cannot be reached")
		}
		results := script(t, job, steps...)
		if warned := strings.Contains(strings.Join(results[0].Lines, " "), "only some of its turns"); warned == strings.HasSuffix(command, "-O0") {
			t.Errorf("the breakpoint in the loop was set with %q", results[0].Lines)
		}
		// The store is in the library's header, inlined or not.
		if got := results[8].Lines[0]; !strings.Contains(got, visit) || strings.Contains(got, ".h:") {
			t.Errorf("the watchpoint does not name %s alone: %s", visit, got)
		}
		finish(t, job, 1)
	})
}

func TestBreakpointsInOptimizedFortran(t *testing.T) {
	eachCompiler(t, []string{"gfortran -O2", "gfortran -O3", "flang-22 -O2", "flang-22 -O0"}, func(t *testing.T, command string) {
		job := startWith(t, command, 1, fortranTurns)
		wantPasses(t, job, placeOf(t, fortranTurns, "REDUCE"), map[string]int{"rise": onceOrMore, placeOf(t, fortranTurns, "SUM"): 1})
		finish(t, job, 1)
	})
}

func TestRunControlWithoutDebugInformation(t *testing.T) {
	job := start(t, openMPI(t), 1, turns, "-O0", "-g0")
	script(t, job, "break Row::advance", "continue => stopped in grid::Row::advance", "finish => stopped in main turns (finish)", "break total", "continue => stopped in grid::total",
		"delete", "finish => stopped in main turns (finish)", "break MPI_Barrier", "continue => stopped in main", "break advanc => ERROR rank 0: the program has no code at advanc")
	finish(t, job, 1)
	if mpitest.Full() {
		job = start(t, openMPI(t), 1, fortranTurns, "-O0", "-g0")
		script(t, job, "break RISE", "continue => stopped in tide::rise", "finish => stopped in MAIN__ turns (finish)")
		finish(t, job, 1)
	}
}
