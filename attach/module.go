package attach

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"unique"

	"github.com/pdbg/pdbg/attach/internal/elfx"
	"github.com/pdbg/pdbg/internal/base/procfs"
)

// Module is an executable or library as one process has loaded it.
type Module struct {
	first procfs.Mapping
	file  *elfx.File
	bias  uint64
	end   uint64
}

// files holds each ELF file of this machine once, by device and inode.
var files sync.Map // of *sharedFile

type sharedFile struct {
	load func() (*elfx.File, error)
	// checked is when it was last known to be as it was loaded, counted like a process's start.
	checked atomic.Uint64
}

// findModules lists the mapped files that hold code. Those that the process
// had before stay the same objects.
func (p *Process) findModules() (modules []*Module) {
	for i, first := range p.maps {
		if first.Offset != 0 || (!strings.HasPrefix(first.Path, "/") && first.Path != "[vdso]") {
			continue
		}
		if n := len(modules); n > 0 && first.Start < modules[n-1].end && first.File == modules[n-1].first.File {
			continue // a later segment that shares the file's first page
		}
		if !holdsCode(p.maps[i:]) {
			continue
		}
		if m := p.moduleAt(first.Start); m != nil && m.first == first {
			modules = append(modules, m)
		} else if file, err := p.openFile(first); err == nil {
			first.File, first.Path = unique.Make(first.File).Value(), unique.Make(first.Path).Value()
			_, end := file.Extent(0)
			bias := first.Start - file.Base()
			modules = append(modules, &Module{first, file, bias, bias + end})
		} else {
			p.mapsAt = [2]int64{} // the next reading may have better luck
		}
	}
	return modules
}

// holdsCode reports whether the file of the first mapping is mapped to be
// run. That leaves out data files and shared memory.
func holdsCode(maps []procfs.Mapping) bool {
	return slices.ContainsFunc(maps[:min(len(maps), 8)], func(m procfs.Mapping) bool {
		return m.Executable && m.File == maps[0].File && m.Path == maps[0].Path
	})
}

func (p *Process) openFile(first procfs.Mapping) (*elfx.File, error) {
	key := first.File + first.Path
	entry, known := files.Load(key)
	if !known {
		fresh := &sharedFile{load: sync.OnceValues(func() (*elfx.File, error) { return p.loadFile(first) })}
		fresh.checked.Store(procfs.Now())
		entry, known = files.LoadOrStore(key, fresh)
	}
	shared := entry.(*sharedFile)
	file, err := shared.load()
	if err != nil {
		files.CompareAndDelete(key, shared) // another process may have better luck
		return nil, err
	}
	// Between two runs, `cp` puts a new program into the same inode.
	if known && p.started >= shared.checked.Load() {
		now := procfs.Now()
		if file.Overwritten(procfs.Path(p.liveThread(), "root") + first.Path) {
			files.CompareAndDelete(key, shared)
			return p.openFile(first)
		}
		shared.checked.Store(now)
	}
	return file, nil
}

// loadFile finds the very file that was mapped, which may be in another mount
// namespace, or have been replaced since.
func (p *Process) loadFile(first procfs.Mapping) (*elfx.File, error) {
	head := make([]byte, pageSize)
	n, headErr := p.uncached().ReadAt(head, int64(first.Start))
	// A core may lack that page, and then the file is taken on trust.
	unchecked := n < len(head)
	root, paths := "", []string{first.Path}
	if p.core == nil {
		if unchecked {
			return nil, headErr
		}
		root = procfs.Path(p.liveThread(), "root")
		// Only a privileged user may open map_files.
		paths = []string{root + first.Path, procfs.Path(p.liveThread(), fmt.Sprintf("map_files/%x-%x", first.Start, first.End))}
		if first.Path == p.Exe {
			paths = append([]string{procfs.Path(p.liveThread(), "exe")}, paths...)
		}
	}
	for _, path := range paths {
		if file, err := elfx.Open(path, root, first.Path); err == nil && (unchecked || file.Matches(head)) {
			return file, nil
		}
	}
	file, err := elfx.FromMemory(p.uncached(), first.Start, head)
	if err != nil && p.core != nil {
		p.core.missing = append(p.core.missing, first.Path)
	}
	return file, errors.Join(headErr, err)
}

