package proof

import (
	"encoding/binary"
	"iter"
	"slices"
	"sync"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// This file keeps what the looks say about each rank. Every rank is assessed by itself. In
// a job that holds its ranks as classes, those that come out alike then share one entry.

// ranksAtOnce is how many ranks are worth a goroutine.
const ranksAtOnce = 16384

type ranks struct {
	// listed has an entry for each rank, unless the job has a table.
	listed []Rank

	table   *classes.Table
	classes []*class
	classOf []int32
	// withDoubt has the class that a class's ranks move to when they get another doubt.
	withDoubt map[classAndDoubt]int32
	// passes counts the calls of LikesAmong.
	passes int
}

// class is ranks of one shape, with the same stacks and the same assessment.
type class struct {
	own  view
	size int
	// peer is nil until PeekPeer needs it.
	peer *view
	// seenIn is the last of the passes that came by it.
	seenIn int
}

// view is an entry that can become any rank of its class.
type view struct {
	Rank
	cursor *classes.Cursor
}

type classAndDoubt struct {
	class int32
	doubt Doubt
}

// Len returns the number of the job's ranks.
func (a *Analysis) Len() int { return len(a.listed) + len(a.classOf) }

// Like returns a rank, or another of its class. That has the same role, doubt, waits, calls
// and stacks, and all that classes.Like tells; but other ids, peers, tags, sizes and times.
func (a *Analysis) Like(rank int) *Rank {
	if a.table == nil {
		return &a.listed[rank]
	}
	return &a.classes[a.classOf[rank]].own.Rank
}

// ClassOf returns a number that just the ranks with the same Like have.
func (a *Analysis) ClassOf(rank int) int {
	if a.table == nil {
		return rank
	}
	return int(a.classOf[rank])
}

// Peek returns the rank itself, without its memory history. Neither it nor a pointer into it
// may be kept: the next Peek may make it another rank.
func (a *Analysis) Peek(rank int) *Rank {
	if a.table != nil {
		a.classes[a.classOf[rank]].own.cursor.MoveTo(rank)
	}
	return a.Like(rank)
}

// PeekPeer is Peek for a second rank, while the first is in use.
func (a *Analysis) PeekPeer(rank int) *Rank {
	if a.table == nil {
		return a.Like(rank)
	}
	c := a.classes[a.classOf[rank]]
	if c.peer == nil {
		c.peer = new(a.viewOf(rank))
	}
	c.peer.cursor.MoveTo(rank)
	c.peer.Doubt = c.own.Doubt
	return &c.peer.Rank
}

// At returns the rank itself, for keeping. It is the slowest way.
func (a *Analysis) At(rank int) *Rank {
	if a.table == nil {
		return a.Like(rank)
	}
	r := a.assessed(rank, a.job.At(rank))
	r.Doubt = a.Like(rank).Doubt
	return &r
}

// Likes yields what Like returns, once for each class.
func (a *Analysis) Likes() iter.Seq[*Rank] {
	return func(yield func(*Rank) bool) {
		for i := range a.listed {
			if !yield(&a.listed[i]) {
				return
			}
		}
		for _, c := range a.classes {
			if c.size > 0 && !yield(&c.own.Rank) {
				return
			}
		}
	}
}

// LikesAmong is Likes for the classes of some ranks.
func (a *Analysis) LikesAmong(ranks snapshot.RankSet) iter.Seq[*Rank] {
	return func(yield func(*Rank) bool) {
		a.passes++
		for rank := range ranks.All() {
			if a.table != nil {
				c := a.classes[a.classOf[rank]]
				if c.seenIn == a.passes {
					continue
				}
				c.seenIn = a.passes
			}
			if !yield(a.Like(rank)) {
				return
			}
		}
	}
}

// AnyRank reports whether a condition holds for some rank. It may ask only what Like tells.
func (a *Analysis) AnyRank(holds func(*Rank) bool) bool {
	for r := range a.Likes() {
		if holds(r) {
			return true
		}
	}
	return false
}

// Where returns the ranks that such a condition holds for.
func (a *Analysis) Where(holds func(*Rank) bool) snapshot.RankSet {
	var found []int
	for i := range a.listed {
		if holds(&a.listed[i]) {
			found = append(found, i)
		}
	}
	picked := make([]bool, len(a.classes))
	for i, c := range a.classes {
		picked[i] = c.size > 0 && holds(&c.own.Rank)
	}
	if !slices.Contains(picked, true) {
		return snapshot.NewRankSet(found...)
	}
	var spans []snapshot.RankSet
	for first, end := 0, 0; first < len(a.classOf); first = end + 1 {
		for end = first; end < len(a.classOf) && picked[a.classOf[end]]; end++ {
		}
		if end > first {
			spans = append(spans, snapshot.RankRange(first, end))
		}
	}
	return snapshot.RankSet{}.Union(spans...)
}

// setDoubt changes the doubt of one rank.
func (a *Analysis) setDoubt(rank int, d Doubt) {
	if a.table == nil || a.Like(rank).Doubt == d {
		a.Like(rank).Doubt = d
		return
	}
	key := classAndDoubt{a.classOf[rank], d}
	to, known := a.withDoubt[key]
	if !known {
		split := &class{own: a.classes[key.class].own}
		split.own.Doubt = d
		to, a.classes = int32(len(a.classes)), append(a.classes, split)
		a.withDoubt[key] = to
	}
	a.classes[key.class].size--
	a.classes[to].size++
	a.classOf[rank] = to
}

func (a *Analysis) viewOf(rank int) view {
	cursor := a.table.Cursor(rank)
	return view{a.assessed(rank, cursor.Rank), cursor}
}

// assessed returns the assessment of a rank whose entry is given, in memory of its own.
func (a *Analysis) assessed(rank int, entry *snapshot.Rank) Rank {
	r := Rank{Rank: entry}
	var kept *snapshot.EarlierRank
	if a.LookedTwice() {
		kept = a.earlier.At(rank)
	}
	a.assessRank(rank, &r, kept, &Rank{Rank: new(snapshot.Rank)})
	return r
}

func (a *Analysis) assessAll() {
	if a.table = classes.TableOf(a.job); a.table == nil {
		a.listed = make([]Rank, a.job.Len())
	} else {
		a.classOf, a.withDoubt = make([]int32, a.job.Len()), map[classAndDoubt]int32{}
	}
	var assessing sync.WaitGroup
	var mu sync.Mutex
	byKey := map[string]int32{}
	classFor := func(key string, rank int) int32 {
		mu.Lock()
		defer mu.Unlock()
		if _, known := byKey[key]; !known {
			byKey[key], a.classes = int32(len(a.classes)), append(a.classes, &class{own: a.viewOf(rank)})
		}
		return byKey[key]
	}
	for first := 0; first < a.Len(); first += ranksAtOnce {
		assessing.Go(func() { a.assessRange(first, min(first+ranksAtOnce, a.Len()), classFor) })
	}
	assessing.Wait()
	for _, class := range a.classOf {
		a.classes[class].size++
	}
}

func (a *Analysis) assessRange(first, end int, classFor func(key string, rank int) int32) {
	entries, recall, known := classes.NewReader(a.job), newRecaller(a.earlier), map[string]int32{}
	is, was := Rank{}, Rank{Rank: new(snapshot.Rank)} // reused, as a job may have a million ranks
	var key []byte
	for rank := first; rank < end; rank++ {
		r := &is
		if a.table == nil {
			r = &a.listed[rank]
		}
		*r = Rank{Rank: entries.At(rank), Waits: r.Waits[:0]}
		a.assessRank(rank, r, recall(rank, r.Rank), &was)
		if a.table == nil {
			continue
		}
		key = r.appendKey(binary.AppendUvarint(key[:0], uint64(a.table.Shape(rank))), rank)
		class, seen := known[string(key)]
		if !seen {
			class = classFor(string(key), rank)
			known[string(key)] = class
		}
		a.classOf[rank] = class
	}
}

// appendKey adds all that the ranks of a class have in common, besides their shape.
func (r *Rank) appendKey(key []byte, rank int) []byte {
	number := func(n int) { key = binary.AppendVarint(key, int64(n)) }
	text := func(s string) { number(len(s)); key = append(key, s...) }
	flags := func(all ...bool) {
		for _, set := range all {
			key = append(key, 0)
			if set {
				key[len(key)-1] = 1
			}
		}
	}
	// A thread of the earlier look is not among those that a cursor moves, and so is for one rank only.
	thread := func(t *snapshot.Thread) {
		for i := range r.Threads {
			if t == &r.Threads[i] {
				number(i)
				return
			}
		}
		number(-1 - rank)
	}
	key = append(key, byte(r.Role), byte(r.Doubt.Kind))
	text(r.Doubt.Subject)
	flags(r.Moved, r.Blocked, r.misplaced, r.Worker != nil, r.signalsBefore != nil)
	if s := r.signalsBefore; s != nil {
		text(s.Caught)
		text(s.Timed)
		number(s.Children)
	}
	if r.Worker != nil {
		thread(r.Worker)
	}
	for i := range r.Threads {
		number(r.Threads[i].Stack)
	}
	for i := range r.Waits {
		w, q := &r.Waits[i], &r.Queues
		thread(w.Thread)
		for k := range r.Threads {
			flags(r.Threads[k].ID == w.ID)
		}
		for _, ops := range [...][]snapshot.Op{q.Sends, q.Receives, q.Probes} {
			for k := range ops {
				flags(ops[k].AwaitedBy == w.ID)
			}
		}
		for k := range q.Internal {
			flags(q.Internal[k].AwaitedBy == w.ID)
		}
		for k := range q.Collectives {
			flags(q.Collectives[k].AwaitedBy == w.ID)
		}
	}
	return key
}
