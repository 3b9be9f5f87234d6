package eval

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
	"github.com/pdbg/pdbg/control/internal/locate"
)

var errNoMember = errors.New("there is no member")

// value is an object of the program, or the result of an expression.
type value struct {
	scope *Scope
	kind  kind
	size  int64
	// declared is the type as written and entry the bare one; both are nil
	// for a computed value.
	declared, entry *debuginfo.Entry
	// element is the type that a pointer points to or an array holds.
	element    *debuginfo.Entry
	dimensions []dimension
	// isSection is set for a range of an array, which in C is no address.
	isSection bool
	place
	// items are a collection's. If words is set, the value is shown as that; if
	// label is, its type is.
	items        *parts
	words, label string
	// attribute is set for an instance of a Python class.
	attribute func(name string) (value, error)
}

func stringValue(text string) value {
	return value{kind: fixedString, size: int64(len(text)), place: place{data: append([]byte{}, text...)}}
}

// asString returns an array of characters as a string, to be compared.
func (v value) asString() value {
	v.kind, v.size = fixedString, v.length()
	return v
}

func integerValue(n int64) value {
	return value{kind: signed, size: 8, place: place{data: binary.LittleEndian.AppendUint64(nil, uint64(n))}}
}

func floatValue(x float64) value {
	v := integerValue(int64(math.Float64bits(x)))
	v.kind = floating
	return v
}

func booleanValue(b bool) value {
	v := value{kind: boolean, size: 1, place: place{data: []byte{0}}}
	if b {
		v.data[0] = 1
	}
	return v
}

func (v value) fortran() bool { return v.scope != nil && v.scope.Unit.Fortran() }

// bytes returns n of the value's bytes, from an offset.
func (v value) bytes(offset, n int64) ([]byte, error) {
	if offset == 0 && n <= int64(len(v.data)) && v.lost == nil {
		return v.data[:n:n], nil
	}
	data := make([]byte, n)
	return data, v.read(data, offset)
}

// part returns the value of a type at an offset within v.
func (v value) part(t *debuginfo.Entry, offset int64) (value, error) {
	return v.scope.valueAt(t, v.from(offset))
}

// inMemory reports whether the value has an address in the process.
func (v value) inMemory() bool {
	return v.data == nil && v.scope != nil && !v.scope.computed && v.kind != collection && v.kind != phrase
}

func (v value) isInteger() bool {
	switch v.kind {
	case signed, unsigned, character, boolean, enumeration, pointer:
		return v.size > 0 && v.size <= 8
	}
	return false
}

func (v value) integer() (int64, error) {
	if !v.isInteger() {
		return 0, errors.New("an integer is needed here")
	}
	data, err := v.bytes(0, v.size)
	if err != nil {
		return 0, err
	}
	n := int64(widen(data))
	if shift := 64 - 8*v.size; v.isSigned() {
		n = n << shift >> shift
	}
	return n, nil
}

func (v value) isSigned() bool {
	if v.kind == enumeration {
		under := v.scope.bare(v.scope.follow(v.entry))
		return under == nil || under.Val(dwarf.AttrEncoding) == int64(encodedSigned) || under.Val(dwarf.AttrEncoding) == int64(encodedChar)
	}
	return v.kind == signed || (v.kind == character && !strings.Contains(debuginfo.Name(v.entry), "unsigned"))
}

func (v value) float() (float64, error) {
	if v.isInteger() {
		n, err := v.integer()
		if v.kind == unsigned {
			return float64(uint64(n)), err
		}
		return float64(n), err
	}
	if v.kind == complexNumber {
		return 0, errors.New("a real number is needed here; take abs, real or aimag first")
	} else if v.kind != floating {
		return 0, errors.New("a number is needed here")
	}
	data, err := v.bytes(0, v.size)
	if err != nil {
		return 0, err
	}
	return decodeFloat(data, v.entry)
}

func decodeFloat(data []byte, t *debuginfo.Entry) (float64, error) {
	switch len(data) {
	case 4:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(data))), nil
	case 8:
		return math.Float64frombits(binary.LittleEndian.Uint64(data)), nil
	case 16:
		// IEEE quadruple precision, or x87's 80 bits; shown as a double.
		low, high := binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint64(data[8:])
		head, mantissa := high>>48, 1<<63|high<<16>>1|low>>49
		if isExtended(t) {
			head, mantissa = high&0xffff, low
		}
		x := math.Ldexp(float64(mantissa), int(head&0x7fff)-16383-63)
		if head&0x7fff == 0x7fff && mantissa<<1 != 0 {
			x = math.NaN()
		}
		return math.Copysign(x, 0.5-float64(head>>15)), nil
	}
	return 0, fmt.Errorf("numbers of %d bytes cannot be shown", len(data))
}

// isExtended reports whether a type of 16 bytes is x87's, of 80 bits.
func isExtended(t *debuginfo.Entry) bool {
	name := debuginfo.Name(t)
	return runtime.GOARCH == "amd64" && (strings.Contains(name, "long double") || strings.Contains(name, "kind=10"))
}

