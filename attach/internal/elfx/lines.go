package elfx

import (
	"cmp"
	"debug/dwarf"
	"path"
	"slices"
	"sort"
	"sync"
)

// Place is a function and a position in its source.
type Place struct {
	Function string
	File     string
	Line     int
}

// debugInfo is a file's DWARF, with an index from addresses to units.
type debugInfo struct {
	data *dwarf.Data

	mu     sync.Mutex // guards what follows, and the lazy parts of data
	index  []unitRange
	units  map[dwarf.Offset]*unit
	listed bool
}

type unitRange struct {
	start, end uint64
	unit       dwarf.Offset
}

// unit is what one compilation unit says about addresses.
type unit struct {
	lines  []lineRow // by address
	scopes []scope   // outer ones before those inlined into them
}

type lineRow struct {
	addr uint64
	file *dwarf.LineFile // nil at the end of a sequence
	line int
}

// scope is a function, or an inlined copy of one.
type scope struct {
	entry    dwarf.Offset
	ranges   [][2]uint64
	inlined  bool
	callFile string
	callLine int
}

// DWARF returns the debug information, from a separate file if need be, or nil.
func (f *File) DWARF() *dwarf.Data {
	if info := f.dwarf(); info != nil {
		return info.data
	}
	return nil
}

func (f *File) loadDWARF() *debugInfo {
	if d := f.debugFile(); d != nil {
		return d.dwarf()
	}
	get := func(name string) []byte {
		data, _ := f.Section(".debug_" + name)
		return data
	}
	if get("info") == nil {
		return nil
	}
	data, err := dwarf.New(get("abbrev"), nil, nil, get("info"), get("line"), nil, get("ranges"), get("str"))
	if err != nil {
		return nil
	}
	for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
		_ = data.AddSection(".debug_"+name, get(name)) // fails for no name of these
	}
	return &debugInfo{data: data, units: map[dwarf.Offset]*unit{}}
}

// Places returns the source position of an address: first in the innermost
// inlined function, last in the real one. It is empty without DWARF.
func (f *File) Places(addr uint64) []Place {
	return f.places.get(addr, func(addr uint64) []Place {
		info := f.dwarf()
		if info == nil {
			return nil
		}
		info.mu.Lock()
		defer info.mu.Unlock()
		u := info.unitAt(addr)
		if u == nil {
			return nil
		}
		return info.places(u, addr)
	})
}

// Line returns the line of an address, in the innermost inlined function, or 0. It costs far less than Places.
func (f *File) Line(addr uint64) int {
	return guard(func() int {
		info := f.dwarf()
		info.mu.Lock()
		defer info.mu.Unlock()
		return info.unitAt(addr).placeAt(addr).Line
	})
}

func (d *debugInfo) unitAt(addr uint64) *unit {
	if !d.listed {
		d.listed = true
		d.listUnits()
	}
	i := sort.Search(len(d.index), func(i int) bool { return d.index[i].start > addr }) - 1
	for ; i >= 0; i-- {
		if r := d.index[i]; addr < r.end {
			if d.units[r.unit] == nil {
				d.units[r.unit] = d.parseUnit(r.unit)
			}
			return d.units[r.unit]
		}
	}
	return nil
}

// listUnits reads the first entry of each unit, and no more.
func (d *debugInfo) listUnits() {
	r := d.data.Reader()
	for e, _ := r.Next(); e != nil; e, _ = r.Next() {
		ranges, _ := d.data.Ranges(e)
		for _, span := range ranges {
			if span[0] != 0 { // 0 is code that the linker dropped
				d.index = append(d.index, unitRange{span[0], span[1], e.Offset})
			}
		}
		r.SkipChildren()
	}
	slices.SortFunc(d.index, func(a, b unitRange) int { return cmp.Compare(a.start, b.start) })
}

func (d *debugInfo) parseUnit(offset dwarf.Offset) *unit {
	u := &unit{}
	r := d.data.Reader()
	r.Seek(offset)
	root, _ := r.Next()
	if root == nil {
		return u
	}
	var files []*dwarf.LineFile
	if lines, _ := d.data.LineReader(root); lines != nil {
		u.readLines(lines)
		files = lines.Files()
		resolvePaths(root, files)
	}
	for depth := 1; root.Children && depth > 0; {
		e, _ := r.Next()
		if e == nil {
			break
		}
		switch e.Tag {
		case 0:
			depth--
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			u.addScope(d.data, e, files)
		case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType, dwarf.TagEnumerationType:
			// Only types that are local to a function hold code.
			if depth == 1 {
				r.SkipChildren()
				continue
			}
		}
		if e.Children {
			depth++
		}
	}
	return u
}

