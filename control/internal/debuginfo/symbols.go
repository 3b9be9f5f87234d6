package debuginfo

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"iter"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/attach"
)

// symbol is one that has a size. Its address is the process's.
type symbol struct {
	name       []byte
	address    uint64
	isFunction bool
}

func symbols(m *attach.Module) iter.Seq[symbol] {
	const kindAt, valueAt, sizeAt = 4, 8, 16
	le := binary.LittleEndian
	return func(yield func(symbol) bool) {
		for _, sections := range [][2]string{{".dynsym", ".dynstr"}, {".symtab", ".strtab"}} {
			names, _ := m.Section(sections[1])
			for table, _ := m.Section(sections[0]); len(table) >= elf.Sym64Size; table = table[elf.Sym64Size:] {
				if at := int(le.Uint32(table)); le.Uint64(table[sizeAt:]) > 0 && at < len(names) {
					name, _, _ := bytes.Cut(names[at:], []byte{0})
					name, _, _ = bytes.Cut(name, []byte("@"))
					if !yield(symbol{name, le.Uint64(table[valueAt:]) + m.Bias(), elf.ST_TYPE(table[kindAt]) == elf.STT_FUNC}) {
						return
					}
				}
			}
		}
	}
}

// SymbolAt returns the name of the function or object that starts at an address, or "".
func SymbolAt(m *attach.Module, address uint64) string {
	for s := range symbols(m) {
		if s.address == address {
			return string(s.name)
		}
	}
	return ""
}

// FunctionsNamed returns the functions in a module's symbol tables that a stack shows by a name, or
// by that with namespaces or a module before it. The compiler's copies of a function count, but not its parts.
func FunctionsNamed(m *attach.Module, given string) (addresses []uint64) {
	given = withoutArguments(given)
	stem := []byte(strings.TrimPrefix(strings.ToLower(given[strings.LastIndexByte(given, ':')+1:]), "~"))
	if bytes.HasPrefix(stem, []byte("operator")) { // its symbol spells that otherwise
		stem = nil
	}
	for s := range symbols(m) {
		if !s.isFunction || !bytes.Contains(bytes.ToLower(s.name), stem) || bytes.Contains(s.name, []byte(".cold")) || bytes.Contains(s.name, []byte(".part.")) {
			continue
		}
		shown, wanted := withoutArguments((&attach.Frame{PC: s.address, Module: m}).Describe(false)[0].Function), given
		if !bytes.HasPrefix(s.name, []byte("_Z")) && (strings.Contains(shown, "::") || strings.HasSuffix(shown, "_")) { // Fortran
			shown, wanted = strings.ToLower(strings.TrimSuffix(shown, "_")), strings.ToLower(strings.TrimSuffix(wanted, "_"))
		}
		if (strings.HasSuffix("::"+shown, "::"+wanted) || string(s.name) == given) && !slices.Contains(addresses, s.address) {
			addresses = append(addresses, s.address)
		}
	}
	return addresses
}

// withoutArguments leaves out those of templates.
func withoutArguments(name string) string {
	var kept []byte
	depth := 0
	for _, c := range []byte(name) {
		switch {
		case c == '<' && !bytes.HasSuffix(bytes.TrimRight(kept, "<"), []byte("operator")):
			depth++
		case c == '>' && depth > 0:
			depth--
		case depth == 0:
			kept = append(kept, c)
		}
	}
	return string(kept)
}
