package driver

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/control/internal/debuginfo"
	"github.com/pdbg/pdbg/control/internal/eval"
	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/snapshot"
)

// goal is the number of the breakpoint at which Until ends.
const goal = -1

// Breakpoint is one as it was asked for; control.Request explains the fields.
type Breakpoint struct {
	Number                    int
	Where, Condition, Message string
	Temporary, Pending        bool
}

// breakpoint is a breakpoint at some addresses, or a watchpoint on a cell.
type breakpoint struct {
	Breakpoint
	addresses []uint64
	disabled  bool
	// among are the modules that were searched for the addresses.
	among []*attach.Module

	cell *eval.Cell
	// last is the cell's previous value.
	last string
	// owner is the frame that the cell lives in, if it is on a stack.
	owner *anchor
}

// Break sets a breakpoint at FILE:LINE or FUNCTION, and returns its places.
func (r *Rank) Break(asked Breakpoint) ([]snapshot.Frame, error) {
	if err := checkCondition(asked.Condition); err != nil {
		return nil, err
	}
	b := &breakpoint{Breakpoint: asked}
	if file, line, err := r.splitLine(b.Where); err == nil {
		b.Where = fmt.Sprint(file, ":", line)
		if path.Ext(file) == ".py" {
			return nil, errors.New("a line of Python takes no breakpoint; give one in compiled code, or an MPI function")
		}
	}
	_, _ = r.process.Refresh() // if this fails, new libraries are not searched
	b.Pending = b.Pending || r.process.RunsPython()
	places := r.locate(b)
	if len(b.addresses) == 0 && (!b.Pending || b.Number == goal) {
		return nil, fmt.Errorf("the program has no code at %s; give FILE:LINE or FUNCTION, in a file compiled with -g, or -pending for a library that is loaded later", asked.Where)
	}
	r.breakpoints = append(r.breakpoints, b)
	return places, nil
}

// armed returns the breakpoints' addresses and the watchpoints' cells. While any
// is pending, it also says where the dynamic loader tells of its libraries.
func (r *Rank) armed() (addresses []uint64, cells []ptrace.Cell, loader uint64) {
	_, _ = r.process.Refresh() // if this fails, new libraries are not searched
	modules := r.process.Modules()
	for _, b := range r.breakpoints {
		if b.disabled {
			continue
		}
		if b.cell != nil {
			cells = append(cells, ptrace.Cell{Address: b.cell.Address, Size: b.cell.Size})
			continue
		}
		if !slices.Equal(b.among, modules) {
			r.locate(b)
		}
		addresses = append(addresses, b.addresses...)
		for i := 0; b.Pending && loader == 0 && i < len(modules); i++ {
			if strings.HasPrefix(modules[i].Name(), "ld-") {
				loader, _, _ = modules[i].Symbol("_dl_debug_state")
			}
		}
	}
	return addresses, cells, loader
}

// locate finds a breakpoint's addresses among the modules that are loaded now.
func (r *Rank) locate(b *breakpoint) (places []snapshot.Frame) {
	where := b.Where
	b.addresses, b.among = nil, r.process.Modules()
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
		if b.addresses = r.orSymbol(b.addresses, where); b.addresses != nil {
			places = []snapshot.Frame{{Function: where}}
		}
	}
	return places
}

// splitLine reads FILE:LINE, or a LINE of the selected frame's file.
func (r *Rank) splitLine(where string) (file string, line int, err error) {
	colon := strings.LastIndexByte(where, ':')
	line, err = strconv.Atoi(where[colon+1:])
	if colon < 0 && err == nil {
		f, _, _ := r.Selected()
		return path.Clean(f.File), line, nil
	}
	return where[:max(0, colon)], line, err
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
	scope, err := r.Scope(nil)
	if err != nil {
		return err
	}
	cell, err := scope.Cell(expression)
	if err != nil {
		return err
	}
	watched := slices.DeleteFunc(slices.Clone(r.breakpoints), func(b *breakpoint) bool { return b.cell == nil })
	if len(watched) == ptrace.MostCells || slices.ContainsFunc(watched, func(b *breakpoint) bool { return b.cell.Address == cell.Address }) {
		return errors.New("that is watched already, or all four debug registers are in use; delete a watchpoint")
	}
	// Trying it now tells the user at once if the processor cannot.
	err = r.tracee.SetTraps(nil, []ptrace.Cell{{Address: cell.Address, Size: cell.Size}})
	r.tracee.ClearTraps()
	if err != nil {
		return err
	}
	b := &breakpoint{Breakpoint: Breakpoint{Number: number, Where: expression, Condition: condition}, cell: &cell, last: cell.Text(scope.Memory)}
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
	r.breakpoints = slices.DeleteFunc(r.breakpoints, func(b *breakpoint) bool { return number == 0 || b.Number == number })
}

