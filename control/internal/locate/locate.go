// Package locate runs the DWARF expressions that say where a variable is. Delve's evaluator
// serves the unwinder, but lacks what optimising compilers use for variables: typed
// values, entry values, implicit pointers, the table of addresses and the object's address.
package locate

import (
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrOptimizedOut says that the program keeps a value nowhere. Any other error says that pdbg cannot read it.
var ErrOptimizedOut = errors.New("optimized out")

// Unreadable returns the error for a value that may well be there.
func Unreadable(format string, args ...any) error {
	return fmt.Errorf("cannot be read: "+format, args...)
}

// Frame is what an expression can ask about.
type Frame interface {
	Register(number uint64) ([]byte, error)
	Read(into []byte, address uint64) error
	CFA() (uint64, error)
	Base() (uint64, error)
	// Object is the address of the array or string whose attribute the expression is.
	Object() (uint64, error)
	// Bias turns an address of the file into one of the process.
	Bias() uint64
	// Indexed returns an entry of the unit's table of addresses.
	Indexed(index uint64) (uint64, error)
	// BaseType returns the type at an offset in the unit.
	BaseType(offset uint64) (Type, error)
	// AtEntry returns what an argument was when the function was called.
	AtEntry(Argument) (uint64, error)
	// Variable returns the value of an integer variable.
	Variable(dwarf.Offset) (uint64, error)
}

// Argument is one in a register or, with Pointee set, what that points to. If
// Parameter is not 0, it is the one for the entry at that offset in the unit.
type Argument struct {
	Register, Parameter uint64
	Pointee             bool
}

// Piece is all of a value, if it has no Size, or else its next bytes.
type Piece struct {
	Size int
	// It is missing for the reason Lost, or else is in Bytes, or else at Address.
	Lost    error
	Bytes   []byte
	Address uint64
}

// ImplicitPointer is the reason for a pointer that is gone, while what it points to is known.
type ImplicitPointer struct {
	Target dwarf.Offset
	Offset int64
}

func (ImplicitPointer) Error() string { return "optimized out, but what it points to can be printed" }

// Run runs an expression, on a stack that starts with some numbers.
func Run(f Frame, code []byte, stack ...uint64) ([]Piece, error) {
	const mostSteps = 10000
	m := machine{Frame: f, reader: reader{code: code}}
	for _, n := range stack {
		m.push(word{bits: n})
	}
	for steps := 0; m.at < len(code) && m.err == nil; steps++ {
		if steps == mostSteps {
			return nil, Unreadable("its DWARF expression does not end")
		}
		m.step()
	}
	if m.err != nil {
		return nil, m.err
	}
	if m.pieces != nil {
		return m.pieces, nil
	}
	whole := m.take(0)
	if whole.Lost != nil && !errors.As(whole.Lost, new(ImplicitPointer)) {
		return nil, whole.Lost
	}
	return []Piece{whole}, nil
}

// Number runs an expression that gives a number, or names a register that holds one.
func Number(f Frame, code []byte, stack ...uint64) (uint64, error) {
	pieces, err := Run(f, code, stack...)
	switch {
	case err != nil:
		return 0, err
	case len(pieces) > 1:
		return 0, Unreadable("a number is kept in pieces")
	case pieces[0].Bytes != nil:
		return widen(pieces[0].Bytes), nil
	}
	return pieces[0].Address, pieces[0].Lost
}

// RegisterOf returns the register that an expression names, if it does nothing else.
func RegisterOf(code []byte) (number uint64, ok bool) {
	argument, ok := argumentOf(code)
	return argument.Register, ok && !argument.Pointee
}

func widen(data []byte) uint64 {
	var word [8]byte
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}

// reader takes an expression's operands. After its first error, all are zero.
type reader struct {
	code []byte
	at   int
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) bytes(n uint64) []byte {
	if r.err != nil || n > uint64(len(r.code)-r.at) {
		r.fail(Unreadable("its DWARF expression is cut short"))
		return []byte{}
	}
	r.at += int(n)
	return r.code[r.at-int(n) : r.at]
}

func (r *reader) fixed(size uint64) uint64 { return widen(r.bytes(size)) }

func (r *reader) leb() (n uint64, bits uint) {
	for b := uint64(0x80); b&0x80 != 0; bits += 7 {
		b = r.fixed(1)
		n |= b & 0x7f << bits
	}
	return n, min(bits, 64)
}

func (r *reader) unsigned() uint64 {
	n, _ := r.leb()
	return n
}

func (r *reader) signed() uint64 { return extend(r.leb()) }

// extend copies the highest of some bits into those above it.
func extend(n uint64, bits uint) uint64 { return uint64(int64(n) << (64 - bits) >> (64 - bits)) }
