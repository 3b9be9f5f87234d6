package eval

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

// parts are the members or elements of a value, read when they are asked for.
type parts struct {
	count int64
	at    func(i int64) (name string, part value, err error)
	// indexed is set if their names are only their places; keyed, if they are keys.
	indexed, keyed bool
}

// sequence returns a container whose elements are known by their places.
func (v value) sequence(count int64, element func(i int64) (value, error)) value {
	v.kind, v.items = collection, &parts{count: count, indexed: true, at: func(i int64) (string, value, error) {
		part, err := element(i)
		return fmt.Sprintf("[%d]", i), part, err
	}}
	return v
}

// mapping returns a container whose elements are known by their keys.
func (v value) mapping(count int64, entry func(i int64) (key, element value, err error)) value {
	v.kind, v.items = collection, &parts{count: count, keyed: true, at: func(i int64) (string, value, error) {
		key, part, err := entry(i)
		if errors.Is(err, errSecret) || v.scope.isSecretName(keyName(key, err)) {
			return keyName(key, nil), value{}, errSecret
		}
		return keyName(key, err), part, err
	}}
	return v
}

func keyName(key value, err error) string {
	return "[" + (&printer{budget: localBudget}).nested(key, err) + "]"
}

// named returns v as a value that is shown as some words.
func (v value) named(words string) value {
	v.kind, v.words = phrase, words
	return v
}

// parts returns those of a value that has been through contents.
func (v value) parts() parts {
	switch v.kind {
	case collection:
		return *v.items
	case record:
		fields := slices.DeleteFunc(slices.Clone(v.entry.Children), func(e *debuginfo.Entry) bool {
			return !isField(e) || strings.HasPrefix(debuginfo.Name(e), "_vptr")
		})
		return parts{count: int64(len(fields)), at: func(i int64) (string, value, error) {
			name := debuginfo.Name(fields[i])
			if v.scope.isSecretName(name) {
				return name, value{}, errSecret
			}
			part, err := v.field(fields[i])
			return name, part, err
		}}
	case array:
		return parts{count: v.length(), indexed: true, at: func(i int64) (string, value, error) {
			part, err := v.part(v.element, v.offsetOf(i))
			return v.subscriptsOf(i), part, err
		}}
	case pointer:
		if t := v.scope.bare(v.element); t != nil && t.Tag != dwarf.TagSubroutineType {
			if address, err := v.integer(); err == nil && address != 0 {
				return parts{count: 1, at: func(int64) (string, value, error) {
					target, err := v.dereference()
					return "*", target, err
				}}
			}
		}
	}
	return parts{}
}

// fastestFirst returns an array's dimensions in the order in which they vary.
func (v value) fastestFirst() []dimension {
	dimensions := slices.Clone(v.dimensions)
	if !v.fortran() {
		slices.Reverse(dimensions)
	}
	return dimensions
}

// length returns the number of an array's elements, or 0 if that is unknown.
func (v value) length() int64 {
	const most = 1 << 48
	n := int64(1)
	for _, d := range v.dimensions {
		if d.count <= 0 || d.count > most/n {
			return 0
		}
		n *= d.count
	}
	return n
}

// offsetOf returns where an array's i-th element is, in the language's order.
func (v value) offsetOf(i int64) (offset int64) {
	for k := range v.dimensions {
		d := v.dimensions[k]
		if !v.fortran() {
			d = v.dimensions[len(v.dimensions)-1-k]
		}
		offset, i = offset+i%d.count*d.stride, i/d.count
	}
	return offset
}

// subscriptsOf writes those of an array's i-th element.
func (v value) subscriptsOf(i int64) string {
	var subscripts []string
	for _, d := range v.fastestFirst() {
		subscripts, i = append(subscripts, strconv.FormatInt(d.lower+i%d.count, 10)), i/d.count
	}
	if v.fortran() {
		return "(" + strings.Join(subscripts, ",") + ")"
	}
	slices.Reverse(subscripts)
	return "[" + strings.Join(subscripts, "][") + "]"
}

// byKey returns the element of a map with a key.
func (v value) byKey(key value) (value, error) {
	wanted := keyName(key, nil)
	for i := range min(v.items.count, mostVisited) {
		if name, part, err := v.items.at(i); name == wanted || err != nil {
			return part, err
		}
	}
	return value{}, fmt.Errorf("the key %s was not found", wanted)
}

// follow goes down from a value by its parts' indexes.
func (v value) follow(path []int64) (value, error) {
	v, err := v.contents()
	for _, i := range path {
		if err != nil {
			break
		}
		if all := v.parts(); i < 0 || i >= all.count {
			err = fmt.Errorf("the value has no part %d", i)
		} else if _, v, err = all.at(i); err == nil {
			v, err = v.contents()
		}
	}
	return v, err
}