// Enable turns a breakpoint or watchpoint on or off, or all of them if number is 0.
func (r *Rank) Enable(number int, on bool) {
	for _, b := range r.breakpoints {
		if number == 0 || b.Number == number {
			b.disabled = !on
		}
	}
	r.Rewatch()
}

// Rewatch takes the watched cells' present values as their previous ones.
func (r *Rank) Rewatch() {
	for _, b := range r.breakpoints {
		if b.cell != nil {
			b.last = b.cell.Text(r.process.Memory())
		}
	}
}

// triggered returns why a thread that trapped at an address is to stop, or "".
func (r *Rank) triggered(thread int, address uint64) (reason string) {
	for _, b := range slices.Clone(r.breakpoints) {
		if !b.disabled && slices.Contains(b.addresses, address) {
			name := fmt.Sprintf("breakpoint %d", b.Number)
			if b.Number == goal {
				name = "until"
			}
			reason = cmp.Or(reason, r.fire(b, thread, name))
		}
	}
	return reason
}

// checkWatchpoints stops the process if a thread has changed a watched cell.
func (r *Rank) checkWatchpoints(thread int) {
	for _, b := range slices.Clone(r.breakpoints) {
		if b.cell == nil || b.disabled || r.plan == nil {
			continue
		}
		reason := r.changed(b)
		if reason != "" && slices.Contains(r.breakpoints, b) {
			reason = r.fire(b, thread, reason+r.writer(thread))
		}
		if reason != "" {
			r.stop(thread, reason)
		}
	}
}

// writer names the line of the instruction that a thread has just run, if the thread
// is past that line now.
func (r *Rank) writer(thread int) string {
	frames := r.stack(thread)
	if len(frames) == 0 {
		return ""
	}
	var before debuginfo.Row
	if unit, scopes := r.code(&frames[0]); len(scopes) > 0 {
		for _, row := range unit.RowsIn(scopes[0]) {
			if row.PC < frames[0].pc && row.PC >= before.PC {
				before = row
			}
		}
	}
	if before.Line == 0 || before.Line == frames[0].Line {
		return ""
	}
	return fmt.Sprintf(" at %s:%d", path.Base(before.File), before.Line)
}

// fire does what a breakpoint is for, and returns why to stop, or "".
func (r *Rank) fire(b *breakpoint, thread int, reason string) string {
	if b.Condition != "" || b.Message != "" {
		frames := r.stack(thread)
		if r.process.RunsPython() && !slices.ContainsFunc(frames[:min(1, len(frames))], func(f frame) bool { return f.own() }) {
			frames = r.wholeStack(thread)
		}
		scope, err := r.scope(thread, frames, innermostOwn(frames))
		holds := true
		if err == nil && b.Condition != "" {
			holds, err = scope.Holds(b.Condition)
		}
		switch {
		case err != nil:
			return reason + ", whose condition failed: " + err.Error()
		case !holds:
			return ""
		case b.Message != "":
			r.log(scope.Format(b.Message))
			return ""
		}
	}
	if b.Temporary {
		r.Delete(b.Number)
	}
	return reason
}

// changed says how a watched cell changed, or "" if it was merely written.
func (r *Rank) changed(b *breakpoint) string {
	if b.owner != nil && !slices.ContainsFunc(r.stack(b.owner.thread), b.owner.holds) {
		r.Delete(b.Number)
		return fmt.Sprintf("watchpoint %d deleted, as the function of %s has returned", b.Number, b.Where)
	}
	before := b.last
	b.last = b.cell.Text(r.process.Memory())
	if b.last == before {
		return ""
	}
	return fmt.Sprintf("watchpoint %d: %s went from %s to %s", b.Number, b.Where, before, b.last)
}
