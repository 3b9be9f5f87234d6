package driver

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/ptrace"
)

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

// Rewatch takes the watched cells' present values as their previous ones.
func (r *Rank) Rewatch() {
	for _, b := range r.breakpoints {
		if b.cell != nil {
			b.last = b.cell.Text(r.process.Memory())
		}
	}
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

// writer names the user's line for the instruction that a thread has just run, if the thread
// is past that line now.
func (r *Rank) writer(thread int) string {
	frames := r.stack(thread)
	if len(frames) == 0 {
		return ""
	}
	wrote := r.describe([]attach.Frame{r.process.Caller(frames[0].pc)})
	now, before := frames[innermostOwn(frames)], wrote[innermostOwn(wrote)]
	if !before.own() || inSystemHeader(before.File) || (before.Line == now.Line && before.File == now.File) {
		return ""
	}
	return fmt.Sprintf(" at %s:%d", path.Base(before.File), before.Line)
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
