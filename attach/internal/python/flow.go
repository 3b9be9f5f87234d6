package python

import (
	"io"
	"slices"

	"github.com/pdbg/pdbg/attach/flow"
)

// This file decodes the ways through a code object.

const (
	largestCode = 48 << 10
	// mostDefinitions bounds the code objects that are sought in the constants of others.
	mostDefinitions = 2048
)

// Offset returns the offset in bytes of the instruction that a frame is at.
func (in *Interpreter) Offset(mem io.ReaderAt, frame, code uint64) int {
	return in.offset(&reader{mem: mem}, frame, code)
}

func (in *Interpreter) bytecode(r *reader, code uint64) []byte {
	start, size := code+in.start, 2*r.word(code+in.length)
	if in.minor < 11 {
		const coCode = 48
		object := r.word(code + coCode)
		start, size = object+in.bytes, r.word(object+in.length)
	}
	if size > largestCode {
		return nil
	}
	return r.bytes(start, size)
}

// Flow returns the instructions of a code object, or nil if they cannot be read. What a call calls
// is known only when it runs, so each use of a name stands for a call of it. That of an
// attribute starts with a dot.
func (in *Interpreter) Flow(mem io.ReaderAt, code uint64) (f flow.Function) {
	r, set, names := &reader{mem: mem}, instructionSets[in.minor], in.Names(mem, code)
	roles, caches := set.byOpcode()
	bytecode, index := in.bytecode(r, code), map[int]int{}
	for at, argument := 0, 0; at+1 < len(bytecode); {
		opcode := bytecode[at]
		if slices.Contains(set.rewritten, opcode) {
			return nil
		}
		next := at + 2 + 2*caches[opcode]
		argument = argument<<8 | int(bytecode[at+1])
		index[at], f = len(f), append(f, in.decode(roles[opcode], argument, next, names))
		f[len(f)-1].At, at = uint64(at), next
		if roles[opcode] != extends {
			argument = 0
		}
	}
	for i := range f {
		if f[i].Kind == flow.Test || f[i].Kind == flow.Jump {
			target, known := index[f[i].Target]
			if !known {
				return nil
			}
			f[i].Target = target
		}
	}
	if r.err != nil {
		return nil
	}
	f.MarkHandlers()
	return f
}

// decode gives a jump's target as an offset.
func (in *Interpreter) decode(does role, argument, next int, names []string) flow.Instruction {
	distance := 2 * argument
	if in.minor == 9 {
		distance = argument
	}
	kind := flow.Jump
	if does <= testTo {
		kind = flow.Test
	}
	switch does {
	case testOn, jumpOn:
		return flow.Instruction{Kind: kind, Target: next + distance}
	case testBack, jumpBack:
		return flow.Instruction{Kind: kind, Target: next - distance}
	case testTo, jumpTo:
		return flow.Instruction{Kind: kind, Target: distance}
	case returns:
		return flow.Instruction{Kind: flow.Return}
	case raises:
		return flow.Instruction{Kind: flow.Throw}
	case passesOn: // the first raise leads to all handlers
		return flow.Instruction{Kind: flow.Stop}
	case loadsGlobal, loadsName, loadsAttribute:
		if (does == loadsGlobal && in.minor >= 11) || (does == loadsAttribute && in.minor >= 12) {
			argument >>= 1 // the lowest bit is a flag
		}
		if argument < 0 || argument >= len(names) {
			break
		}
		if does == loadsAttribute {
			return flow.Instruction{Kind: flow.Call, Callee: "." + names[argument]}
		}
		return flow.Instruction{Kind: flow.Call, Callee: names[argument]}
	}
	return flow.Instruction{}
}

// Definitions returns, by name, some code objects and the functions and methods that they
// define. A name that several have gives 0.
func (in *Interpreter) Definitions(mem io.ReaderAt, codes []uint64) map[string]uint64 {
	named, seen := map[string]uint64{}, map[uint64]bool{}
	for queue := slices.Clone(codes); len(queue) > 0 && len(seen) < mostDefinitions; queue = queue[1:] {
		code, r := queue[0], &reader{mem: mem}
		if seen[code] {
			continue
		}
		seen[code] = true
		name := in.text(r, r.word(code+in.name))
		if _, taken := named[name]; taken {
			named[name] = 0
		} else {
			named[name] = code
		}
		for _, constant := range in.items(r, r.word(code+in.constants()), mostDefinitions) {
			if r.word(constant+in.length-8) == in.codeType {
				queue = append(queue, constant)
			}
		}
	}
	return named
}
