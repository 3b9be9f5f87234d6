// Package debuginfo answers questions about a program's source from its debug
// information: which scopes an address is in, and where a line or a function is.
package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unique"

	"github.com/go-delve/delve/pkg/dwarf/godwarf"

	"github.com/pdbg/pdbg/attach"
)

// Entry is an entry of the debug information, with its children and with the
// attributes of its abstract origin. Its ranges are addresses in the file.
type Entry = godwarf.Tree

// file is the debug information of an executable or library. It is read a unit
// at a time, and shared by all the processes that have loaded the file.
type file struct {
	data  *dwarf.Data
	units []*unit
	trees sync.Map // of *Entry, by offset
	// pointers are the types that PointerTo made, by their target; made counts them.
	pointers sync.Map
	made     atomic.Uint32
	indexing sync.Once
}

// unit is a compilation unit of a file.
type unit struct {
	head   *dwarf.Entry
	ranges [][2]uint64
	// These are read when first needed.
	tree    func() *Entry
	rows    func() []Row
	sources func() []unique.Handle[string]
	scopes  sync.Map // of []*Entry, by address
	// names are sorted hashes of what the unit defines, once the file is indexed.
	names []uint32
}

// Module is a file with debug information, as one process has loaded it.
type Module struct {
	*attach.Module
	*file
}

// Unit is a compilation unit of a module.
type Unit struct {
	Module *Module
	*unit
}

var files sync.Map // of func() *file, by *dwarf.Data

// Load reads the list of a module's units. It returns nil if it has none.
func Load(module *attach.Module) *Module {
	data := module.DWARF()
	if data == nil {
		return nil
	}
	load, _ := files.LoadOrStore(data, sync.OnceValue(func() *file { return listUnits(data) }))
	return &Module{module, load.(func() *file)()}
}

func listUnits(data *dwarf.Data) *file {
	f := &file{data: data}
	for r := data.Reader(); ; r.SkipChildren() {
		head, err := r.Next()
		if head == nil || err != nil {
			return f
		}
		u := &unit{head: head}
		u.ranges, _ = data.Ranges(head) // a unit without code has only types and data
		u.rows = sync.OnceValue(func() []Row { return u.readRows(data) })
		u.sources = sync.OnceValue(func() []unique.Handle[string] { return u.readSources(data) })
		u.tree = sync.OnceValue(func() *Entry {
			tree, _ := godwarf.LoadTree(head.Offset, data, 0) // nil if it is damaged
			return cmp.Or(tree, godwarf.EntryToTree(&dwarf.Entry{}))
		})
		f.units = append(f.units, u)
	}
}

// UnitAt returns the unit that holds the code at an address, or nil.
func (m *Module) UnitAt(pc uint64) *Unit {
	for _, u := range m.units {
		if u.holds(pc - m.Bias()) {
			return &Unit{m, u}
		}
	}
	return nil
}

// Follow returns the entry that an attribute refers to, or nil.
func (m *Module) Follow(e *Entry, attr dwarf.Attr) *Entry {
	offset, ok := e.Val(attr).(dwarf.Offset)
	if !ok {
		return nil
	}
	return m.EntryAt(offset)
}

// EntryAt returns the entry at an offset, or nil.
func (m *Module) EntryAt(offset dwarf.Offset) *Entry {
	tree, loaded := m.trees.Load(offset)
	if !loaded {
		read, _ := godwarf.LoadTree(offset, m.data, 0) // nil if it is damaged
		tree, _ = m.trees.LoadOrStore(offset, read)
	}
	return tree.(*Entry)
}

// Tree returns all of the unit's entries.
func (u *Unit) Tree() *Entry { return u.tree() }

// Contains reports whether an address of the process is in an entry's code.
func (u *Unit) Contains(e *Entry, pc uint64) bool { return e.ContainsPC(pc - u.Module.Bias()) }

