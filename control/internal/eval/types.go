package eval

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
	"github.com/pdbg/pdbg/control/internal/locate"
)

type kind int

const (
	opaque kind = iota
	signed
	unsigned
	character
	boolean
	floating
	complexNumber
	enumeration
	pointer
	record
	array
	fixedString
	// A collection has items, and a phrase is only words.
	collection
	phrase
)

// dimension is one of an array's. A count below 0 is unknown.
type dimension struct{ lower, count, stride int64 }

var encodings = map[int64]kind{2: boolean, 3: complexNumber, 4: floating, 5: signed, 6: character, 7: unsigned, 8: character, 16: unsigned}

var wrappers = []dwarf.Tag{dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType}

// follow returns an entry's type.
func (s *Scope) follow(e *debuginfo.Entry) *debuginfo.Entry {
	return s.Unit.Module.Follow(e, dwarf.AttrType)
}

// bare returns a type without its typedefs and qualifiers; nil is void.
func (s *Scope) bare(t *debuginfo.Entry) *debuginfo.Entry {
	for range 64 {
		if t == nil || !slices.Contains(wrappers, t.Tag) {
			return t
		}
		t = s.follow(t)
	}
	return nil
}

// valueOf returns the value of a type that lies at an address or, if data is
// not nil, in those bytes.
func (s *Scope) valueOf(declared *debuginfo.Entry, address uint64, data []byte) (value, error) {
	return s.valueAt(declared, place{address: address, data: data})
}

func (s *Scope) valueAt(declared *debuginfo.Entry, at place) (value, error) {
	t := s.bare(declared)
	v := value{scope: s, declared: declared, entry: t, place: at}
	if t == nil {
		return v, nil
	}
	v.size, _ = t.Val(dwarf.AttrByteSize).(int64)
	switch t.Tag {
	case dwarf.TagBaseType:
		encoding, _ := t.Val(dwarf.AttrEncoding).(int64)
		v.kind = encodings[encoding]
		if v.kind == character && !strings.Contains(debuginfo.Name(t), "char") {
			v.kind = signed
		}
	case dwarf.TagEnumerationType:
		v.kind = enumeration
		if under := s.bare(s.follow(t)); v.size == 0 && under != nil {
			v.size, _ = under.Val(dwarf.AttrByteSize).(int64)
		}
	case dwarf.TagPointerType:
		v.kind, v.size, v.element = pointer, 8, s.follow(t)
		if s.Unit.Fortran() {
			return v.target()
		}
	case dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		v.kind, v.size, v.element = pointer, 8, s.follow(t)
		return v.dereference()
	case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType:
		v.kind = record
		// A class with virtual functions is described only in the unit of the first.
		if declaration, _ := t.Val(dwarf.AttrDeclaration).(bool); declaration && debuginfo.Name(t) != "" {
			if owner, whole := s.findType(debuginfo.Name(t)); whole != nil && whole.Tag != dwarf.TagTypedef {
				return owner.valueAt(whole, at)
			}
			if v.template() == "basic_string" {
				v.size = stringSizes[v.stringLibrary()]
			}
		}
	case dwarf.TagStringType:
		return s.fortranString(v)
	case dwarf.TagArrayType:
		return s.array(v)
	}
	return v, nil
}

// fortranString reads a string's length and its characters' place, from its descriptor if it has one.
func (s *Scope) fortranString(v value) (value, error) {
	descriptor := v
	length, present, err := s.number(v.entry, dwarf.AttrStringLength, &descriptor)
	if debuginfo.HasExpression(v.entry, dwarf.AttrStringLength) {
		length, err = s.stringLength(&descriptor)
	}
	v.kind = fixedString
	if present {
		v.size = length
	}
	if address, apart, errData := s.number(v.entry, dwarf.AttrDataLocation, &descriptor); apart {
		if v.place, err = (place{address: uint64(address)}), cmp.Or(errData, err); err == nil && address == 0 {
			err = errNotAllocated
		}
	}
	return v, err
}

// stringLength reads a length whose expression gives not the number, but its place.
func (s *Scope) stringLength(text *value) (int64, error) {
	f, code, err := s.expression(text.entry, dwarf.AttrStringLength, text)
	if err != nil {
		return 0, err
	}
	pieces, err := locate.Run(f, code)
	if err != nil {
		return 0, err
	}
	size, _ := text.entry.Val(dwarf.AttrStringLengthByteSize).(int64)
	length := value{scope: s, kind: signed, size: cmp.Or(size, 8)}
	if length.place, err = assemble(f, pieces); err != nil {
		return 0, err
	}
	return length.integer()
}

