package elfx

import (
	"debug/elf"
	"errors"
	"io"
	"slices"
)

// maxImage bounds a module that is copied out of a process.
const maxImage = 1 << 30

// withoutSections returns the start of a file with no section table in its
// header: a process does not load that table.
func withoutSections(head []byte) []byte {
	head = slices.Clone(head)
	if len(head) >= 64 {
		clear(head[40:48]) // e_shoff
		clear(head[60:64]) // e_shnum, e_shstrndx
	}
	return head
}

func parseHeaders(head []byte) (*File, error) { return Parse(withoutSections(head)) }

// FromMemory rebuilds what it can of a file from the module that a process
// has loaded at start, where head is: the code, the exported symbols and the
// unwind tables. It serves the vDSO and files that are no longer on disk.
func FromMemory(mem io.ReaderAt, start uint64, head []byte) (*File, error) {
	headers, err := parseHeaders(head)
	if err != nil {
		return nil, err
	}
	bias := start - headers.Base()
	loads := slices.DeleteFunc(headers.progs, func(p elf.ProgHeader) bool { return p.Type != elf.PT_LOAD })
	var size, total uint64
	for _, p := range loads {
		total += p.Filesz
		if p.Off > maxImage || p.Filesz > maxImage || total > maxImage {
			return nil, errors.New("the module is too large to copy")
		}
		// Room is made only for what is there. Files have little between segments.
		const mostPadding = 16 << 20
		if _, err := mem.ReadAt(make([]byte, min(p.Filesz, 1)), int64(bias+p.Vaddr+max(p.Filesz, 1)-1)); err != nil || p.Off > size+mostPadding {
			return nil, errors.Join(errors.New("the module's headers do not fit its memory"), err)
		}
		size = max(size, p.Off+p.Filesz)
	}
	data := make([]byte, size)
	for _, p := range loads {
		if _, err := mem.ReadAt(data[p.Off:p.Off+p.Filesz], int64(bias+p.Vaddr)); err != nil {
			return nil, err
		}
	}
	copy(data, withoutSections(head))
	f, err := Parse(data)
	if err != nil {
		return nil, err
	}
	f.FromMemory = true
	f.sectionsFromSegments(bias)
	return f, nil
}

// sectionsFromSegments names the tables that the dynamic linker uses.
func (f *File) sectionsFromSegments(bias uint64) {
	add := func(name string, addr, size uint64) {
		if data := f.At(addr); addr != 0 && size <= uint64(len(data)) {
			f.sections[name] = section{addr, func() []byte { return data[:size] }}
		}
	}
	tags := map[elf.DynTag]uint64{}
	for _, p := range f.progs {
		switch {
		case p.Type == elf.PT_DYNAMIC:
			for d := f.slice(p.Off, p.Filesz); len(d) >= 16; d = d[16:] {
				tags[elf.DynTag(le.Uint64(d))] = le.Uint64(d[8:])
			}
		case p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0:
			add(".text", p.Vaddr, p.Filesz)
		}
	}
	// The dynamic linker has added the bias to these, on most systems.
	address := func(tag elf.DynTag) uint64 {
		if tags[tag] >= bias {
			return tags[tag] - bias
		}
		return tags[tag]
	}
	symbols, names := address(elf.DT_SYMTAB), address(elf.DT_STRTAB)
	add(".dynstr", names, tags[elf.DT_STRSZ])
	add(".dynsym", symbols, f.dynamicSymbolCount(address(elf.DT_HASH), address(elf.DT_GNU_HASH))*symSize)
	add(".rela.plt", address(elf.DT_JMPREL), tags[elf.DT_PLTRELSZ])
	add(".rela.dyn", address(elf.DT_RELA), tags[elf.DT_RELASZ])
}

// dynamicSymbolCount reads the number of dynamic symbols off a hash table.
func (f *File) dynamicSymbolCount(hash, gnuHash uint64) uint64 {
	return guard(func() uint64 {
		if hash != 0 {
			return uint64(le.Uint32(f.At(hash)[4:]))
		}
		table := f.At(gnuHash)
		buckets, first, bloom := uint64(le.Uint32(table)), le.Uint32(table[4:]), uint64(le.Uint32(table[8:]))
		table = table[16+8*bloom:]
		last := first
		for i := range buckets {
			last = max(last, le.Uint32(table[4*i:]))
		}
		// The low bit marks the end of the last chain.
		for le.Uint32(table[4*(buckets+uint64(last-first)):])&1 == 0 {
			last++
		}
		return uint64(last) + 1
	})
}