// Fortran reports whether there is a unit, and it is written in Fortran.
func (u *Unit) Fortran() bool {
	if u == nil {
		return false
	}
	language, _ := u.head.Val(dwarf.AttrLanguage).(int64)
	return slices.Contains([]int64{0x07, 0x08, 0x0e, 0x22, 0x23, 0x2d}, language)
}

func (u *Unit) producer() string {
	producer, _ := u.head.Val(dwarf.AttrProducer).(string)
	return producer
}

// ByGCC reports whether one of GCC's compilers has made the unit.
func (u *Unit) ByGCC() bool { return strings.HasPrefix(u.producer(), "GNU ") }

// Name returns an entry's name, or "".
func Name(e *Entry) string {
	name, _ := e.Val(dwarf.AttrName).(string)
	return name
}

// Walk visits the entries below e, each with the names of those around it, as
// in "mesh::Grid::". It goes into an entry only if visit returns true.
func Walk(e *Entry, prefix string, visit func(e *Entry, prefix string) bool) {
	for _, child := range e.Children {
		if !visit(child, prefix) {
			continue
		}
		switch child.Tag {
		case dwarf.TagNamespace, dwarf.TagModule, dwarf.TagClassType, dwarf.TagStructType:
			Walk(child, prefix+Name(child)+"::", visit)
		default:
			Walk(child, prefix, visit)
		}
	}
}

// NamespaceOf returns the namespaces around an entry of the unit, as in "std::__1::".
func (u *Unit) NamespaceOf(wanted *Entry) (namespace string) {
	for e := u.Tree(); e.Tag == dwarf.TagCompileUnit || e.Tag == dwarf.TagNamespace; {
		i, found := slices.BinarySearchFunc(e.Children, wanted.Offset, func(child *Entry, at dwarf.Offset) int { return cmp.Compare(child.Offset, at) })
		if found {
			return namespace
		} else if i == 0 {
			break
		}
		e = e.Children[i-1]
		namespace += Name(e) + "::"
	}
	return ""
}

// IsFunction reports whether an entry is a function, inlined or not.
func IsFunction(e *Entry) bool {
	return e.Tag == dwarf.TagSubprogram || e.Tag == dwarf.TagInlinedSubroutine
}

// Scopes returns the function and the blocks and inlined functions within it
// that hold an address, the outermost first.
func (u *Unit) Scopes(pc uint64) []*Entry {
	pc -= u.Module.Bias()
	if known, ok := u.scopes.Load(pc); ok {
		return known.([]*Entry)
	}
	var scopes []*Entry
	Walk(u.Tree(), "", func(e *Entry, _ string) bool {
		if !IsFunction(e) && e.Tag != dwarf.TagLexDwarfBlock {
			return true
		}
		// The ranges of a function include those of the functions nested in it.
		if !e.ContainsPC(pc) {
			return e.Tag == dwarf.TagSubprogram
		}
		if e.Tag == dwarf.TagSubprogram {
			scopes = nil
		}
		scopes = append(scopes, e)
		return true
	})
	u.scopes.Store(pc, scopes)
	return scopes
}

// Hosts returns the functions in which a function is nested, the innermost first.
func (u *Unit) Hosts(function *Entry) (hosts []*Entry) {
	var search func(e *Entry) bool
	search = func(e *Entry) bool {
		found := e == function || slices.ContainsFunc(e.Children, search)
		if found && e != function && e.Tag == dwarf.TagSubprogram {
			hosts = append(hosts, e)
		}
		return found
	}
	search(u.Tree())
	return hosts
}

// Matches reports whether a name that the user gave, with or without its
// namespaces, class or module, means the given one.
func (u *Unit) Matches(given, prefix, name string) bool {
	if u.Fortran() {
		given = strings.ToLower(given)
	}
	if !strings.Contains(given, "<") {
		name, _, _ = strings.Cut(name, "<")
	}
	if !strings.Contains(given, "<") && strings.Contains(prefix, "<") {
		prefix = withoutArguments(prefix)
	}
	return name != "" && strings.HasSuffix("::"+prefix+name, "::"+strings.TrimPrefix(given, "::"))
}
