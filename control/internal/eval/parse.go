package eval

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// expression computes a value when it is called, so that && and || can skip one.
type expression func() (value, error)

const dotted = `\.(?:and|or|not|eqv|neqv|eq|ne|lt|le|gt|ge|true|false)\.`

var (
	tokenPattern = regexp.MustCompile(`(?i)^\s*(` + dotted + `|0x[0-9a-f]+[ul]*|(?:\d+\.\d*|\d+|\.\d+)(?:[ed][-+]?\d+)?(?:_\w+|[ulf]+)?|(?:::|\$)?[a-z_]\w*(?:::[a-z_]\w*)*|'[^']*'|"[^"]*"|->|[=!<>/]=|&&|\|\||<<|>>|[-+*/%<>!&|^~()\[\],:.@?=])`)
	// wholeBeforeDotted matches "1" in "1.eq.n".
	wholeBeforeDotted = regexp.MustCompile(`(?i)^\s*(\d+)` + dotted)
	// suffixPattern matches a number's kind, as in 1.0_dp, 1.0f and 10UL.
	suffixPattern = regexp.MustCompile(`(?i)^(0x[0-9a-f]+|[\d.]+(?:[ed][-+]?\d+)?)(?:_\w+|[ulf]*)$`)
	namePattern   = regexp.MustCompile(`^[:$A-Za-z_]`)
	// operandPattern matches the tokens that can only start an operand.
	operandPattern = regexp.MustCompile(`^([\w$]|::|\.\d|['(~]|!$)`)
	// synonyms are Fortran's spellings.
	synonyms = map[string]string{
		".and.": "&&", ".or.": "||", ".not.": "!", ".eqv.": ".eqv.", ".neqv.": ".neqv.", ".eq.": "==", ".ne.": "!=", "/=": "!=",
		".lt.": "<", ".le.": "<=", ".gt.": ">", ".ge.": ">=", ".true.": "true", ".false.": "false",
	}
	// levels are the binary operators, the loosest first.
	levels = [][]string{{".eqv.", ".neqv."}, {"||"}, {"&&"}, {"|"}, {"^"}, {"&"}, {"==", "!="}, {"<", "<=", ">", ">="}, {"<<", ">>"}, {"@"}, {"+", "-"}, {"*", "/", "%"}}
)

// Check reports whether an expression is well formed in C or in Fortran.
func Check(text string) error {
	_, err := parse(text, nil, false)
	if _, asFortran := parse(text, nil, true); asFortran == nil {
		return nil
	}
	return err
}

func (s *Scope) evaluate(text string) (value, error) {
	e, err := parse(text, s, s.Unit.Fortran())
	if err != nil {
		return value{}, err
	}
	return e()
}

type parser struct {
	scope   *Scope
	fortran bool
	tokens  []string
	err     error
}

func tokenize(text string) (tokens []string, err error) {
	const longest = 1000
	for rest := strings.TrimSpace(text); rest != ""; {
		m := tokenPattern.FindStringSubmatch(rest)
		if whole := wholeBeforeDotted.FindStringSubmatchIndex(rest); whole != nil {
			m = []string{rest[:whole[3]], rest[whole[2]:whole[3]]}
		}
		if m == nil || len(tokens) == longest {
			return nil, fmt.Errorf("cannot read the expression at %.20q", strings.TrimSpace(rest))
		}
		tokens, rest = append(tokens, cmp.Or(synonyms[strings.ToLower(m[1])], m[1])), rest[len(m[0]):]
	}
	return tokens, nil
}

func parse(text string, scope *Scope, fortran bool) (expression, error) {
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	p := &parser{scope: scope, fortran: fortran, tokens: tokens}
	e := p.conditional()
	if p.peek() == "=" {
		return nil, errors.New("= does not compare; use ==, or `set var` to change a variable")
	} else if len(p.tokens) > 0 {
		p.fail("an operator")
	}
	return e, p.err
}

func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

// accept takes the next token if it is one of the given ones.
func (p *parser) accept(tokens ...string) string {
	next := p.peek()
	if !slices.Contains(tokens, next) {
		return ""
	}
	p.tokens = p.tokens[1:]
	return next
}

func (p *parser) fail(wanted string) {
	if p.err == nil && len(p.tokens) == 0 {
		p.err = fmt.Errorf("the expression ends where %s should follow", wanted)
	} else if p.err == nil {
		p.err = fmt.Errorf("the expression has %q where %s should be", p.peek(), wanted)
	}
	p.tokens = nil
}

func (p *parser) expect(token string) {
	if p.accept(token) == "" {
		p.fail(strconv.Quote(token))
	}
}

func (p *parser) conditional() expression {
	e := p.binary(0)
	if p.accept("?") == "" {
		return e
	}
	yes := p.conditional()
	p.expect(":")
	return choose(e, yes, p.conditional())
}

func (p *parser) isPython() bool { return p.scope != nil && p.scope.Python != nil }

func (p *parser) binary(level int) expression {
	if level == len(levels) {
		return p.unary()
	}
	e := p.binary(level + 1)
	for operator := p.accept(levels[level]...); operator != ""; operator = p.accept(levels[level]...) {
		if comparison, ofTruths := map[string]string{".eqv.": "==", ".neqv.": "!="}[operator]; ofTruths {
			e = combine(comparison, negate(e), negate(p.binary(level+1)))
		} else {
			e = combine(operator, e, p.binary(level+1))
		}
	}
	return e
}

