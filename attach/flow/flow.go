// Package flow describes the ways through a function, whether that is machine code or Python's.
package flow

// Kind says where a thread can go from an instruction.
type Kind uint8

// The kinds.
const (
	// Plain goes on to the next instruction, and so does Call once its function returns.
	Plain Kind = iota
	Call
	// Test goes on to the next instruction or to its target; Jump to its target.
	Test
	Jump
	// Switch jumps through a table or a pointer.
	Switch
	// TailCall leaves for another function, which returns to this one's caller.
	TailCall
	Return
	Throw
	// Stop goes nowhere.
	Stop
)

// GoesOn reports whether the next instruction can follow.
func (k Kind) GoesOn() bool { return k <= Test }

// Instruction is one step of a function.
type Instruction struct {
	Kind Kind
	// At is its address in the file, or its offset in Python code.
	At uint64
	// Target is the index of the instruction that a Test or a Jump goes to.
	Target int
	// Callee names the function of a call, where the code does. Function is that function's
	// key in the Program, or 0.
	Callee   string
	Function uint64
	// Handler is set if nothing leads here but a Switch or an exception.
	Handler bool
}

// Function is a function's instructions. The first is its entry.
type Function []Instruction

// Next returns the indexes of the instructions that can follow one, exceptions apart.
func (f Function) Next(i int) (next []int) {
	in := f[i]
	if in.Kind.GoesOn() && i+1 < len(f) {
		next = append(next, i+1)
	}
	switch in.Kind {
	case Test, Jump:
		next = append(next, in.Target)
	case Switch:
		next = f.Handlers()
	}
	return next
}

// Handlers returns the indexes of the instructions that have Handler set.
func (f Function) Handlers() (handlers []int) {
	for i := range f {
		if f[i].Handler {
			handlers = append(handlers, i)
		}
	}
	return handlers
}

// MarkHandlers sets Handler where no instruction leads. The padding between blocks must have been left out.
func (f Function) MarkHandlers() {
	for i := 1; i < len(f); i++ {
		f[i].Handler = !f[i-1].Kind.GoesOn()
	}
	for _, in := range f {
		if in.Kind == Test || in.Kind == Jump {
			f[in.Target].Handler = false
		}
	}
}

// Index returns the index of the instruction that holds an address, or -1.
func (f Function) Index(at uint64) int {
	best := -1
	for i := range f {
		if f[i].At <= at && (best < 0 || f[i].At > f[best].At) {
			best = i
		}
	}
	return best
}
