package classes

import (
	"slices"

	"github.com/pdbg/pdbg/internal/base/packed"
	"github.com/pdbg/pdbg/snapshot"
)

// This file is the border between tables and snapshot.Job, in which other programs list their ranks.

// TableOf returns a job's ranks. For a job that lists them it makes a new table.
func TableOf(job *snapshot.Job) *Table {
	if t, held := job.Classes.(*Table); held {
		return t
	}
	listed := *job
	listed.Earlier = nil
	listed.Expand()
	t := NewTable(len(listed.Ranks))
	_ = t.Add(pack(listed.Ranks, func(i int) int { return i }), Unchanged(len(job.Stacks))) // they cannot have been damaged
	return t
}

// Hold has a job hold its ranks as classes.
func Hold(job *snapshot.Job) { job.Ranks, job.Classes = nil, TableOf(job) }

// Any reports whether a condition holds for some class of a job's ranks.
func Any(job *snapshot.Job, holds func(*Class) bool) bool {
	for c := range TableOf(job).Classes() {
		if holds(c) {
			return true
		}
	}
	return false
}

// Update changes the ranks of the classes that wanted picks. It gives the job a new table, or
// a new list if it had a list.
func Update(job *snapshot.Job, wanted func(*Class) bool, change func(*snapshot.Rank)) {
	t := TableOf(job)
	picked := make([]bool, len(t.shapes))
	for i, s := range t.shapes {
		picked[i] = wanted(s.class)
	}
	if !slices.Contains(picked, true) {
		return
	}
	const atOnce = 256
	next, stacks := NewTable(len(t.places)), Unchanged(len(job.Stacks))
	next.AddTable(t, stacks)
	var changed []snapshot.Rank
	for rank := range t.places {
		if t.Has(rank) && picked[t.ClassNumber(rank)] {
			changed = append(changed, *t.copyOf(t.find(rank)))
			change(&changed[len(changed)-1])
		}
		if len(changed) == atOnce || rank == len(t.places)-1 {
			next.AddRanks(changed, stacks)
			changed = changed[:0]
		}
	}
	if job.Classes == nil {
		defer job.Expand()
	}
	job.Classes = next
}

// UpdateTogether is Update for a change that needs all ranks at once, and finds them in
// job.Ranks. Each takes 4 KiB or more meanwhile.
func UpdateTogether(job *snapshot.Job, change func()) {
	if t, held := job.Classes.(*Table); held {
		job.Ranks, job.Classes = make([]snapshot.Rank, t.Len()), nil
		for rank := range job.Ranks {
			job.Ranks[rank] = *t.copyOf(t.find(rank))
		}
		defer Hold(job)
	}
	change()
}

// DropLedgers takes the ledgers from a job's traces without reading each rank, if that is safe for
// one rank of every class. Otherwise it reports false, and leaves the job as it is.
func DropLedgers(job *snapshot.Job, isSafe func(*snapshot.Rank) bool) bool {
	t, held := job.Classes.(*Table)
	if !held {
		return false
	}
	next, shapes := NewTable(0), make([]string, len(t.shapes))
	for _, g := range t.groups {
		if shapes[g.shape] == "" {
			r := t.copyOf(g, 0)
			if !isSafe(r) {
				return false
			}
			if r.Queues.Trace != nil {
				r.Queues.Trace.Ledger = nil
			}
			var row packed.Row
			splitter.Split(r, &row)
			shapes[g.shape] = string(row.Shape)
		}
		without := &group{Packed: g.Packed, stacks: g.stacks}
		without.Parts[0], without.Parts[1+traffic] = shapes[g.shape], ""
		if next.learnShape(without) != nil { // the trace has other traffic than its ledger's
			return false
		}
		next.groups = append(next.groups, without)
	}
	next.places, next.listed, job.Classes = t.places, t.listed, next
	return true
}

// Unchanged returns the indexes of so many stacks, as they are.
func Unchanged(stacks int) []uint32 {
	indexes := make([]uint32, stacks)
	for i := range indexes {
		indexes[i] = uint32(i)
	}
	return indexes
}
