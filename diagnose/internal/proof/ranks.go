package proof

import (
	"iter"
	"slices"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file reads what the looks say about the ranks. Class costs nothing, and tells what a rank
// has in common with others. Rank tells all, and costs a copy of some microseconds.

type ranks struct {
	table   *classes.Table
	classes []*class
	// numberOf has each rank's index in classes.
	numberOf []int32
	// withDoubt has the class that a class's ranks move to when they get another doubt.
	withDoubt map[classAndDoubt]int32
	// idle has the cursors that no scan is using, by the number of their class in the table.
	idle []*classes.Cursor
	// passes counts the calls of ClassesAmong.
	passes int
	// recent has the latest copies, each at its rank's number modulo the length.
	recent [1024]rankCopy
}

// class is a Class, with what it takes to put each of its ranks together.
type class struct {
	Class
	// waiting has the thread of each wait.
	waiting         []threadPlace
	worker, sleeper threadPlace
	size            int
	// trace is that of its first rank, or nil.
	trace *snapshot.Trace
	// seenIn is the last of the passes that came by it.
	seenIn int
	// view is the last that a scan has used, or nil.
	view *view
}

// view is an entry that can become any rank of its class.
type view struct {
	Rank
	cursor *classes.Cursor
}

type rankCopy struct {
	number int
	rank   *Rank
}

type classAndDoubt struct {
	class int32
	doubt Doubt
}

// Len returns the number of the job's ranks.
func (a *Analysis) Len() int { return len(a.numberOf) }

// Class returns what a rank has in common with the rest of its class.
func (a *Analysis) Class(rank int) *Class { return &a.classes[a.numberOf[rank]].Class }

// ClassNumber returns a number that just the ranks of one Class have.
func (a *Analysis) ClassNumber(rank int) int { return int(a.numberOf[rank]) }

// Rank returns the rank itself. It may be kept, and is for reading only. In a loop over all
// ranks, first ask Class or Where which of them matter.
func (a *Analysis) Rank(rank int) *Rank {
	c, last := a.classes[a.numberOf[rank]], &a.recent[rank%len(a.recent)]
	if last.rank == nil || last.number != rank || last.rank.Doubt != c.Doubt {
		*last = rankCopy{rank, new(c.rankOf(a.table.At(rank)))}
	}
	return last.rank
}

// rankOf gives the class's assessment to the entry of one of its ranks.
func (c *class) rankOf(entry *snapshot.Rank) Rank {
	r := Rank{Rank: entry, Role: c.Role, Worker: c.worker.in(entry), Sleeper: c.sleeper.in(entry), Moved: c.Moved, Blocked: c.Blocked, Doubt: c.Doubt}
	for i, place := range c.waiting {
		t := place.in(entry)
		r.Waits = append(r.Waits, Wait{Thread: t, Awaited: commlib.AwaitedBy(&entry.Queues, t), Class: c.Waits[i].Class})
	}
	return r
}

// scan yields some ranks with no copy of each, and without their memory history. A rank stays
// as it is, whatever else is read, until the loop's body ends; no pointer into it may outlast that.
func (a *Analysis) scan(ranks snapshot.RankSet) iter.Seq2[int, *Rank] {
	return func(yield func(int, *Rank) bool) {
		for rank := range ranks.All() {
			c, idle := a.classes[a.numberOf[rank]], &a.idle[a.table.ClassNumber(rank)]
			cursor, v := *idle, c.view
			if cursor == nil {
				cursor = a.table.Cursor(rank)
			}
			if cursor.MoveTo(rank); v == nil || v.cursor != cursor {
				v = &view{c.rankOf(cursor.Rank), cursor}
			}
			*idle, v.Doubt = nil, c.Doubt
			more := yield(rank, &v.Rank)
			if *idle = cursor; c.size > 1 {
				c.view = v
			}
			if !more {
				return
			}
		}
	}
}

// Classes yields each class once.
func (a *Analysis) Classes() iter.Seq[*Class] {
	return func(yield func(*Class) bool) {
		for _, c := range a.classes {
			if c.size > 0 && !yield(&c.Class) {
				return
			}
		}
	}
}

// ClassesAmong yields the classes of some ranks, in the order of their lowest ranks.
func (a *Analysis) ClassesAmong(ranks snapshot.RankSet) iter.Seq[*Class] {
	return func(yield func(*Class) bool) {
		a.passes++
		pass := a.passes
		for rank := range ranks.All() {
			if c := a.classes[a.numberOf[rank]]; c.seenIn != pass {
				if c.seenIn = pass; !yield(&c.Class) {
					return
				}
			}
		}
	}
}

// AnyRank reports whether a condition holds for the class of some rank.
func (a *Analysis) AnyRank(holds func(*Class) bool) bool {
	for c := range a.Classes() {
		if holds(c) {
			return true
		}
	}
	return false
}

// Where returns the ranks of the classes that a condition holds for.
func (a *Analysis) Where(holds func(*Class) bool) snapshot.RankSet {
	picked := make([]bool, len(a.classes))
	for i, c := range a.classes {
		picked[i] = c.size > 0 && holds(&c.Class)
	}
	if !slices.Contains(picked, true) {
		return snapshot.RankSet{}
	}
	return ranksWhere(a.Len(), func(rank int) bool { return picked[a.numberOf[rank]] })
}

// ranksWhere returns those of so many ranks that a condition holds for.
func ranksWhere(ranks int, holds func(rank int) bool) snapshot.RankSet {
	var spans []snapshot.RankSet
	for first, end := 0, 0; first < ranks; first = end + 1 {
		for end = first; end < ranks && holds(end); end++ {
		}
		if end > first {
			spans = append(spans, snapshot.RankRange(first, end))
		}
	}
	return snapshot.RankSet{}.Union(spans...)
}

// setDoubt changes the doubt of one rank.
func (a *Analysis) setDoubt(rank int, d Doubt) {
	if a.Class(rank).Doubt == d {
		return
	}
	key := classAndDoubt{a.numberOf[rank], d}
	to, known := a.withDoubt[key]
	if !known {
		from := a.classes[key.class]
		split := &class{Class: from.Class, waiting: from.waiting, worker: from.worker, sleeper: from.sleeper, trace: from.trace}
		split.Doubt = d
		to, a.classes = int32(len(a.classes)), append(a.classes, split)
		a.withDoubt[key] = to
	}
	a.classes[key.class].size--
	a.classes[to].size++
	a.numberOf[rank] = to
}
