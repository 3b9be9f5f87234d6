package layout

import (
	"debug/dwarf"
	"reflect"
	"strings"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// FromDWARF is the source that reads m's debug information. It fills each
// field of L that has a tag:
//
//	c:"TYPE.MEMBER.MEMBER"  the member's offset
//	c:"TYPE"                the type's size
//	c:"NEW|OLD"             the first of these that exists
//	c:"NAME|"               the same, or 0 if none does
//
// Then finish, unless nil, sets the rest.
func FromDWARF[L any](m msgq.Module, finish func(*L)) Source[L] {
	return Source[L]{Origin: DWARF, Learn: func(l *L) {
		data := m.DWARF()
		if data == nil {
			procmem.Fail("the file has no debug information")
		}
		types := typeIndex{data: data, reader: data.Reader(), byName: map[string]dwarf.Offset{}}
		fields := reflect.ValueOf(l).Elem()
		for i := range fields.NumField() {
			if names, ok := fields.Type().Field(i).Tag.Lookup("c"); ok {
				fields.Field(i).SetUint(types.resolve(names))
			}
		}
		if finish != nil {
			finish(l)
		}
	}}
}

// typeIndex finds structures by name, reading no further than it has to.
type typeIndex struct {
	data   *dwarf.Data
	reader *dwarf.Reader
	byName map[string]dwarf.Offset
}

func (x *typeIndex) resolve(names string) uint64 {
	for name := range strings.SplitSeq(names, "|") {
		if name == "" {
			return 0
		}
		typeName, path, isMember := strings.Cut(name, ".")
		t := x.find(typeName)
		if t == nil {
			continue
		}
		if !isMember {
			return uint64(t.Size())
		}
		if offset, ok := memberOffset(t, strings.Split(path, ".")); ok {
			return uint64(offset)
		}
	}
	procmem.Fail("the debug information lacks %s", names)
	return 0
}

// find returns the structure with the given tag or typedef name, or nil.
func (x *typeIndex) find(name string) dwarf.Type {
	for x.byName[name] == 0 {
		entry, err := x.reader.Next()
		if err != nil || entry == nil {
			return nil
		}
		if entry.Tag == dwarf.TagStructType && entry.Children || entry.Tag == dwarf.TagTypedef && x.isComplete(entry) {
			if tag, ok := entry.Val(dwarf.AttrName).(string); ok && x.byName[tag] == 0 {
				x.byName[tag] = entry.Offset
			}
		}
		if entry.Tag != dwarf.TagCompileUnit && entry.Tag != dwarf.TagPartialUnit {
			x.reader.SkipChildren()
		}
	}
	t, err := x.data.Type(x.byName[name])
	if err != nil {
		return nil
	}
	return t
}

// isComplete reports whether a typedef stands for a structure whose members are given.
func (x *typeIndex) isComplete(typedef *dwarf.Entry) bool {
	target, ok := typedef.Val(dwarf.AttrType).(dwarf.Offset)
	if !ok {
		return false
	}
	reader := x.data.Reader()
	reader.Seek(target)
	entry, err := reader.Next()
	return err == nil && entry != nil && entry.Tag == dwarf.TagStructType && entry.Children
}

// memberOffset follows a path of members, looking into anonymous ones as C does.
func memberOffset(t dwarf.Type, path []string) (int64, bool) {
	if len(path) == 0 {
		return 0, true
	}
	switch t := t.(type) {
	case *dwarf.TypedefType:
		return memberOffset(t.Type, path)
	case *dwarf.QualType:
		return memberOffset(t.Type, path)
	case *dwarf.StructType:
		for _, field := range t.Field {
			rest := path
			if field.Name == path[0] {
				rest = path[1:]
			} else if field.Name != "" {
				continue
			}
			if offset, ok := memberOffset(field.Type, rest); ok {
				return field.ByteOffset + offset, true
			}
		}
	}
	return 0, false
}
