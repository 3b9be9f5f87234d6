// Package debuginfo answers questions about a program's source from its debug
// information: which scopes an address is in, and where a line or a function is.
package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/godwarf"

	"github.com/pdbg/pdbg/attach"
)

// Entry is an entry of the debug information, with its children and with the
// attributes of its abstract origin. Its ranges are addresses in the process.
type Entry = godwarf.Tree

// Module is an executable or library with debug information.
type Module struct {
	*attach.Module
	data  *dwarf.Data
	units []*Unit
	trees map[dwarf.Offset]*Entry
}

// Unit is a compilation unit.
type Unit struct {
	Module *Module
	head   *dwarf.Entry
	ranges [][2]uint64
	// These are read when first needed.
	tree  *Entry
	lines []Row
}

// Load reads the list of a module's units. It returns nil if it has none.
func Load(module *attach.Module) *Module {
	m := &Module{Module: module, data: module.DWARF(), trees: map[dwarf.Offset]*Entry{}}
	if m.data == nil {
		return nil
	}
	for r := m.data.Reader(); ; r.SkipChildren() {
		head, err := r.Next()
		if head == nil || err != nil {
			return m
		}
		ranges, _ := m.data.Ranges(head) // a unit without code has only types and data
		m.units = append(m.units, &Unit{Module: m, head: head, ranges: ranges})
	}
}

// Units returns the module's compilation units.
func (m *Module) Units() []*Unit { return m.units }

// UnitAt returns the unit that holds the code at an address, or nil.
func (m *Module) UnitAt(pc uint64) *Unit {
	pc -= m.Bias()
	for _, u := range m.units {
		if slices.ContainsFunc(u.ranges, func(r [2]uint64) bool { return r[0] <= pc && pc < r[1] }) {
			return u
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
	if _, loaded := m.trees[offset]; !loaded {
		m.trees[offset], _ = godwarf.LoadTree(offset, m.data, m.Bias()) // nil if it is damaged
	}
	return m.trees[offset]
}

// Tree returns all of the unit's entries.
func (u *Unit) Tree() *Entry {
	if u.tree == nil {
		u.tree, _ = godwarf.LoadTree(u.head.Offset, u.Module.data, u.Module.Bias())
		if u.tree == nil {
			u.tree = godwarf.EntryToTree(&dwarf.Entry{})
		}
	}
	return u.tree
}

// Fortran reports whether the unit is written in Fortran.
func (u *Unit) Fortran() bool {
	language, _ := u.head.Val(dwarf.AttrLanguage).(int64)
	return slices.Contains([]int64{0x07, 0x08, 0x0e, 0x22, 0x23, 0x2d}, language)
}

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

// IsFunction reports whether an entry is a function, inlined or not.
func IsFunction(e *Entry) bool {
	return e.Tag == dwarf.TagSubprogram || e.Tag == dwarf.TagInlinedSubroutine
}

// Scopes returns the function and the blocks and inlined functions within it
// that hold an address, the outermost first.
func (u *Unit) Scopes(pc uint64) []*Entry {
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
	return scopes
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
	return name != "" && strings.HasSuffix("::"+prefix+name, "::"+strings.TrimPrefix(given, "::"))
}
