package eval

import (
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/control/internal/debuginfo"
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
	// The value is in data or, if that is nil, at address.
	address uint64
	data    []byte
}

func integerValue(n int64) value {
	return value{kind: signed, size: 8, data: binary.LittleEndian.AppendUint64(nil, uint64(n))}
}

func floatValue(x float64) value {
	v := integerValue(int64(math.Float64bits(x)))
	v.kind = floating
	return v
}

func booleanValue(b bool) value {
	v := value{kind: boolean, size: 1, data: []byte{0}}
	if b {
		v.data[0] = 1
	}
	return v
}

func (v value) fortran() bool { return v.scope != nil && v.scope.Unit.Fortran() }

// bytes returns n of the value's bytes, from an offset.
func (v value) bytes(offset, n int64) ([]byte, error) {
	if v.data != nil {
		if offset < 0 || offset+n > int64(len(v.data)) {
			return nil, errOptimizedOut
		}
		return v.data[offset : offset+n], nil
	}
	data := make([]byte, n)
	if _, err := v.scope.Memory.ReadAt(data, int64(v.address)+offset); err != nil {
		return nil, fmt.Errorf("cannot read address %#x", v.address+uint64(offset))
	}
	return data, nil
}

// part returns the value of a type at an offset within v.
func (v value) part(t *debuginfo.Entry, offset int64) (value, error) {
	if v.data == nil {
		return v.scope.valueOf(t, v.address+uint64(offset), nil)
	}
	if offset < 0 || offset >= int64(len(v.data)) {
		return value{}, errOptimizedOut
	}
	return v.scope.valueOf(t, 0, v.data[offset:])
}

func (v value) isInteger() bool {
	return slices.Contains([]kind{signed, unsigned, character, boolean, enumeration, pointer}, v.kind) && v.size > 0 && v.size <= 8
}

func (v value) integer() (int64, error) {
	if !v.isInteger() {
		return 0, errors.New("an integer is needed here")
	}
	data, err := v.bytes(0, v.size)
	if err != nil {
		return 0, err
	}
	n := int64(binary.LittleEndian.Uint64(append(slices.Clone(data), 0, 0, 0, 0, 0, 0, 0)))
	if shift := 64 - 8*v.size; v.kind == signed || v.kind == enumeration || (v.kind == character && !strings.Contains(debuginfo.Name(v.entry), "unsigned")) {
		n = n << shift >> shift
	}
	return n, nil
}

