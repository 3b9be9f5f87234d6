package eval

import (
	"bytes"
	"debug/dwarf"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

// printer writes values until it has shown so many scalars.
type printer struct {
	budget, depth int
	hex           bool
}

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
	v, err := v.contents()
	if err != nil {
		return "", err
	}
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.depth > deepest:
		p.budget--
		return "...", nil
	case v.kind == record && v.entry.Val(dwarf.AttrDeclaration) != nil && !v.fortran():
		return "", errUndescribed
	case v.kind == record, v.kind == collection:
		return p.parts(v.parts()), nil
	case v.kind == array:
		return p.array(v)
	}
	p.budget--
	if v.words != "" {
		return v.words, nil
	}
	if p.hex && v.isInteger() {
		n, err := v.integer()
		return fmt.Sprintf("%#x", uint64(n)<<(64-8*v.size)>>(64-8*v.size)), err
	}
	switch v.kind {
	case fixedString:
		data, err := v.bytes(0, max(0, min(v.size, longestString)))
		text := string(data)
		if v.fortran() {
			text = strings.TrimRight(text, " ")
		}
		quoted := strconv.Quote(v.scope.hideSecrets(text))
		if len(text) == longestString && v.size > longestString {
			quoted += "..."
		}
		return quoted, err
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
	z, err := v.complex()
	return "(" + formatFloat(real(z), v.size/2) + ", " + formatFloat(imag(z), v.size/2) + ")", err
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
		if first, ok := v.firstCharacter(); ok {
			text += " " + cString(first, longestString)
		} else if t := v.scope.bare(v.element); t != nil && t.Tag == dwarf.TagSubroutineType && v.scope.symbolAt(uint64(n)) != "" {
			text += " <" + v.scope.symbolAt(uint64(n)) + ">"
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

// firstCharacter returns what a pointer points to, if that is a character.
func (v value) firstCharacter() (value, bool) {
	if t := v.scope.bare(v.element); t == nil || t.Tag != dwarf.TagBaseType {
		return v, false
	}
	first, err := v.dereference()
	return first, err == nil && first.kind == character
}

// upToZero returns the characters from v on, and whether they end within a limit.
func (v value) upToZero(limit int64) (text string, ended bool, err error) {
	var all bytes.Buffer
	c := make([]byte, 1)
	for i := range limit {
		if err := v.read(c, i); err != nil || c[0] == 0 {
			return all.String(), true, err
		}
		all.Write(c)
	}
	return all.String(), false, nil
}

// cString quotes the characters from first on, up to a zero or a limit.
func cString(first value, limit int64) string {
	text, ended, err := first.upToZero(limit)
	text = first.scope.hideSecrets(text)
	if err != nil && text == "" {
		return "<" + err.Error() + ">"
	} else if !ended && limit == longestString {
		return strconv.Quote(text) + "..."
	}
	return strconv.Quote(text)
}

// parts writes a record or a container.
func (p *printer) parts(all parts) string {
	var texts []string
	for i := range all.count {
		if spent := p.budget <= 0 || i >= printBudget; spent && (all.indexed || all.keyed) {
			texts = append(texts, fmt.Sprintf("... %d in all", all.count))
			break
		} else if spent {
			texts = append(texts, "...")
			break
		}
		name, part, err := all.at(i)
		// One long member must leave room for the others.
		held := 0
		if !all.indexed && !all.keyed && i < all.count-1 {
			held = max(0, p.budget-localBudget)
		}
		p.budget -= held
		text := p.nested(part, err)
		p.budget += held
		if name != "" && !all.indexed {
			texts = append(texts, name+" = "+text)
		} else if text != "{}" || all.indexed {
			texts = append(texts, text)
		}
	}
	return "{" + strings.Join(texts, ", ") + "}"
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