// holder reports whether v is a smart pointer or an optional.
func (v value) holder() bool {
	return v.isSmartPointer() || (v.kind == record && v.template() == "optional" && v.view() != nil)
}

func (v value) truth() (bool, error) {
	if v.isWhole() {
		return false, errors.New("an array is neither true nor false; put any( ) or all( ) around it")
	}
	if v.holder() {
		held, err := v.view()(v)
		return held.words != noValue && held.words != noObject, err
	}
	x, err := v.float()
	return x != 0, err
}

func (v value) dereference() (value, error) {
	if v.kind == array {
		return v.index(v.dimensions[0].lower)
	}
	if v.holder() {
		held, err := v.view()(v)
		if err == nil && held.kind == phrase {
			err = errors.New("it is " + held.words)
		}
		return held, err
	}
	if v.kind != pointer {
		return value{}, errors.New("a pointer is needed here")
	}
	address, err := v.integer()
	if err != nil {
		return v.implicitTarget(err)
	}
	if address == 0 {
		return value{}, errors.New("the pointer is null")
	}
	target, err := v.scope.valueOf(v.element, uint64(address), nil)
	if err != nil {
		return target, err
	}
	return target.dynamic(), nil
}

// pointerTo returns a pointer to the element type of v, at an address.
func (v value) pointerTo(element *debuginfo.Entry, address uint64) value {
	p := integerValue(int64(address))
	p.scope, p.kind, p.element = v.scope, pointer, element
	return p
}

// field returns one of a record's members or base classes.
func (v value) field(e *debuginfo.Entry) (value, error) {
	t := v.scope.follow(e)
	offset, isConstant := e.Val(dwarf.AttrDataMemberLoc).(int64)
	if code, computed := e.Val(dwarf.AttrDataMemberLoc).([]byte); computed && !isConstant { // a virtual base
		address, err := locate.Number(frame{scope: v.scope}, code, v.address)
		if err != nil || v.data != nil {
			return value{}, errors.New("the virtual base cannot be read")
		}
		offset = int64(address - v.address)
	}
	bits, isBitField := e.Val(dwarf.AttrBitSize).(int64)
	if !isBitField {
		return v.part(t, offset)
	}
	first, ok := e.Val(dwarf.AttrDataBitOffset).(int64)
	if fromTop, old := e.Val(dwarf.AttrBitOffset).(int64); !ok && old {
		size, _ := e.Val(dwarf.AttrByteSize).(int64)
		first = 8*(offset+size) - fromTop - bits
	}
	holder := v
	holder.kind, holder.size, holder.place = unsigned, min(8, (first%8+bits+7)/8), v.from(first/8)
	raw, err := holder.integer()
	if err != nil {
		return value{}, err
	}
	raw <<= 64 - bits - first%8
	f, err := v.scope.valueOf(t, 0, integerValue(int64(uint64(raw)>>(64-bits))).data)
	if f.kind == signed {
		f.data = integerValue(raw >> (64 - bits)).data
	}
	return f, err
}

func isField(e *debuginfo.Entry) bool {
	static, _ := e.Val(dwarf.AttrDeclaration).(bool)
	return (e.Tag == dwarf.TagMember && !static) || e.Tag == dwarf.TagInheritance
}

// member returns a member of a record, or of one that v points to or holds.
func (v value) member(name string) (value, error) {
	switch {
	case v.attribute != nil:
		return v.attribute(name)
	case v.kind == pointer:
		return then(v.dereference, func(v value) (value, error) { return v.ownOrHeld(name) })()
	case v.kind == array && v.fortran() && slices.Contains([]string{"re", "im"}, strings.ToLower(name)) && v.scope.bare(v.element).Tag == dwarf.TagBaseType:
		return elemental(func(a []value) (value, error) { return a[0].member(name) }, v)
	case v.kind == array && (v.fortran() || v.isSection):
		return v.column(name)
	case v.kind == complexNumber && v.fortran() && (strings.EqualFold(name, "re") || strings.EqualFold(name, "im")):
		return v.half(strings.EqualFold(name, "im")), nil
	}
	return v.ownOrHeld(name)
}

func (v value) ownOrHeld(name string) (value, error) {
	member, err := v.ownMember(name)
	switch {
	case !errors.Is(err, errNoMember):
	case v.holder():
		return then(v.dereference, func(v value) (value, error) { return v.ownMember(name) })()
	case v.view() != nil && (v.fortran() || v.template() == "variant"):
		return then(v.contents, func(v value) (value, error) { return v.member(name) })()
	}
	return member, err
}

