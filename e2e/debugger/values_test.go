package debugger

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

const heat, swarm = "debug/heat.cpp", "debug/swarm.f90"

// placeOf returns FILE:LINE for a marker in a test program.
func placeOf(t testing.TB, file, marker string) string {
	return fmt.Sprint(filepath.Base(file), ":", mpitest.Line(t, file, marker))
}

func touch(t testing.TB, job *mpitest.Job, name string) {
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Cmd.Dir, name), nil, 0o644))
}

var number = regexp.MustCompile(`(?i)-?\b(nan|\d+(\.\d+)?(e[-+]?\d+)?)`)

// numbersIn returns the numbers in a value as pdbg or gdb writes it.
func numbersIn(text string) (numbers []string) {
	for _, word := range number.FindAllString(regexp.MustCompile(`\(0x\w+\)`).ReplaceAllString(text, ""), -1) {
		x, _ := strconv.ParseFloat(strings.Replace(word, "-nan", "nan", 1), 64)
		numbers = append(numbers, fmt.Sprint(x))
	}
	return numbers
}

// agreeWithGDB stops rank 1 at a place, lends it to gdb, and compares what the two print.
// An expression may be followed by " | " and gdb's spelling of it.
func agreeWithGDB(t *testing.T, job *mpitest.Job, place string, expressions ...string) {
	t.Helper()
	mpitest.NeedPrograms(t, "gdb")
	log, commands := filepath.Join(t.TempDir(), "log"), filepath.Join(t.TempDir(), "commands")
	steps, text := []string{"focus 1", "break " + place, "continue => " + place}, "set logging file "+log+"\nset logging enabled on\n"
	for _, expression := range expressions {
		spellings := strings.Split(expression, " | ")
		steps, text = append(steps, "print "+spellings[0]), text+"print "+spellings[len(spellings)-1]+"\n"
	}
	mpitest.Must(t, os.WriteFile(commands, []byte(text), 0o644))
	results := script(t, job, append(steps, "gdb 1 gdb -batch -nx -x "+commands+" => "+place+" (back from another debugger)", "continue => (breakpoint 1)")...)
	printed, err := os.ReadFile(log)
	mpitest.Must(t, err)
	answers := regexp.MustCompile(`(?m)^\$\d+ = (.*)`).FindAllStringSubmatch(string(printed), -1)
	if len(answers) != len(expressions) || t.Failed() {
		t.Fatalf("gdb printed\n%s", printed)
	}
	for i, answer := range answers {
		ours := results[3+i].Replies[0].Values[0].Text
		if want := numbersIn(answer[1]); want == nil || !slices.Equal(numbersIn(ours), want) {
			t.Errorf("%s is %s, but gdb says %s", expressions[i], ours, answer[1])
		}
	}
}

// wantFromNumPy runs a line of Python in a folder, and checks what it prints.
func wantFromNumPy(t *testing.T, folder, code, want string) {
	t.Helper()
	mpitest.Need(t, exec.Command(systemPython, "-c", "import numpy").Run() == nil, "the system's NumPy")
	cmd := exec.Command(systemPython, "-c", "import numpy as n; "+code)
	cmd.Dir = folder
	if got := mpitest.Run(t, cmd); strings.TrimSpace(got.Stdout) != want {
		t.Errorf("%s gave %+v, want %s", code, got, want)
	}
}

const systemPython = "/usr/bin/python3"

func TestWrongValuesInCpp(t *testing.T) {
	onBothFamilies(t, func(t *testing.T, c mpitest.Config) {
		findWrongValuesInCpp(t, start(t, c, 2, heat, "-O0", "-std=c++17"), "rod.u._M_impl._M_start", "rod.watched._M_ptr", "rod.edges._M_t._M_impl._M_node_count")
	})
}

func TestWrongValuesInClangsCpp(t *testing.T) {
	mpitest.OnlyInFull(t)
	findWrongValuesInCpp(t, startWith(t, "clang++ -O0 -std=c++17 -stdlib=libc++", 2, heat), "rod.u.__begin_", "rod.watched.__ptr_", "*(long *)&rod.edges.__tree_.__pair3_")
}

