package eval

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

var examineForm = regexp.MustCompile(`^(?:/(\d*)([a-z]*)\s+)?([^/].*)$`)

// examine shows memory as gdb's x does, for a text like "/8gf p".
func (s *Scope) examine(text string) ([]control.Value, error) {
	const most = 4096
	form := errors.New("the form is x/NFS EXPR: a count up to 4096; a format x, d, u, f, c or s; and a size b, h, w or g, as in x/8fg p")
	m := examineForm.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return nil, form
	}
	count, err := strconv.ParseInt(cmp.Or(m[1], "1"), 10, 64)
	format, size := 'x', int64(0)
	for _, letter := range m[2] {
		if i := strings.IndexRune("bhwg", letter); i >= 0 {
			size = 1 << i
		} else {
			format = letter
		}
	}
	encoding, known := map[rune]int64{'x': encodedUnsigned, 'u': encodedUnsigned, 'd': encodedSigned, 'f': encodedFloat, 'c': encodedChar, 's': encodedChar}[format]
	size = cmp.Or(size, map[rune]int64{'f': 8, 'c': 1, 's': 1}[format], 4)
	if err != nil || count < 1 || count > most || !known || (format == 'f' && size < 4) || (encoding == encodedChar && size > 1) {
		return nil, form
	}
	address, err := s.addressIn(m[3])
	if err != nil {
		return nil, err
	}
	scope := &Scope{Memory: s.Memory}
	first, _ := scope.valueOf(debuginfo.BaseType("a char or a number", encoding, size), address, nil) // a base type is not read
	var lines []string
	for perLine := min(8, 16/size); count > 0; count -= perLine {
		var texts []string
		at := first.address
		if format == 's' {
			whole, _, _ := first.upToZero(longestString) // cString says what is wrong
			texts, perLine, first.address = []string{cString(first, longestString)}, 1, at+uint64(len(whole))+1
		}
		for i := int64(0); format != 's' && i < min(perLine, count); i, first.address = i+1, first.address+uint64(size) {
			shown, err := (&printer{budget: 1, hex: format == 'x'}).text(first)
			if err != nil {
				return []control.Value{{Name: text, Text: strings.Join(lines, "\n")}}, err
			}
			if format == 'x' {
				shown = fmt.Sprintf("0x%0*s", 2*size, strings.TrimPrefix(shown, "0x"))
			}
			texts = append(texts, shown)
		}
		lines = append(lines, fmt.Sprintf("%#x:  %s", at, strings.Join(texts, "  ")))
	}
	return []control.Value{{Name: text, Text: strings.Join(lines, "\n")}}, nil
}

// addressIn returns the address that a pointer or an integer holds, and that of anything else.
func (s *Scope) addressIn(expression string) (uint64, error) {
	v, err := s.evaluate(expression)
	if err == nil && v.isSmartPointer() {
		v, err = v.rawPointer()
	} else if err == nil && !v.isInteger() {
		v, err = then(v.contents, value.addressOf)()
	}
	if err != nil {
		return 0, err
	}
	address, err := v.integer()
	return uint64(address), err
}
