package collect

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/argflow"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// maxFrameWords bounds what is read of one of the library's frames.
const maxFrameWords = 4096

// Call is a thread inside MPI, and the values that its call has in hand.
// Arguments are not recorded anywhere in an optimised library, but what a call
// still needs is in a callee-saved register or in its frames.
type Call struct {
	ID int
	// Name is the MPI function, without the suffix of a large-count variant.
	Name string
	commlib.Call
	// Frames are the library's, from the one that runs the progress loop
	// outwards. Those below it work for any request, not for this call's.
	Frames []Frame
	// inherited are the program's own values in callee-saved registers.
	inherited []uint64
	stack     msgq.Range
	// library has all the frames below the program's.
	library []msgq.Frame
}

// Frame is the values in one frame.
type Frame struct {
	Registers, Stack []uint64
	// start is the address of Stack.
	start uint64
}

// ReadCalls reads the frames of threads.
func ReadCalls(v *procmem.View, threads []msgq.Thread) []*Call {
	var calls []*Call
	for _, thread := range threads {
		n := len(thread.Frames)
		if n < 2 {
			continue
		}
		frames := thread.Frames[:n-1]
		c := &Call{
			ID: thread.ID, Name: strings.TrimSuffix(thread.Call, "_c"), Call: commlib.CallOf(thread.Call), inherited: thread.Frames[n-1].Registers,
			stack: msgq.Range{Start: frames[0].Stack.Start, End: frames[n-2].Stack.End}, library: frames,
		}
		for _, f := range slices.Backward(frames) {
			if commlib.IsProgressLoop(f.Function) {
				break
			}
			words := min((f.Stack.End-f.Stack.Start)/procmem.WordSize, maxFrameWords)
			c.Frames = append(c.Frames, Frame{f.Registers, v.PeekWords(f.Stack.Start, words), f.Stack.Start})
		}
		slices.Reverse(c.Frames)
		calls = append(calls, c)
	}
	return calls
}

// Given is the arguments of a call, as far as they can be recovered.
type Given struct {
	argflow.Values
	// Large is set if the call may be the large-count variant, whose counts are too
	// wide to be known.
	Large bool
}

// Given recovers the arguments of the C function that Name stands for, which
// library defines.
func (c *Call) Given(v *procmem.View, library msgq.Module) (given Given) {
	// The function has no frame of its own if it has jumped to another.
	start, end := library.Span()
	var outermost, named *msgq.Frame
	for i := range c.library {
		if f := &c.library[i]; f.PC >= start && f.PC < end {
			outermost = f
			if strings.TrimSuffix(strings.TrimPrefix(f.Function, "P"), "_c") == c.Name {
				named = f
			}
		}
	}
	frame := cmp.Or(named, outermost)
	if frame == nil {
		return given
	}
	large, isLarge := argflow.Of(v, library, "P"+c.Name+"_c", frame)
	plain, isPlain := argflow.Of(v, library, "P"+c.Name, frame)
	switch {
	case isLarge && isPlain && large != plain:
		return given
	case isLarge:
		return Given{large, true}
	}
	return Given{plain, false}
}

// InnerPointer recovers a pointer that one of the library's inner functions was given, if the call is in that
// function, and has come there only through frames for whose functions direct holds.
func (c *Call) InnerPointer(v *procmem.View, library msgq.Module, function string, position int, direct func(function string) bool) (uint64, bool) {
	at := slices.IndexFunc(c.library, func(f msgq.Frame) bool { return f.Function == function })
	if at < 0 {
		return 0, false
	}
	for _, f := range c.library[at+1:] {
		if strings.TrimPrefix(f.Function, "P") == c.Name {
			break
		}
		if !direct(f.Function) {
			return 0, false
		}
	}
	values, _ := argflow.Of(v, library, function, &c.library[at])
	low, known := values.Bits(position)
	whole := slices.DeleteFunc(c.Values(), func(value uint64) bool { return uint32(value) != low })
	if !known || len(whole) != 1 {
		return 0, false
	}
	return whole[0], true
}

// OnStack reports whether addr lies in the call's frames.
func (c *Call) OnStack(addr uint64) bool { return c.stack.Contains(addr) }

// InOneFrame reports whether an object could be a variable of one of Frames.
// What the progress loop leaves below them may look like anything for a moment.
func (c *Call) InOneFrame(addr, size uint64) bool {
	return slices.ContainsFunc(c.Frames, func(f Frame) bool {
		room := uint64(len(f.Stack)) * procmem.WordSize
		return size <= room && addr-f.start <= room-size
	})
}

// StackAddresses yields the address of each word in Frames.
func (c *Call) StackAddresses() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, f := range c.Frames {
			for i := range f.Stack {
				if !yield(f.start + uint64(i)*procmem.WordSize) {
					return
				}
			}
		}
	}
}

// Holds reports whether a value is among Values.
func (c *Call) Holds(value uint64) bool {
	return slices.ContainsFunc(c.Frames, func(f Frame) bool {
		return slices.Contains(f.Registers, value) || slices.Contains(f.Stack, value)
	})
}

// Live returns the values that the library has put in registers. Unlike a word
// on the stack, none of them is left over from an earlier call.
func (c *Call) Live() []uint64 {
	var values []uint64
	for _, f := range c.Frames {
		// A register that the library has not touched still has the
		// program's value; a second copy of that value is the library's.
		own := slices.Clone(f.Registers)
		for _, value := range c.inherited {
			if i := slices.Index(own, value); i >= 0 {
				own = slices.Delete(own, i, i+1)
			}
		}
		values = append(values, own...)
	}
	return distinct(values)
}

// Values returns every value in the call's frames, stale ones too.
func (c *Call) Values() []uint64 {
	var values []uint64
	for _, f := range c.Frames {
		values = append(append(values, f.Registers...), f.Stack...)
	}
	return distinct(values)
}

func distinct(values []uint64) []uint64 {
	slices.Sort(values)
	return slices.Compact(values)
}

// Probes reports whether the call is a blocking probe.
func (c *Call) Probes() bool { return c.Class == commlib.Probe }

// ThreadLevel returns the level that a value of MPI_THREAD_* stands for, or
// the empty one.
func ThreadLevel(value int) snapshot.ThreadLevel {
	levels := []snapshot.ThreadLevel{snapshot.ThreadSingle, snapshot.ThreadFunneled, snapshot.ThreadSerialized, snapshot.ThreadMultiple}
	if value < 0 || value >= len(levels) {
		return ""
	}
	return levels[value]
}

// Anchor returns the Op.Anchor of an operation that the call is known to wait on.
func (c *Call) Anchor() uint64 { return c.stack.End - 1 }
