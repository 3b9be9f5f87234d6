package statement

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/base/lazy"
)

// Function is the text of one, from its heading down to some line.
type Function struct {
	Language
	Parameters []string
	body       []Statement
}

var templateArguments = lazy.Regexp(`<[^<>]*>|\[abi:\w+\]`)

// baseName returns a function's name without its scope and types.
func baseName(function string) string {
	for templateArguments().MatchString(function) {
		function = templateArguments().ReplaceAllString(function, "")
	}
	function, _, _ = strings.Cut(strings.ReplaceAll(function, "(anonymous namespace)", ""), "(")
	return function[strings.LastIndexAny(function, ": ")+1:]
}

// pattern compiles a pattern in which NAME stands for a name.
func (l Language) pattern(text, name string) *regexp.Regexp {
	if l == Fortran {
		text = "(?i)" + text
	}
	return regexp.MustCompile(strings.ReplaceAll(text, "NAME", regexp.QuoteMeta(strings.ToValidUTF8(name, ""))))
}

var (
	headings = map[Language]string{
		C:       `^(?:[^;=]*[ *&:])?NAME ?\((?:[^;]*$|[^;]*\{)`,
		Fortran: `^(?:[\w()=* ]+ )?(?:subroutine|function) NAME\b|^program \w`,
		Python:  `^(?:async )?def NAME ?\(`,
	}
	noHeading = lazy.Regexp(`(?i)^(\} ?)?(end|if|else|while|for|switch|return)\b`)
	afterName = lazy.Regexp(`[=:\[].*`)
)

// Function returns the named one, from its heading above a line down to another line. Without a
// heading, as for a script's own code, it starts with the file.
func (f *File) Function(name string, within, last int) (fn Function) {
	if f == nil {
		return fn
	}
	fn.Language = f.Language
	heading := f.pattern(headings[f.Language], baseName(name))
	s := f.At(within)
	for s.First > 1 && (!heading.MatchString(s.Text) || noHeading().MatchString(s.Text)) {
		s = f.At(s.First - 1)
	}
	if at := f.pattern(`\bNAME ?\(`, baseName(name)).FindStringIndex(s.Text); at != nil && heading.MatchString(s.Text) {
		list := inside(s.Text[at[1]-1:])
		s.Text = s.Text[min(len(s.Text), at[1]+len(list)+1):]
		for _, parameter := range split(templateArguments().ReplaceAllString(strings.ReplaceAll(list, "::", "__"), ""), ',') {
			if m := lastWord().FindStringSubmatch(afterName().ReplaceAllString(parameter, "")); m != nil {
				fn.Parameters = append(fn.Parameters, m[1])
			}
		}
	}
	for ; s.First > 0 && s.First <= max(within, last); s = f.At(s.Last + 1) {
		fn.body = append(fn.body, s)
	}
	return fn
}

var (
	assignments = map[Language]string{
		C:       `\bNAME(?:\[[^\]]*\])* ?(?:[-+*/%|&^]?=[^=]|\+\+|--|(?:\.|->)(?:push|pop|erase|insert|clear|resize|emplace))|(?:\+\+|--) ?NAME\b`,
		Fortran: `\bNAME(?: ?\([^=]*\))? ?=[^=]`,
		Python:  `\bNAME(?:\[[^\]]*\])*(?:, ?\w+)* ?(?:[-+*/%|&^:]?=[^=]|\.(?:append|pop|remove|clear|add|extend)\b)|\bfor [\w, ()]*\bNAME\b[\w, ()]* in\b`,
	}
	lendings     = map[Language]string{C: `[(,] ?& ?[\w.>-]*\bNAME\b`, Fortran: `\b(?:call|read)\b.*\bNAME\b`, Python: `[(\[,] ?NAME ?[,)\]]`}
	declarations = map[Language]string{
		C:       `(?:^|[;{(] ?)(?:const |static |unsigned |struct |long )*[\w:]+(?:<.*>)?[ *&]+(?:[^;()]*, ?\*?)?NAME ?(?:[;,\[{:]|=[^=])`,
		Fortran: `^(?:integer|real|logical|character|complex|double|type ?\(|class ?\().*\bNAME\b`,
		Python:  assignments[Python],
	}
)

