package debuginfo

import (
	"debug/dwarf"
	"encoding/binary"

	"github.com/go-delve/delve/pkg/dwarf/op"
)

// These operations of DWARF 5 take an index into .debug_addr. clang gives every global
// variable its address by the first, and Delve's evaluator knows neither.
const (
	opAddrx  op.Opcode = 0xa1
	opConstx op.Opcode = 0xa2
)

var directForms = map[op.Opcode]op.Opcode{opAddrx: op.DW_OP_addr, opConstx: op.DW_OP_const8u}

// indexed returns an entry of the unit's part of .debug_addr.
func (u *Unit) indexed(index uint64) (address uint64, found bool) {
	base, ok := u.head.Val(dwarf.AttrAddrBase).(int64)
	table, _ := u.Module.Section(".debug_addr")
	if !ok || base < 0 || base > int64(len(table)) || index >= uint64(len(table[base:])/8) {
		return 0, false
	}
	return binary.LittleEndian.Uint64(table[base:][8*index:]), true
}

// resolveIndexes returns an expression with the numbers that its indexes stand for. From
// an operation that it cannot resolve or step over, it leaves the rest as it is.
func resolveIndexes(code []byte, lookUp func(index uint64) (uint64, bool)) (resolved []byte) {
	for len(code) > 0 {
		opcode, operands := op.Opcode(code[0]), code[1:]
		length, known := operandLength(opcode, operands)
		if !known || length > len(operands) {
			break
		}
		if direct, indexed := directForms[opcode]; indexed {
			index, _ := binary.Uvarint(operands) // operandLength has checked it
			number, found := lookUp(index)
			if !found {
				break
			}
			resolved = binary.LittleEndian.AppendUint64(append(resolved, byte(direct)), number)
		} else {
			resolved = append(resolved, code[:1+length]...)
		}
		code = operands[length:]
	}
	return append(resolved, code...)
}

// operandLength knows the operations that compilers put around an address. Jumps are
// not among them, since their distances would change.
func operandLength(opcode op.Opcode, operands []byte) (length int, known bool) {
	switch opcode {
	case opAddrx, opConstx, op.DW_OP_piece, op.DW_OP_plus_uconst, op.DW_OP_constu, op.DW_OP_consts, op.DW_OP_fbreg, op.DW_OP_regx:
		_, length = binary.Uvarint(operands)
		return length, length > 0
	case op.DW_OP_deref_size, op.DW_OP_const1u, op.DW_OP_const1s:
		return 1, true
	case op.DW_OP_deref, op.DW_OP_plus, op.DW_OP_minus, op.DW_OP_mul, op.DW_OP_stack_value:
		return 0, true
	}
	if opcode >= op.DW_OP_breg0 && opcode <= op.DW_OP_breg31 {
		return operandLength(op.DW_OP_consts, operands)
	}
	return 0, opcode >= op.DW_OP_lit0 && opcode <= op.DW_OP_reg31
}
