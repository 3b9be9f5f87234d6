package eval

import (
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

// The encodings of base types in DWARF.
const encodedBoolean, encodedComplex, encodedFloat, encodedSigned, encodedChar, encodedUnsigned, encodedByte = 2, 3, 4, 5, 6, 7, 8

var (
	qualifiers = []string{"const", "volatile", "struct", "class", "union", "enum"}
	baseWords  = []string{"void", "bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double"}
	typeTags   = []dwarf.Tag{dwarf.TagTypedef, dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType, dwarf.TagEnumerationType}
)

// writtenType is a type in a cast: a name or the words of a base type, and stars.
type writtenType struct {
	words []string
	stars int
}

// readType reads a type from the start of tokens, and returns how many it took.
// With plain set it is one name, which could also be a variable's.
func readType(tokens []string) (t writtenType, n int, plain bool) {
	for ; n < len(tokens); n++ {
		switch token := tokens[n]; {
		case slices.Contains(qualifiers, token):
		case token == "*" && t.words != nil:
			t.stars++
		case t.stars == 0 && (t.words == nil || slices.Contains(baseWords, token)) && namePattern.MatchString(token) && token != ":":
			t.words = append(t.words, token)
		default:
			return t, n, n == 1 && t.words != nil && !slices.Contains(baseWords, tokens[0])
		}
	}
	return t, n, false
}

// cast reads a cast and its operand, if one comes next; otherwise it returns nil.
func (p *parser) cast() expression {
	if len(p.tokens) < 4 || p.fortran {
		return nil
	}
	if p.accept("static_cast", "reinterpret_cast") != "" {
		p.expect("<")
		t, n, _ := readType(p.tokens)
		if t.words == nil {
			p.fail("a type")
			return constant(value{})
		}
		p.tokens = p.tokens[n:]
		p.expect(">")
		p.expect("(")
		operand := p.conditional()
		p.expect(")")
		return p.postfix(p.casting(t, operand))
	}
	t, n, plain := readType(p.tokens[1:])
	if p.peek() != "(" || t.words == nil || len(p.tokens) < n+3 || p.tokens[n+1] != ")" || (plain && !p.startsOperand(t.words[0], p.tokens[n+2])) {
		return nil
	}
	p.tokens = p.tokens[n+2:]
	return p.casting(t, p.unary())
}

// startsOperand reports whether the token after "(name)" makes that a cast.
func (p *parser) startsOperand(name, token string) bool {
	if !slices.Contains([]string{"-", "+", "*", "&"}, token) {
		return operandPattern.MatchString(token)
	}
	return p.namesType(name)
}

// namesType reports whether a name is a type's, and not a variable's.
func (p *parser) namesType(name string) bool {
	if p.scope == nil || slices.ContainsFunc(p.scope.locals(), func(e *debuginfo.Entry) bool { return debuginfo.Name(e) == name }) {
		return false
	}
	_, t := p.scope.findType(name)
	return t != nil
}

func (p *parser) casting(t writtenType, operand expression) expression {
	return then(operand, func(v value) (value, error) {
		zero, err := p.scope.zeroOf(t)
		if err != nil {
			return v, err
		}
		return zero.scope.convert(v, zero.declared)
	})
}

// zeroOf returns a value of a written type.
func (s *Scope) zeroOf(t writtenType) (value, error) {
	scope, to := s, baseType(t.words)
	if to == nil && t.words[0] != "void" {
		if scope, to = s.findType(t.words[0]); to == nil {
			return value{}, fmt.Errorf("there is no type %s here", t.words[0])
		}
	}
	for range t.stars {
		if scope.Unit == nil {
			return value{}, errors.New("Python has no pointers") //nolint:staticcheck // it is a name
		}
		to = scope.Unit.Module.PointerTo(to)
	}
	return scope.valueOf(to, 0, make([]byte, 16))
}

// baseType returns the type that words like "unsigned long" stand for, or nil.
func baseType(words []string) *debuginfo.Entry {
	has := func(word string) bool { return slices.Contains(words, word) }
	name, integer, char := strings.Join(words, " "), int64(encodedSigned), int64(encodedChar)
	if has("unsigned") {
		integer, char = encodedUnsigned, encodedByte
	}
	switch {
	case has("void") || !slices.Contains(baseWords, words[0]):
		return nil
	case has("bool"):
		return debuginfo.BaseType(name, encodedBoolean, 1)
	case has("float"):
		return debuginfo.BaseType(name, encodedFloat, 4)
	case has("double") && has("long"):
		return debuginfo.BaseType("long double", encodedFloat, 16)
	case has("double"):
		return debuginfo.BaseType(name, encodedFloat, 8)
	case has("char"):
		return debuginfo.BaseType(name, char, 1)
	case has("short"):
		return debuginfo.BaseType(name, integer, 2)
	case has("long"):
		return debuginfo.BaseType(name, integer, 8)
	}
	return debuginfo.BaseType(name, integer, 4)
}

// findType returns one of the program's types, or nil, and the scope that it belongs to.
func (s *Scope) findType(name string) (owner *Scope, t *debuginfo.Entry) {
	for u := range s.units(name) {
		debuginfo.Walk(u.Tree(), "", func(e *debuginfo.Entry, prefix string) bool {
			if declaration, _ := e.Val(dwarf.AttrDeclaration).(bool); t == nil && !declaration && slices.Contains(typeTags, e.Tag) && u.Matches(name, prefix, debuginfo.Name(e)) {
				t = e
			}
			return t == nil && (!debuginfo.IsFunction(e) || u.Contains(e, s.PC))
		})
		switch {
		case t == nil:
		case u == s.Unit:
			return s, t
		default:
			return s.in(u), t
		}
	}
	return nil, nil
}

// convert returns a number or a pointer as another type of those.
func (s *Scope) convert(v value, to *debuginfo.Entry) (value, error) {
	result, err := s.valueOf(to, 0, make([]byte, 16))
	if err == nil && v.kind == array {
		v, err = v.addressOf()
	}
	if err != nil {
		return result, err
	}
	x, err := v.float()
	n := int64(x)
	if v.isInteger() {
		n, err = v.integer()
	}
	switch {
	case result.kind == floating && result.size == 4:
		n = int64(math.Float32bits(float32(x)))
	case result.kind == floating:
		n, result.size = int64(math.Float64bits(x)), 8 // longer ones are shown as doubles too
	case result.kind == boolean && x != 0:
		n = 1
	case !result.isInteger():
		return result, errors.New("a cast can only make a number or a pointer; cast to a pointer to that type instead")
	}
	result.data = binary.LittleEndian.AppendUint64(nil, uint64(n))
	return result, err
}