// resolvePaths joins relative names to the compiler's folder, which package dwarf does
// only before DWARF 5. The unit's rows point to the same files.
func resolvePaths(root *dwarf.Entry, files []*dwarf.LineFile) {
	folder, _ := root.Val(dwarf.AttrCompDir).(string)
	for _, file := range files {
		if file != nil && path.IsAbs(folder) && !path.IsAbs(file.Name) {
			file.Name = path.Join(folder, file.Name)
		}
	}
}

func (u *unit) readLines(lines *dwarf.LineReader) {
	var e dwarf.LineEntry
	for starting, dropped := true, false; lines.Next(&e) == nil; starting = e.EndSequence {
		if starting {
			dropped = e.Address == 0
		}
		row := lineRow{addr: e.Address}
		if !e.EndSequence {
			row.file, row.line = e.File, e.Line
		}
		// Of several rows at one address, the last holds.
		if n := len(u.lines); !starting && !dropped && n > 0 && u.lines[n-1].addr == row.addr {
			u.lines[n-1] = row
		} else if !dropped {
			u.lines = append(u.lines, row)
		}
	}
	starts := func(r lineRow) int { return min(r.line, 1) } // an end sorts before a start
	slices.SortStableFunc(u.lines, func(a, b lineRow) int {
		return cmp.Or(cmp.Compare(a.addr, b.addr), cmp.Compare(starts(a), starts(b)))
	})
}

func (u *unit) addScope(data *dwarf.Data, e *dwarf.Entry, files []*dwarf.LineFile) {
	ranges, _ := data.Ranges(e)
	if len(ranges) == 0 {
		return
	}
	s := scope{entry: e.Offset, ranges: ranges, inlined: e.Tag == dwarf.TagInlinedSubroutine}
	if i, ok := e.Val(dwarf.AttrCallFile).(int64); ok && i >= 0 && i < int64(len(files)) && files[i] != nil {
		s.callFile = files[i].Name
	}
	line, _ := e.Val(dwarf.AttrCallLine).(int64)
	s.callLine = int(line)
	u.scopes = append(u.scopes, s)
}

func (u *unit) placeAt(addr uint64) (at Place) {
	if i := sort.Search(len(u.lines), func(i int) bool { return u.lines[i].addr > addr }) - 1; i >= 0 && u.lines[i].file != nil {
		at.File, at.Line = u.lines[i].file.Name, u.lines[i].line
	}
	return at
}

func (d *debugInfo) places(u *unit, addr uint64) (places []Place) {
	at := u.placeAt(addr)
	for _, s := range slices.Backward(u.scopes) {
		if !slices.ContainsFunc(s.ranges, func(r [2]uint64) bool { return r[0] <= addr && addr < r[1] }) {
			continue
		}
		at.Function = d.functionName(s.entry)
		if !s.inlined {
			break
		}
		places = append(places, at)
		at = Place{File: s.callFile, Line: s.callLine}
	}
	return append(places, at)
}

// functionName follows an entry to the declaration that names it.
func (d *debugInfo) functionName(offset dwarf.Offset) (name string) {
	const attrMIPSLinkageName = 0x2007
	r := d.data.Reader()
	for range 8 {
		r.Seek(offset)
		e, _ := r.Next()
		if e == nil {
			break
		}
		for _, attr := range []dwarf.Attr{dwarf.AttrLinkageName, attrMIPSLinkageName} {
			if linkage, ok := e.Val(attr).(string); ok && mangled(linkage) {
				return Demangle(linkage)
			}
		}
		if plain, ok := e.Val(dwarf.AttrName).(string); ok && name == "" {
			name = plain
		}
		var ok bool
		offset, ok = e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !ok {
			offset, ok = e.Val(dwarf.AttrSpecification).(dwarf.Offset)
			if !ok {
				break
			}
		}
	}
	return name
}
