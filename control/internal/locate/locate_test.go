package locate

import (
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"
)

// standIn is a frame whose register 1 holds 7 and register 17 the double 1.5. It has lost the others.
// The tests of package eval run expressions from real compilers.
type standIn struct{}

func (standIn) Register(number uint64) ([]byte, error) {
	if bits, known := map[uint64]uint64{1: 7, 17: math.Float64bits(1.5)}[number]; known {
		return binary.LittleEndian.AppendUint64(nil, bits), nil
	}
	return nil, ErrOptimizedOut
}

func (standIn) Read(_ []byte, address uint64) error {
	return fmt.Errorf("cannot read address %#x", address)
}
func (standIn) CFA() (uint64, error)                  { return 0x1000, nil }
func (standIn) Base() (uint64, error)                 { return 0x2000, nil }
func (standIn) Object() (uint64, error)               { return 0x3000, nil }
func (standIn) Bias() uint64                          { return 0x100 }
func (standIn) Indexed(index uint64) (uint64, error)  { return 8 * index, nil }
func (standIn) AtEntry(a Argument) (uint64, error)    { return 40 + a.Register, nil }
func (standIn) Variable(dwarf.Offset) (uint64, error) { return 9, nil }

func (standIn) BaseType(offset uint64) (Type, error) {
	return map[uint64]Type{1: {Size: 8, Float: true}, 2: {Size: 4}, 3: {Size: 16, Float: true}}[offset], nil
}

func TestExpressions(t *testing.T) {
	for code, want := range map[string]string{
		"":                                 "optimized out",
		"\x75\x00":                         "optimized out", // a register that the frame has lost
		"\x91\x70":                         "at 0x1ff0",
		"\xa1\x02":                         "at 0x110",
		"\x97\x23\x08":                     "at 0x3008",
		"\xa3\x01\x55\x32\x22\x9f":         "2f00000000000000",
		"\x31\x32\x33\x17\x1c\x1c":         "at 0x4", // rot turns 1 2 3 into 3 1 2
		"\x31\x35\x16\x1c":                 "at 0x4",
		"\x09\xfe\x31\x26":                 "at 0xffffffffffffffff",
		"\x30\x28\x01\x00\x35\x36":         "at 0x6",
		"\xa5\x11\x01\x12\x22\xa8\x02\x9f": "0300000000000000", // (int)(x + x)
		"\x51\x93\x04\x55\x93\x04\x93\x02": "0700000000000000, optimized out, optimized out",
		"\x33\x06":                         "cannot read address 0x3",
		"\xa5\x11\x03\x9f":                 "cannot be read: its DWARF expression works with numbers of 16 bytes",
		"\xee":                             "cannot be read: pdbg does not know the DWARF operation 0xee",
		"\x30\xe0":                         "cannot be read: it is a thread-local",
		"\x31\x30\x1b":                     "cannot be read: its DWARF expression divides by zero",
		"\x2f\xfd\xff":                     "cannot be read: its DWARF expression does not end",
		"\x03\x01":                         "cannot be read: its DWARF expression is cut short",
		"\x22":                             "cannot be read: its DWARF expression takes from an empty stack",
	} {
		pieces, err := Run(standIn{}, []byte(code))
		var got []string
		for _, p := range pieces {
			switch {
			case p.Lost != nil:
				got = append(got, p.Lost.Error())
			case p.Bytes != nil:
				got = append(got, fmt.Sprintf("%x", p.Bytes))
			default:
				got = append(got, fmt.Sprintf("at %#x", p.Address))
			}
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if !strings.HasPrefix(strings.Join(got, ", "), want) {
			t.Errorf("%x gave %q, want %q", code, got, want)
		}
	}
}

func FuzzRun(f *testing.F) {
	f.Add([]byte("\xa5\x11\x01\x12\x22\xa8\x02\x9f\x93\x04\xa3\x01\x55\x17"))
	f.Fuzz(func(t *testing.T, code []byte) {
		if pieces, err := Run(standIn{}, code); (err == nil) == (len(pieces) == 0) {
			t.Errorf("%x gave %v and %v", code, pieces, err)
		}
	})
}
