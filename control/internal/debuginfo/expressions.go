package debuginfo

import (
	"debug/dwarf"
	"encoding/binary"
	"errors"

	"github.com/go-delve/delve/pkg/dwarf/godwarf"
	"github.com/go-delve/delve/pkg/dwarf/loclist"
)

var errDamagedList = errors.New("its list of locations is missing or damaged")

// HasExpression reports whether an attribute holds a DWARF expression, or a list of them.
func HasExpression(e *Entry, attr dwarf.Attr) bool {
	field := e.AttrField(attr)
	return field != nil && (field.Class == dwarf.ClassExprLoc || field.Class == dwarf.ClassBlock || field.Class == dwarf.ClassLocListPtr || field.Class == dwarf.ClassLocList)
}

// Expression returns the DWARF expression that an attribute holds for an
// address; nil if it has none there.
func (u *Unit) Expression(e *Entry, attr dwarf.Attr, pc uint64) ([]byte, error) {
	switch value := e.Val(attr).(type) {
	case []byte:
		return value, nil
	case int64:
		return u.fromList(int(value), pc)
	case uint64: // an index, which package dwarf leaves to its callers
		table, _ := u.Module.Section(".debug_loclists")
		base, _ := u.head.Val(dwarf.AttrLoclistsBase).(int64)
		if at := uint64(base) + 4*value; at < uint64(max(0, len(table)-3)) {
			return u.fromList(int(base)+int(binary.LittleEndian.Uint32(table[at:])), pc)
		}
		return nil, errDamagedList
	}
	return nil, nil
}

func (u *Unit) fromList(offset int, pc uint64) ([]byte, error) {
	m := u.Module
	section := func(name string) []byte { data, _ := m.Section(name); return data }
	var reader loclist.Reader
	if lists := section(".debug_loclists"); lists != nil && u.version() >= 5 {
		reader = loclist.NewDwarf5Reader(lists)
	} else if lists := section(".debug_loc"); lists != nil {
		reader = loclist.NewDwarf2Reader(lists, 8)
	} else {
		return nil, errDamagedList
	}
	var addresses *godwarf.DebugAddr
	if base, ok := u.head.Val(dwarf.AttrAddrBase).(int64); ok {
		addresses = godwarf.ParseAddr(section(".debug_addr")).GetSubsection(uint64(base))
	}
	low, _ := u.head.Val(dwarf.AttrLowpc).(uint64)
	entry, err := reader.Find(offset, 0, low, pc-m.Bias(), addresses)
	if err != nil {
		return nil, errDamagedList
	} else if entry == nil {
		return nil, nil
	}
	return entry.Instr, nil
}

// Indexed returns an entry of the unit's part of .debug_addr.
func (u *Unit) Indexed(index uint64) (address uint64, found bool) {
	base, ok := u.head.Val(dwarf.AttrAddrBase).(int64)
	table, _ := u.Module.Section(".debug_addr")
	if !ok || base < 0 || base > int64(len(table)) || index >= uint64(len(table[base:])/8) {
		return 0, false
	}
	return binary.LittleEndian.Uint64(table[base:][8*index:]), true
}

// The sizes of a unit's header.
const header4, header5 = 11, 12

// Offset returns the offset in the file's debug information of one in the unit.
func (u *Unit) Offset(inUnit uint64) dwarf.Offset {
	if u.version() >= 5 {
		return u.head.Offset - header5 + dwarf.Offset(inUnit)
	}
	return u.head.Offset - header4 + dwarf.Offset(inUnit)
}

// version returns the unit's DWARF version, from the header before its entry.
func (u *Unit) version() int {
	const versionAt = 4
	info, _ := u.Module.Section(".debug_info")
	if at := int(u.head.Offset) - header5 + versionAt; at >= versionAt && at+2 <= len(info) && binary.LittleEndian.Uint16(info[at:]) == 5 {
		return 5
	}
	return 4
}
