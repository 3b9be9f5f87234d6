// Package procmem reads the data structures of another process.
//
// A walker reads like the C code that it mirrors, with no error to check at
// each field: a read that fails, or a structure that is not what it should
// be, abandons the walk, and Try reports why. No read yields a made-up zero.
package procmem

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/pdbg/pdbg/msgq"
)

const (
	// WordSize is the size of a pointer in the processes that pdbg reads.
	WordSize = 8
	// readBudget bounds a View's work however its target is corrupted. A
	// million pending requests take less than half of it.
	readBudget = 50_000_000
	// maxBlock bounds a single read, and so an allocation.
	maxBlock = 16 << 20
	pageSize = 4096
	// addressLimit is above every user-space address.
	addressLimit = 1 << 56
)

// View is a process's memory for the length of one walk.
type View struct {
	mem     io.ReaderAt
	reads   int
	scratch [WordSize]byte
	// piece is the copy of the memory at pieceStart that Each has in hand.
	piece      []byte
	pieceStart uint64
}

// NewView returns a view of mem, whose offsets are addresses.
func NewView(mem io.ReaderAt) *View { return &View{mem: mem} }

// TryIfRunning runs a walk, and reports whether it got to its end. If it does not, that
// abandons the whole walk as usual, unless the process has been let go meanwhile.
func (v *View) TryIfRunning(walk func()) (finished bool) {
	err := Try(walk)
	if mem, releases := v.mem.(msgq.ResumingMemory); err != nil && (!releases || !mem.Running()) {
		panic(fault{err})
	}
	return err == nil
}

// fault carries an error from Fail to Try.
type fault struct{ error }

// Fail abandons the walk under way.
func Fail(format string, args ...any) { panic(fault{fmt.Errorf(format, args...)}) }

// Require abandons the walk unless an invariant, described by what, holds.
func Require(holds bool, what string) {
	if !holds {
		Fail("expected that %s", what)
	}
}

// Try runs a walk, and returns the reason if it was abandoned.
func Try(walk func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case fault:
			err = r.error
		default:
			panic(r)
		}
	}()
	walk()
	return nil
}

// IsPointer reports whether word could be the address of an aligned object.
func IsPointer(word uint64) bool {
	return word >= 16*pageSize && word < addressLimit && word%WordSize == 0
}

func (v *View) fill(buf []byte, addr uint64) bool {
	v.reads += 1 + len(buf)/256
	if v.reads > readBudget {
		Fail("the structures are too large to be real")
	}
	if addr < pageSize || addr >= addressLimit {
		return false
	}
	if at := addr - v.pieceStart; at < uint64(len(v.piece)) && uint64(len(buf)) <= uint64(len(v.piece))-at {
		copy(buf, v.piece[at:])
		return true
	}
	n, _ := v.mem.ReadAt(buf, int64(addr))
	return n == len(buf)
}

func (v *View) must(buf []byte, addr uint64) []byte {
	if !v.fill(buf, addr) {
		Fail("address %#x cannot be read", addr)
	}
	return buf
}

// U8 reads a byte.
func (v *View) U8(addr uint64) uint8 { return v.must(v.scratch[:1], addr)[0] }

// U16 reads a uint16_t.
func (v *View) U16(addr uint64) uint16 {
	return binary.LittleEndian.Uint16(v.must(v.scratch[:2], addr))
}

// U32 reads a uint32_t.
func (v *View) U32(addr uint64) uint32 {
	return binary.LittleEndian.Uint32(v.must(v.scratch[:4], addr))
}

// Int reads an int.
func (v *View) Int(addr uint64) int { return int(int32(v.U32(addr))) }

// Word reads a pointer, a size_t or a uint64_t.
func (v *View) Word(addr uint64) uint64 {
	return binary.LittleEndian.Uint64(v.must(v.scratch[:], addr))
}

// Bytes reads n bytes.
func (v *View) Bytes(addr, n uint64) []byte {
	Require(n <= maxBlock, "an array has a sane length")
	return v.must(make([]byte, n), addr)
}

// Words reads an array of n words.
func (v *View) Words(addr, n uint64) []uint64 {
	Require(n <= maxBlock/WordSize, "an array has a sane length")
	return toWords(v.Bytes(addr, n*WordSize))
}

func toWords(data []byte) []uint64 {
	words := make([]uint64, len(data)/WordSize)
	for i := range words {
		words[i] = binary.LittleEndian.Uint64(data[i*WordSize:])
	}
	return words
}

// Peek reads a word at what may not be an address at all.
func (v *View) Peek(addr uint64) (word uint64, ok bool) {
	if !IsPointer(addr) || !v.fill(v.scratch[:], addr) {
		return 0, false
	}
	return binary.LittleEndian.Uint64(v.scratch[:]), true
}

// Holds reports whether addr can be read and holds want.
func (v *View) Holds(addr, want uint64) bool {
	word, ok := v.Peek(addr)
	return ok && word == want
}

// PeekBytes reads as many of n bytes as can be read.
func (v *View) PeekBytes(addr, n uint64) []byte {
	buf := make([]byte, min(n, maxBlock))
	for done := uint64(0); done < uint64(len(buf)); {
		end := min(done+pageSize-(addr+done)%pageSize, uint64(len(buf)))
		if !v.fill(buf[done:end], addr+done) {
			return buf[:done]
		}
		done = end
	}
	return buf
}

// PeekWords reads as many of n words as can be read.
func (v *View) PeekWords(addr, n uint64) []uint64 {
	if !IsPointer(addr) {
		return nil
	}
	return toWords(v.PeekBytes(addr, min(n, maxBlock)*WordSize))
}

// PeekString reads a C string of at most limit bytes; it is empty if addr
// cannot be read.
func (v *View) PeekString(addr, limit uint64) string {
	text, _, _ := bytes.Cut(v.PeekBytes(addr, limit), []byte{0})
	return string(text)
}

// Find returns the offset of the first word, among size bytes at addr, that
// is the field being looked for.
func (v *View) Find(addr, size uint64, is func(offset, word uint64) bool) (offset uint64, ok bool) {
	for i, word := range v.PeekWords(addr, size/WordSize) {
		offset = uint64(i) * WordSize
		if is(offset, word) {
			return offset, true
		}
	}
	return 0, false
}

// MustFind is Find for a field, described by what, that has to be there.
func (v *View) MustFind(what string, addr, size uint64, is func(offset, word uint64) bool) uint64 {
	offset, ok := v.Find(addr, size, is)
	if !ok {
		Fail("%s was not found", what)
	}
	return offset
}

// Equal is the test for Find that looks for one value.
func Equal(want uint64) func(offset, word uint64) bool {
	return func(_, word uint64) bool { return word == want }
}

// AlignUp rounds n up to a multiple of alignment, which is a power of two.
func AlignUp(n, alignment uint64) uint64 {
	Require(alignment != 0 && alignment&(alignment-1) == 0, "an alignment is a power of two")
	return (n + alignment - 1) &^ (alignment - 1)
}
