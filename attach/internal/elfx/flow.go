package elfx

import (
	"bytes"
	"debug/elf"
	"regexp"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/pdbg/pdbg/attach/flow"
)

// This file decodes the ways through a function.

// largestFlow bounds the bytes of code that are decoded for one function.
const largestFlow = 512 << 10

var (
	throws      = regexp.MustCompile(`^__cxa_(re)?throw$`)
	neverReturn = regexp.MustCompile(`^(_?exit|_Exit|quick_exit|abort|errx?|pthread_exit|(sig|_)?longjmp|__(assert_fail|stack_chk_fail|longjmp_chk|cxa_bad_\w+|cxa_throw_bad\w+|clang_call_terminate)` +
		`|_Unwind_Resume|_ZSt9terminatev|_ZSt\d+__(throw_|glibcxx_assert_fail)\w*|_ZNSt3__1\d+__throw_\w+|_gfortran_((error_)?stop_\w+|(runtime|os)_error(_at)?|exit_i\d|abort)|_FortranAStopStatement\w*|(?i:p?mpi_abort(_f08)?_?))$`)
)

// Entry returns the address at which the function that holds an address starts, or 0. GCC keeps
// the unlikely blocks of a function apart, under a name of their own.
func (f *File) Entry(addr uint64) uint64 {
	if whole, _, isCold := strings.Cut(f.Function(addr).Name, ".cold"); isCold {
		return f.Lookup(whole).Addr
	}
	if row := f.Row(addr); row != nil {
		return row.Start
	}
	return 0
}

// Flow returns the instructions of the function at an address, or nil if they cannot all be decoded.
func (f *File) Flow(entry uint64) flow.Function {
	return guard(func() flow.Function {
		d := flowDecoder{file: f, index: map[uint64]int{}}
		if !d.addPart(entry) {
			return nil
		}
		for i := 0; i < len(d.code); i++ {
			if kind := d.code[i].Kind; (kind == flow.Test || kind == flow.Jump) && !d.resolve(i) {
				return nil
			}
		}
		d.code.MarkHandlers()
		return d.code
	})
}

// flowDecoder keeps the address that a jump goes to in its Function, until that is resolved.
type flowDecoder struct {
	file  *File
	code  flow.Function
	index map[uint64]int
	bytes uint64
}

// addPart decodes the run of code that the unwind tables give for an address.
func (d *flowDecoder) addPart(addr uint64) bool {
	row := d.file.Row(addr)
	if row == nil {
		return false
	}
	d.bytes += row.End - row.Start
	if _, known := d.index[row.Start]; known || d.bytes > largestFlow {
		return false
	}
	decode := d.file.decodeX86
	if d.file.machine == elf.EM_AARCH64 {
		decode = d.file.decodeARM
	}
	for at := row.Start; at < row.End; {
		in, size, padding := decode(at)
		if size == 0 {
			return false
		}
		d.index[at], in.At = len(d.code), at
		at += size
		if in.Kind == flow.Call || in.Kind == flow.TailCall {
			d.name(&in)
		}
		if !padding || len(d.code) == 0 {
			d.code = append(d.code, in)
		}
	}
	if d.code[len(d.code)-1].Kind.GoesOn() { // after a call that never returns
		d.code = append(d.code, flow.Instruction{Kind: flow.Stop, At: row.End})
	}
	return true
}

func (d *flowDecoder) name(in *flow.Instruction) {
	if in.Function != 0 {
		callee := d.file.target(in.Function)
		in.Callee, in.Function = callee.Name, callee.Addr
	}
	if in.Function == 0 && in.Callee != "" { // a library calls its own functions through stubs too
		in.Function = d.file.Lookup(in.Callee).Addr
	}
	if throws.MatchString(in.Callee) {
		in.Kind = flow.Throw
	} else if neverReturn.MatchString(in.Callee) {
		in.Kind = flow.Stop
	}
}

