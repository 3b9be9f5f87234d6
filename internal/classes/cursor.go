package classes

import (
	"github.com/pdbg/pdbg/internal/base/packed"
	"github.com/pdbg/pdbg/snapshot"
)

// Cursor is an entry that can become any rank of its class, with no allocation.
// A pointer into it then points into that rank.
type Cursor struct {
	// Rank is for reading only, and may lack its memory history.
	Rank *snapshot.Rank

	// table is nil in a class of one rank.
	table *Table
	slots packed.Slots
	at    int
	// samples is the history, which is read only when it is asked for.
	samples []snapshot.MemorySample

	// These are of the group that the rank is in, and of so many of its sets of columns.
	group   *group
	sets    int
	ranks   numbers
	numbers []varying[numbers, int64]
	texts   []varying[texts, string]
}

// varying is a column whose values differ, and where they go.
type varying[Column, Value any] struct {
	column Column
	slot   *Value
}

func newCursor(t *Table, shape string) (*Cursor, error) {
	rank, slots, err := splitter.Blank(shape)
	return &Cursor{Rank: rank, table: t, slots: slots, at: -1}, err
}

// Cursor returns one that is at a rank.
func (t *Table) Cursor(rank int) *Cursor {
	g, _ := t.find(rank)
	if only := t.shapes[g.shape].only; only != nil { // it has no other rank to move to
		return &Cursor{Rank: only, at: rank, samples: only.Memory}
	}
	c, _ := newCursor(t, g.Parts[0]) // it was read before
	c.samples, c.Rank.Memory = c.Rank.Memory, nil
	c.MoveTo(rank)
	return c
}

// MoveTo makes the entry that of another rank of the same class.
func (c *Cursor) MoveTo(rank int) {
	if c.at != rank {
		c.moveTo(rank, history)
	}
}

func (c *Cursor) memory(rank int) []snapshot.MemorySample {
	if c.table != nil {
		c.moveTo(rank, packed.Sets)
	}
	return c.samples
}

func (c *Cursor) moveTo(rank, sets int) {
	g, row := c.table.find(rank)
	if g != c.group || sets > c.sets {
		c.enter(g, sets)
	}
	c.load(row)
	c.at = rank
}

// enter parses the first so many sets of a group's columns, and stores the values that all its
// ranks share. It reports whether the columns fit the shape.
func (c *Cursor) enter(g *group, sets int) bool {
	var in parser
	c.ranks, in = g.open()
	c.group, c.sets, c.numbers, c.texts = g, sets, c.numbers[:0], c.texts[:0]
	for _, slot := range c.slots.Texts {
		if column := in.texts(); column.stride == 0 {
			*slot = column.at(0, 0)
		} else {
			c.texts = append(c.texts, varying[texts, string]{column, slot})
		}
	}
	for set := range sets {
		if set != steady {
			in.damaged, in.data = in.damaged || in.data != "", g.Parts[1+set]
		}
		for _, slot := range c.slots.Numbers[set] {
			column := in.numbers()
			if *slot = column.base; !column.isConstant() || set == changing { // load renumbers stacks in place
				c.numbers = append(c.numbers, varying[numbers, int64]{column, slot})
			}
		}
	}
	return !in.damaged && in.data == ""
}

// load stores the values in which a row differs from the rest of its group.
func (c *Cursor) load(row int) {
	rank := c.ranks.at(row, int64(row))
	for i := range c.texts {
		*c.texts[i].slot = c.texts[i].column.at(row, rank)
	}
	for i := range c.numbers {
		*c.numbers[i].slot = c.numbers[i].column.at(row, rank)
	}
	if c.sets > history {
		c.slots.SetTimes()
	}
	for i := range c.Rank.Threads {
		if stack := &c.Rank.Threads[i].Stack; *stack >= len(c.group.stacks) {
			*stack = -1
		} else if *stack >= 0 {
			*stack = int(c.group.stacks[*stack])
		}
	}
}
