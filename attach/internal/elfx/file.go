// Package elfx reads what a debugger needs from an ELF file, lazily: nothing
// is parsed before a question needs it, and every answer is remembered.
// Addresses are the file's own, before a process adds its bias.
package elfx

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"

	"golang.org/x/sys/unix"
)

// maxSection bounds a section after decompression.
const maxSection = 4 << 30

var le = binary.LittleEndian

// File is an executable or a shared library. It is safe for concurrent use.
type File struct {
	// BuildID is empty if the file has none.
	BuildID string
	// FromMemory is set when only the loaded part of the file could be had.
	FromMemory bool
	// Written is when the file was last changed before Open, in nanoseconds; or else 0.
	Written int64

	inode    uint64
	data     []byte
	machine  elf.Machine
	progs    []elf.ProgHeader
	sections map[string]section
	// debugPaths lists the places where a separate debug file may be.
	debugPaths func() []string

	debugFile    func() *File
	dwarf        func() *debugInfo
	allFDEs      func() fdeIndex
	imports      func() map[uint64]string
	dependencies func() Dependencies
	handlers     memo[struct{}, []Installation]
	exported     memo[string, bool]
	byName       memo[string, Symbol]
	byAddr       memo[uint64, Symbol]
	rows         memo[uint64, *Row]
	places       memo[uint64, []Place]
}

type section struct {
	addr uint64
	data func() []byte
}

// memo remembers the results of a function.
type memo[K comparable, V any] struct {
	mu      sync.RWMutex
	results map[K]V
}

func (m *memo[K, V]) get(key K, compute func(K) V) V {
	m.mu.RLock()
	v, ok := m.results[key]
	m.mu.RUnlock()
	if ok {
		return v
	}
	v = guard(func() V { return compute(key) })
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.results == nil {
		m.results = map[K]V{}
	}
	m.results[key] = v
	return v
}

// guard returns the zero value, which means "not known" throughout this
// package, if parse panics. The DWARF libraries panic on malformed input, and
// a mapped file faults when it is truncated under us.
func guard[V any](parse func() V) (v V) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	return parse()
}

func lazy[V any](parse func() V) func() V {
	return sync.OnceValue(func() V { return guard(parse) })
}

// Open maps the file at path. The file's name as the process knows it is
// name, under the folder root; separate debug files are sought from there.
func Open(path, root, name string) (*File, error) {
	// O_NONBLOCK: a name from a core file may be a pipe by now.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	data, err := unix.Mmap(fd, 0, int(st.Size), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, &os.PathError{Op: "mmap", Path: path, Err: err}
	}
	f, err := Parse(data)
	if err != nil {
		_ = unix.Munmap(data)
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f.debugPaths = func() []string { return f.debugCandidates(root, name) }
	f.inode, f.Written = st.Ino, st.Mtim.Nano()
	return f, nil
}

// Overwritten reports whether the file is the one at path, and has got other contents since Open.
func (f *File) Overwritten(path string) bool {
	var st unix.Stat_t
	return unix.Stat(path, &st) == nil && st.Ino == f.inode && (st.Mtim.Nano() != f.Written || st.Size != f.Size())
}

// Close unmaps a file from Open. Nothing of it may be used afterwards.
func (f *File) Close() { _ = unix.Munmap(f.data) }

// Parse reads a file's headers from its contents, which it keeps.
func Parse(data []byte) (*File, error) {
	ef := guard(func() *elf.File {
		ef, _ := elf.NewFile(bytes.NewReader(data))
		return ef
	})
	if ef == nil || ef.Class != elf.ELFCLASS64 || ef.Data != elf.ELFDATA2LSB {
		return nil, errors.New("not a 64-bit little-endian ELF file")
	}
	f := &File{data: data, machine: ef.Machine, sections: make(map[string]section, len(ef.Sections))}
	for _, p := range ef.Progs {
		f.progs = append(f.progs, p.ProgHeader)
		if p.Type == elf.PT_NOTE && f.BuildID == "" {
			f.BuildID = buildID(f.slice(p.Off, p.Filesz))
		}
	}
	for _, s := range ef.Sections {
		f.sections[s.Name] = section{s.Addr, f.loader(s)}
	}
	f.debugFile = lazy(f.findDebugFile)
	f.dwarf = lazy(f.loadDWARF)
	f.allFDEs = lazy(f.parseAllFDEs)
	f.imports = lazy(f.readImports)
	f.dependencies = lazy(f.readDependencies)
	return f, nil
}

