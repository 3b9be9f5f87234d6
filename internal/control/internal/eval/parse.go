package eval

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// expression computes a value when it is called, so that && and || can skip one.
type expression func() (value, error)

var (
	tokenPattern = regexp.MustCompile(`(?i)^\s*(\.(?:and|or|not|eq|ne|lt|le|gt|ge|true|false)\.|0x[0-9a-f]+|(?:\d+\.\d+|\d+|\.\d+)(?:[ed][-+]?\d+)?|(?:::)?[a-z_]\w*(?:::[a-z_]\w*)*|'[^']'|->|[=!<>/]=|&&|\|\||<<|>>|[-+*/%<>!&|^~()\[\],:.@])`)
	namePattern  = regexp.MustCompile(`^[:A-Za-z_]`)
	// operandPattern matches the tokens that can only start an operand.
	operandPattern = regexp.MustCompile(`^(\w|::|\.\d|['(~]|!$)`)
	// synonyms are Fortran's spellings.
	synonyms = map[string]string{
		".and.": "&&", ".or.": "||", ".not.": "!", ".eq.": "==", ".ne.": "!=", "/=": "!=",
		".lt.": "<", ".le.": "<=", ".gt.": ">", ".ge.": ">=", ".true.": "true", ".false.": "false",
	}
	// levels are the binary operators, the loosest first.
	levels = [][]string{{"||"}, {"&&"}, {"|"}, {"^"}, {"&"}, {"==", "!="}, {"<", "<=", ">", ">="}, {"<<", ">>"}, {"@"}, {"+", "-"}, {"*", "/", "%"}}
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

func parse(text string, scope *Scope, fortran bool) (expression, error) {
	const longest = 1000
	p := &parser{scope: scope, fortran: fortran}
	for rest := strings.TrimSpace(text); rest != ""; {
		m := tokenPattern.FindStringSubmatch(rest)
		if m == nil || len(p.tokens) == longest {
			return nil, fmt.Errorf("cannot read the expression at %.20q", strings.TrimSpace(rest))
		}
		token := m[1]
		if synonym, ok := synonyms[strings.ToLower(token)]; ok {
			token = synonym
		}
		p.tokens, rest = append(p.tokens, token), rest[len(m[0]):]
	}
	e := p.binary(0)
	if len(p.tokens) > 0 {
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

func (p *parser) binary(level int) expression {
	if level == len(levels) {
		return p.unary()
	}
	e := p.binary(level + 1)
	for operator := p.accept(levels[level]...); operator != ""; operator = p.accept(levels[level]...) {
		e = combine(operator, e, p.binary(level+1))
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
			return combine("==", constant(integerValue(0)), p.binary(2))
		}
		return combine("==", constant(integerValue(0)), p.unary())
	case "*":
		return then(p.unary(), value.dereference)
	case "&":
		return then(p.unary(), value.addressOf)
	}
	return p.postfix(p.primary())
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
			e = then(e, func(v value) (value, error) { return v.member(name) })
		case p.accept(open) != "":
			e = then(e, p.subscripts(shut))
		case p.peek() == "(" && p.err == nil:
			p.err, p.tokens = errors.New("functions cannot be called"), nil
		default:
			return e
		}
	}
}

// subscripts reads a list like "i, 2:5, :" and returns what applies it.
func (p *parser) subscripts(shut string) func(value) (value, error) {
	type written struct {
		ends    [2]expression
		isRange bool
	}
	var list []written
	for more := true; more; more = p.accept(",") != "" {
		var w written
		if p.peek() != ":" {
			w.ends[0] = p.binary(0)
		}
		w.isRange = p.accept(":") != ""
		if w.isRange && p.peek() != "," && p.peek() != shut {
			w.ends[1] = p.binary(0)
		}
		list = append(list, w)
	}
	p.expect(shut)
	return func(v value) (value, error) {
		var subscripts []subscript
		for _, w := range list {
			var ends [2]*int64
			for i, end := range w.ends {
				if end == nil {
					continue
				}
				bound, err := end()
				ends[i] = new(int64)
				if err == nil {
					*ends[i], err = bound.integer()
				}
				if err != nil {
					return value{}, err
				}
			}
			subscripts = append(subscripts, subscript{ends[0], ends[1], w.isRange})
		}
		return v.section(subscripts)
	}
}

func (p *parser) primary() expression {
	if p.accept("(") != "" {
		e := p.binary(0)
		p.expect(")")
		return e
	}
	token := p.peek()
	var e expression
	if n, err := strconv.ParseInt(token, 0, 64); err == nil {
		e = constant(integerValue(n))
	} else if token == "true" || token == "false" {
		e = constant(booleanValue(token == "true"))
	} else if namePattern.MatchString(token) && token != ":" {
		e = func() (value, error) { return p.scope.lookup(token) }
	} else if x, err := strconv.ParseFloat(strings.ReplaceAll(strings.ToLower(token), "d", "e"), 64); err == nil {
		e = constant(floatValue(x))
	} else if len(token) == 3 && token[0] == '\'' {
		e = constant(integerValue(int64(token[1])))
	} else {
		p.fail("a name or a number")
		return nil
	}
	p.accept(token)
	return e
}
