package driver

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/control/internal/eval"
	"github.com/pdbg/pdbg/snapshot"
)

// mostWatchpoints is the number of debug registers.
const mostWatchpoints = 4

// breakpoint is a breakpoint at some addresses, or a watchpoint on a cell.
type breakpoint struct {
	number    int
	condition string
	addresses []uint64

	cell *eval.Cell
	// expression is the watched expression as typed, and last its previous value.
	expression, last string
	// owner is the frame that the cell lives in, if it is on a stack.
	owner *anchor
}

// Break sets a breakpoint at FILE:LINE or FUNCTION, and returns its places.
func (r *Rank) Break(number int, where, condition string) ([]snapshot.Frame, error) {
	if err := checkCondition(condition); err != nil {
		return nil, err
	}
	b := &breakpoint{number: number, condition: condition}
	var places []snapshot.Frame
	_, _ = r.process.Refresh() // if this fails, new libraries are not searched
	file, line, err := r.splitLine(where)
	for _, m := range r.ownModules() {
		if err != nil {
			b.addresses = append(b.addresses, m.FindFunction(where)...)
			continue
		}
		for _, row := range m.FindLine(file, line) {
			b.addresses = append(b.addresses, row.PC)
			if place := (snapshot.Frame{File: row.File, Line: row.Line}); !slices.Contains(places, place) {
				places = append(places, place)
			}
		}
	}
	if err != nil {
		places = []snapshot.Frame{{Function: where}}
		b.addresses = r.orSymbol(b.addresses, where)
	}
	if len(b.addresses) == 0 {
		return nil, fmt.Errorf("the program has no code at %s; give FILE:LINE or FUNCTION, in a file compiled with -g", where)
	}
	r.breakpoints = append(r.breakpoints, b)
	return places, nil
}

// splitLine reads FILE:LINE, or a LINE of the selected frame's file.
func (r *Rank) splitLine(where string) (file string, line int, err error) {
	colon := strings.LastIndexByte(where, ':')
	line, err = strconv.Atoi(where[colon+1:])
	if colon < 0 {
		f, _, _ := r.Selected()
		return path.Clean(f.File), line, err
	}
	return where[:colon], line, err
}

// orSymbol falls back on the symbol tables, which name functions such as MPI's.
func (r *Rank) orSymbol(addresses []uint64, name string) []uint64 {
	for _, m := range r.process.Modules() {
		address, size, ok := m.Symbol(name)
		if text, start := m.Section(".text"); len(addresses) == 0 && ok && size > 0 && address-start < uint64(len(text)) {
			return []uint64{address}
		}
	}
	return addresses
}

func checkCondition(condition string) error {
	if condition == "" {
		return nil
	}
	return eval.Check(condition)
}

// Watch sets a watchpoint on what an expression names now.
func (r *Rank) Watch(number int, expression, condition string) error {
	if err := checkCondition(condition); err != nil {
		return err
	}
	scope, err := r.Scope()
	if err != nil {
		return err
	}
	cell, err := scope.Cell(expression)
	if err != nil {
		return err
	}
	watched := slices.DeleteFunc(slices.Clone(r.breakpoints), func(b *breakpoint) bool { return b.cell == nil })
	if len(watched) == mostWatchpoints || slices.ContainsFunc(watched, func(b *breakpoint) bool { return b.cell.Address == cell.Address }) {
		return errors.New("that is watched already, or all four debug registers are in use; delete a watchpoint")
	}
	// Trying it now tells the user at once if the processor cannot.
	err = r.setWatchTrap(&cell)
	r.clearTraps()
	if err != nil {
		return err
	}
	b := &breakpoint{number: number, condition: condition, cell: &cell, expression: expression, last: cell.Text(scope.Memory)}
	const redZone = 128
	for i := range r.frames {
		if f := r.frames[i].real; f.SP-redZone <= cell.Address && cell.Address < f.CFA && b.owner == nil {
			b.owner = r.anchorAt(r.thread, &r.frames[i])
		}
	}
	r.breakpoints = append(r.breakpoints, b)
	return nil
}

// Delete removes a breakpoint or watchpoint, or all of them if number is 0.
func (r *Rank) Delete(number int) {
	r.breakpoints = slices.DeleteFunc(r.breakpoints, func(b *breakpoint) bool { return number == 0 || b.number == number })
}

// triggered returns why a thread that trapped at an address is to stop, or "".
func (r *Rank) triggered(thread int, address uint64) string {
	for _, b := range slices.Clone(r.breakpoints) {
		reason := fmt.Sprintf("breakpoint %d", b.number)
		if b.cell != nil && b.cell.Address == address {
			reason = r.changed(b)
		} else if !slices.Contains(b.addresses, address) {
			continue
		}
		if reason == "" {
			continue
		}
		if b.condition == "" || !slices.Contains(r.breakpoints, b) {
			return reason
		}
		if holds, err := r.holds(thread, b.condition); err != nil {
			return reason + ", whose condition failed: " + err.Error()
		} else if holds {
			return reason
		}
	}
	return ""
}

// changed says how a watched cell changed, or "" if it was merely written.
func (r *Rank) changed(b *breakpoint) string {
	if b.owner != nil && !slices.ContainsFunc(r.stack(b.owner.thread), b.owner.holds) {
		r.Delete(b.number)
		return fmt.Sprintf("watchpoint %d deleted, as the function of %s has returned", b.number, b.expression)
	}
	before := b.last
	b.last = b.cell.Text(r.process.Memory())
	if b.last == before {
		return ""
	}
	return fmt.Sprintf("watchpoint %d: %s went from %s to %s", b.number, b.expression, before, b.last)
}

func (r *Rank) holds(thread int, condition string) (bool, error) {
	frames := r.stack(thread)
	if len(frames) == 0 {
		return false, errors.New("the stack could not be read")
	}
	scope, err := r.scope(thread, &frames[innermostOwn(frames)])
	if err != nil {
		return false, err
	}
	return scope.Holds(condition)
}