// then returns an expression that applies f to the value of e.
func then(e expression, f func(value) (value, error)) expression {
	return func() (value, error) {
		v, err := e()
		if err != nil {
			return v, err
		}
		return f(v)
	}
}

func constant(v value) expression { return func() (value, error) { return v, nil } }

func (p *parser) unary() expression {
	if e := p.cast(); e != nil {
		return e
	}
	switch p.accept("-", "+", "!", "~", "*", "&") {
	case "-":
		return combine("-", constant(integerValue(0)), p.unary())
	case "+":
		return p.unary()
	case "~":
		return combine("^", constant(integerValue(-1)), p.unary())
	case "!":
		if p.fortran { // .not. binds more loosely than a comparison
			return negate(p.binary(3))
		}
		return negate(p.unary())
	case "*":
		return then(p.unary(), value.dereference)
	case "&":
		return then(p.unary(), value.addressOf)
	}
	e := p.postfix(p.primary())
	if (p.fortran || p.isPython()) && len(p.tokens) > 1 && p.tokens[0] == "*" && p.tokens[1] == "*" {
		p.tokens = p.tokens[2:]
		return combine("**", e, p.unary())
	}
	return e
}

func (p *parser) postfix(e expression) expression {
	selectors, open, shut := []string{".", "->"}, "[", "]"
	if p.fortran {
		selectors, open, shut = []string{"%"}, "(", ")"
	}
	for {
		switch {
		case p.accept(selectors...) != "":
			name := p.peek()
			if !namePattern.MatchString(name) {
				p.fail("the name of a member")
				return e
			}
			p.accept(name)
			if !p.fortran && slices.Contains(methods, name) && p.accept("(") != "" {
				p.expect(")")
				e = then(e, func(v value) (value, error) { return v.method(name) })
			} else {
				e = then(e, func(v value) (value, error) { return v.member(name) })
			}
		case p.accept(open) != "":
			e = then(e, p.subscripts(shut))
		case p.peek() == "(" && p.err == nil:
			p.err, p.tokens = errNoCalls(), nil
		default:
			return e
		}
	}
}

// subscripts reads a list like "i, 2:5, :" and returns what applies it.
func (p *parser) subscripts(shut string) func(value) (value, error) {
	type written struct {
		ends    [3]expression
		isRange bool
	}
	var list []written
	for more := true; more; more = p.accept(",") != "" {
		var w written
		if p.peek() != ":" {
			w.ends[0] = p.conditional()
		}
		w.isRange = p.accept(":") != ""
		if w.isRange && p.peek() != "," && p.peek() != shut && p.peek() != ":" {
			w.ends[1] = p.conditional()
		}
		if w.isRange && p.accept(":") != "" {
			w.ends[2] = p.conditional()
		}
		list = append(list, w)
	}
	p.expect(shut)
	return func(v value) (value, error) {
		if held, err := v.contents(); err == nil && held.kind == collection && held.items.keyed && len(list) == 1 && !list[0].isRange {
			return then(list[0].ends[0], held.byKey)()
		}
		var subscripts []subscript
		for _, w := range list {
			var ends [3]*int64
			for i, end := range w.ends {
				if end == nil {
					continue
				}
				bound, err := integerOf(end)
				if err != nil {
					return value{}, err
				}
				ends[i] = &bound
			}
			subscripts = append(subscripts, subscript{ends[0], ends[1], ends[2], w.isRange})
		}
		return v.section(subscripts)
	}
}

func (p *parser) primary() expression {
	if p.accept("(") != "" {
		e := p.conditional()
		if p.fortran && p.accept(",") != "" {
			e = combine("+", e, combine("*", p.conditional(), constant(complexValue(1i))))
		}
		p.expect(")")
		return e
	}
	if e := p.call(); e != nil {
		return e
	}
	token := p.peek()
	number, base := suffixPattern.ReplaceAllString(token, "$1"), 0
	if p.fortran && !strings.ContainsAny(number, "xX") { // a leading zero means nothing
		base = 10
	}
	var e expression
	if n, err := strconv.ParseInt(number, base, 64); err == nil {
		e = constant(integerValue(n))
	} else if token == "true" || token == "false" {
		e = constant(booleanValue(token == "true"))
	} else if namePattern.MatchString(token) && token != ":" {
		e = func() (value, error) {
			v, err := p.scope.lookup(token)
			if errors.Is(err, errOptimizedOut) {
				err = fmt.Errorf("%s is %w", token, err)
			}
			return v, err
		}
	} else if x, err := strconv.ParseFloat(strings.ReplaceAll(strings.ToLower(number), "d", "e"), 64); err == nil {
		e = constant(floatValue(x))
	} else if len(token) == 3 && token[0] == '\'' && !p.fortran && !p.isPython() {
		e = constant(integerValue(int64(token[1])))
	} else if len(token) > 1 && (token[0] == '\'' || token[0] == '"') {
		e = constant(stringValue(token[1 : len(token)-1]))
	} else {
		p.fail("a name or a number")
		return nil
	}
	p.accept(token)
	return e
}
