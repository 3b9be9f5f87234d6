package debuginfo

import (
	"debug/dwarf"
	"math"

	"github.com/go-delve/delve/pkg/dwarf/godwarf"
)

// BaseType makes up a type that the debug information need not have.
func BaseType(name string, encoding, size int64) *Entry {
	return godwarf.EntryToTree(&dwarf.Entry{Tag: dwarf.TagBaseType, Field: []dwarf.Field{
		{Attr: dwarf.AttrName, Val: name}, {Attr: dwarf.AttrEncoding, Val: encoding}, {Attr: dwarf.AttrByteSize, Val: size},
	}})
}

// PointerTo makes up the type of a pointer; a nil target is void.
func (m *Module) PointerTo(target *Entry) *Entry {
	if known, ok := m.pointers.Load(target); ok {
		return known.(*Entry)
	}
	head := &dwarf.Entry{Tag: dwarf.TagPointerType}
	if target != nil {
		offset := dwarf.Offset(math.MaxUint32 - m.made.Add(1)) // beyond the real ones
		m.trees.Store(offset, target)
		head.Field = []dwarf.Field{{Attr: dwarf.AttrType, Val: offset}}
	}
	pointer := godwarf.EntryToTree(head)
	m.pointers.Store(target, pointer)
	return pointer
}
