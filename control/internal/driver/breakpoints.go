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

// Break sets a breakpoint at FILE:LINE or FUNCTION, and returns its places, and a note if it will miss some.
func (r *Rank) Break(asked Breakpoint) (places []snapshot.Frame, note string, err error) {
	if err := checkCondition(asked.Condition); err != nil {
		return nil, "", err
	}
	b := &breakpoint{Breakpoint: asked}
	if file, line, err := r.splitLine(b.Where); err == nil {
		b.Where = fmt.Sprint(file, ":", line)
		if path.Ext(file) == ".py" {
			return nil, "", errors.New("a line of Python takes no breakpoint, since that would change the interpreter's code; give one in compiled code, or an MPI function")
		}
	}
	_, _ = r.process.Refresh() // if this fails, new libraries are not searched
	b.Pending = b.Pending || r.process.RunsPython()
	places, note = r.locate(b)
	if len(b.addresses) == 0 && (!b.Pending || b.Number == goal) {
		return nil, "", fmt.Errorf("the program has no code at %s; give a FUNCTION that the optimiser has kept, FILE:LINE in a file compiled with -g, "+
			"or -pending for a library that is loaded later", asked.Where)
	}
	r.breakpoints = append(r.breakpoints, b)
	return places, note, nil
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
func (r *Rank) locate(b *breakpoint) (places []snapshot.Frame, note string) {
	b.addresses, b.among = nil, r.process.Modules()
	doubt := debuginfo.RatherOnce
	if b.Condition != "" { // it is there for one pass, which must not be missed
		doubt = debuginfo.RatherTwice
	}
	file, line, err := r.splitLine(b.Where)
	if err != nil {
		if b.addresses = r.findFunction(b.Where, doubt); b.addresses == nil {
			return nil, ""
		}
		return []snapshot.Frame{{Function: b.Where}}, ""
	}
	lacking, tight := 0, false
	for _, m := range r.ownModules() {
		found := m.FindLine(file, line, doubt)
		lacking, tight = lacking+found.Lacking, tight || found.InTightLoop
		for _, row := range found.Rows {
			b.addresses = append(b.addresses, row.PC)
			if place := (snapshot.Frame{File: row.File, Line: row.Line}); !slices.Contains(places, place) {
				places = append(places, place)
			}
		}
	}
	if places != nil && !slices.ContainsFunc(places, func(f snapshot.Frame) bool { return f.Line == line }) {
		note = fmt.Sprintf("No statement starts on line %d, so it cannot be reached; this is the next line where one does.", line)
	} else if lacking > 0 {
		note = fmt.Sprintf("The optimiser has left no statement of this line in %s of its function, where it cannot be reached; compile with -Og to stop there too.",
			map[bool]string{true: "1 copy", false: fmt.Sprint(lacking, " copies")}[lacking == 1])
	} else if tight {
		note = "If the optimiser has unrolled or vectorised this loop, only some of its turns will stop; compile with -Og to stop in all."
	}
	return places, note
}

// findFunction goes by the debug information, and by the symbols of the program's code that has none.
// Failing both, it takes a library's function, such as MPI's.
func (r *Rank) findFunction(name string, doubt debuginfo.Doubt) (addresses []uint64) {
	for _, m := range r.process.Modules() {
		if r.origin(m) != snapshot.OriginProgram {
			continue
		}
		described := r.module(m)
		var found []uint64
		if described != nil {
			found = described.FindFunction(name, doubt)
		}
		// Libraries that come without debug information are searched only if need be.
		if found == nil && m.Path() == r.process.Exe {
			found = debuginfo.FunctionsNamed(m, name)
		}
		addresses = append(addresses, found...)
	}
	for _, m := range r.process.Modules() {
		address, size, ok := m.Symbol(name)
		if text, start := m.Section(".text"); addresses == nil && ok && size > 0 && address-start < uint64(len(text)) {
			return []uint64{address}
		}
	}
	for _, m := range r.process.Modules() {
		if addresses == nil {
			addresses = debuginfo.FunctionsNamed(m, name)
		}
	}
	return addresses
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

func checkCondition(condition string) error {
	if condition == "" {
		return nil
	}
	return eval.Check(condition)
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
