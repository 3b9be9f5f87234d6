package elfx

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"
)

const symSize = 24

// Symbol is a function or variable that a file defines. Name is empty if
// none was found.
type Symbol struct {
	Name       string
	Addr, Size uint64
}

// symbolTable is searched in place: a look asks few questions, and indexing
// a large table would cost more than all of them.
type symbolTable struct{ entries, names []byte }

func (f *File) table(entries, names string) symbolTable {
	e, _ := f.Section(entries)
	n, _ := f.Section(names)
	return symbolTable{e, n}
}

func (f *File) tables() []symbolTable {
	full := f.table(".symtab", ".strtab")
	if full.entries == nil && f.debugFile() != nil {
		full = f.debugFile().table(".symtab", ".strtab")
	}
	return []symbolTable{f.table(".dynsym", ".dynstr"), full}
}

func (t symbolTable) symbol(entry []byte) Symbol {
	name, _, _ := strings.Cut(cString(t.names, le.Uint32(entry)), "@")
	return Symbol{name, le.Uint64(entry[8:]), le.Uint64(entry[16:])}
}

func defined(entry []byte) bool {
	return elf.SectionIndex(le.Uint16(entry[6:])) != elf.SHN_UNDEF && elf.ST_TYPE(entry[4]) != elf.STT_TLS
}

// Lookup finds a symbol by name, exported or not.
func (f *File) Lookup(name string) Symbol {
	return f.byName.get(name, func(name string) Symbol {
		if s := f.lookupExported(name); s.Name != "" {
			return s
		}
		return f.tables()[1].lookup(name)
	})
}

// lookupExported asks the hash table that the file has for the loader, if it has one.
func (f *File) lookupExported(name string) (found Symbol) {
	const headerSize = 16
	t := f.table(".dynsym", ".dynstr")
	table, _ := f.Section(".gnu.hash")
	if len(table) < headerSize {
		return t.lookup(name)
	}
	hash := uint32(5381)
	for _, c := range []byte(name) {
		hash = 33*hash + uint32(c)
	}
	// A filter follows the header, then each bucket's first symbol, and then each symbol's hash, whose lowest bit ends the bucket.
	count, first := le.Uint32(table), le.Uint32(table[4:])
	buckets := table[headerSize+8*uint64(le.Uint32(table[8:])):]
	hashes := buckets[4*uint64(count):]
	for i, more := uint64(le.Uint32(buckets[4*uint64(hash%count):])), true; more && i > 0 && i >= uint64(first); i++ {
		its := le.Uint32(hashes[4*(i-uint64(first)):])
		if e := t.entries[i*symSize:]; its|1 == hash|1 && defined(e) && cString(t.names, le.Uint32(e)) == name {
			found = t.symbol(e)
		}
		more = its&1 == 0
	}
	return found
}

func (t symbolTable) lookup(name string) Symbol {
	var offsets []uint32
	needle := append([]byte(name), 0)
	for from := 0; len(offsets) < 256; {
		i := bytes.Index(t.names[from:], needle)
		if i < 0 {
			break
		}
		offsets = append(offsets, uint32(from+i))
		from += i + 1
	}
	if offsets == nil {
		return Symbol{}
	}
	// Backwards, as global symbols follow the local ones.
	for end := len(t.entries) / symSize * symSize; end > 0; end -= symSize {
		if e := t.entries[end-symSize : end]; slices.Contains(offsets, le.Uint32(e)) && defined(e) {
			return t.symbol(e)
		}
	}
	return Symbol{}
}

// Function returns the function that covers an address. It never offers the
// nearest symbol instead: in a stripped file that is usually the wrong one.
func (f *File) Function(addr uint64) Symbol {
	return f.byAddr.get(addr, func(addr uint64) (best Symbol) {
		for _, t := range f.tables() {
			for e := t.entries; len(e) >= symSize; e = e[symSize:] {
				if addr-le.Uint64(e[8:]) >= le.Uint64(e[16:]) || !defined(e) {
					continue
				}
				if kind := elf.ST_TYPE(e[4]); kind != elf.STT_FUNC && kind != elf.STT_GNU_IFUNC {
					continue
				}
				if s := t.symbol(e); best.Name == "" || isPreferredAlias(s.Name, best.Name) {
					best = s
				}
			}
			if best.Name != "" {
				break
			}
		}
		return best
	})
}

// isPreferredAlias says which of two aliases a person would rather read.
func isPreferredAlias(a, b string) bool {
	underscores := func(s string) int { return len(s) - len(strings.TrimLeft(s, "_")) }
	if ua, ub := underscores(a), underscores(b); ua != ub {
		return ua < ub
	}
	return len(a) < len(b)
}

// readImports maps each slot of the global offset table to the name of the
// symbol that fills it.
func (f *File) readImports() map[uint64]string {
	const relaSize = 24
	slots := map[uint64]string{}
	t := f.table(".dynsym", ".dynstr")
	for _, name := range []string{".rela.plt", ".rela.dyn"} {
		relocations, _ := f.Section(name)
		for r := relocations; len(r) >= relaSize; r = r[relaSize:] {
			if i := uint64(le.Uint32(r[12:])); i != 0 && (i+1)*symSize <= uint64(len(t.entries)) {
				slots[le.Uint64(r)] = t.symbol(t.entries[i*symSize:]).Name
			}
		}
	}
	return slots
}
