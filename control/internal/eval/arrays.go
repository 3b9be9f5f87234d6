package eval

import (
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

// This file applies operators and functions to whole arrays. The result takes no
// memory: each element is worked out when it is read.

// computedTypes are those of the elements, in C's words and in Fortran's.
var computedTypes = map[kind][2]*debuginfo.Entry{
	signed:        {debuginfo.BaseType("long", encodedSigned, 8), debuginfo.BaseType("integer(kind=8)", encodedSigned, 8)},
	unsigned:      {debuginfo.BaseType("unsigned long", encodedUnsigned, 8), debuginfo.BaseType("unsigned(kind=8)", encodedUnsigned, 8)},
	boolean:       {debuginfo.BaseType("bool", encodedBoolean, 1), debuginfo.BaseType("logical(kind=1)", encodedBoolean, 1)},
	floating:      {debuginfo.BaseType("double", encodedFloat, 8), debuginfo.BaseType("real(kind=8)", encodedFloat, 8)},
	complexNumber: {debuginfo.BaseType("complex double", encodedComplex, 16), debuginfo.BaseType("complex(kind=8)", encodedComplex, 16)},
}

// elements is the memory of a computed array.
type elements struct {
	kind        kind
	size, count int64
	// produce yields the elements from one index up to another.
	produce func(from, to int64, yield func(value) error) error
}

func (e elements) ReadAt(into []byte, offset int64) (int, error) {
	from, to := offset/e.size, (offset+int64(len(into))+e.size-1)/e.size
	if offset < 0 || to > e.count {
		return 0, errors.New("a subscript is outside the bounds")
	}
	data := make([]byte, 0, (to-from)*e.size)
	err := e.produce(from, to, func(v value) (err error) {
		data, err = v.appendAs(e.kind, data)
		return err
	})
	if err != nil {
		return 0, err
	}
	return copy(into, data[offset%e.size:]), nil
}

func (v value) appendAs(k kind, data []byte) ([]byte, error) {
	le := binary.LittleEndian
	switch k {
	case complexNumber:
		z, err := v.complex()
		return le.AppendUint64(le.AppendUint64(data, math.Float64bits(real(z))), math.Float64bits(imag(z))), err
	case floating:
		x, err := v.float()
		return le.AppendUint64(data, math.Float64bits(x)), err
	case boolean:
		holds, err := v.truth()
		return append(data, booleanValue(holds).data...), err
	}
	n, err := v.integer()
	return le.AppendUint64(data, uint64(n)), err
}

// compute returns an array with some extents, whose elements are of the kind of a sample.
func (s *Scope) compute(extents []int64, sample value, produce func(from, to int64, yield func(value) error) error) value {
	e := elements{kind: sample.kind, count: 1, produce: produce}
	if _, known := computedTypes[e.kind]; !known {
		e.kind = signed
	}
	v, lower := value{kind: array, element: computedTypes[e.kind][0], isSection: true}, int64(0)
	order := slices.Backward(extents)
	if s.Unit.Fortran() {
		v.element, lower, order = computedTypes[e.kind][1], 1, slices.All(extents)
	}
	e.size, _ = v.element.Val(dwarf.AttrByteSize).(int64)
	v.dimensions = make([]dimension, len(extents))
	for i, extent := range order {
		v.dimensions[i] = dimension{lower, extent, e.size * e.count}
		e.count *= extent
	}
	v.scope, v.size = &Scope{Unit: s.Unit, Python: s.Python, Memory: e, computed: true}, e.size*e.count
	return v
}

// vectorOf returns an array of a few values.
func (s *Scope) vectorOf(values []value) value {
	var sample value
	for _, v := range values {
		if v.kind != sample.kind && sample.kind != complexNumber && (sample.kind != floating || v.kind == complexNumber) {
			sample = v
		}
	}
	return s.compute([]int64{int64(len(values))}, sample, func(from, to int64, yield func(value) error) (err error) {
		for i := from; i < to && err == nil; i++ {
			err = yield(values[i])
		}
		return err
	})
}

func (v value) extents() (extents []int64) {
	for _, d := range v.dimensions {
		extents = append(extents, d.count)
	}
	return extents
}

// operand is a value as an operator takes it: a number, or an array of them.
func (v value) operand() (value, error) {
	if v.kind != record || v.isSmartPointer() || v.view() == nil {
		return v, nil
	}
	held, err := v.contents()
	if held.kind == array && debuginfo.Name(held.scope.bare(held.element)) == "char" {
		return held.asString(), err
	}
	held.isSection = true
	return held, err
}

// isWhole reports whether a value is an array that operators take element by element. One of C's own is an address.
func (v value) isWhole() bool {
	return v.kind == array && (v.isSection || v.fortran() || v.scope.Python != nil)
}

// elementsOf returns an array as one of numbers, which may have none.
func (v value) elementsOf() (numbers, error) {
	if v.kind != array {
		return numbers{}, errors.New("an array is needed here; for a pointer give a range, as in p[0:100]")
	}
	if slices.ContainsFunc(v.dimensions, func(d dimension) bool { return d.count < 0 }) {
		return numbers{}, errors.New("the array's size is unknown; give a range of subscripts")
	}
	first, err := v.part(v.element, 0)
	if err == nil && first.kind == record && first.template() == "complex" {
		first, err = first.contents()
	}
	if err == nil && !first.isNumber() {
		err = fmt.Errorf("an array of numbers is needed here, and not %s", v.typeName())
	}
	return numbers{v, first}, err
}

func (v value) isNumber() bool {
	return ((v.isInteger() && v.kind != pointer) || v.kind == floating || v.kind == complexNumber) && v.size > 0 && v.size <= 32
}

// elementIn returns an element that has been read.
func (a numbers) elementIn(data []byte) value {
	e := a.first
	e.place = place{data: data[:e.size]}
	return e
}

// each visits some of the elements, in the language's order.
func (a numbers) each(from, to int64, visit func(value) error) error {
	return a.chunks(from, to, func(_ int64, data []byte) (err error) {
		for ; len(data) > 0 && err == nil; data = data[a.first.size:] {
			err = visit(a.elementIn(data))
		}
		return err
	})
}

// elemental applies a function of numbers to its arguments or, if some are arrays, to each of their elements.
func elemental(f func([]value) (value, error), arguments ...value) (value, error) {
	arrays, samples := map[int]numbers{}, slices.Clone(arguments)
	var shape value
	for i := range arguments {
		v, err := arguments[i].operand()
		if arguments[i], samples[i] = v, v; err != nil {
			return v, err
		} else if !v.isWhole() {
			continue
		}
		a, err := v.elementsOf()
		if err != nil {
			return v, err
		}
		if shape.kind == array && !slices.Equal(shape.extents(), v.extents()) {
			return v, fmt.Errorf("the shapes of the arrays differ: %v and %v", shape.extents(), v.extents())
		}
		one := make([]byte, a.first.size)
		one[0] = 1
		shape, arrays[i], samples[i] = v, a, a.elementIn(one)
	}
	sample, err := f(samples)
	if err != nil || len(arrays) == 0 {
		return sample, err
	}
	for i, v := range arguments { // a number is read only once
		if v.isNumber() && v.data == nil {
			if arguments[i].data, err = v.bytes(0, v.size); err != nil {
				return v, err
			}
		}
	}
	return shape.scope.compute(shape.extents(), sample, func(from, to int64, yield func(value) error) error {
		columns, row := make([][]byte, len(arguments)), slices.Clone(arguments)
		for i, a := range arrays {
			if err := a.chunks(from, to, func(_ int64, data []byte) error { columns[i] = append(columns[i], data...); return nil }); err != nil {
				return err
			}
			row[i] = a.first
		}
		for range to - from {
			for i, column := range columns {
				if column != nil {
					row[i].place, columns[i] = place{data: column[:row[i].size]}, column[row[i].size:]
				}
			}
			v, err := f(row)
			if err == nil {
				err = yield(v)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}), nil
}
