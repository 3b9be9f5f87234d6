package statement

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/base/lazy"
)

// Variable is a name with the members and subscripts that follow it, such as grid->cells[i].size().
type Variable struct {
	Text string
	// Root is the name that it starts from.
	Root string
	// Nested is set for one in the subscript or argument of another.
	Nested bool
}

var (
	token = lazy.Regexp(`(?i)"[^"]*"|\.(?:and|or|not|eqv?|neqv|ne|lt|le|gt|ge|true|false)\.|\d+\.[de][-+]?\d+|(?:\d|\.\d)\w*(?:\.\d\w*)?|[a-z_]\w*(?:::\w+)*`)
	// member matches what selects one, in each language.
	member = map[Language]*regexp.Regexp{C: regexp.MustCompile(`^ ?(?:\.|->) ?(\w+)`), Fortran: regexp.MustCompile(`^ ?% ?(\w+)`), Python: regexp.MustCompile(`^\.(\w+)`)}
	// reserved are keywords, and the types of casts.
	reserved = map[Language][]string{
		C:      strings.Fields("true false NULL nullptr sizeof int long short char unsigned signed float double bool size_t const auto static_cast and or not"),
		Python: strings.Fields("True False None and or not is in if else for lambda"),
	}
	// measures give the size or state of a variable, and stand for it. The result of a pure function follows from its arguments.
	measures = strings.Fields("len size allocated associated")
	methods  = strings.Fields("size empty length")
	pure     = strings.Fields("abs fabs min max mod modulo sqrt isnan isinf isfinite ieee_is_nan range int real dble float any all sum minval maxval std::abs std::min std::max std::isnan")
)

// Variables returns those of an expression. It is opaque if it also depends on what some function returns.
func (l Language) Variables(expression string) (variables []Variable, opaque bool) {
	l.scan(expression, func(v Variable, _ int) {
		if !slices.ContainsFunc(variables, func(w Variable) bool { return w.Text == v.Text }) {
			variables = append(variables, v)
		}
	}, &opaque)
	return variables, opaque
}

// scan visits each variable, with the offset of its root.
func (l Language) scan(expression string, visit func(v Variable, root int), opaque *bool) {
	text, covered := blanked(expression), 0
	for _, at := range token().FindAllStringIndex(text, -1) {
		name, before := text[at[0]:at[1]], strings.TrimRight(text[:at[0]], " ")
		isMember := strings.HasSuffix(before, "->") || (l == Fortran && strings.HasSuffix(before, "%")) || (l != Fortran && strings.HasSuffix(before, "."))
		if word().FindString(name) == "" || word().FindStringIndex(name)[0] != 0 || isMember || slices.Contains(reserved[l], name) {
			continue
		}
		isKnown := slices.Contains(slices.Concat(pure, measures), strings.ToLower(name))
		if isCall := strings.HasPrefix(strings.TrimLeft(text[at[1]:], " "), "("); isCall && (l != Fortran || isKnown) {
			*opaque = *opaque || !isKnown
			continue
		}
		from, to := at[0], l.endOf(text, at[1], opaque)
		if m := lastWord().FindStringSubmatchIndex(before); m != nil && strings.TrimSpace(before[m[3]:]) == "(" && slices.Contains(measures, strings.ToLower(before[m[2]:m[3]])) {
			from, to = m[2], min(len(text), len(before)+len(inside(text[len(before)-1:]))+1)
		} else if l == C && strings.HasSuffix(before, "*") && isUnary(before[:len(before)-1]) {
			from = len(before) - 1
		}
		visit(Variable{Text: expression[from:to], Root: name, Nested: at[0] < covered}, at[0])
		covered = max(covered, to)
	}
}

func isUnary(before string) bool {
	before = strings.TrimRight(before, " ")
	return before == "" || strings.ContainsAny(before[len(before)-1:], "(!&|<>=,+-")
}

// endOf returns where the members and subscripts that start at an offset end.
func (l Language) endOf(text string, end int, opaque *bool) int {
	subscript := "["
	if l == Fortran {
		subscript = "("
	}
	for {
		rest := strings.TrimLeft(text[end:], " ")
		m := member[l].FindStringSubmatch(text[end:])
		switch {
		case strings.HasPrefix(rest, subscript):
			end = min(len(text), len(text)-len(rest)+len(inside(rest))+2)
		case m == nil:
			return end
		case l == Fortran || !strings.HasPrefix(text[end+len(m[0]):], "("):
			end += len(m[0])
		case slices.Contains(methods, m[1]) && strings.HasPrefix(text[end+len(m[0]):], "()"):
			return end + len(m[0]) + 2
		default:
			*opaque = true
			return end
		}
	}
}

// Substitute replaces the root of each variable by what replace returns. It fails if that is empty.
func (l Language) Substitute(expression string, replace func(root string) string) (result string, ok bool) {
	ok, done := true, 0
	l.scan(expression, func(v Variable, root int) {
		by := replace(v.Root)
		result, done, ok = result+expression[done:root]+by, root+len(v.Root), ok && by != ""
	}, new(bool))
	return result + expression[done:], ok
}

var (
	pythonOperator = lazy.Regexp(`\b(and|or|not)\b|//`)
	// unlikeC matches strings, true division and chained comparisons.
	unlikeC = lazy.Regexp(`["']|[^/]/[^/]|[<>]=? ?[\w.]+ ?[<>]`)
)

// ForEvaluator spells a condition as the debugger's evaluator reads it, as far as its truth goes; or returns "".
func (l Language) ForEvaluator(condition string) string {
	if l != Python {
		return condition
	}
	if unlikeC().MatchString(condition) {
		return ""
	}
	// "not" binds more loosely than a comparison, so each operand gets brackets. They pair up with those that it has.
	condition = "(" + strings.NewReplacer("(", "((", ")", "))").Replace(condition) + ")"
	return pythonOperator().ReplaceAllStringFunc(condition, func(operator string) string {
		return map[string]string{"and": ") && (", "or": ") || (", "not": "0) == (", "//": "/"}[operator]
	})
}
