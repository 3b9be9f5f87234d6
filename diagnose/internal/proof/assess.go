package proof

import (
	"encoding/binary"
	"sync"

	"github.com/pdbg/pdbg/snapshot"
)

// This file assesses every rank by itself. Those that come out alike then share one Class.

// ranksAtOnce is how many ranks are worth a goroutine.
const ranksAtOnce = 16384

func (a *Analysis) assessAll() {
	a.numberOf, a.withDoubt = make([]int32, a.table.Len()), map[classAndDoubt]int32{}
	var assessing sync.WaitGroup
	var mu sync.Mutex
	byKey := map[string]int32{}
	classFor := func(key string, rank int) int32 {
		mu.Lock()
		defer mu.Unlock()
		if _, known := byKey[key]; !known {
			byKey[key], a.classes = int32(len(a.classes)), append(a.classes, a.newClass(rank))
		}
		return byKey[key]
	}
	for first := 0; first < a.Len(); first += ranksAtOnce {
		assessing.Go(func() { a.assessRange(first, min(first+ranksAtOnce, a.Len()), classFor) })
	}
	assessing.Wait()
	for _, number := range a.numberOf {
		a.classes[number].size++
	}
}

func (a *Analysis) assessRange(first, end int, classFor func(key string, rank int) int32) {
	entries, recall, known := a.table.Reader(), newRecaller(a.earlier), map[string]int32{}
	r, was := Rank{}, Rank{Rank: new(snapshot.Rank)} // reused, as a job may have a million ranks
	var key []byte
	for rank := first; rank < end; rank++ {
		r = Rank{Rank: entries.Borrow(rank), Waits: r.Waits[:0]}
		a.assessRank(rank, &r, recall(rank, r.Rank), &was)
		key = r.appendKey(binary.AppendUvarint(key[:0], uint64(a.table.ClassNumber(rank))), rank)
		number, seen := known[string(key)]
		if !seen {
			number = classFor(string(key), rank)
			known[string(key)] = number
		}
		a.numberOf[rank] = number
	}
}

// newClass assesses the first rank of a class again, in memory that no reader overwrites.
func (a *Analysis) newClass(rank int) *class {
	r := &Rank{Rank: a.table.At(rank)}
	var kept *snapshot.EarlierRank
	if a.LookedTwice() {
		kept = a.earlier.At(rank)
	}
	a.assessRank(rank, r, kept, &Rank{Rank: new(snapshot.Rank)})
	c := &class{Class: a.classOfRank(rank, r), worker: r.placeOf(r.Worker), sleeper: r.placeOf(r.Sleeper), trace: r.Queues.Trace}
	for _, w := range r.Waits {
		c.waiting = append(c.waiting, r.placeOf(w.Thread))
	}
	return c
}

// threadPlace finds the same thread in each rank of a class.
type threadPlace struct {
	// index is into Threads. If it is -1 the thread is other: nil, or one of the earlier look.
	index int
	other *snapshot.Thread
}

func (r *Rank) placeOf(t *snapshot.Thread) threadPlace {
	for i := range r.Threads {
		if t == &r.Threads[i] {
			return threadPlace{index: i}
		}
	}
	return threadPlace{-1, t}
}

func (p threadPlace) in(entry *snapshot.Rank) *snapshot.Thread {
	if p.index < 0 {
		return p.other
	}
	return &entry.Threads[p.index]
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
	thread := func(t *snapshot.Thread) {
		if place := r.placeOf(t); place.index >= 0 {
			number(place.index)
		} else {
			number(-1 - rank) // a thread of the earlier look is one rank's own
		}
	}
	key = append(key, byte(r.Role), byte(r.Doubt.Kind))
	text(r.Doubt.Subject)
	flags(r.Moved, r.Blocked, r.misplaced, r.Worker != nil, r.Sleeper != nil, r.signalsBefore != nil)
	if s := r.signalsBefore; s != nil {
		text(s.Caught)
		text(s.Timed)
		number(s.Children)
	}
	if r.Worker != nil {
		thread(r.Worker)
	}
	if r.Sleeper != nil {
		thread(r.Sleeper)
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
