package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"path"
	"regexp"
	"slices"
	"strings"
	"unique"
)

// This file finds where to put the traps of a breakpoint.

// FindFunction returns the addresses at which the functions with a name begin, inlined or not.
func (m *Module) FindFunction(name string, doubt Doubt) []uint64 {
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
			switch {
			case !IsFunction(e) || len(e.Ranges) == 0 || !u.holds(e.Ranges[0][0]):
			case !matches(prefix) && !slices.ContainsFunc(prefixes[identity(e)], matches):
			case e.Tag == dwarf.TagSubprogram:
				found = append(found, u.afterPrologue(e))
			default:
				found = append(found, u.startsOfInlined(e, doubt)...)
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

// afterPrologue is Body, but no further than every call of the function is sure to come, and to come once.
func (u *Unit) afterPrologue(function *Entry) uint64 {
	body, bias := u.Body(function), u.Module.Bias()
	if !u.isOptimized(function) {
		return body
	}
	if code := u.flowAt(u.Start(function) - bias); code == nil || !code.leadsStraightTo(body-bias) {
		return u.Start(function)
	}
	return body
}

func (u *Unit) startsOfInlined(function *Entry, doubt Doubt) []uint64 {
	var own []uint64
	for _, row := range u.RowsIn(function) {
		own = append(own, row.PC-u.Module.Bias())
	}
	if own == nil {
		for _, r := range function.Ranges {
			own = append(own, r[0])
		}
	}
	return u.starts(own, func(r Row) bool { return !function.ContainsPC(r.PC) }, doubt)
}

var optimizing = regexp.MustCompile(` -O([1-9sgz]|fast)?( |$)`)

// isOptimized goes by the flags that GCC notes, and else by whether calls are described.
func (u *Unit) isOptimized(function *Entry) bool {
	if producer := u.producer(); u.ByGCC() {
		return optimizing.MatchString(producer) || !strings.Contains(producer, " -")
	} else if !strings.Contains(producer, "clang") {
		return true
	}
	return function.Val(dwarf.AttrCallAllCalls) != nil || function.Val(attrGNUAllCalls) != nil
}

// marksStatements reports whether each row is the start of a statement, as GCC makes them for C and C++.
// Other compilers add one wherever the instructions of two lines alternate.
func (u *Unit) marksStatements() bool { return strings.HasPrefix(u.producer(), "GNU C") }

// Line is the places of a line in a module.
type Line struct {
	Rows []Row
	// Lacking counts the copies of the line's functions, inlined or not, in which no code is left of it.
	Lacking int
	// InTightLoop is set if a row is in an optimised loop without calls, of which one turn may do the work of several.
	InTightLoop bool
}

// FindLine returns the addresses at which a line begins. A line without code gives way to the next that has some.
func (m *Module) FindLine(file string, line int, doubt Doubt) (found Line) {
	const furthest = 20
	suffix := path.Clean("/" + file)
	named := func(source string) bool { return strings.HasSuffix(source, suffix) || source == suffix[1:] }
	var units []*Unit
	first := line + furthest + 1
	for _, shared := range m.units {
		if slices.ContainsFunc(shared.sources(), func(source unique.Handle[string]) bool { return named(source.Value()) }) {
			units = append(units, &Unit{m, shared})
			for _, r := range shared.rows() {
				if r.Line >= line && r.Line < first && named(r.File) {
					first = r.Line
				}
			}
		}
	}
	for _, u := range units {
		if first <= line+furthest {
			u.addLine(&found, func(r Row) bool { return r.Line == first && named(r.File) }, doubt)
		}
	}
	return found
}

func (u *Unit) addLine(found *Line, isOwn func(Row) bool, doubt Doubt) {
	bias := u.Module.Bias()
	var functions []*Entry
	rows, real := map[*Entry][]Row{}, map[*Entry]*Entry{}
	for _, r := range u.rows() {
		if !isOwn(r) {
			continue
		}
		scopes := u.Scopes(r.PC + bias)
		function := ownerOf(r, scopes)
		if rows[function] == nil {
			functions = append(functions, function)
		}
		if rows[function] = append(rows[function], r); len(scopes) > 0 {
			real[function] = scopes[0]
		}
	}
	for _, function := range functions {
		own := rows[function]
		addresses := []uint64{own[0].PC + bias}
		if function != nil && u.isOptimized(real[function]) {
			addresses = u.startsOfLine(function, own, isOwn, doubt)
			found.InTightLoop = found.InTightLoop || slices.ContainsFunc(addresses, u.isInTightLoop)
		}
		for _, address := range addresses {
			found.Rows = append(found.Rows, Row{PC: address, File: own[0].File, Line: own[0].Line})
		}
	}
	found.Lacking += u.copiesBeside(functions)
}

// ownerOf returns the function that a row is a line of, or nil. A statement that starts with an
// inlined call has its row inside that.
func ownerOf(r Row, scopes []*Entry) (function *Entry) {
	for _, scope := range scopes {
		if scope.Tag == dwarf.TagInlinedSubroutine && scope.Val(dwarf.AttrCallLine) == int64(r.Line) {
			break
		} else if IsFunction(scope) {
			function = scope
		}
	}
	return function
}

func (u *Unit) startsOfLine(function *Entry, rows []Row, isOwn func(Row) bool, doubt Doubt) []uint64 {
	var own []uint64
	for _, r := range rows {
		own = append(own, r.PC)
	}
	var called []*Entry
	Walk(function, "", func(e *Entry, _ string) bool {
		if e.Tag == dwarf.TagInlinedSubroutine && e.Val(dwarf.AttrCallLine) == int64(rows[0].Line) {
			called = append(called, e)
		}
		return e.Tag == dwarf.TagLexDwarfBlock
	})
	starts := u.starts(own, func(r Row) bool {
		return !isOwn(r) && !slices.ContainsFunc(called, func(e *Entry) bool { return e.ContainsPC(r.PC) })
	}, doubt)
	for _, address := range repeats(rows) {
		if address += u.Module.Bias(); !u.ByGCC() && !slices.Contains(starts, address) {
			starts = append(starts, address)
		}
	}
	return append(starts, u.unmarkedCalls(function, rows[0], starts)...)
}

// copiesBeside counts the other copies of some functions that the unit has code for.
func (u *Unit) copiesBeside(functions []*Entry) (others int) {
	origins := map[dwarf.Offset]bool{}
	for _, function := range functions {
		if function != nil && function.Val(dwarf.AttrAbstractOrigin) != nil {
			origins[function.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)] = true
		}
	}
	Walk(u.Tree(), "", func(e *Entry, _ string) bool {
		origin, _ := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if IsFunction(e) && origins[origin] && len(e.Ranges) > 0 && u.holds(e.Ranges[0][0]) && !slices.Contains(functions, e) {
			others++
		}
		return len(origins) > 0
	})
	return others
}