// array reads an array's bounds, from its descriptor if it has one.
func (s *Scope) array(v value) (value, error) {
	descriptor := new(v)
	for attr, absent := range map[dwarf.Attr]error{dwarf.AttrAllocated: errNotAllocated, dwarf.AttrAssociated: errNotAssociated} {
		if n, present, err := s.number(v.entry, attr, descriptor); err != nil {
			return v, err
		} else if present && n == 0 {
			return v, absent
		}
	}
	if address, present, err := s.number(v.entry, dwarf.AttrDataLocation, descriptor); err != nil {
		return v, err
	} else if present {
		v.place = place{address: uint64(address)}
	}
	v.kind, v.element = array, s.follow(v.entry)
	for _, sub := range v.entry.Children {
		if sub.Tag == dwarf.TagSubrangeType {
			d, err := s.dimension(sub, descriptor)
			if err != nil {
				return v, err
			}
			v.dimensions = append(v.dimensions, d)
		}
	}
	element, err := s.valueAt(v.element, v.place)
	if err != nil || len(v.dimensions) == 0 {
		return v, cmp.Or(err, locate.Unreadable("the array's rank is known only as the program runs"))
	}
	// Fortran's first index varies fastest, and C's last.
	v.size = element.size
	for i := 0; s.Unit.Fortran() && element.kind == record && i < len(element.entry.Children); i++ { // flang leaves the last padding out of a type's size
		if unit, _ := element.entry.Children[i].Val(dwarf.AttrAlignment).(int64); unit > 0 {
			v.size = (v.size + unit - 1) / unit * unit
		}
	}
	for i := range v.dimensions {
		d := &v.dimensions[len(v.dimensions)-1-i]
		if s.Unit.Fortran() {
			d = &v.dimensions[i]
		}
		d.stride = cmp.Or(d.stride, v.size)
		v.size *= max(d.count, 0)
	}
	return v, nil
}

func (s *Scope) dimension(sub *debuginfo.Entry, descriptor *value) (dimension, error) {
	lower, hasLower, errLower := s.number(sub, dwarf.AttrLowerBound, descriptor)
	upper, hasUpper, errUpper := s.number(sub, dwarf.AttrUpperBound, descriptor)
	count, hasCount, errCount := s.number(sub, dwarf.AttrCount, descriptor)
	stride, _, errStride := s.number(sub, dwarf.AttrStride, descriptor)
	if !hasLower && s.Unit.Fortran() {
		lower = 1
	}
	d := dimension{lower, -1, stride}
	if hasCount && errCount == nil {
		d.count = count
	} else if hasUpper && errUpper == nil {
		d.count = max(0, upper-lower+1)
	}
	return d, cmp.Or(errLower, errStride)
}

// typeName writes a type much as the source does.
func (s *Scope) typeName(t *debuginfo.Entry, depth int) string {
	if t == nil || depth > 16 {
		return "void"
	}
	inner := func() string { return s.typeName(s.follow(t), depth+1) }
	switch t.Tag {
	case dwarf.TagPointerType:
		return inner() + " *"
	case dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		return inner() + " &"
	case dwarf.TagConstType:
		return "const " + inner()
	case dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType:
		return inner()
	case dwarf.TagArrayType:
		bounds := ""
		for _, sub := range t.Children {
			if upper, fixed := sub.Val(dwarf.AttrUpperBound).(int64); fixed && !s.Unit.Fortran() {
				bounds += fmt.Sprintf("[%d]", upper+1)
			} else if count, fixed := sub.Val(dwarf.AttrCount).(int64); fixed && !s.Unit.Fortran() {
				bounds += fmt.Sprintf("[%d]", count)
			} else {
				bounds += "[]"
			}
		}
		return inner() + bounds
	case dwarf.TagStringType:
		return "character"
	case dwarf.TagSubroutineType:
		return "function"
	}
	return cmp.Or(debuginfo.Name(t), "(unnamed)")
}

func (v value) typeName() string {
	switch {
	case v.label != "":
		return v.label
	case v.kind == array:
		var bounds []string
		for _, d := range v.dimensions {
			switch {
			case d.count < 0:
				bounds = append(bounds, "*")
			case v.fortran() && d.lower != 1:
				bounds = append(bounds, fmt.Sprintf("%d:%d", d.lower, d.lower+d.count-1))
			default:
				bounds = append(bounds, fmt.Sprint(d.count))
			}
		}
		if v.fortran() {
			return v.scope.typeName(v.element, 0) + " (" + strings.Join(bounds, ",") + ")"
		}
		return v.scope.typeName(v.element, 0) + "[" + strings.Join(bounds, "][") + "]"
	case v.declared != nil:
		return v.scope.typeName(v.declared, 0)
	case v.kind == pointer:
		return v.scope.typeName(v.element, 0) + " *"
	}
	return ""
}
