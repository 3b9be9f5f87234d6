package classes

import "github.com/pdbg/pdbg/snapshot"

// Reader goes through many ranks with no copy of each. It is not safe for concurrent use.
type Reader struct {
	table   *Table
	cursors []*Cursor
}

// Reader returns a new reader of the table's ranks.
func (t *Table) Reader() *Reader { return &Reader{t, make([]*Cursor, len(t.shapes))} }

// Borrow returns a rank's entry, which may lack its memory history. The reader's next call overwrites
// it: for an entry to keep, use Table.At.
func (r *Reader) Borrow(rank int) *snapshot.Rank {
	c := r.cursor(rank)
	c.MoveTo(rank)
	return c.Rank
}

// BorrowMemory is Borrow for a rank's memory history.
func (r *Reader) BorrowMemory(rank int) []snapshot.MemorySample { return r.cursor(rank).memory(rank) }

func (r *Reader) cursor(rank int) *Cursor {
	c := &r.cursors[r.table.ClassNumber(rank)]
	if *c == nil {
		*c = r.table.Cursor(rank)
	}
	return *c
}
