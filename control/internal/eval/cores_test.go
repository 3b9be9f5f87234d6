package eval_test

import (
	"cmp"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/controller"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// These tests start no job. gdb runs a program to its function stop_here, and writes a core file.

// build is a compiler and its flags. Those that CI lacks, or has no time for, run only in a full test.
type build struct {
	command  string
	onlyFull bool
}

type core struct {
	*testing.T
	program, file string
	ranks         *controller.Controller
}

func eachCore(t *testing.T, source string, stops int, builds []build, test func(core)) {
	for _, b := range builds {
		t.Run(b.command, func(t *testing.T) {
			if b.onlyFull {
				mpitest.OnlyInFull(t)
			}
			t.Parallel()
			words, folder := strings.Fields(b.command), t.TempDir()
			mpitest.NeedPrograms(t, "gdb", words[0])
			c := core{T: t, program: filepath.Join(folder, "program"), file: filepath.Join(folder, "core")}
			if !strings.HasSuffix(source, ".f90") {
				words = append(words, "-Wall", "-Wextra", "-Werror")
			}
			c.run(words[0], append(words[1:], "-g", mpitest.Source("debug/"+source), "-o", c.program)...)
			stop := "stop_here" + map[bool]string{true: "_"}[strings.HasSuffix(source, ".f90")]
			c.gdb("", "break "+stop, fmt.Sprint("ignore 1 ", stops-1), "run", "gcore "+c.file)
			var err error
			c.ranks, err = controller.OfCores([]controller.Target{{Rank: 5, Core: c.file}})
			mpitest.Must(t, err)
			defer c.ranks.Close()
			test(c)
		})
	}
}

func (c core) run(program string, arguments ...string) string {
	cmd := exec.Command(program, arguments...)
	cmd.Dir = filepath.Dir(c.program)
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// gdb returns what each of some commands prints.
func (c core) gdb(file string, commands ...string) []string {
	const divider = "-- next --\n"
	arguments := []string{"-batch", "-nx", "-iex", "set auto-load off", "-iex", "set debuginfod enabled off", "-iex", "set print entry-values no", "-iex", "set print repeats 0", c.program}
	if file != "" {
		arguments = append(arguments, file)
	}
	for _, command := range commands {
		arguments = append(arguments, "-ex", `echo -- next --\n`, "-ex", command)
	}
	return strings.Split(c.run("gdb", append(arguments, "-ex", "echo")...), divider)[1:]
}

func (c core) ask(request control.Request) control.Reply {
	request.Ranks = snapshot.NewRankSet(5)
	replies, err := c.ranks.Do(c.Context(), request)
	mpitest.Must(c.T, err)
	return replies[0]
}

// print evaluates an expression in the caller of stop_here.
func (c core) print(expression string) string {
	request := control.Request{Op: control.Print, Text: expression, Frame: new(1)}
	if text, isExamine := strings.CutPrefix(expression, "x/"); isExamine {
		request.Op, request.Text = control.Examine, "/"+text
	}
	reply := c.ask(request)
	if reply.Error != "" {
		return "ERROR " + reply.Error
	}
	return reply.Values[0].Text
}

// want checks cases like "1 + 1 => 2". One that ends in "…" gives only the start.
func (c core) want(cases ...string) {
	c.Helper()
	for _, one := range cases {
		expression, want, _ := strings.Cut(one, " => ")
		start, isStart := strings.CutSuffix(want, "…")
		if got := c.print(expression); got != want && (!isStart || !strings.HasPrefix(got, start)) {
			c.Errorf("%s\n got: %s\nwant: %s", expression, got, want)
		}
	}
}

var number = regexp.MustCompile(`(?i)-?\b(0x[0-9a-f]+|\d+(\.\d+)?(e[-+]?\d+)?)`)

// sameNumbers compares two texts by the numbers in them. The compiler may round a sum otherwise.
func sameNumbers(ours, gdbs string) bool {
	a, b := number.FindAllString(ours, -1), number.FindAllString(gdbs, -1)
	return b != nil && slices.EqualFunc(a, b, func(a, b string) bool {
		x, errX := strconv.ParseFloat(a, 64)
		y, errY := strconv.ParseFloat(b, 64)
		return a == b || (cmp.Or(errX, errY) == nil && math.Abs(x-y) <= 1e-14*math.Abs(y))
	})
}

// agree compares values with gdb's. An expression may be followed by " | " and the one to give gdb.
func (c core) agree(expressions ...string) {
	c.Helper()
	commands := []string{"up"}
	for _, expression := range expressions {
		ours, theirs, _ := strings.Cut(expression, " | ")
		commands = append(commands, "output "+cmp.Or(theirs, ours))
		if strings.HasPrefix(ours, "x/") {
			commands[len(commands)-1] = ours
		}
	}
	for i, answer := range c.gdb(c.file, commands...)[1:] {
		expression, _, _ := strings.Cut(expressions[i], " | ")
		answer = regexp.MustCompile(` <\w+(\+\d+)?>`).ReplaceAllString(answer, "")
		if got := c.print(expression); !sameNumbers(got, answer) || strings.HasPrefix(got, "ERROR") {
			c.Errorf("%s is %s, but gdb says %s", expression, got, answer)
		}
	}
}

var scalar = regexp.MustCompile(`(?m)^([a-z]\w*) = (<optimized out>|-?[\d.e+-]+)$`)

// agreeOnLocals compares all the numbers of the innermost frames with gdb's, and returns those that have a value.
func (c core) agreeOnLocals(frames int) (known []string) {
	var commands []string
	for frame := range frames {
		commands = append(commands, fmt.Sprint("frame ", frame), "info args", "info locals")
	}
	answers, stack := c.gdb(c.file, commands...), c.ask(control.Request{Op: control.Backtrace}).Frames
	for frame := range frames {
		locals := c.ask(control.Request{Op: control.Locals, Frame: &frame}).Values
		for _, m := range scalar.FindAllStringSubmatch(answers[3*frame+1]+answers[3*frame+2], -1) {
			name := stack[frame].Function + "." + m[1]
			i := slices.IndexFunc(locals, func(v control.Value) bool { return v.Name == m[1] })
			switch {
			case i < 0 && m[2] != "<optimized out>":
				c.Errorf("%s is missing", name)
			case i < 0, locals[i].Children > 0: // gdb gives a structure up with its first lost piece
			case strings.Contains(locals[i].Error, "in a register that pdbg has not got"): // as a core file's vector registers
			case locals[i].Error == "optimized out" && strings.Contains(c.Name(), "lang"): // gdb trusts a register that the callee was free to overwrite
			case m[2] == "<optimized out>" && !strings.HasPrefix(locals[i].Error, "optimized out"), m[2] != "<optimized out>" && !sameNumbers(locals[i].Text, m[2]):
				c.Errorf("%s is %s%s, but gdb says %s", name, locals[i].Text, locals[i].Error, m[2])
			case locals[i].Error == "":
				known = append(known, name)
			}
		}
	}
	return known
}

func TestCppValues(t *testing.T) {
	builds := []build{
		{"g++ -std=c++17 -O0", false}, {"clang++ -std=c++17 -O0", false}, {"g++ -std=c++17 -O0 -gdwarf-4", true},
		{"clang++ -std=c++17 -O0 -stdlib=libc++", true}, {"clang++ -std=c++17 -O0 -stdlib=libc++ -fstandalone-debug", true},
	}
	eachCore(t, "containers.cpp", 1, builds, func(c core) {
		c.agree("counter", "table", "calls", "hydro::cell_count", "steps | hydro::Solver::steps", "Solver::steps | hydro::Solver::steps", "u | *raw@4", "u[2] | raw[2]",
			"(int)side", "(int)Side::right | (int)hydro::Side::right", "(int)state", "sizeof(*this)", "x/3fg table", "x/5dw raw", "x/3xb &counter")
		c.want("side => right", "side == Side::right && hydro::Side::left != side => true", "hydro::gas => gas", "state == liquid => true", "Phase::gas + first_pass => 15",
			"limits => {3, 2.5, 120 'x'}", "std::get<1>(limits) + limits[0] => 5.5", "choice => 2.5", "choice.index() => 1", "std::get<1>(choice) * 2 => 5",
			"std::get<0>(choice) => ERROR the variant holds its alternative 1", "boxed => {5, 6}", "boxed[1] => 6",
			"cells[6:9].rho => {1, 4.5, 1}", "maxloc(cells[0:16].rho) => {7}", "sum(u) => 4.5", "u[0:2] * 2 + u[2:4] => {10, -3.5}", "*(table + 1) => 2.5",
			"mask => {true, false, true}", `names => {"a", "the name of a field that is too long to lie inside"}`, "extent => {7, -8}", `label => "inlet"`,
			`label == "inlet" && label.size() == 5 => true`, "sparse => {[1] = 10, [2] = 20, [3] = 30}", `options["dt"] => 0.125`, "letters => {97 'a', 98 'b'}",
			"owner => {[40] = 2}", "history => {0.5, 8}", "waiting.size() + waiting[1500] + waiting.back() => 2499", "law => {{order = 1}, slope = 1.25}",
			"none => nullptr", "watched->u + *limit => 11", "unset => nullopt", "phase => (3, -4)", "abs(phase) + phase.imag() => 1", "abs(waves) => {5, 1}",
			"$rank + 1.0f + 2UL => 8", "x/s label => 0x…")
		stats := c.ask(control.Request{Op: control.Print, Text: "cells[0:16].rho", Frame: new(1)})
		if stats.Error != "" || *stats.Values[0].Statistics != (control.Statistics{Count: 16, Min: 1, Max: 4.5, Mean: 19.5 / 16}) {
			c.Errorf("the statistics of a member are %+v", stats)
		}
		c.want("$pc => ERROR there is no $pc; pdbg has only $rank…", "step = 1 => ERROR = does not compare…", "cells[0:2].mass => ERROR there is no member mass in Cell",
			"limits[3] => ERROR the value has no part 3", "std::get<n>(limits) => ERROR the expression has \"n\" where a number should be", "sum(raw) => ERROR an array is needed…",
			"sum(cells) => ERROR an array of numbers is needed…", "u + table[0:3] => ERROR the shapes of the arrays differ: [4] and [3]", "&(u * 2)[0] => ERROR that is not in memory",
			"u > 0 ? 1 : 2 => ERROR an array is neither true nor false…", "phase < 1 => ERROR complex numbers have no <…", "x/3zz raw => ERROR the form is x/NFS…",
			"x/2xg 8 => ERROR cannot read address 0x8")
	})
}

func TestFortranValues(t *testing.T) {
	eachCore(t, "intrinsics.f90", 1, []build{{"gfortran -O0", false}, {"flang-22 -O0", true}}, func(c core) {
		// The program has worked out each variable whose name starts with "the".
		expressions := []string{
			"sum(g%t) | the_sum", "maxval(g%t(1:3, :)) | the_largest", "norm2(g%t(:, 2)) | the_norm", "dot_product(g%t(1, :), g%t(2, :)) | the_dot",
			"sum(g%t, dim=1) | the_columns", "2 * g%t(0:1, 1) - g%t(4:3:-1, 3) / 4 | the_blend", "sum(g%t, mask=g%t > 22) | the_masked", "abs(psi) | the_moduli",
			"psi(2)**2 / conjg(psi(1)) | the_square", "minloc(g%t) | the_place", "maxloc(counts) | the_first", "count(counts > 0 .and. wet) | the_count",
			"shape(g%t(1:3, 2:)) | the_shape", "minloc(g%t, 1) | the_rows", "g%t | g%t", "counts(-1) | counts(-1)", "psi | psi", "g%id | g%id",
		}
		for i := range expressions {
			expressions[i] = strings.Replace(expressions[i], " | ", " | state::", 1)
		}
		c.agree(append(expressions, "turns", "calls", "tolerance", "t(4, 2) | state::g%t(4, 2)", "row", "size(row)")...)
		c.want("any(g%t < 0) .or. .not. all(g%t > 9) => false", "any(isnan(sqrt(-g%t))) => true", "lbound(g%t) => {0, 1}", "ubound(g%t(2:3, :), 1) => 2", "size(g%t) => 15",
			"psi(1)%im + aimag(psi(2)) + real(psi(3)) => 2", "psi%re => {3, 1, 0}", "abs((3, 4.)) => 5", "1.5_dp * 2.d0 + 010 => 13", "1.eq.1 .neqv. wet(2) => true",
			"max(counts, 0) => {5, 9, 0, 9}", "sum(tiles%id) => 24", "sum(counts(1:0)) => 0", "minloc(counts(1:0)) => {0}", "(counts * 2)(2) => 18",
			`title => "north.nc"`, `g%name(2:3) => "ce"`, "allocated(spare) => false", "sum(spare) => ERROR not allocated",
			"maxval(counts(1:0)) => ERROR there is no element to choose from", "sum(g%t, 3) => ERROR real…", "sum(g%t, size=1) => ERROR the expression has \"size\" where an argument of sum should be",
			"sum(dim=1) => ERROR sum does not take 2 arguments", "sum(counts, mask=wet(1:2)) => ERROR the shapes of the array and the mask differ: [4] and [2]",
			"1 / (counts - 9) => {0, <division by zero>, 0, <division by zero>}", "shape(turns) => ERROR integer…")
		if known := c.agreeOnLocals(2); !slices.ContainsFunc(known, func(name string) bool { return strings.HasSuffix(name, "heat.turns") }) {
			c.Errorf("only %v have values", known)
		}
		if strings.Contains(c.Name(), "gfortran") {
			c.agree("n") // flang describes none of these
			c.want(`label => "inlet"`, "shape(t) => {5, 3}")
		}
	})
}

func TestOptimizedValues(t *testing.T) {
	builds := []build{{"gcc -O2 -fno-ipa-ra", false}, {"gcc -O2", false}, {"clang -O2", false}, {"gcc -O2 -fno-ipa-ra -gdwarf-4", true}, {"gcc -O3 -fno-inline-functions", true}, {"clang -O2 -gdwarf-4", true}, {"gcc -Og", true}}
	eachCore(t, "optimized.c", 1, builds, func(c core) {
		// The argument has been passed on twice, and is in no register any more.
		if known := c.agreeOnLocals(5); !slices.Contains(known, "innermost.passed") {
			c.Errorf("only %v have values", known)
		}
		if strings.HasPrefix(c.Name(), "TestOptimizedValues/gcc_-O2_-fno-ipa-ra") {
			c.want("p->kept => 43", "p->dropped => ERROR optimized out", "p => ERROR optimized out, but what it points to can be printed")
		}
	})
}

// Called through jumps, innermost finds a call of another function on the stack.
func TestEntryValueIsNotTakenFromAnotherFunctionsCall(t *testing.T) {
	eachCore(t, "optimized.c", 2, []build{{"gcc -O2 -fno-ipa-ra", false}, {"clang -O2", true}}, func(c core) {
		reply := c.ask(control.Request{Op: control.Print, Text: "passed", Frame: new(2)})
		if reply.Error != "passed is optimized out" && (reply.Error != "" || reply.Values[0].Text != "103") {
			c.Errorf("it is 103, but pdbg says %+v", reply)
		}
	})
}
