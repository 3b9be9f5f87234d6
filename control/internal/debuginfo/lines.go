package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"path"
	"slices"
	"sort"
	"strings"
	"unique"

	"github.com/go-delve/delve/pkg/dwarf/godwarf"
	"github.com/go-delve/delve/pkg/dwarf/loclist"
)

// Row is where the code of a statement starts.
type Row struct {
	PC   uint64
	File string
	Line int
}

// readRows returns the unit's statements by their addresses in the file.
func (u *unit) readRows(data *dwarf.Data) (rows []Row) {
	r, err := data.LineReader(u.head)
	paths := map[*dwarf.LineFile]string{}
	for e := (dwarf.LineEntry{}); r != nil && err == nil && r.Next(&e) == nil; {
		// The linker leaves the rows of code that it dropped near address 0.
		if e.IsStmt && !e.EndSequence && e.File != nil && e.Line > 0 && u.holds(e.Address) {
			if paths[e.File] == "" {
				paths[e.File] = u.pathOf(e.File)
			}
			rows = append(rows, Row{e.Address, paths[e.File], e.Line})
		}
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.PC, b.PC) })
	return rows
}

// readSources returns the files that the unit was compiled from.
func (u *unit) readSources(data *dwarf.Data) (names []unique.Handle[string]) {
	if r, err := data.LineReader(u.head); r != nil && err == nil {
		for _, file := range r.Files() {
			if file != nil {
				names = append(names, unique.Make(u.pathOf(file)))
			}
		}
	}
	return names
}

// pathOf joins a relative name to the compiler's folder, which package dwarf does
// only before DWARF 5.
func (u *unit) pathOf(file *dwarf.LineFile) string {
	if folder, _ := u.head.Val(dwarf.AttrCompDir).(string); path.IsAbs(folder) && !path.IsAbs(file.Name) {
		return path.Join(folder, file.Name)
	}
	return file.Name
}

func (u *unit) holds(address uint64) bool {
	return slices.ContainsFunc(u.ranges, func(r [2]uint64) bool { return r[0] > 1 && r[0] <= address && address < r[1] })
}

// RowsIn returns the statements within an entry's code.
func (u *Unit) RowsIn(e *Entry) []Row {
	var in []Row
	rows := u.rows()
	for _, r := range e.Ranges {
		for i := sort.Search(len(rows), func(i int) bool { return rows[i].PC >= r[0] }); i < len(rows) && rows[i].PC < r[1]; i++ {
			in = append(in, Row{rows[i].PC + u.Module.Bias(), rows[i].File, rows[i].Line})
		}
	}
	return in
}

// Body returns the address after a function's prologue, where its arguments
// can be read.
func (u *Unit) Body(function *Entry) uint64 {
	entry := function.Ranges[0][0] + u.Module.Bias()
	if low, ok := function.Val(dwarf.AttrLowpc).(uint64); ok {
		entry = low + u.Module.Bias()
	}
	// A C++ function's cold part may come first among its ranges.
	if name, _ := function.Val(dwarf.AttrLinkageName).(string); function.Tag == dwarf.TagSubprogram {
		if address, _, ok := u.Module.Symbol(cmp.Or(name, Name(function))); ok && u.Contains(function, address) {
			entry = address
		}
	}
	rows := slices.DeleteFunc(u.RowsIn(function), func(r Row) bool { return r.PC < entry })
	if function.Tag != dwarf.TagSubprogram || len(rows) < 2 {
		return entry
	}
	if i := slices.IndexFunc(rows, func(r Row) bool { return r.Line != rows[0].Line }); i > 0 {
		return rows[i].PC
	}
	return rows[1].PC
}

// FindFunction returns an address in each copy of the functions with a name.
func (m *Module) FindFunction(name string) []uint64 {
	var found []uint64
	for _, u := range m.UnitsDefining(name) {
		// The code of a function is described apart from the scope that names it.
		prefixes := map[string][]string{}
		Walk(u.Tree(), "", func(e *Entry, prefix string) bool {
			if e.Tag == dwarf.TagSubprogram && prefix != "" {
				prefixes[identity(e)] = append(prefixes[identity(e)], prefix)
			}
			return true
		})
		Walk(u.Tree(), "", func(e *Entry, prefix string) bool {
			matches := func(prefix string) bool { return u.Matches(name, prefix, Name(e)) }
			if IsFunction(e) && len(e.Ranges) > 0 && u.holds(e.Ranges[0][0]) && (matches(prefix) || slices.ContainsFunc(prefixes[identity(e)], matches)) {
				found = append(found, u.Body(e))
			}
			return true
		})
	}
	return found
}

