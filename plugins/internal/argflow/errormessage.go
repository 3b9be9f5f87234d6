package argflow

import (
	"bytes"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// A function of MPICH's that fails makes a message of all its arguments, in their
// order. So the code that leads from any place to that message shows where the compiler
// keeps each one there, also where follow has had to give a slot up.

// The holders on the way to the message: one for its format, one for each register, and
// one for every four bytes of the stack.
const (
	formatHolder   holder = 1
	registerHolder holder = 2
	slotHolder            = registerHolder + registerCount
)

const (
	// maxWitnessSteps bounds the search for the message, and maxWitnessFrame the frame.
	maxWitnessSteps, maxWitnessFrame = 2000, 4096
	slotSize                         = 4
)

// argumentsFromErrorMessage returns where a function's arguments are before the instruction at an offset
// in the text, as its error message shows. from is the state there. The result is nil if
// no such message is near.
func argumentsFromErrorMessage(c *code, function string, at int, from *state) *state {
	if from.stack == lost || from.stack < -maxWitnessFrame {
		return nil
	}
	first := state{stack: from.stack, frame: from.frame, private: true}
	for r := range first.registers {
		first.registers[r] = registerHolder + holder(r)
	}
	first.clobber(scratch...)
	for offset := from.stack; offset <= int64(Count-len(passed))*word; offset += slotSize {
		first.slots = append(first.slots, slot{offset, slotHolder + holder(len(first.slots))})
	}
	last, count := c.findMessage("**"+strings.ToLower(strings.TrimPrefix(function, "P"))+" %", at, first)
	if last == nil {
		return nil
	}
	found := &state{}
	for i := range min(count, Count) {
		switch origin := last.read(x86asm.Mem{Base: x86asm.RSP, Disp: int64(i+1) * word}); {
		case origin >= slotHolder:
			found.slots = append(found.slots, slot{first.slots[origin-slotHolder].offset, holder(i + 1)})
		case origin >= registerHolder:
			found.registers[origin-registerHolder] = holder(i + 1)
		}
	}
	return found
}

// findMessage takes the shortest path to a call whose first argument on the stack is a
// format with the given prefix. It returns the state there, and the number of the
// format's fields. Any path will do, since the compiler keeps the arguments on all.
func (c *code) findMessage(prefix string, start int, first state) (last *state, fields int) {
	type place struct{ at, fields int }
	type step struct {
		place
		state
	}
	queue, seen := []step{{place{at: start}, first}}, map[place]bool{}
	for ; len(queue) > 0 && len(seen) < maxWitnessSteps; queue = queue[1:] {
		s := queue[0]
		if seen[s.place] || s.at < 0 || s.at >= len(c.text) {
			continue
		}
		seen[s.place] = true
		inst, err := decode(c.text[s.at:])
		s.at += inst.Len
		target, direct := inst.Args[0].(x86asm.Rel)
		switch op := inst.Op; {
		case err != nil, op == x86asm.RET, op == x86asm.UD2, op == x86asm.HLT, op == x86asm.JMP && !direct:
			continue
		case op == x86asm.CALL && s.read(x86asm.Mem{Base: x86asm.RSP}) == formatHolder:
			return &s.state, s.fields
		case op == x86asm.CALL && !c.returns(s.at):
			continue
		case direct && op != x86asm.CALL:
			queue = append(queue, step{place{s.at + int(target), s.fields}, s.state})
		default:
			register, part := s.tableStep(inst, c.start+uint64(s.at))
			s.apply(inst)
			if format := c.stringAt(part.table); part.step == stepAddress && bytes.HasPrefix(format, []byte(prefix)) {
				s.registers[register], s.fields = formatHolder, bytes.Count(format, []byte("%"))
			}
		}
		if inst.Op != x86asm.JMP {
			queue = append(queue, s)
		}
	}
	return nil, 0
}

// stringAt returns the constant string at an address, or nil.
func (c *code) stringAt(addr uint64) []byte {
	if addr-c.constantsStart >= uint64(len(c.constants)) {
		return nil
	}
	text, _, _ := bytes.Cut(c.constants[addr-c.constantsStart:], []byte{0})
	return text
}
