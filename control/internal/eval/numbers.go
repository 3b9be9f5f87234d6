package eval

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

// numbers is an array of numbers, which is read in bulk.
type numbers struct {
	value
	first value
}

// numbers returns v as such an array, if it is one with elements.
func (v value) numbers() (numbers, bool) {
	if v.kind != array || v.length() == 0 {
		return numbers{}, false
	}
	first, err := v.part(v.element, 0)
	return numbers{v, first}, err == nil && first.isNumber() && first.handle() == ""
}

// reals returns a value that is to be an array of real numbers or integers.
func (v value) reals() (numbers, error) {
	a, ok := v.numbers()
	if !ok || a.first.kind == complexNumber {
		return a, errors.New("an array of real numbers or integers is needed, with a known size above 0; for a pointer give a range, as in p[0:100]")
	}
	return a, nil
}

// chunks reads the elements from one index up to another, in the language's order.
func (a numbers) chunks(from, to int64, visit func(first int64, data []byte) error) error {
	const chunkBytes = 256 << 10
	size, together := a.first.size, int64(1)
	for _, d := range a.fastestFirst() {
		if d.stride != together*size && d.count > 1 {
			break
		}
		together *= d.count
	}
	buffer := make([]byte, min(to-from, chunkBytes/size)*size)
	for from < to {
		chunk := buffer[:min((to-from)*size, int64(len(buffer)))]
		for i, rest := from, chunk; len(rest) > 0; {
			n := min(together-i%together, int64(len(rest))/size)
			if err := a.read(rest[:n*size], a.offsetOf(i)); err != nil {
				return err
			}
			i, rest = i+n, rest[n*size:]
		}
		if err := visit(from, chunk); err != nil {
			return err
		}
		from += int64(len(chunk)) / size
	}
	return nil
}

// decode appends the elements in data to xs.
func (a numbers) decode(xs []float64, data []byte) []float64 {
	size := int(a.first.size)
	le, isSigned := binary.LittleEndian, a.first.isSigned()
	for ; len(data) >= size; data = data[size:] {
		switch {
		case a.first.kind == floating && size == 8:
			xs = append(xs, math.Float64frombits(le.Uint64(data)))
		case a.first.kind == floating:
			x, err := decodeFloat(data[:size], a.first.entry)
			if err != nil {
				x = math.NaN()
			}
			xs = append(xs, x)
		case isSigned:
			xs = append(xs, float64(int64(widen(data[:size]))<<(64-8*size)>>(64-8*size)))
		default:
			xs = append(xs, float64(widen(data[:size])))
		}
	}
	return xs
}

func widen(data []byte) uint64 {
	var word [8]byte
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}

// tally gathers the statistics of an array.
type tally struct {
	of numbers
	control.Statistics
	xs []float64
}

func newTally(a numbers) *tally {
	return &tally{of: a, Statistics: control.Statistics{Min: math.Inf(1), Max: math.Inf(-1)}}
}

func (t *tally) add(first int64, data []byte) {
	t.xs = t.of.decode(t.xs[:0], data)
	// A power of two keeps the sum from overflowing, and loses no digit.
	const scale = 0x1p-20
	var sum, scaled float64
	before, low, high := t.Count-t.NotFinite, t.Min, t.Max
	for i, x := range t.xs {
		if !isFinite(x) {
			if t.NotFinite++; t.NotFinite == 1 {
				t.First, t.FirstAt = formatFloat(x, 8), t.of.subscriptsOf(first+int64(i))
			}
			continue
		}
		sum, scaled = sum+x, scaled+x*scale
		if x < low {
			low = x
		}
		if x > high {
			high = x
		}
	}
	t.Count, t.Min, t.Max = t.Count+int64(len(t.xs)), low, high
	if finite := t.Count - t.NotFinite; finite > before {
		share := sum / float64(finite)
		if !isFinite(sum) {
			share = scaled / float64(finite) / scale
		}
		t.Mean = min(high, max(low, t.Mean*(float64(before)/float64(finite))+share))
	}
}

func (t *tally) result() *control.Statistics {
	if t.Count == t.NotFinite {
		t.Min, t.Max = 0, 0
	}
	return &t.Statistics
}

// picture shrinks a vector to some columns, or a matrix to columns and rows.
func (a numbers) picture(columns, rows int64) (*control.Picture, error) {
	var axes []dimension
	for _, d := range a.fastestFirst() {
		if d.count > 1 {
			axes = append(axes, d)
		}
	}
	if len(axes) > 2 {
		return nil, errors.New("at most two dimensions can be drawn; fix the other subscripts, as in t(:,:,1) or t[1]")
	}
	width, height := a.length(), int64(1)
	picture := &control.Picture{Across: a.subscriptsOf(0) + " to " + a.subscriptsOf(width-1)}
	if len(axes) == 2 {
		width, height = axes[0].count, axes[1].count
		picture.Across, picture.Down = a.subscriptsOf(0)+" to "+a.subscriptsOf(width-1), a.subscriptsOf(0)+" to "+a.subscriptsOf(width*(height-1))
	}
	const largest = 256
	columns, rows = max(1, min(columns, width, largest)), max(1, min(rows, height, largest))
	picture.Columns, picture.Bins = int(columns), make([]control.Bin, columns*rows)
	var xs []float64
	return picture, a.chunks(0, a.length(), func(first int64, data []byte) error {
		xs = a.decode(xs[:0], data)
		for k, x := range xs {
			i := first + int64(k)
			switch bin := &picture.Bins[i/width*rows/height*columns+i%width*columns/width]; {
			case !isFinite(x):
				bin.NotFinite = true
			case !bin.Finite:
				bin.Min, bin.Max, bin.Finite = x, x, true
			default:
				bin.Min, bin.Max = min(bin.Min, x), max(bin.Max, x)
			}
		}
		return nil
	})
}

// numpyType returns the name that NumPy has for the elements' type.
func (a numbers) numpyType() (string, error) {
	letter := "u"
	switch e := a.first; {
	case e.kind == floating && e.size <= 8:
		letter = "f"
	case e.kind == complexNumber && e.size <= 16:
		letter = "c"
	case e.kind == floating, e.kind == complexNumber:
		return "", fmt.Errorf("NumPy has no portable type for %s", debuginfo.Name(e.entry))
	case e.kind == boolean && e.size == 1:
		letter = "b"
	case e.isSigned():
		letter = "i"
	}
	return fmt.Sprintf("<%s%d", letter, a.first.size), nil
}
