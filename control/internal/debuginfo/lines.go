package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"path"
	"slices"
	"sort"
	"unique"
)

// Row is where the code of a statement starts.
type Row struct {
	PC           uint64
	File         string
	Line, Column int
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
			rows = append(rows, Row{e.Address, paths[e.File], e.Line, e.Column})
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
			in = append(in, Row{rows[i].PC + u.Module.Bias(), rows[i].File, rows[i].Line, rows[i].Column})
		}
	}
	return in
}

// Start returns the address of a function's first instruction.
func (u *Unit) Start(function *Entry) uint64 {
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
	return entry
}

// Body returns the address after a function's prologue, where its arguments
// can be read.
func (u *Unit) Body(function *Entry) uint64 {
	entry := u.Start(function)
	rows := slices.DeleteFunc(u.RowsIn(function), func(r Row) bool { return r.PC < entry })
	if function.Tag != dwarf.TagSubprogram || len(rows) < 2 {
		return entry
	}
	if i := slices.IndexFunc(rows, func(r Row) bool { return r.Line != rows[0].Line }); i > 0 {
		return rows[i].PC
	}
	return rows[1].PC
}