// Modules returns the executable and then the libraries.
func (p *Process) Modules() []*Module {
	modules := slices.Clone(p.modules)
	slices.Reverse(modules) // libraries are mapped downwards
	if p.loadOrder != nil {
		slices.SortStableFunc(modules, func(m, n *Module) int { return p.placeInLoadOrder(m) - p.placeInLoadOrder(n) })
	}
	if i := slices.IndexFunc(modules, func(m *Module) bool { return m.Path() == p.Exe }); i > 0 {
		exe := modules[i]
		copy(modules[1:], modules[:i])
		modules[0] = exe
	}
	return modules
}

func (p *Process) moduleAt(addr uint64) *Module {
	i := sort.Search(len(p.modules), func(i int) bool { return p.modules[i].first.Start > addr }) - 1
	if i < 0 || addr >= p.modules[i].end {
		return nil
	}
	return p.modules[i]
}

// Path is the file's name as the process knows it.
func (m *Module) Path() string { return m.first.Path }

// Name is the last part of Path.
func (m *Module) Name() string { return filepath.Base(m.first.Path) }

// ID is the file's build-id or, if it has none, a key for this machine only.
func (m *Module) ID() string {
	if m.file.BuildID != "" {
		return m.file.BuildID
	}
	return fmt.Sprintf("file-%s-%x", strings.NewReplacer(":", "-", " ", "-", "/", "-").Replace(m.first.File), m.file.Written)
}

// BuildID is empty if the file has none.
func (m *Module) BuildID() string { return m.file.BuildID }

// FileSize is 0 if the file itself could not be had.
func (m *Module) FileSize() int64 { return m.file.Size() }

// Symbol returns the address and size of a symbol that the module defines.
func (m *Module) Symbol(name string) (addr, size uint64, ok bool) {
	s := m.file.Lookup(name)
	if s.Name == "" {
		return 0, 0, false
	}
	return s.Addr + m.bias, s.Size, true
}

// Exports reports whether other modules can link to a symbol of this one.
func (m *Module) Exports(name string) bool { return m.file.Exports(name) }

// Dependencies returns the name by which other modules ask the loader for this
// one, and the names that this one asks for.
func (m *Module) Dependencies() (soname string, needed []string) {
	d := m.file.Dependencies()
	return d.SOName, d.Needed
}

// DWARF returns the module's debug information, or nil.
func (m *Module) DWARF() *dwarf.Data { return m.file.DWARF() }

// Bias is what the process adds to the file's addresses.
func (m *Module) Bias() uint64 { return m.bias }

// Span returns the addresses that the module takes up.
func (m *Module) Span() (start, end uint64) { return m.first.Start, m.end }

// Writable returns the addresses of the module's data.
func (m *Module) Writable() (start, end uint64) {
	start, end = m.file.Extent(elf.PF_W)
	return start + m.bias, end + m.bias
}

// Section returns a section of the file and its address in the process, or
// nil. The bytes are shared and must not be changed.
func (m *Module) Section(name string) (data []byte, addr uint64) {
	data, addr = m.file.Section(name)
	return data, addr + m.bias
}

// CalleeBefore returns the name of the function that the call before a return
// address names, or "".
func (m *Module) CalleeBefore(ret uint64) string {
	callee, _ := m.file.CallBefore(ret - m.bias)
	return callee.Name
}

// Imports returns the symbols that the module takes from others, in no order.
func (m *Module) Imports() iter.Seq[string] { return m.file.Imports() }

// ImportsMatching returns one of those that starts with a prefix, or "". It is quick if there is none.
func (m *Module) ImportsMatching(prefixes []string) string {
	names, _ := m.file.Section(".dynstr")
	found := ""
	for _, prefix := range prefixes {
		if !bytes.Contains(names, []byte(prefix)) {
			continue
		}
		for name := range m.Imports() {
			if strings.HasPrefix(name, prefix) && (found == "" || name < found) {
				found = name
			}
		}
	}
	return found
}
