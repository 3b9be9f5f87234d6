package controller

import (
	"slices"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/control/internal/debuginfo"
	"github.com/pdbg/pdbg/control/internal/driver"
	"github.com/pdbg/pdbg/snapshot"
)

// largestSearched bounds the debug information that is read through for a global of another file.
const largestSearched = 32 << 20

// Reader reads values in the frames that a look has found on a thread. It neither stops nor traces
// the process, so the thread must still be in the call in which the look saw it.
type Reader struct{ rank *driver.Rank }

// NewReader returns one for a thread among those of a look.
func NewReader(process *attach.Process, threads []attach.Thread, thread int) *Reader {
	return &Reader{driver.Recall(process, threads, thread)}
}

// Read returns the value of an expression in a few words that can be compared between ranks, or "". It is
// read in the last of some frames, which are outermost first and need not be all that the stack has.
func (r *Reader) Read(frames []snapshot.Frame, expression string) (value string) {
	defer func() { _ = recover() }() // the DWARF readers trust their input
	stack := r.rank.Backtrace()
	number, found := len(stack), false
	for _, wanted := range frames {
		found = false
		for i, f := range slices.Backward(stack[:number]) {
			if found = f.Function == wanted.Function && f.File == wanted.File && f.Line == wanted.Line; found {
				number = i
				break
			}
		}
	}
	if !found {
		return ""
	}
	scope, err := r.rank.Scope(&number)
	if err != nil {
		return ""
	}
	scope.HideSecrets = true
	scope.Modules = slices.DeleteFunc(scope.Modules, func(m *debuginfo.Module) bool {
		info, _ := m.Section(".debug_info")
		return len(info) > largestSearched
	})
	return scope.Comparable(expression)
}