func (f *File) loader(s *elf.Section) func() []byte {
	switch {
	case s.Type == elf.SHT_NOBITS || s.Size > maxSection:
		return func() []byte { return nil }
	case s.Flags&elf.SHF_COMPRESSED != 0:
		return lazy(func() []byte {
			data, _ := io.ReadAll(io.LimitReader(s.Open(), int64(s.Size)))
			return data
		})
	}
	return func() []byte { return f.slice(s.Offset, s.Size) }
}

// slice returns a part of the file, or nil if that lies outside it.
func (f *File) slice(offset, size uint64) []byte {
	if n := uint64(len(f.data)); offset > n || size > n-offset {
		return nil
	}
	return f.data[offset : offset+size]
}

// Size returns the file's length, or 0 if that is unknown.
func (f *File) Size() int64 {
	if f.FromMemory {
		return 0
	}
	return int64(len(f.data))
}

// Section returns a section's contents and address, or nil.
func (f *File) Section(name string) (data []byte, addr uint64) {
	s, ok := f.sections[name]
	if !ok {
		return nil, 0
	}
	return s.data(), s.addr
}

// At returns the file's bytes from an address to the end of its segment.
func (f *File) At(addr uint64) []byte {
	for _, p := range f.progs {
		if p.Type == elf.PT_LOAD && addr >= p.Vaddr && addr-p.Vaddr < p.Filesz {
			return f.slice(p.Off+addr-p.Vaddr, p.Filesz-(addr-p.Vaddr))
		}
	}
	return nil
}

// Extent returns the addresses spanned by the loaded segments that have all
// of flags.
func (f *File) Extent(flags elf.ProgFlag) (start, end uint64) {
	for _, p := range f.progs {
		if p.Type == elf.PT_LOAD && p.Flags&flags == flags {
			if end == 0 {
				start = p.Vaddr
			}
			end = max(end, p.Vaddr+p.Memsz)
		}
	}
	return start, end
}

// Base returns the address that the file's first byte has.
func (f *File) Base() uint64 {
	for _, p := range f.progs {
		if p.Type == elf.PT_LOAD {
			return p.Vaddr - p.Off
		}
	}
	return 0
}

// Matches reports whether head, the first page of a module in a process, was
// loaded from this file. That page holds the headers and the build-id.
func (f *File) Matches(head []byte) bool {
	other, err := parseHeaders(head)
	if err != nil {
		return false
	}
	if other.BuildID != "" {
		return other.BuildID == f.BuildID
	}
	n := min(len(head), len(f.data))
	return guard(func() bool { return bytes.Equal(head[:n], f.data[:n]) })
}

// Notes calls visit for each note in a note segment.
func Notes(data []byte, visit func(name string, kind uint32, desc []byte)) {
	for len(data) >= 12 {
		nameLen, descLen := uint64(le.Uint32(data)), uint64(le.Uint32(data[4:]))
		descAt := 12 + (nameLen+3)&^3
		if descAt+descLen > uint64(len(data)) {
			return
		}
		visit(cString(data[12:12+nameLen], 0), le.Uint32(data[8:]), data[descAt:descAt+descLen])
		data = data[min(descAt+(descLen+3)&^3, uint64(len(data))):]
	}
}

func buildID(notes []byte) (id string) {
	const ntGNUBuildID = 3
	Notes(notes, func(name string, kind uint32, desc []byte) {
		if name == "GNU" && kind == ntGNUBuildID {
			id = hex.EncodeToString(desc)
		}
	})
	return id
}

// cString returns the string at an offset in a string table.
func cString(table []byte, offset uint32) string {
	if uint64(offset) >= uint64(len(table)) {
		return ""
	}
	text, _, _ := bytes.Cut(table[offset:], []byte{0})
	return string(text)
}

// ReadPage copies what a process has at a read-only address, up to the end of
// that page, and returns the number of bytes.
func (f *File) ReadPage(buf []byte, addr uint64) int {
	const page = 4096
	for _, p := range f.progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_W == 0 && addr >= p.Vaddr&^(page-1) && addr < (p.Vaddr+p.Filesz+page-1)&^(page-1) {
			return guard(func() int { return copy(buf[:min(uint64(len(buf)), page-addr%page)], f.data[p.Off+addr-p.Vaddr:]) })
		}
	}
	return 0
}
