package classes

import (
	"github.com/pdbg/pdbg/snapshot"
)

// Load is snapshot.Load for a file of any size. Its jobs hold their ranks as classes.
func Load(path string) (*snapshot.Snapshot, error) {
	s, err := snapshot.LoadInto(path, func() snapshot.Collector { return new(collector) })
	for i := 0; err == nil && i < len(s.Jobs); i++ {
		Hold(&s.Jobs[i])
	}
	return s, err
}

// collector sorts a file's ranks into classes, a few at a time.
type collector struct{ now, earlier batches }

type batches struct {
	done    []Packed
	pending []snapshot.Rank
	count   int
}

func (b *batches) add(r snapshot.Rank) {
	const atOnce = 256
	if b.pending, b.count = append(b.pending, r), b.count+1; len(b.pending) == atOnce {
		b.done, b.pending = append(b.done, Pack(b.pending)...), b.pending[:0]
	}
}

// table has the ranks that are numbered below size.
func (b *batches) table(size, stacks int) *Table {
	t := NewTable(size)
	_ = t.Add(append(b.done, Pack(b.pending)...), Unchanged(stacks)) // they cannot have been damaged
	return t
}

func (c *collector) Add(r snapshot.Rank) { c.now.add(r) }

// AddEarlier keeps an earlier rank as a Rank. Comms says whether it had queues.
func (c *collector) AddEarlier(e snapshot.EarlierRank) {
	r := snapshot.Rank{Rank: c.earlier.count, PID: e.PID, State: e.State, Threads: e.Threads, MissedThreads: e.MissedThreads, Phase: e.Phase,
		PastCallbacks: e.PastCallbacks, Progress: e.Progress, ProgressWraps: e.ProgressWraps, Undelivered: e.Undelivered, Signals: e.Signals}
	if e.Queues != nil {
		r.Queues, r.Comms = *e.Queues, 1
	}
	c.earlier.add(r)
}

type earlierTable struct{ table *Table }

func (t earlierTable) At(rank int) *snapshot.EarlierRank {
	r := t.table.At(rank)
	e := &snapshot.EarlierRank{PID: r.PID, State: r.State, Threads: r.Threads, MissedThreads: r.MissedThreads, Phase: r.Phase,
		PastCallbacks: r.PastCallbacks, Progress: r.Progress, ProgressWraps: r.ProgressWraps, Undelivered: r.Undelivered, Signals: r.Signals}
	if r.Comms > 0 {
		e.Queues = &r.Queues
	}
	return e
}

func (c *collector) Finish(job *snapshot.Job) {
	now := c.now.table(max(min(job.Size, 2*c.now.count), 0), len(job.Stacks))
	if now.Len() != job.Size { // the file's reader deals with those that are missing
		for rank := range now.places {
			if now.Has(rank) {
				job.Ranks = append(job.Ranks, *now.At(rank))
			}
		}
		return
	}
	job.Ranks, job.Classes = nil, now
	if e := job.Earlier; e != nil && c.earlier.count == job.Size {
		e.Ranks, e.Classes = nil, earlierTable{c.earlier.table(job.Size, len(e.Stacks))}
	}
}