func identity(function *Entry) string {
	linkage, _ := function.Val(dwarf.AttrLinkageName).(string)
	return cmp.Or(linkage, Name(function))
}

// FindLine returns the first address of a line in each function that has it.
// A line without code gives way to the next that has some.
func (m *Module) FindLine(file string, line int) []Row {
	type copyOf struct {
		function *Entry
		line     int
	}
	const furthest = 20
	var found []Row
	seen := map[copyOf]bool{}
	suffix := path.Clean("/" + file)
	named := func(source string) bool { return strings.HasSuffix(source, suffix) || source == suffix[1:] }
	for _, shared := range m.units {
		if !slices.ContainsFunc(shared.sources(), func(source unique.Handle[string]) bool { return named(source.Value()) }) {
			continue
		}
		u := &Unit{m, shared}
		for _, r := range u.rows() {
			if r.Line < line || r.Line > line+furthest || !named(r.File) {
				continue
			}
			r.PC += m.Bias()
			key := copyOf{line: r.Line}
			for _, scope := range u.Scopes(r.PC) {
				if IsFunction(scope) {
					key.function = scope
				}
			}
			if !seen[key] {
				seen[key], found = true, append(found, r)
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	first := slices.MinFunc(found, func(a, b Row) int { return a.Line - b.Line }).Line
	return slices.DeleteFunc(found, func(r Row) bool { return r.Line != first })
}

// Expression returns the DWARF expression that an attribute holds for an
// address; nil if it has none there.
func (u *Unit) Expression(e *Entry, attr dwarf.Attr, pc uint64) []byte {
	return resolveIndexes(u.rawExpression(e, attr, pc), u.indexed)
}

func (u *Unit) rawExpression(e *Entry, attr dwarf.Attr, pc uint64) []byte {
	switch value := e.Val(attr).(type) {
	case []byte:
		return value
	case int64:
		return u.fromList(int(value), pc)
	case uint64: // an index, which package dwarf leaves to its callers
		table, _ := u.Module.Section(".debug_loclists")
		base, _ := u.head.Val(dwarf.AttrLoclistsBase).(int64)
		if at := uint64(base) + 4*value; at+4 <= uint64(len(table)) {
			return u.fromList(int(base)+int(binary.LittleEndian.Uint32(table[at:])), pc)
		}
	}
	return nil
}

func (u *Unit) fromList(offset int, pc uint64) []byte {
	m := u.Module
	section := func(name string) []byte { data, _ := m.Section(name); return data }
	var reader loclist.Reader
	if lists := section(".debug_loclists"); lists != nil && u.version() >= 5 {
		reader = loclist.NewDwarf5Reader(lists)
	} else if lists := section(".debug_loc"); lists != nil {
		reader = loclist.NewDwarf2Reader(lists, 8)
	} else {
		return nil
	}
	var addresses *godwarf.DebugAddr
	if base, ok := u.head.Val(dwarf.AttrAddrBase).(int64); ok {
		addresses = godwarf.ParseAddr(section(".debug_addr")).GetSubsection(uint64(base))
	}
	low, _ := u.head.Val(dwarf.AttrLowpc).(uint64)
	if entry, err := reader.Find(offset, 0, low, pc-m.Bias(), addresses); err == nil && entry != nil {
		return entry.Instr
	}
	return nil
}

// version returns the unit's DWARF version, from the header before its entry.
func (u *Unit) version() int {
	const header5, versionAt = 12, 4
	info, _ := u.Module.Section(".debug_info")
	if at := int(u.head.Offset) - header5 + versionAt; at >= versionAt && at+2 <= len(info) && binary.LittleEndian.Uint16(info[at:]) == 5 {
		return 5
	}
	return 4
}
