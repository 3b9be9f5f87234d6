package debuginfo

import (
	"bytes"
	"debug/elf"
	"encoding/binary"

	"github.com/pdbg/pdbg/attach"
)

// SymbolAt returns the name of the function or object that starts at an address, or "".
func SymbolAt(m *attach.Module, address uint64) string {
	const valueAt, sizeAt = 8, 16
	le := binary.LittleEndian
	for _, sections := range [][2]string{{".dynsym", ".dynstr"}, {".symtab", ".strtab"}} {
		names, _ := m.Section(sections[1])
		for table, _ := m.Section(sections[0]); len(table) >= elf.Sym64Size; table = table[elf.Sym64Size:] {
			if at := int(le.Uint32(table)); le.Uint64(table[valueAt:]) == address-m.Bias() && le.Uint64(table[sizeAt:]) > 0 && at < len(names) {
				name, _, _ := bytes.Cut(names[at:], []byte{0})
				name, _, _ = bytes.Cut(name, []byte("@"))
				return string(name)
			}
		}
	}
	return ""
}
