package classes

import (
	"sync"

	"github.com/pdbg/pdbg/internal/base/packed"
	"github.com/pdbg/pdbg/snapshot"
)

// Packed is those of one node's ranks that have the same shape.
type Packed struct {
	// Size is their number.
	Size int
	// Parts are the shape, and then each set of columns. The first column is of the ranks'
	// numbers; it counts rows where the others count ranks.
	Parts [1 + packed.Sets]string
}

// builder is a class whose ranks are still being gathered, row by row.
type builder struct {
	shape   string
	ranks   []int64
	numbers [packed.Sets][]int64
	texts   []string
}

// workspace is memory that is used for one node after another.
type workspace struct {
	row     packed.Row
	classes []*builder
	data    []byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// Pack sorts ranks into classes.
func Pack(ranks []snapshot.Rank) []Packed {
	return pack(ranks, func(i int) int { return ranks[i].Rank })
}

// pack files each entry under the rank that number gives for its index.
func pack(ranks []snapshot.Rank, number func(i int) int) (classes []Packed) {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	var f *builder
	byShape := map[string]*builder{}
	for i := range ranks {
		splitter.Split(&ranks[i], &w.row)
		if f == nil || f.shape != string(w.row.Shape) {
			f = byShape[string(w.row.Shape)]
		}
		if f == nil {
			f = w.begin(len(byShape))
			byShape[f.shape] = f
		}
		f.ranks, f.texts = append(f.ranks, int64(number(i))), append(f.texts, w.row.Texts...)
		for set := range f.numbers {
			f.numbers[set] = append(f.numbers[set], w.row.Numbers[set]...)
		}
	}
	for _, f := range w.classes[:len(byShape)] {
		classes = append(classes, w.finish(f))
	}
	return classes
}

// begin returns the nth class, empty and with the shape of the current row.
func (w *workspace) begin(n int) *builder {
	if n == len(w.classes) {
		w.classes = append(w.classes, &builder{})
	}
	f := w.classes[n]
	f.shape, f.ranks, f.texts = string(w.row.Shape), f.ranks[:0], f.texts[:0]
	for set := range f.numbers {
		f.numbers[set] = f.numbers[set][:0]
	}
	return f
}

func (w *workspace) finish(f *builder) Packed {
	c := Packed{Size: len(f.ranks)}
	c.Parts[0] = f.shape
	scratch := make([]int64, c.Size)
	for row := range scratch {
		scratch[row] = int64(row)
	}
	w.data = appendNumbers(w.data[:0], f.ranks, 1, scratch)
	for column, columns := 0, len(f.texts)/c.Size; column < columns; column++ {
		w.data = appendTexts(w.data, f.texts[column:], columns, f.ranks, scratch)
	}
	for set, numbers := range f.numbers {
		for column, columns := 0, len(numbers)/c.Size; column < columns; column++ {
			w.data = appendNumbers(w.data, numbers[column:], columns, f.ranks)
		}
		c.Parts[1+set], w.data = string(w.data), w.data[:0]
	}
	return c
}

// open returns the column of the ranks' numbers, and a parser of the steady ones that follow.
func (c *Packed) open() (ranks numbers, rest parser) {
	rest = parser{data: c.Parts[1+steady], rows: c.Size}
	return rest.numbers(), rest
}
