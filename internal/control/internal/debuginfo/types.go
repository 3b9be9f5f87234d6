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
	pointer := &dwarf.Entry{Tag: dwarf.TagPointerType}
	if target != nil {
		offset := dwarf.Offset(math.MaxUint32 - len(m.trees)) // beyond the real ones
		m.trees[offset], pointer.Field = target, []dwarf.Field{{Attr: dwarf.AttrType, Val: offset}}
	}
	return godwarf.EntryToTree(pointer)
}
