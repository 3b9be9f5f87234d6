package locate

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/op"
)

// The operations that Delve has no names for.
const (
	opImplicitPointer op.Opcode = 0xa0 + iota
	opAddrx
	opConstx
	opEntryValue
	opConstType
	opRegvalType
	opDerefType
	_
	opConvert
	opReinterpret

	opGNUPushTLS       op.Opcode = 0xe0
	opGNUUninit        op.Opcode = 0xf0
	opGNUParameterRef  op.Opcode = 0xfa
	opGNUVariableValue op.Opcode = 0xfd
)

// gnuForms are what GCC wrote before DWARF 5.
var gnuForms = map[op.Opcode]op.Opcode{
	0xf2: opImplicitPointer, 0xf3: opEntryValue, 0xf4: opConstType, 0xf5: opRegvalType, 0xf6: opDerefType,
	0xf7: opConvert, 0xf9: opReinterpret, 0xfb: opAddrx, 0xfc: opConstx,
}

// StartsAtAddress reports whether an expression starts with an address of the file, as that of a static variable does.
func StartsAtAddress(code []byte) bool {
	return len(code) > 0 && (op.Opcode(code[0]) == op.DW_OP_addr || op.Opcode(code[0]) == opAddrx)
}

// StartsAtEntry reports whether an expression starts with an entry value.
func StartsAtEntry(code []byte) bool { return len(code) > 0 && standard(code[0]) == opEntryValue }

func standard(code byte) op.Opcode { return cmp.Or(gnuForms[op.Opcode(code)], op.Opcode(code)) }

type machine struct {
	Frame
	reader
	stack  []word
	pieces []Piece
	// piece is the one under way, once that is known not to be at the address on the stack.
	piece *Piece
	// lost is why the frame could not answer. That spoils only the piece under way.
	lost error
}

func (m *machine) push(w word) { m.stack = append(m.stack, w) }

func (m *machine) pop() word {
	w := m.peek(0)
	m.stack = m.stack[:max(0, len(m.stack)-1)]
	return w
}

func (m *machine) peek(depth uint64) word {
	if depth >= uint64(len(m.stack)) {
		m.fail(Unreadable("its DWARF expression takes from an empty stack"))
		return word{}
	}
	return m.stack[len(m.stack)-1-int(depth)]
}

func (m *machine) lose(err error) { m.lost = cmp.Or(m.lost, err) }

func (m *machine) answer(n uint64, err error) uint64 {
	m.lose(err)
	return n
}

func (m *machine) pushNumber(n uint64) { m.push(word{bits: n}) }

func (m *machine) register(number uint64) []byte {
	data, err := m.Register(number)
	m.lose(err)
	return data
}

func (m *machine) load(size uint64, t Type) {
	data, address := make([]byte, min(size, 8)), m.pop().bits
	if m.lost == nil {
		m.lose(m.Read(data, address))
	}
	m.push(t.word(widen(data)))
}

func (m *machine) baseType() Type {
	offset := m.unsigned()
	if offset == 0 {
		return Type{}
	}
	t, err := m.BaseType(offset)
	if err == nil && (t.Size > 8 || t.Size < 1 || (t.Float && t.Size != 4 && t.Size != 8)) {
		err = Unreadable("its DWARF expression works with numbers of %d bytes", t.Size)
	}
	if err != nil {
		m.lose(err)
		return Type{}
	}
	return t
}

// take ends the piece under way.
func (m *machine) take(size int) Piece {
	var p Piece
	switch {
	case m.lost != nil:
		p.Lost = m.lost
	case m.piece != nil:
		p = *m.piece
	case len(m.stack) == 0:
		p.Lost = ErrOptimizedOut
	default:
		p.Address = m.pop().bits
	}
	p.Size, m.piece, m.lost, m.stack = size, nil, nil, nil
	return p
}

func (m *machine) endPiece(size uint64) {
	const largest = 1 << 20
	if size == 0 || size > largest {
		m.fail(Unreadable("its DWARF expression has a piece of %d bytes", size))
	}
	m.pieces = append(m.pieces, m.take(int(size)))
}

func (m *machine) jump(taken bool) {
	to := int(int16(m.fixed(2)))
	if to += m.at; to < 0 || to > len(m.code) {
		m.fail(Unreadable("its DWARF expression jumps out of itself"))
	} else if taken {
		m.at = to
	}
}

func (m *machine) step() {
	code := standard(byte(m.fixed(1)))
	if !m.pushes(code) && !m.places(code) && !m.shuffles(code) && !m.computes(code) {
		m.fail(Unreadable("pdbg does not know the DWARF operation %#x", byte(code)))
	}
}