func (v value) float() (float64, error) {
	if v.isInteger() {
		n, err := v.integer()
		if v.kind == unsigned {
			return float64(uint64(n)), err
		}
		return float64(n), err
	}
	if v.kind != floating {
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
		if name := debuginfo.Name(t); x87 && (strings.Contains(name, "long double") || strings.Contains(name, "kind=10")) {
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

const x87 = runtime.GOARCH == "amd64"

func (v value) truth() (bool, error) {
	x, err := v.float()
	return x != 0, err
}

func (v value) dereference() (value, error) {
	if v.kind == array {
		return v.index(v.dimensions[0].lower)
	}
	if v.kind != pointer {
		return value{}, errors.New("a pointer is needed here")
	}
	address, err := v.integer()
	if err != nil {
		return value{}, err
	}
	if address == 0 {
		return value{}, errors.New("the pointer is null")
	}
	return v.scope.valueOf(v.element, uint64(address), nil)
}

// pointerTo returns a pointer to the element type of v, at an address.
func (v value) pointerTo(element *debuginfo.Entry, address uint64) value {
	p := integerValue(int64(address))
	p.scope, p.kind, p.element = v.scope, pointer, element
	return p
}

// field returns one of a record's members or base classes.
func (v value) field(e *debuginfo.Entry) (value, error) {
	t := v.scope.Unit.Module.Follow(e, dwarf.AttrType)
	offset, isConstant := e.Val(dwarf.AttrDataMemberLoc).(int64)
	if !isConstant && e.Val(dwarf.AttrDataMemberLoc) != nil {
		return value{}, errors.New("virtual bases cannot be read")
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
	holder.kind, holder.size, holder.address = unsigned, min(8, (first%8+bits+7)/8), v.address+uint64(first/8)
	if v.data != nil {
		holder.data = v.data[min(first/8, int64(len(v.data))):]
	}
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

// member returns a member of a record, or of one that v points to.
func (v value) member(name string) (value, error) {
	if v.kind == pointer {
		var err error
		v, err = v.dereference()
		if err != nil {
			return value{}, err
		}
	}
	if v.kind == record {
		for _, e := range v.entry.Children {
			if isField(e) && v.scope.Unit.Matches(name, "", debuginfo.Name(e)) {
				return v.field(e)
			}
		}
		for _, e := range v.entry.Children { // base classes and unnamed unions
			if !isField(e) || debuginfo.Name(e) != "" {
				continue
			}
			if inner, err := v.field(e); err == nil {
				if m, err := inner.member(name); !errors.Is(err, errNoMember) {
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

// unwrap returns the array that a pointer, or a vector, array or string of the
// GNU C++ library, stands for. Other values are returned as they are.
func (v value) unwrap() (value, error) {
	if v.kind == pointer {
		return v.run(-1)
	}
	if v.kind != record {
		return v, nil
	}
	if elements, err := v.member("_M_elems"); err == nil {
		return elements, nil
	}
	if start, err := v.path("_M_dataplus", "_M_p"); err == nil {
		length, _ := v.member("_M_string_length")
		n, err := length.integer()
		if err != nil {
			return v, err
		}
		return start.run(max(n, 0))
	}
	start, err := v.path("_M_impl", "_M_start")
	if err != nil || start.kind != pointer {
		return v, nil //nolint:nilerr // it is some other record
	}
	finish, _ := v.path("_M_impl", "_M_finish")
	end, err := finish.integer()
	if err != nil {
		return v, err
	}
	elements, err := start.run(0)
	if err == nil {
		elements.dimensions[0].count = max(0, (end-int64(elements.address))/elements.dimensions[0].stride)
	}
	return elements, err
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
	return value{scope: v.scope, kind: array, element: v.element, address: uint64(address), dimensions: []dimension{{0, count, first.size}}}, err
}

// subscript is one index of an array or, if isRange is set, a range of them.
type subscript struct {
	from, to *int64
	isRange  bool
}

func (v value) index(i int64) (value, error) { return v.section([]subscript{{from: &i}}) }

// section applies subscripts to an array's first dimensions. As in the
// language's own custom, a range includes its end in Fortran alone.
func (v value) section(subscripts []subscript) (value, error) {
	v, err := v.unwrap()
	if err != nil {
		return v, err
	}
	if v.kind != array || len(subscripts) > len(v.dimensions) || (v.fortran() && len(subscripts) < len(v.dimensions)) {
		return value{}, fmt.Errorf("%s does not take %d subscripts", v.typeName(), len(subscripts))
	}
	var offset int64
	var kept []dimension
	for i, sub := range subscripts {
		d := v.dimensions[i]
		from, end := d.lower, d.lower+d.count
		if sub.from != nil {
			from = *sub.from
		}
		switch {
		case !sub.isRange:
			end = from + 1
		case sub.to != nil && v.fortran():
			end = *sub.to + 1
		case sub.to != nil:
			end = *sub.to
		}
		if end < from || (d.count >= 0 && (from < d.lower || end > d.lower+d.count)) {
			return value{}, fmt.Errorf("a subscript is outside the bounds of %s", v.typeName())
		}
		offset += (from - d.lower) * d.stride
		if sub.isRange {
			kept = append(kept, dimension{d.lower, end - from, d.stride})
		}
	}
	return v.slice(offset, append(kept, v.dimensions[len(subscripts):]...))
}

// slice returns the array with some dimensions at an offset within v, or the
// element there if there are none.
func (v value) slice(offset int64, dimensions []dimension) (value, error) {
	if len(dimensions) == 0 {
		return v.part(v.element, offset)
	}
	v.address += uint64(offset)
	if v.data != nil {
		v.data = v.data[max(0, min(offset, int64(len(v.data)))):]
	}
	v.dimensions = dimensions
	return v, nil
}