func (v value) ownMember(name string) (value, error) {
	if v.kind == record {
		for _, e := range v.entry.Children {
			if isField(e) && v.scope.Unit.Matches(name, "", debuginfo.Name(e)) {
				return v.field(e)
			}
		}
		for _, e := range v.entry.Children { // base classes and unnamed unions
			// In Fortran the parent type is a member, with the type's name.
			if !isField(e) || (debuginfo.Name(e) != "" && (!v.fortran() || v.scope.follow(e) == nil || debuginfo.Name(e) != debuginfo.Name(v.scope.follow(e)))) {
				continue
			}
			if inner, err := v.field(e); err == nil {
				if m, err := inner.ownMember(name); !errors.Is(err, errNoMember) {
					return m, err
				}
			}
		}
	}
	return value{}, fmt.Errorf("%w %s in %s", errNoMember, name, v.typeName())
}

// path follows members.
func (v value) path(names ...string) (value, error) {
	var err error
	for i := 0; i < len(names) && err == nil; i++ {
		v, err = v.member(names[i])
	}
	return v, err
}

// unwrap is contents, but takes a pointer for an array of unknown size.
func (v value) unwrap() (value, error) {
	v, err := v.contents()
	if err == nil && v.kind == pointer {
		return v.run(-1)
	}
	return v, err
}

// run returns the count elements that a pointer points to, as an array.
func (v value) run(count int64) (value, error) {
	address, err := v.integer()
	if err != nil {
		return value{}, err
	}
	first, err := v.scope.valueOf(v.element, uint64(address), nil)
	if err == nil && first.size <= 0 {
		err = errors.New("the size of what the pointer points to is unknown")
	}
	return value{scope: v.scope, kind: array, element: v.element, place: place{address: uint64(address)}, dimensions: []dimension{{0, count, first.size}}}, err
}

// subscript is one index of an array or, if isRange is set, a range of them.
type subscript struct {
	from, to, step *int64
	isRange        bool
}

func (v value) index(i int64) (value, error) { return v.section([]subscript{{from: &i}}) }

// section applies subscripts to an array's first dimensions. As in the
// language's own custom, a range includes its end in Fortran alone.
func (v value) section(subscripts []subscript) (value, error) {
	v, err := v.unwrap()
	if err != nil {
		return v, err
	}
	if first := subscripts[0]; v.kind == collection && len(subscripts) == 1 && !first.isRange {
		if *first.from < 0 && v.label != "" { // Python counts from the end
			return v.follow([]int64{v.items.count + *first.from})
		}
		return v.follow([]int64{*first.from})
	}
	if v.kind == fixedString && v.fortran() && len(subscripts) == 1 && subscripts[0].isRange {
		from, count, _, err := subscripts[0].within(dimension{1, v.size, 1}, v.scope)
		v.place, v.size = v.from(from-1), count
		return v, err
	}
	if v.kind != array || len(subscripts) > len(v.dimensions) || (v.fortran() && len(subscripts) < len(v.dimensions)) {
		return value{}, fmt.Errorf("%s does not take %d subscripts", cmp.Or(v.typeName(), "that"), len(subscripts))
	}
	var offset int64
	var kept []dimension
	for i, sub := range subscripts {
		d := v.dimensions[i]
		from, count, step, err := sub.within(d, v.scope)
		if err != nil {
			return value{}, fmt.Errorf("%w of %s", err, v.typeName())
		}
		offset += (from - d.lower) * d.stride
		if sub.isRange {
			kept = append(kept, dimension{d.lower, count, d.stride * step})
		}
	}
	v.isSection = kept != nil
	return v.slice(offset, append(kept, v.dimensions[len(subscripts):]...))
}

// within returns the elements of a dimension that a subscript selects.
func (sub subscript) within(d dimension, s *Scope) (from, count, step int64, err error) {
	given := func(n *int64, otherwise int64) int64 {
		if n == nil {
			return otherwise
		} else if *n < 0 && s.Python != nil {
			return d.count + *n
		}
		return *n
	}
	from, step = given(sub.from, d.lower), *cmp.Or(sub.step, new(int64(1)))
	last := given(sub.to, d.lower+d.count-1)
	if sub.to != nil && !s.Unit.Fortran() {
		last -= int64(cmp.Compare(step, 0))
	}
	if !sub.isRange {
		last = from
	}
	if step == 0 {
		return 0, 0, 0, errors.New("a stride is 0 in a section")
	}
	count = (last - from + step) / step
	outside := func(i int64) bool { return d.count >= 0 && (i < d.lower || i >= d.lower+d.count) }
	if count < 0 || (sub.isRange && sub.to == nil && d.count < 0) || (count > 0 && (outside(from) || outside(from+(count-1)*step))) {
		err = errors.New("a subscript is outside the bounds")
	}
	return from, count, step, err
}

// slice returns the array with some dimensions at an offset within v, or the
// element there if there are none.
func (v value) slice(offset int64, dimensions []dimension) (value, error) {
	if len(dimensions) == 0 {
		return v.part(v.element, offset)
	}
	v.place, v.dimensions = v.from(offset), dimensions
	return v, nil
}