func (s Statement) has(patterns map[Language]string, name string) bool {
	return s.Text != "" && s.pattern(patterns[s.Language], name).MatchString(blanked(s.Text))
}

// Assigns reports whether the statement changes a variable or a member of some name.
func (s Statement) Assigns(name string) bool { return s.mentions(name) && s.has(assignments, name) }

// Lends reports whether it lets a function do so.
func (s Statement) Lends(name string) bool { return s.mentions(name) && s.has(lendings, name) }

func (s Statement) mentions(name string) bool {
	return strings.Contains(strings.ToLower(s.Text), strings.ToLower(name))
}

// Mentions reports whether the statement has the name of a function.
func (s Statement) Mentions(function string) bool {
	return s.mentions(strings.TrimPrefix(strings.Trim(baseName(function), "._"), "MPI_"))
}

// Calling returns the statement that calls a function from a line. gfortran may give a call the line of a statement a little before it.
func (f *File) Calling(line int, function string) Statement {
	const mostAhead = 3
	for s, n := f.At(line), 0; s.Language == Fortran && n <= mostAhead; s, n = f.After(s), n+1 {
		if s.Mentions(function) {
			return s
		}
	}
	return f.At(line)
}

// Declarations counts the statements that make a name the function's own.
func (fn Function) Declarations(name string) (n int) {
	for _, s := range fn.body {
		if s.mentions(name) && s.has(declarations, name) && !s.IsJump() {
			n++
		}
	}
	return n
}

// Definition returns the expression that the last statement to change a variable has given it, or "".
func (fn Function) Definition(name string, before int) string {
	for _, s := range slices.Backward(fn.body) {
		if s.Last >= before || !s.Assigns(name) {
			continue
		}
		if m := s.pattern(`^(?:[\w: ]+ )?NAME ?= ?([^=;][^;]*);?$`, name).FindStringSubmatch(s.Text); m != nil {
			return m[1]
		}
		break
	}
	return ""
}

// Parameter returns the index of the one with a name, or -1.
func (fn Function) Parameter(name string) int {
	return slices.IndexFunc(fn.Parameters, func(p string) bool { return p == name || (fn.Language == Fortran && strings.EqualFold(p, name)) })
}

// Changes reports whether the function assigns to a name.
func (fn Function) Changes(name string) bool {
	return slices.ContainsFunc(fn.body, func(s Statement) bool { return s.Assigns(name) })
}

// Call is the text of one.
type Call struct {
	// Receiver is the object of a method, with the dot or arrow after it.
	Receiver  string
	Arguments []string
}

// Call returns the statement's call of a function, if it has just one.
func (s Statement) Call(function string) (c Call, ok bool) {
	name := strings.Trim(baseName(function), ".")
	all := s.pattern(`((?:\w+(?:\[[^\]]*\])*(?:\.|->|%))*)\bNAME(?:<[^()]*>)? ?(\(|$)`, name).FindAllStringSubmatchIndex(s.Text, -1)
	if len(all) != 1 || name == "" {
		return c, false
	}
	at := all[0]
	c.Receiver = s.Text[at[2]:at[3]]
	if at[4] < at[5] && inside(s.Text[at[4]:]) != "" {
		c.Arguments = split(inside(s.Text[at[4]:]), ',')
	}
	return c, true
}

var keyword = lazy.Regexp(`^(\w+) ?= ?([^=].*)`)

// Value returns an argument without its keyword.
func Value(argument string) string {
	if m := keyword().FindStringSubmatch(argument); m != nil {
		return m[2]
	}
	return argument
}

// Argument returns what a call gives the function for one of its parameters, or "".
func (fn Function) Argument(c Call, parameter int) string {
	arguments, l := c.Arguments, fn.Language
	if object := strings.TrimRight(c.Receiver, ".%"); object != "" && (l == Fortran || (l == Python && slices.Contains([]string{"self", "cls"}, fn.Parameters[0]))) {
		arguments = slices.Concat([]string{object}, arguments)
	}
	for i, argument := range arguments {
		if m := keyword().FindStringSubmatch(argument); (m == nil && i == parameter) || (m != nil && strings.EqualFold(m[1], fn.Parameters[parameter])) {
			return Value(argument)
		}
	}
	return ""
}
