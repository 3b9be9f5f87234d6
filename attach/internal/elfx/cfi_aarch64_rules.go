package elfx

import (
	"bytes"
	"iter"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/leb128"
)

// operands spells the operands of each call frame instruction that has any:
// a digit is that many bytes, n a LEB128 number and b a block.
var operands = map[byte]string{
	frame.DW_CFA_set_loc: "8", frame.DW_CFA_advance_loc1: "1", frame.DW_CFA_advance_loc2: "2",
	frame.DW_CFA_advance_loc4: "4", frame.DW_CFA_offset_extended: "nn", frame.DW_CFA_restore_extended: "n",
	frame.DW_CFA_undefined: "n", frame.DW_CFA_same_value: "n", frame.DW_CFA_register: "nn",
	frame.DW_CFA_def_cfa: "nn", frame.DW_CFA_def_cfa_register: "n", frame.DW_CFA_def_cfa_offset: "n",
	frame.DW_CFA_def_cfa_expression: "b", frame.DW_CFA_expression: "nb", frame.DW_CFA_offset_extended_sf: "nn",
	frame.DW_CFA_def_cfa_sf: "nn", frame.DW_CFA_def_cfa_offset_sf: "n", frame.DW_CFA_val_offset: "nn",
	frame.DW_CFA_val_offset_sf: "nn", frame.DW_CFA_val_expression: "nb", frame.DW_CFA_GNU_args_size: "n",
	frame.DW_CFA_offset: "n",
}

// instructions yields each instruction of a call frame program.
func instructions(program []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for buf := bytes.NewBuffer(program); buf.Len() > 0; {
			rest := buf.Bytes()
			op, _ := buf.ReadByte()
			if op&0xc0 != 0 {
				op &= 0xc0
			}
			for _, kind := range operands[op] {
				switch kind {
				case 'n':
					leb128.DecodeUnsigned(buf)
				case 'b':
					n, _ := leb128.DecodeUnsigned(buf)
					buf.Next(int(min(n, uint64(buf.Len()))))
				default:
					buf.Next(int(kind - '0'))
				}
			}
			if !yield(rest[:len(rest)-buf.Len()]) {
				return
			}
		}
	}
}

// withoutSigning drops the instructions that mark a return address as signed,
// which Delve does not know. The unwinder strips signatures in any case.
func withoutSigning(program []byte) (plain []byte) {
	const negateReturnState = 0x2d
	for in := range instructions(program) {
		if in[0] != negateReturnState {
			plain = append(plain, in...)
		}
	}
	return plain
}

// undefinesReturn tells a thread's first function, which declares the link
// register undefined, from one that has restored it.
func undefinesReturn(fde *frame.FrameDescriptionEntry) bool {
	for _, program := range [][]byte{fde.CIE.InitialInstructions, fde.Instructions} {
		for in := range instructions(program) {
			if bytes.Equal(in, []byte{frame.DW_CFA_undefined, byte(fde.CIE.ReturnAddressRegister)}) {
				return true
			}
		}
	}
	return false
}