// resolve finds where a jump goes: within the function, to its unlikely blocks, or to another function.
func (d *flowDecoder) resolve(i int) bool {
	to := d.code[i].Function
	d.code[i].Function = 0
	if _, known := d.index[to]; !known {
		if callee := d.file.target(to); callee.Name != "" && !strings.Contains(callee.Name, ".cold") {
			call := flow.Instruction{Kind: flow.TailCall, At: d.code[i].At, Function: to}
			d.name(&call)
			if d.code[i].Kind == flow.Jump {
				d.code[i] = call
			} else {
				d.code[i].Target, d.code = len(d.code), append(d.code, call)
			}
			return true
		}
		if !d.addPart(to) {
			return false
		}
	}
	target, known := d.index[to]
	d.code[i].Target = min(target, len(d.code)-1)
	return known
}

// misread are endbr64, vzeroupper and vzeroall, which the decoder lacks or gives a wrong length.
var misread = [][]byte{{0xf3, 0x0f, 0x1e, 0xfa}, {0xc5, 0xf8, 0x77}, {0xc5, 0xfc, 0x77}}

// decodeX86 returns a size of 0 for what is no instruction.
func (f *File) decodeX86(at uint64) (in flow.Instruction, size uint64, padding bool) {
	code := f.At(at)
	for _, plain := range misread {
		if bytes.HasPrefix(code, plain) {
			return in, uint64(len(plain)), false
		}
	}
	inst, err := x86asm.Decode(code, 64)
	if err != nil || inst.Op == 0 {
		return in, 0, false
	}
	size = uint64(inst.Len)
	offset, direct := inst.Args[0].(x86asm.Rel)
	if direct {
		in.Function = at + size + uint64(int64(offset))
	} else if slot, ok := inst.Args[0].(x86asm.Mem); ok && slot.Base == x86asm.RIP && (inst.Op == x86asm.CALL || inst.Op == x86asm.JMP) {
		in.Callee = f.imports()[at+size+uint64(int64(int32(slot.Disp)))]
	}
	switch {
	case inst.Op == x86asm.CALL:
		in.Kind = flow.Call
	case inst.Op == x86asm.JMP && direct:
		in.Kind = flow.Jump
	case inst.Op == x86asm.JMP && in.Callee != "":
		in.Kind = flow.TailCall
	case inst.Op == x86asm.JMP:
		in.Kind = flow.Switch
	case direct:
		in.Kind = flow.Test
	case inst.Op == x86asm.RET:
		in.Kind = flow.Return
	case inst.Op == x86asm.UD2, inst.Op == x86asm.HLT:
		in.Kind = flow.Stop
	}
	return in, size, inst.Op == x86asm.NOP || code[0] == 0xcc
}

func (f *File) decodeARM(at uint64) (in flow.Instruction, size uint64, padding bool) {
	const nop = 0xd503201f
	word := le.Uint32(f.At(at))
	switch {
	case word>>26 == 0b100101: // bl
		in.Kind, in.Function = flow.Call, at+armOffset(word)
	case word>>26 == 0b000101: // b
		in.Kind, in.Function = flow.Jump, at+armOffset(word)
	case word>>24 == 0x54, word>>25&0x3f == 0b011010: // b.cond; cbz and cbnz
		in.Kind, in.Function = flow.Test, at+uint64(int32(word<<8)>>13<<2)
	case word>>25&0x3f == 0b011011: // tbz and tbnz
		in.Kind, in.Function = flow.Test, at+uint64(int32(word<<13)>>18<<2)
	case word&0xfefff000 == 0xd63f0000: // blr
		in.Kind = flow.Call
	case word&0xfefff000 == 0xd61f0000: // br
		in.Kind = flow.Switch
	case word&0xfffff000 == 0xd65f0000: // ret
		in.Kind = flow.Return
	case word&0xffe0001f == 0xd4200000: // brk
		in.Kind = flow.Stop
	}
	return in, 4, word == nop
}
