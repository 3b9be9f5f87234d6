package classes

import (
	"iter"
	"sync"

	"github.com/pdbg/pdbg/internal/base/packed"
	"github.com/pdbg/pdbg/snapshot"
)

// Table is a job's ranks, or some of them. It implements snapshot.Classes. Once it has
// been given to a job it does not change, and is safe for concurrent use.
type Table struct {
	// places has each rank's row.
	places []place
	listed int
	groups []*group
	shapes []*shape
	byText map[string]int32
}

// place is a row of a group. Groups are counted from 1, so that the zero value is none.
type place struct{ group, row int32 }

// group is one node's class.
type group struct {
	Packed
	shape int32
	// stacks gives the job's index of each of the node's stacks.
	stacks []uint32
}

type shape struct {
	text    string
	class   *Class
	hasHost bool
	// only is the entry of the one rank that has this shape. It
	// spares each reader a copy, and is nil once there is a second.
	only *snapshot.Rank
	// spare is for checking the columns of a further group. It is nil until there is one.
	spare *Cursor
}

// NewTable returns a table with room for the ranks of a job of some size.
func NewTable(size int) *Table {
	return &Table{places: make([]place, min(size, snapshot.MaxRanks)), byText: map[string]int32{}}
}

// Add adds one node's ranks, whose stacks have the given indexes in the job. It leaves out
// those that the job has no room for. Of two entries for one rank, the later is kept.
func (t *Table) Add(classes []Packed, stacks []uint32) error {
	for _, class := range classes {
		g := &group{Packed: class, stacks: stacks}
		if err := t.learnShape(g); err != nil {
			return err
		}
		t.groups = append(t.groups, g)
		ranks, _ := g.open()
		for row := range g.Size {
			t.put(int(ranks.at(row, int64(row))), place{int32(len(t.groups)), int32(row)})
		}
	}
	return nil
}

// AddRanks is Add for ranks that are not yet in classes.
func (t *Table) AddRanks(ranks []snapshot.Rank, stacks []uint32) {
	_ = t.Add(Pack(ranks), stacks) // they cannot have been damaged on the way
}

func (t *Table) put(rank int, at place) {
	if rank < 0 || rank >= len(t.places) {
		return
	}
	if t.places[rank].group == 0 {
		t.listed++
	}
	t.places[rank] = at
}

// learnShape gives a group the number of its shape, and checks that its columns fit that.
func (t *Table) learnShape(g *group) error {
	number, known := t.byText[g.Parts[0]]
	if !known {
		number = int32(len(t.shapes))
	}
	s := &shape{text: g.Parts[0]}
	if known {
		s = t.shapes[number]
	}
	g.shape, g.Parts[0] = number, s.text
	c := s.spare
	if c == nil {
		var err error
		if c, err = newCursor(t, s.text); err != nil {
			return err
		}
	}
	if g.Size <= 0 || g.Size > snapshot.MaxRanks || !c.enter(g, packed.Sets) {
		return packed.ErrDamaged
	}
	if known {
		s.spare, s.only = c, nil
		return nil
	}
	c.load(0)
	s.class, s.hasHost = ClassOf(c.Rank), c.Rank.Host != ""
	if g.Size == 1 {
		s.only = c.Rank
	}
	t.byText[s.text], t.shapes = number, append(t.shapes, s)
	return nil
}

// AddTable adds another table's ranks. The stack that has the index i there has stacks[i] here.
func (t *Table) AddTable(other *Table, stacks []uint32) {
	first := int32(len(t.groups))
	for _, g := range other.groups {
		moved := &group{Packed: g.Packed, stacks: make([]uint32, len(g.stacks))}
		for i, old := range g.stacks {
			moved.stacks[i] = stacks[old]
		}
		if number, known := t.byText[g.Parts[0]]; known {
			moved.shape, moved.Parts[0], t.shapes[number].only = number, t.shapes[number].text, nil
		} else {
			_ = t.learnShape(moved) // it was checked before
		}
		t.groups = append(t.groups, moved)
	}
	for rank, at := range other.places {
		if at.group != 0 {
			t.put(rank, place{first + at.group, at.row})
		}
	}
}

// Len returns the number of ranks that the table has.
func (t *Table) Len() int { return t.listed }

// Has reports whether a rank is among them.
func (t *Table) Has(rank int) bool { return rank < len(t.places) && t.places[rank].group != 0 }

// At returns the entry of such a rank. It may be kept, and is for reading only.
func (t *Table) At(rank int) *snapshot.Rank {
	g, row := t.find(rank)
	if only := t.shapes[g.shape].only; only != nil {
		return only
	}
	return t.copyOf(g, row)
}

func (t *Table) find(rank int) (g *group, row int) {
	at := t.places[rank]
	return t.groups[at.group-1], int(at.row)
}

// spareCursors lend their lists of columns, which are larger than the rank that they fill.
var spareCursors = sync.Pool{New: func() any { return new(Cursor) }}

func (t *Table) copyOf(g *group, row int) *snapshot.Rank {
	c, _ := newCursor(t, g.Parts[0]) // it was read before
	spare := spareCursors.Get().(*Cursor)
	defer spareCursors.Put(spare)
	c.numbers, c.texts = spare.numbers, spare.texts
	c.enter(g, packed.Sets)
	c.load(row)
	spare.numbers, spare.texts = c.numbers, c.texts
	return c.Rank
}

// ClassNumber returns a number that just the ranks of one class have.
func (t *Table) ClassNumber(rank int) int {
	g, _ := t.find(rank)
	return int(g.shape)
}

// ClassCount is more than any of those numbers.
func (t *Table) ClassCount() int { return len(t.shapes) }

// Class returns what a rank has in common with the rest of its class.
func (t *Table) Class(rank int) *Class { return t.shapes[t.ClassNumber(rank)].class }

// Classes yields each class once, in the order of their lowest ranks.
func (t *Table) Classes() iter.Seq[*Class] {
	return func(yield func(*Class) bool) {
		seen := make([]bool, len(t.shapes))
		for _, at := range t.places {
			if at.group == 0 {
				continue
			}
			if number := t.groups[at.group-1].shape; !seen[number] {
				if seen[number] = true; !yield(t.shapes[number].class) {
					return
				}
			}
		}
	}
}

// Where returns the ranks of the classes that a condition holds for.
func (t *Table) Where(holds func(*Class) bool) snapshot.RankSet {
	var ranks []int
	for rank := range t.places {
		if t.Has(rank) && holds(t.Class(rank)) {
			ranks = append(ranks, rank)
		}
	}
	return snapshot.NewRankSet(ranks...)
}

// Hosts yields the host of each rank in turn.
func (t *Table) Hosts() iter.Seq[string] {
	return func(yield func(string) bool) {
		var last *group
		var hosts texts
		for rank := range t.Len() {
			g, row := t.find(rank)
			if g != last {
				last, hosts = g, texts{}
				if _, in := g.open(); t.shapes[g.shape].hasHost { // it is the first of the strings
					hosts = in.texts()
				}
			}
			if !yield(hosts.at(row, int64(rank))) {
				return
			}
		}
	}
}
