package statement

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pdbg/pdbg/internal/testkit/seed"
)

func TestMain(m *testing.M) {
	seed.SetRapid()
	_ = flag.Set("rapid.checks", "2000")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

func TestConditionsAndTheirVariables(t *testing.T) {
	for _, c := range []struct {
		name, text string
		line       int
		variables  string
		opaque     bool
	}{
		{"a.c", "if (grid->ncells > 0) { // if (other)", 1, "grid->ncells", false},
		{"a.c", "/* if (no)\n*/ } else if (!done &&\n  err[i + 1] < 1e-3)\n  break;", 3, "done err[i + 1] i", false},
		{"a.c", "\ufeff\r\nfor (int i = first; i < *n; i++) f(\"if (x)\");\r\n", 2, "i *n first", false},
		{"a.cpp", "for (const auto &cell : mesh.cells) {", 1, "mesh.cells.size()", false},
		{"a.cpp", "while (!queue.empty() && ns::limit > pending(q)) {", 1, "queue.empty() ns::limit q", true},
		{"a.cpp", "run([&] {\n  if (n == 0)\n    return;\n});", 2, "n", false},
		{"a.f90", "IF (MOD(step, 10) == 0 .AND. & ! why\n\n  & grid%n(2) > 1.d0) THEN", 3, "step grid%n(2)", false},
		{"a.F90", "outer: do i = 1, size(cells)", 1, "size(cells)", false},
		{"a.f", "C     IF (NO) THEN\n      IF (N .GT. 0 .AND.\n     &    M .EQ. 1) GOTO 10", 3, "N M", false},
		{"a.py", "if (self.rank == 0 and  # why\n        len(data) > 3): go()", 2, "self.rank len(data)", false},
		{"a.py", "for i, batch in enumerate(loader):", 1, "len(loader)", false},
		{"a.py", "'''\nif no:\n'''\nwhile comm.iprobe() or left is not None:", 4, "comm left", true},
	} {
		f := Read(c.name, c.text)
		condition, ok := f.At(c.line).Condition()
		variables, opaque := f.Variables(condition.Text)
		var texts []string
		for _, v := range variables {
			texts = append(texts, v.Text)
		}
		if !ok || strings.Join(texts, " ") != c.variables || opaque != c.opaque {
			t.Errorf("%q has the condition %q, with %q, opaque %v", c.text, condition.Text, texts, opaque)
		}
	}
}

func TestParametersAreMatchedWithArguments(t *testing.T) {
	for _, c := range []struct{ name, text, function, parameter, argument string }{
		{"a.c", "static void put(const struct g *grid,\n int n[]) {\n}\nput(&all[k], sizes);", "put", "grid", "&all[k]"},
		{"a.cpp", "void A::put(std::map<int, int> &m, int n = 3) {\n\n}\na->put(table, f(1, 2));", "A::put(std::map<int, int>&, int)", "n", "f(1, 2)"},
		{"a.f90", "pure subroutine PUT(self, n)\n\nend subroutine put\ncall mesh%put(n=3)", "io::put", "self", "mesh"},
		{"a.py", "def put(self, n: int = 1, *rest):\n\n    pass\nlog.put(n=k + 1)", "put", "n", "k + 1"},
	} {
		f := Read(c.name, c.text)
		fn := f.Function(c.function, 3, 3)
		call, ok := f.At(4).Call(c.function)
		if at := fn.Parameter(c.parameter); !ok || at < 0 || fn.Argument(call, at) != c.argument {
			t.Errorf("%q has the parameters %q and the call %+v", c.text, fn.Parameters, call)
		}
	}
}

func TestAssignments(t *testing.T) {
	for language, texts := range map[Language][2][]string{
		C:       {{"n = 1;", "g->n += 2;", "for (;; ++n)", "n.push_back(1);"}, {"if (n == 1)", "n <= 2;", "nn = 1;", `puts("n = 1");`}},
		Fortran: {{"N = 1", "do n = 1, 3", "n(2) = 0"}, {"if (n == 1) exit", "if (n /= 1) exit"}},
		Python:  {{"n, m = f()", "for i, n in x:", "n.append(1)"}, {"if n >= 1:", "for i in n:"}},
	} {
		for _, text := range slices.Concat(texts[:]...) {
			if got := (Statement{Language: language, Text: text}).Assigns("n"); got != slices.Contains(texts[0], text) {
				t.Errorf("%q assigns n: %v", text, got)
			}
		}
	}
}

// A file may be anything, and a function's name comes from a rank.
func TestAnyTextCanBeRead(t *testing.T) {
	pieces := strings.Fields(`if for while do ( ) [ ] { } " ' ; , : :: = == & % . -> * len size n f def subroutine \ # ! é not`)
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(append(pieces, " ", " ", "\n", "\xff")), 0, 24), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		f, name := Read(rapid.SampledFrom([]string{"a.c", "a.f90", "a.f", "a.py"}).Draw(t, "file"), text.Draw(t, "text")), rapid.OneOf(rapid.Just("f"), text).Draw(t, "name")
		s, _ := f.Decider(f.At(1))
		c, _ := s.Condition()
		fn := f.Function(name, 1, 2)
		if call, ok := s.Call(name); ok && len(fn.Parameters) > 0 {
			fn.Argument(call, 0)
		}
		for _, expression := range []string{c.Text, s.Text} {
			f.Variables(expression)
			if same, ok := f.Substitute(expression, func(root string) string { return root }); !ok || same != expression {
				t.Fatalf("%q became %q", expression, same)
			}
		}
	})
}
