package eval

import (
	"bytes"
	"debug/dwarf"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/control/internal/debuginfo"
)

// Shown is a value in words.
type Shown struct {
	Name, Type string
	// Text is the value, unless Error says why there is none.
	Text, Error string
	// Number is set for a finite number.
	Number *float64
}

// The most elements shown of what print is given, and of each local variable.
const printBudget, localBudget = 200, 16

// Show evaluates an expression.
func (s *Scope) Show(expression string) Shown {
	v, err := s.evaluate(expression)
	return show(expression, v, err, printBudget)
}

// Locals returns the frame's arguments and variables.
func (s *Scope) Locals() []Shown {
	var shown []Shown
	for _, e := range s.locals() {
		// gfortran marks assumed-shape arguments as its own, like its temporaries.
		artificial, _ := e.Val(dwarf.AttrArtificial).(bool)
		if name := debuginfo.Name(e); e.Tag != dwarf.TagConstant && (!artificial || (name[0] != '_' && !strings.Contains(name, "."))) {
			v, err := s.variable(e)
			shown = append(shown, show(name, v, err, localBudget))
		}
	}
	return shown
}

// Holds evaluates a condition.
func (s *Scope) Holds(condition string) (bool, error) {
	v, err := s.evaluate(condition)
	if err != nil {
		return false, err
	}
	return v.truth()
}

// Cell is a scalar in memory, which can be shown again after the program ran.
type Cell struct {
	Address uint64
	Size    int64
	value   value
}

// Cell evaluates an expression that names a scalar in memory.
func (s *Scope) Cell(expression string) (Cell, error) {
	v, err := s.evaluate(expression)
	if err == nil && (v.data != nil || (!v.isInteger() && v.kind != floating) || v.size > 8 || v.address%uint64(v.size) != 0) {
		err = errors.New("only a number or pointer in memory, of at most 8 bytes, can be watched; a variable in a register cannot")
	}
	return Cell{v.address, v.size, v}, err
}

// Text shows the cell's contents in the given memory.
func (c Cell) Text(memory io.ReaderAt) string {
	scope := *c.value.scope
	scope.Memory, c.value.scope = memory, &scope
	return (&printer{budget: 1}).nested(c.value, nil)
}

func show(name string, v value, err error, budget int) Shown {
	shown := Shown{Name: name}
	if err == nil {
		shown.Type = v.typeName()
		shown.Text, err = (&printer{budget: budget}).text(v)
	}
	if err != nil {
		shown.Error = err.Error()
	} else if x, err := v.float(); err == nil && (v.kind == signed || v.kind == unsigned || v.kind == floating) && !math.IsNaN(x) && !math.IsInf(x, 0) {
		shown.Number = &x
	}
	return shown
}

// printer writes values until it has shown so many scalars.
type printer struct{ budget int }

// nested writes a part of a value, or why it is missing.
func (p *printer) nested(v value, err error) string {
	var text string
	if err == nil {
		text, err = p.text(v)
	}
	if err != nil {
		p.budget--
		return "<" + err.Error() + ">"
	}
	return text
}

func (p *printer) text(v value) (string, error) {
	switch v.kind {
	case record:
		elements, err := v.unwrap()
		if err != nil || elements.kind == record {
			return p.record(v), nil //nolint:nilerr // its members then show what is wrong
		}
		return p.text(elements)
	case array:
		return p.array(v)
	}
	p.budget--
	switch v.kind {
	case fixedString:
		data, err := v.bytes(0, max(0, min(v.size, longestString)))
		return strconv.Quote(strings.TrimRight(string(data), " ")), err
	case floating:
		x, err := v.float()
		return formatFloat(x, v.size), err
	case complexNumber:
		return complexText(v)
	case opaque:
		return "", fmt.Errorf("a value of type %s cannot be shown", v.typeName())
	}
	return integerText(v)
}

const longestString = 200

func formatFloat(x float64, size int64) string {
	if size == 4 {
		return strconv.FormatFloat(x, 'g', -1, 32)
	}
	return strconv.FormatFloat(x, 'g', -1, 64)
}

func complexText(v value) (string, error) {
	data, err := v.bytes(0, v.size)
	if err != nil {
		return "", err
	}
	re, errRe := decodeFloat(data[:v.size/2], v.entry)
	im, errIm := decodeFloat(data[v.size/2:], v.entry)
	return "(" + formatFloat(re, v.size/2) + ", " + formatFloat(im, v.size/2) + ")", errors.Join(errRe, errIm)
}

func integerText(v value) (string, error) {
	n, err := v.integer()
	if err != nil {
		return "", err
	}
	switch v.kind {
	case unsigned:
		return strconv.FormatUint(uint64(n), 10), nil
	case boolean:
		return strconv.FormatBool(n != 0), nil
	case character:
		if n >= ' ' && n <= '~' {
			return fmt.Sprintf("%d %q", n, rune(n)), nil
		}
	case pointer:
		text := fmt.Sprintf("%#x", uint64(n))
		if first, err := v.dereference(); err == nil && first.kind == character {
			text += " " + cString(first, longestString)
		}
		return text, nil
	case enumeration:
		for _, e := range v.entry.Children {
			if constant, ok := e.Val(dwarf.AttrConstValue).(int64); ok && constant == n {
				return debuginfo.Name(e), nil
			}
		}
	}
	return strconv.FormatInt(n, 10), nil
}

// cString quotes the characters from first on, up to a zero or a limit.
func cString(first value, limit int64) string {
	var text bytes.Buffer
	for i := range limit {
		c, err := first.bytes(i, 1)
		if err != nil && i == 0 {
			return "<" + err.Error() + ">"
		} else if err != nil || c[0] == 0 {
			return strconv.Quote(text.String())
		}
		text.Write(c)
	}
	if limit == longestString {
		return strconv.Quote(text.String()) + "..."
	}
	return strconv.Quote(text.String())
}

func (p *printer) record(v value) string {
	var parts []string
	for _, e := range v.entry.Children {
		if !isField(e) {
			continue
		}
		if p.budget <= 0 {
			parts = append(parts, "...")
			break
		}
		if text := p.nested(v.field(e)); debuginfo.Name(e) != "" {
			parts = append(parts, debuginfo.Name(e)+" = "+text)
		} else if text != "{}" {
			parts = append(parts, text)
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// array writes the elements in the order in which they lie in memory.
func (p *printer) array(v value) (string, error) {
	outer, inner := v.dimensions[0], v.dimensions[1:]
	if last := len(v.dimensions) - 1; v.fortran() {
		outer, inner = v.dimensions[last], v.dimensions[:last]
	}
	if outer.count < 0 {
		return "", errors.New("the array's size is unknown; give a range of subscripts")
	}
	if first, err := v.slice(0, inner); err == nil && first.kind == character && debuginfo.Name(first.entry) == "char" {
		p.budget--
		return cString(first, min(outer.count, longestString)), nil
	}
	var parts []string
	for i := range outer.count {
		if p.budget <= 0 || i >= printBudget {
			parts = append(parts, fmt.Sprintf("... %d in all", outer.count))
			break
		}
		parts = append(parts, p.nested(v.slice(i*outer.stride, inner)))
	}
	return "{" + strings.Join(parts, ", ") + "}", nil
}
