package eval

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

// The most elements shown of what print is given, and of each local variable;
// and the most children in one answer.
const printBudget, localBudget, mostChildren = 200, 16, 1000

// Answer carries out one of the requests about values.
func (s *Scope) Answer(request control.Request) ([]control.Value, error) {
	if s.Python != nil && request.Text == "" {
		if err := s.checkPython(); err != nil {
			return nil, err
		}
	}
	switch request.Op {
	case control.Locals:
		return children(s.variables(), 0, mostChildren, request), nil
	case control.Assign:
		return s.assign(request)
	case control.Describe:
		return s.describe(request.Text)
	case control.Examine:
		return s.examine(request.Text)
	case control.Complete:
		return s.complete(request.Text), nil
	}
	v, err := value{kind: collection, items: new(s.variables())}, error(nil)
	if request.Text != "" || request.Op == control.Print {
		v, err = s.evaluate(request.Text)
	}
	if err == nil && (request.Op != control.Print || request.Path != nil) {
		v, err = v.follow(request.Path)
	}
	if err != nil {
		return nil, err
	}
	switch request.Op {
	case control.Children:
		return children(v.parts(), request.From, request.Count, request), nil
	case control.Blocks:
		return blocks(v, request), nil
	case control.Save:
		return []control.Value{{Name: request.File, Children: v.length()}}, v.save(request.File)
	case control.Draw:
		a, err := v.reals()
		if err != nil {
			return nil, err
		}
		picture, err := a.picture(int64(request.Number), request.Count)
		return []control.Value{{Name: request.Text, Picture: picture}}, err
	}
	shown := show(request.Text, v, nil, printBudget, request)
	if shown.Error != "" {
		return nil, errors.New(shown.Error)
	}
	return []control.Value{shown}, nil
}

// variables returns the frame's arguments and variables.
func (s *Scope) variables() parts {
	if s.Python != nil {
		return s.pythonLocals()
	}
	entries := slices.DeleteFunc(s.locals(), func(e *debuginfo.Entry) bool {
		// gfortran marks assumed-shape arguments as its own, like its temporaries.
		artificial, _ := e.Val(dwarf.AttrArtificial).(bool)
		name := debuginfo.Name(e)
		return e.Tag == dwarf.TagConstant || (artificial && (name[0] == '_' || strings.Contains(name, ".")))
	})
	return parts{count: int64(len(entries)), at: func(i int64) (string, value, error) {
		name := debuginfo.Name(entries[i])
		if s.isSecretName(name) {
			return name, value{}, errSecret
		}
		v, err := s.variable(entries[i])
		return name, v, err
	}}
}

func children(all parts, from, count int64, request control.Request) (shown []control.Value) {
	for i := max(0, from); i < all.count && i-from < min(count, mostChildren); i++ {
		name, part, err := all.at(i)
		shown = append(shown, show(name, part, err, localBudget, request))
	}
	return shown
}

// blocks gives digests of runs of a value's parts. Each run's Children is its length.
func blocks(v value, request control.Request) (runs []control.Value) {
	from := max(0, request.From)
	to := from + max(0, min(request.Count, v.parts().count-from))
	d, length := newDigester(), (to-from)/int64(max(1, min(request.Number, mostChildren)))+1
	for ; from < to; from += length {
		if d.addParts(v, from, min(to, from+length), 0) != nil {
			d.words("unreadable")
		}
		runs = append(runs, control.Value{Digest: d.take(), Children: min(length, to-from)})
	}
	return runs
}

