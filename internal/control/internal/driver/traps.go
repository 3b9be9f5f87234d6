package driver

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"

	"github.com/go-delve/delve/pkg/proc"

	"github.com/pdbg/pdbg/internal/control/internal/eval"
)

// patch is the bytes that a trap instruction replaces.
type patch struct {
	Address        uint64
	Original, Trap []byte
}

// setTraps writes trap instructions at the addresses and arms the watchpoints.
// Each trap is recorded in the journal before it is written.
func (r *Rank) setTraps(addresses []uint64) error {
	var patches []patch
	trap, memory, seen := r.target.BinInfo().Arch.BreakpointInstruction(), r.process.Memory(), map[uint64]bool{}
	for _, address := range addresses {
		p := patch{address, make([]byte, len(trap)), trap}
		if _, err := memory.ReadAt(p.Original, int64(address)); err == nil && !seen[address] {
			seen[address], patches = true, append(patches, p)
		}
	}
	notes, err := json.Marshal(patches)
	if err == nil {
		_, err = r.journal.WriteAt(notes, 0)
	}
	for i := 0; i < len(patches) && err == nil; i++ {
		_, err = r.target.SetBreakpoint(1, patches[i].Address, proc.UserBreakpoint, nil)
	}
	for _, b := range r.breakpoints {
		if b.cell != nil && err == nil {
			err = r.setWatchTrap(b.cell)
		}
	}
	return err
}

// setWatchTrap arms a debug register. Delve takes only an expression for that,
// so it is given the address as any of the program's types of the right size.
func (r *Rank) setWatchTrap(cell *eval.Cell) error {
	scope := proc.FrameToScope(r.target, r.target.Memory(), nil, r.thread, proc.Stackframe{})
	names, _ := r.target.BinInfo().Types()
	for _, name := range names {
		expression := fmt.Sprintf("*(*%q)(%#x)", name, cell.Address)
		if v, err := scope.EvalExpression(expression, proc.LoadConfig{}); err == nil && watchable(v) && v.DwarfType.Size() == cell.Size {
			_, err := r.target.SetWatchpoint(1, scope, expression, proc.WatchWrite, nil)
			return err
		}
	}
	return errors.New("the debug information has no type of that size")
}

// watchable reports whether v is a scalar that Delve will watch: not a void pointer.
func watchable(v *proc.Variable) bool {
	return v.Unreadable == nil && v.Value != nil && v.Kind != reflect.UnsafePointer
}

// clearTraps takes every trap out of the process.
func (r *Rank) clearTraps() {
	for address, b := range r.target.Breakpoints().M {
		for _, part := range b.Breaklets {
			part.Kind = proc.UserBreakpoint // Delve clears no other kind
		}
		_ = r.target.ClearBreakpoint(address) // fails only if the process has ended
	}
	for _, t := range r.target.ThreadList() {
		t.Breakpoint().Clear()
	}
	_ = r.journal.Truncate(0) // Undo checks each entry, so stale ones do no harm
}

// Undo takes out of a process the traps that a tracer left when it died, as
// its journal has them.
func Undo(pid int, journal *os.File) {
	var patches []patch
	if json.NewDecoder(io.NewSectionReader(journal, 0, 1<<30)).Decode(&patches) != nil || len(patches) == 0 {
		return
	}
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", pid), os.O_RDWR, 0)
	if err != nil {
		return // it has ended
	}
	defer memory.Close()
	for _, p := range patches {
		now := make([]byte, len(p.Trap))
		if _, err := memory.ReadAt(now, int64(p.Address)); err == nil && string(now) == string(p.Trap) {
			_, _ = memory.WriteAt(p.Original, int64(p.Address)) // nothing more can be done
		}
	}
}
