package debuginfo

import (
	"debug/dwarf"
	"hash/crc32"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/pdbg/pdbg/control/internal/locate"
)

// UnitsDefining returns the units that may define a function, variable, constant
// or type with a name. The first call reads through the whole file, but keeps
// only four bytes for each name.
func (m *Module) UnitsDefining(name string) (units []*Unit) {
	m.indexing.Do(func() {
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for _, u := range m.units {
			group.Go(func() error { u.index(m.data); return nil })
		}
		_ = group.Wait() // none fails
	})
	key := nameKey(name)
	for _, u := range m.units {
		if _, found := slices.BinarySearch(u.names, key); found {
			units = append(units, &Unit{m, u})
		}
	}
	return units
}

// nameKey hashes a name without its case, its scope and its template's arguments.
func nameKey(name string) uint32 {
	name, _, _ = strings.Cut(name, "<")
	return crc32.ChecksumIEEE([]byte(strings.ToLower(name[strings.LastIndexByte(name, ':')+1:])))
}

func (u *unit) index(data *dwarf.Data) {
	defer func() {
		_ = recover() // a damaged unit defines what came before the damage
		slices.Sort(u.names)
		u.names = slices.Clone(slices.Compact(u.names))
	}()
	r, aside := data.Reader(), data.Reader()
	r.Seek(u.head.Offset)
	for depth := 0; ; {
		e, err := r.Next()
		if e == nil || err != nil {
			return
		}
		if defines(e) {
			u.names = append(u.names, nameKey(declaredName(aside, e)))
		}
		switch {
		case e.Tag == 0:
			depth--
		case e.Children && e.Tag == dwarf.TagSubprogram && isDeclaration(e):
			r.SkipChildren()
		case e.Children:
			depth++
		}
		if depth <= 0 {
			return
		}
	}
}

func isDeclaration(e *dwarf.Entry) bool {
	return e.Val(dwarf.AttrDeclaration) != nil && e.Val(dwarf.AttrConstValue) == nil
}

func defines(e *dwarf.Entry) bool {
	switch e.Tag {
	case dwarf.TagVariable:
		// A function's own variables are not looked for from outside it.
		location, _ := e.Val(dwarf.AttrLocation).([]byte)
		return e.Val(dwarf.AttrConstValue) != nil || e.Val(dwarf.AttrSpecification) != nil ||
			locate.StartsAtAddress(location) || (e.Val(dwarf.AttrExternal) != nil && !isDeclaration(e))
	case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine, dwarf.TagConstant, dwarf.TagEnumerator,
		dwarf.TagTypedef, dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType, dwarf.TagEnumerationType:
		return !isDeclaration(e)
	}
	return false
}

// declaredName returns an entry's name, which may be in the entry that declares it.
func declaredName(r *dwarf.Reader, e *dwarf.Entry) string {
	for hops := 0; e != nil && hops < 4; hops++ {
		if name, ok := e.Val(dwarf.AttrName).(string); ok {
			return name
		}
		offset, ok := e.Val(dwarf.AttrSpecification).(dwarf.Offset)
		if !ok {
			offset, ok = e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		}
		if !ok {
			break
		}
		r.Seek(offset)
		e, _ = r.Next()
	}
	return ""
}