func show(name string, v value, err error, budget int, request control.Request) control.Value {
	shown := control.Value{Name: name}
	if err == nil {
		shown.Type = v.typeName()
		v, err = v.contents()
	}
	if err == nil {
		shown.Text, err = (&printer{budget: budget, hex: request.Hex}).text(v)
	}
	if err != nil {
		shown.Error = err.Error()
		return shown
	}
	if x, err := v.float(); err == nil && (v.kind == signed || v.kind == unsigned || v.kind == floating) && isFinite(x) {
		shown.Number = &x
	}
	all := v.parts()
	shown.Children, shown.Indexed = all.count, all.indexed
	if request.Brief {
		return shown
	}
	d := newDigester()
	if a, err := v.reals(); err == nil {
		d.tally = newTally(a)
	}
	d.add(v, nil, 0)
	shown.Digest, shown.Partial = d.take(), d.partial
	if d.tally != nil && d.tally.Count == all.count {
		shown.Statistics = d.tally.result()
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

// Comparable returns a short value that can be compared with another process's, or "". Of
// an address it says only whether it is null.
func (s *Scope) Comparable(expression string) string {
	const longest = 60
	v, err := s.evaluate(expression)
	if err == nil && v.kind == pointer {
		if holds, err := v.truth(); err == nil {
			return map[bool]string{true: "not null", false: "null"}[holds]
		}
	}
	text := show(expression, v, err, localBudget, control.Request{Brief: true}).Text
	if len(text) > longest || slices.ContainsFunc([]string{"0x", "...", "<"}, func(vague string) bool { return strings.Contains(text, vague) }) {
		return ""
	}
	return text
}

// Format returns a message with the value of each {expression} in it.
func (s *Scope) Format(message string) (text string) {
	for {
		before, rest, opened := strings.Cut(message, "{")
		expression, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return text + message
		}
		text, message = text+before+(&printer{budget: localBudget}).nested(s.evaluate(expression)), after
	}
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
	if err == nil && (!v.inMemory() || (!v.isInteger() && v.kind != floating) || v.size > 8 || v.address%uint64(v.size) != 0) {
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

// assign carries out "target = source", and returns the new value.
func (s *Scope) assign(request control.Request) ([]control.Value, error) {
	text, at := request.Text, -1
	for i := 1; i < len(text)-1 && at < 0; i++ {
		if text[i] == '=' && text[i+1] != '=' && !strings.ContainsRune("=!<>/", rune(text[i-1])) {
			at = i
		}
	}
	if at < 0 {
		return nil, errors.New("the form is: set var NAME = VALUE")
	}
	// With a path the target may be left out, as in Children.
	name := strings.TrimSpace(text[:at])
	target, err := value{kind: collection, items: new(s.variables())}, error(nil)
	if name != "" {
		target, err = s.evaluate(name)
	}
	if err == nil && request.Path != nil {
		target, err = target.follow(request.Path)
	}
	source, errSource := s.evaluate(text[at+1:])
	switch {
	case err != nil || errSource != nil:
		return nil, cmp.Or(err, errSource)
	case s.Write == nil:
		return nil, errors.New("a core file cannot be changed")
	case !target.inMemory() || target.size > 8 || (!target.isInteger() && target.kind != floating):
		return nil, errors.New("only a number or pointer in memory, of at most 8 bytes, can be set; a variable in a register, a bit field or a Python object cannot")
	}
	converted, err := target.scope.convert(source, target.entry)
	if err == nil {
		err = s.Write(target.address, converted.data[:target.size])
	}
	if err != nil {
		return nil, err
	}
	target.data = converted.data
	return []control.Value{show(name, target, nil, printBudget, request)}, nil
}

// describe spells out a type, or that of an expression.
func (s *Scope) describe(text string) ([]control.Value, error) {
	v, err := s.evaluate(text)
	if tokens, _ := tokenize(text); err != nil {
		if t, n, _ := readType(tokens); n == len(tokens) && t.words != nil {
			var notType error
			if v, notType = s.zeroOf(t); notType == nil {
				err = nil
			}
		}
	}
	if err != nil {
		return nil, err
	}
	words := cmp.Or(v.typeName(), map[kind]string{floating: "double", boolean: "bool"}[v.kind], "long")
	t := v.entry
	if v.kind == pointer || v.kind == array {
		t = v.scope.bare(v.element)
	} else if t != nil && t != v.declared && v.scope.typeName(t, 0) != words {
		words += " = " + v.scope.typeName(t, 0)
	}
	var members []string
	for i := 0; t != nil && i < len(t.Children); i++ {
		if e := t.Children[i]; e.Tag == dwarf.TagEnumerator {
			members = append(members, fmt.Sprint(debuginfo.Name(e), " = ", e.Val(dwarf.AttrConstValue)))
		} else if isField(e) && !strings.HasPrefix(debuginfo.Name(e), "_vptr") {
			members = append(members, v.scope.typeName(v.scope.follow(e), 0)+" "+cmp.Or(debuginfo.Name(e), "(base)"))
		}
	}
	if members != nil && v.view() == nil {
		words += " {\n    " + strings.Join(members, "\n    ") + "\n}"
	}
	return []control.Value{{Name: text, Text: words}}, nil
}

// complete lists the names with which the last word of an expression may end.
func (s *Scope) complete(text string) (names []control.Value) {
	before := strings.TrimRightFunc(text, isWordCharacter)
	var add func(all parts, depth int)
	add = func(all parts, depth int) {
		for i := range min(all.count, mostChildren) {
			if name, part, err := all.at(i); name == "" && err == nil && part.kind == record && depth < deepest {
				add(part.parts(), depth+1)
			} else if name != "" && strings.HasPrefix(name, text[len(before):]) {
				names = append(names, control.Value{Name: name})
			}
		}
	}
	members := func(expression string) {
		v, err := then(func() (value, error) { return s.evaluate(expression) }, value.contents)()
		if err == nil && v.kind == pointer {
			v, err = v.dereference()
		}
		if err == nil && v.kind == record {
			add(v.parts(), 0)
		}
	}
	for _, selector := range []string{".", "->", "%"} {
		if object, ok := strings.CutSuffix(before, selector); ok {
			members(object[strings.LastIndexAny(object, " +*/&!<=")+1:])
			return names
		}
	}
	add(s.variables(), 0)
	if s.Python == nil {
		if slices.ContainsFunc(s.locals(), func(e *debuginfo.Entry) bool { return debuginfo.Name(e) == "this" }) {
			members("this")
		}
		debuginfo.Walk(s.Unit.Tree(), "", func(e *debuginfo.Entry, _ string) bool {
			if name := debuginfo.Name(e); isVariable(e) && e.Val(dwarf.AttrLocation) != nil && strings.HasPrefix(name, text[len(before):]) {
				names = append(names, control.Value{Name: name})
			}
			return e.Tag == dwarf.TagModule
		})
	}
	return names
}

func isWordCharacter(r rune) bool {
	return r == '_' || (r >= '0' && r <= '9') || (r|0x20 >= 'a' && r|0x20 <= 'z')
}
