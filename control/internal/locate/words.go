package locate

import (
	"math"

	"github.com/go-delve/delve/pkg/dwarf/op"
)

// Type is that of a value on the stack. The zero Type is DWARF's generic one: a word, signed where that matters.
type Type struct {
	Size            int64
	Float, Unsigned bool
}

// word is a value on the stack. The bits of an integer are extended as its type says.
type word struct {
	bits uint64
	Type
}

func (t Type) word(bits uint64) word {
	switch unused := uint(64 - 8*t.Size); {
	case t.Size == 0:
	case t.Unsigned || t.Float:
		bits = bits << unused >> unused
	default:
		bits = extend(bits, 64-unused)
	}
	return word{bits, t}
}

func (t Type) ofFloat(x float64) word {
	switch {
	case !t.Float && t.Unsigned:
		return t.word(uint64(x))
	case !t.Float:
		return t.word(uint64(int64(x)))
	case t.Size == 4:
		return word{uint64(math.Float32bits(float32(x))), t}
	}
	return word{math.Float64bits(x), t}
}

func (w word) float() float64 {
	switch {
	case !w.Float && w.Unsigned:
		return float64(w.bits)
	case !w.Float:
		return float64(int64(w.bits))
	case w.Size == 4:
		return float64(math.Float32frombits(uint32(w.bits)))
	}
	return math.Float64frombits(w.bits)
}

// computes carries out arithmetic and conversions.
func (m *machine) computes(code op.Opcode) bool {
	switch code {
	case opConvert:
		if t, w := m.baseType(), m.pop(); t.Float || w.Float {
			m.push(t.ofFloat(w.float()))
		} else {
			m.push(t.word(w.bits))
		}
	case opReinterpret:
		m.push(m.baseType().word(m.pop().bits))
	case op.DW_OP_plus_uconst:
		w := m.pop()
		m.push(w.word(w.bits + m.unsigned()))
	case op.DW_OP_not:
		w := m.pop()
		m.push(w.word(^w.bits))
	case op.DW_OP_neg, op.DW_OP_abs:
		switch w := m.pop(); {
		case code == op.DW_OP_abs && !math.Signbit(w.float()):
			m.push(w)
		case w.Float:
			m.push(w.ofFloat(-w.float()))
		default:
			m.push(w.word(-w.bits))
		}
	case op.DW_OP_plus, op.DW_OP_minus, op.DW_OP_mul, op.DW_OP_div, op.DW_OP_eq, op.DW_OP_ne, op.DW_OP_lt, op.DW_OP_le, op.DW_OP_gt, op.DW_OP_ge:
		b, a := m.pop(), m.pop()
		switch {
		case a.Float:
			m.push(arithmetic(code, a.float(), b.float(), a.ofFloat))
		case code == op.DW_OP_div && b.bits == 0:
			m.dividedByZero()
		case a.Unsigned:
			m.push(arithmetic(code, a.bits, b.bits, a.word))
		default:
			m.push(arithmetic(code, int64(a.bits), int64(b.bits), func(n int64) word { return a.word(uint64(n)) }))
		}
	case op.DW_OP_and, op.DW_OP_or, op.DW_OP_xor, op.DW_OP_shl, op.DW_OP_shr, op.DW_OP_shra, op.DW_OP_mod:
		if b, a := m.pop(), m.pop(); code == op.DW_OP_mod && b.bits == 0 {
			m.dividedByZero()
		} else {
			m.push(a.word(onBits(code, a, b.bits)))
		}
	default:
		return false
	}
	return true
}

func (m *machine) dividedByZero() {
	m.lose(Unreadable("its DWARF expression divides by zero"))
	m.pushNumber(0)
}

func arithmetic[T int64 | uint64 | float64](code op.Opcode, x, y T, wrap func(T) word) word {
	switch code {
	case op.DW_OP_plus:
		return wrap(x + y)
	case op.DW_OP_minus:
		return wrap(x - y)
	case op.DW_OP_mul:
		return wrap(x * y)
	case op.DW_OP_div:
		return wrap(x / y)
	}
	if map[op.Opcode]bool{op.DW_OP_eq: x == y, op.DW_OP_ne: x != y, op.DW_OP_lt: x < y, op.DW_OP_le: x <= y, op.DW_OP_gt: x > y, op.DW_OP_ge: x >= y}[code] {
		return word{bits: 1}
	}
	return word{}
}

func onBits(code op.Opcode, a word, y uint64) uint64 {
	switch code {
	case op.DW_OP_and:
		return a.bits & y
	case op.DW_OP_or:
		return a.bits | y
	case op.DW_OP_xor:
		return a.bits ^ y
	case op.DW_OP_shl:
		return a.bits << y
	case op.DW_OP_shr:
		return Type{Size: a.Size, Unsigned: true}.word(a.bits).bits >> y
	case op.DW_OP_shra:
		return uint64(int64(Type{Size: a.Size}.word(a.bits).bits) >> y)
	}
	if a.Size != 0 && !a.Unsigned {
		return uint64(int64(a.bits) % int64(y))
	}
	return a.bits % y
}