// findWrongValuesInCpp is given gdb's spellings of the vector's start, the shared pointer and the set's size.
func findWrongValuesInCpp(t *testing.T, job *mpitest.Job, elements, watched, edges string) {
	sum := placeOf(t, heat, "/* SUM")
	update := placeOf(t, heat, "UPDATE")
	script(t, job, "break "+sum, "continue", "continue => ranks 0-1 stopped in main "+sum, "delete",
		"print rod.u => rod.u[777] is NaN on rank 1, but 1 on rank 0",
		"print rod => rod.probes[250].at[1] is 3 on rank 1, but 2 on rank 0",
		"print rod.u[0:700] => 700 in all} (ranks 0-1)",
		"locals => rod (Rod) | rank 0",
		"stats rod.u => rank 1 min 1, max 1, mean 1; 1 of 1000 not finite, first NaN at [777]",
		"stats plate => ranks 0-1 min 0, max 39, mean 19.5",
		"stats rod.law => ERROR that is no readable array",
		"plot rod.u => *!*", "plot plate => |@@@@", "plot rank => ERROR ranks 0-1: an array of real numbers",
		"save rod.u "+job.Cmd.Dir+"/u.npy => saved 1", "save plate "+job.Cmd.Dir+"/plate.csv",
		"save plate "+job.Cmd.Dir+"/none/p.npy => ERROR rank 0: open",
		`print rod.options => = {["alpha"] = 3, ["dt"] = 0.125, ["mu"] = 7, ["zeta"] = -1}`,
		`print rod.options["mu"] + rod.owner[40] + rod.edges.size() + rod.history.back() + rod.waiting[150] => = 69`,
		`print rod.options["nu"] => ERROR ranks 0-1: the key ["nu"] was not found`,
		"print rod.law => = {{order = 1}, slope = 1.25}", "print rod.law->slope + rod.watched->at[1] + *rod.limit => = 6.25",
		"print rod.none => = nullptr", "print rod.unset => = nullopt", "print !rod.none && rod.law != nullptr => = true",
		"print rod.fixed => = {true, false, true}", "print rod.phase => = (1, -2)",
		"print isnan(rod.u[777]) ? sizeof(Probe) : sizeof(flags) => rank 0 4 | rank 1 24",
		"print world => = MPI_COMM_WORLD", "print half => : rank 1", "print type => = MPI_DOUBLE", "print idle => = MPI_REQUEST_NULL",
		"print column => = datatype of 320 bytes", "print farewell => pending receive from rank 1, tag 9, 4 bytes, comm ",
		"print/x flags => = 0xbeef", "ptype Probe => int id | double[2] at", "list => => "+sum[len("heat.cpp:"):]+" double sum",
		"set var flags = 7 + rank => rank 1 8", "set var rod = 1 => ERROR ranks 0-1: only a number",
		"catch throw", "continue => ranks 0-1 stopped in check "+placeOf(t, heat, "THROW"), "disable",
		"up", "display flags", `log `+update+` "at {i}: {rod.u[i - 1]}" if i == 778`, "tbreak "+sum,
		"continue => rank 1: at 778: NaN", "status => (disabled), on ranks 0-1. | Log point", "delete 3",
		"until "+update+" => (until) | flags (unsigned int)", "undisplay", "next => "+placeOf(t, heat, "LOOP"), "until => "+sum,
		"enable 2", "continue => stopped in check", "delete",
		"break "+sum, "continue", "watch rod.u[777] if isnan(rod.u[777])", "continue => went from 1 to NaN at "+update)
	wantFromNumPy(t, job.Cmd.Dir, "p = n.loadtxt('plate.1.csv', delimiter=','); print(n.isnan(n.load('u.1.npy')).argmax(), n.load('u.0.npy').sum(), p.shape, p[39, 0])", "777 1000.0 (40, 50) 39.0")
	agreeWithGDB(t, job, sum, "flags", "rod.u[775:779] | "+elements+"[775]@4", "sizeof(rod)", "plate[3][48:50] | plate[3][48]@2",
		"*rod.watched | *"+watched, "rod.edges.size() | "+edges, "rank > 0 ? -7 / 2 : 1")
	finish(t, job, 2)
	if !strings.Contains(job.Stdout.String(), "with flags 8") {
		t.Errorf("the assignment did not last:\n%s", &job.Stdout)
	}
}

func TestWrongValuesInFortran(t *testing.T) {
	job, flap := start(t, openMPI(t), 2, swarm, "-O0"), placeOf(t, swarm, "! FLAP")
	script(t, job, "break "+flap, "continue => ranks 0-1 stopped in",
		"print field => field(150,200) is -3 on rank 1, but 2 on rank 0",
		"plot field => across (0,1) to (199,1), down (0,1) to (0,300)",
		"print birds%id => = {10, 20, 30, 40, 50}", "print birds(5:1:-2)%id => = {50, 30, 10}",
		"print birds(2) => = {id = 20, path = {1, 2}}", "print weather => speed = 4.5}", "print weather%speed * weather%level => = 9",
		"print calm => ERROR ranks 0-1: not allocated", `print label => = "north.nc"`, "print label == 'north.nc' .and. len(label) == 8 => = true",
		"print allocated(field) .and. .not. allocated(spare) .and. .not. allocated(calm) => = true",
		"print beats + untouched + n => = 83", "print size(field, 3) => ERROR ranks 0-1: real(kind=8) (0:199,300) has no dimension 3",
		"up 2", "print everyone => = MPI_COMM_WORLD", "print unit => = MPI_DOUBLE_PRECISION",
		"save field "+job.Cmd.Dir+"/f.npy", "save field(148:152:2, :) "+job.Cmd.Dir+"/f.csv")
	wantFromNumPy(t, job.Cmd.Dir, "print(n.load('f.1.npy')[150, 199], n.loadtxt('f.1.csv', delimiter=',')[1, 199])", "-3.0 -3.0")
	// gdb finds a module's variables only by their whole names here.
	expressions := []string{"beats", "size(field)", "size(field, 2)", "lbound(field, 1)", "ubound(field, 1)", "mod(-17, 5) + 2**5", "field(148:152:2, 200)", "birds(4)%path"}
	for i, e := range expressions {
		expressions[i] += " | " + strings.NewReplacer("field", "swarm_state::field", "birds", "swarm_state::birds").Replace(e)
	}
	agreeWithGDB(t, job, flap, expressions...)
}

// flang cannot read the modules of an MPI that gfortran has built, nor all of its mpif.h, so this program includes only a part of that.
func TestWrongValuesInFlangsFortran(t *testing.T) {
	mpitest.OnlyInFull(t)
	job, reduce := startWith(t, "flang-22 -O0", 2, fortranTurns), placeOf(t, fortranTurns, "REDUCE")
	script(t, job, "break "+reduce, "continue", "continue => ranks 0-1 stopped in", "print sum(level) - mine => = 0 (ranks 0-1)", "stats level(2:3, :) => min 1, max 1")
	agreeWithGDB(t, job, reduce, "step", "mine", "total", "level(2, 3) | tide::level(2, 3)", "size(level) | size(tide::level)")
}