// pushes carries out the operations that make a value, and reports whether this was one. So do the next three for theirs.
func (m *machine) pushes(code op.Opcode) bool {
	switch {
	case code >= op.DW_OP_lit0 && code <= op.DW_OP_lit31:
		m.pushNumber(uint64(code - op.DW_OP_lit0))
		return true
	case code >= op.DW_OP_breg0 && code <= op.DW_OP_breg31:
		m.pushNumber(widen(m.register(uint64(code-op.DW_OP_breg0))) + m.signed())
		return true
	case code >= op.DW_OP_const1u && code <= op.DW_OP_const8s:
		size := uint64(1) << ((code - op.DW_OP_const1u) / 2)
		n := m.fixed(size)
		if (code-op.DW_OP_const1u)%2 == 1 {
			n = extend(n, uint(8*size))
		}
		m.pushNumber(n)
		return true
	}
	switch code {
	case op.DW_OP_addr:
		m.pushNumber(m.fixed(8) + m.Bias())
	case opAddrx:
		m.pushNumber(m.answer(m.Indexed(m.unsigned())) + m.Bias())
	case opConstx:
		m.pushNumber(m.answer(m.Indexed(m.unsigned())))
	case op.DW_OP_constu:
		m.pushNumber(m.unsigned())
	case op.DW_OP_consts:
		m.pushNumber(m.signed())
	case opConstType:
		m.push(m.baseType().word(m.fixed(m.fixed(1))))
	case op.DW_OP_bregx:
		m.pushNumber(widen(m.register(m.unsigned())) + m.signed())
	case opRegvalType:
		bits := widen(m.register(m.unsigned()))
		m.push(m.baseType().word(bits))
	case op.DW_OP_fbreg:
		m.pushNumber(m.answer(m.Base()) + m.signed())
	case op.DW_OP_call_frame_cfa:
		m.pushNumber(m.answer(m.CFA()))
	case op.DW_OP_push_object_address:
		m.pushNumber(m.answer(m.Object()))
	case op.DW_OP_deref:
		m.load(8, Type{})
	case op.DW_OP_deref_size:
		m.load(m.fixed(1), Type{})
	case opDerefType:
		m.load(m.fixed(1), m.baseType())
	case opEntryValue:
		m.entryValue(m.bytes(m.unsigned()))
	case opGNUParameterRef:
		m.pushNumber(m.answer(m.AtEntry(Argument{Parameter: m.fixed(4)})))
	case opGNUVariableValue:
		m.pushNumber(m.answer(m.Variable(dwarf.Offset(m.fixed(4)))))
	default:
		return false
	}
	return true
}

func (m *machine) entryValue(code []byte) {
	argument, ok := argumentOf(code)
	var t Type
	if inner := (machine{Frame: m.Frame, reader: reader{code: code}}); len(code) > 0 && standard(code[0]) == opRegvalType {
		inner.fixed(1)
		argument.Register, t = inner.unsigned(), inner.baseType()
		ok = inner.err == nil && inner.lost == nil && inner.at == len(code)
	}
	if !ok {
		m.lose(Unreadable("pdbg does not know this kind of entry value"))
	}
	m.push(t.word(m.answer(m.AtEntry(argument))))
}

// argumentOf reads an expression that names a register, or loads what one points to.
func argumentOf(code []byte) (a Argument, ok bool) {
	r := reader{code: code}
	switch first := op.Opcode(r.fixed(1)); {
	case first >= op.DW_OP_reg0 && first <= op.DW_OP_reg31:
		a.Register, ok = uint64(first-op.DW_OP_reg0), true
	case first == op.DW_OP_regx:
		a.Register, ok = r.unsigned(), true
	case first >= op.DW_OP_breg0 && first <= op.DW_OP_breg31 && r.signed() == 0:
		a = Argument{Register: uint64(first - op.DW_OP_breg0), Pointee: true}
		load := op.Opcode(r.fixed(1))
		ok = load == op.DW_OP_deref || (load == op.DW_OP_deref_size && r.fixed(1) > 0)
	}
	return a, ok && r.err == nil && r.at == len(code)
}

// places carries out those that say where a piece is.
func (m *machine) places(code op.Opcode) bool {
	if code >= op.DW_OP_reg0 && code <= op.DW_OP_reg31 {
		m.piece = &Piece{Bytes: m.register(uint64(code - op.DW_OP_reg0))}
		return true
	}
	switch code {
	case op.DW_OP_regx:
		m.piece = &Piece{Bytes: m.register(m.unsigned())}
	case op.DW_OP_stack_value:
		m.piece = &Piece{Bytes: binary.LittleEndian.AppendUint64(nil, m.pop().bits)}
	case op.DW_OP_implicit_value:
		m.piece = &Piece{Bytes: m.bytes(m.unsigned())}
	case opImplicitPointer:
		m.piece = &Piece{Lost: ImplicitPointer{dwarf.Offset(m.fixed(4)), int64(m.signed())}}
	case op.DW_OP_piece:
		m.endPiece(m.unsigned())
	case op.DW_OP_bit_piece:
		bits, offset := m.unsigned(), m.unsigned()
		if bits%8 != 0 || offset != 0 {
			m.fail(Unreadable("it is kept in pieces of single bits"))
		}
		m.endPiece(bits / 8)
	case op.DW_OP_form_tls_address, opGNUPushTLS:
		m.fail(Unreadable("it is a thread-local variable; `gdb RANK` can show it"))
	default:
		return false
	}
	return true
}

// shuffles carries out those that move about on the stack or in the code.
func (m *machine) shuffles(code op.Opcode) bool {
	switch code {
	case op.DW_OP_nop, opGNUUninit:
	case op.DW_OP_dup:
		m.push(m.peek(0))
	case op.DW_OP_over:
		m.push(m.peek(1))
	case op.DW_OP_pick:
		m.push(m.peek(m.fixed(1)))
	case op.DW_OP_drop:
		m.pop()
	case op.DW_OP_swap:
		m.stack = slices.Insert(m.stack, m.below(1), m.peek(0))[:len(m.stack)]
	case op.DW_OP_rot:
		m.stack = slices.Insert(m.stack, m.below(2), m.peek(0))[:len(m.stack)]
	case op.DW_OP_skip:
		m.jump(true)
	case op.DW_OP_bra:
		m.fail(m.lost) // the way on is not known
		m.jump(m.pop().bits != 0)
	default:
		return false
	}
	return true
}

// below returns the index of the value at a depth in the stack.
func (m *machine) below(depth uint64) int {
	m.peek(depth)
	return max(0, len(m.stack)-1-int(depth))
}
