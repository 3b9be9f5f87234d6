package wording

import (
	"encoding/binary"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// mostPatterns bounds the memory of a job whose ranks all differ.
const mostPatterns = 4096

// patterns spares a fold the describing of ranks that must read like earlier ones: those of one
// class, with the same tags and sizes, and with the same peers or the same distances to them.
type patterns struct {
	// classOf is nil if every rank must be described.
	classOf func(rank int) int
	table   *classes.Table
	entries *classes.Reader
	size    int
	// relative is set if ranks may be joined that differ in their peers.
	relative bool
	known    map[string]*pattern
	// keys are those of the last rank: with its peers, and with the distances to them.
	keys [2][]byte
	// last is the pattern that was found last, which the next rank most likely has too.
	last *pattern
}

type pattern struct {
	key string
	// Two ranks must have been described: that shows which of their numbers vary.
	described int
	group     *likeRanks
}

// find returns the group of a rank, or nil if it must be described and then given to learn.
func (p *patterns) find(rank int) *likeRanks {
	if !p.setKeys(rank) {
		return nil
	}
	for _, key := range p.keys {
		if p.last != nil && p.last.key == string(key) {
			return p.last.group
		}
	}
	for _, key := range p.keys {
		if found := p.known[string(key)]; found != nil && found.described > 1 {
			p.last = found
			return found.group
		}
	}
	return nil
}

func (p *patterns) learn(g *likeRanks) {
	for _, key := range p.keys {
		if found := p.known[string(key)]; found != nil {
			found.described++
		} else if len(key) > 0 && len(p.known) < mostPatterns {
			p.known[string(key)] = &pattern{string(key), 1, g}
		}
	}
}

// setKeys reports false for a rank whose description has more to it, such as its stacks.
func (p *patterns) setKeys(rank int) bool {
	p.keys[0], p.keys[1] = p.keys[0][:0], p.keys[1][:0]
	if p.classOf == nil {
		return false
	}
	r, class := p.entries.Borrow(rank), p.classOf(rank)
	if q := &r.Queues; len(q.Groups)+len(q.Windows) > 0 || (q.Trace != nil && p.table.Class(rank).Queues.Remarkable) {
		return false
	}
	var caller *snapshot.Thread
	for i := range r.Threads {
		t := &r.Threads[i]
		if t.Blocker != nil || (t.Call != nil && (caller != nil || t.Call.Callback || t.Call.Arguments != nil && (t.Call.Arguments.Send != nil || t.Call.Arguments.Receive != nil))) {
			return false
		} else if t.Call != nil {
			caller = t
		}
	}
	if caller == nil {
		return false
	}
	same, moved, inJob := binary.AppendUvarint(append(p.keys[0], 0), uint64(class)), p.keys[1], true
	add := func(op *snapshot.Op) {
		same = binary.AppendVarint(binary.AppendVarint(same, int64(op.Tag)), op.Bytes)
		same = binary.AppendVarint(same, op.Count)
		same = binary.AppendVarint(same, int64(op.AwaitedBy-caller.ID)*int64(min(op.AwaitedBy, 1)))
	}
	q := &r.Queues
	var peers []int
	for _, ops := range [...][]snapshot.Op{q.Sends, q.Receives, q.Unexpected, q.Probes} {
		for i := range ops {
			add(&ops[i])
			peers = append(peers, ops[i].Peer)
		}
	}
	for i := range q.Internal {
		add(&q.Internal[i].Op)
		peers = append(peers, q.Internal[i].Peer)
	}
	for i := range q.Collectives {
		add(&snapshot.Op{AwaitedBy: q.Collectives[i].AwaitedBy})
	}
	moved = append(append(moved, 1), same...)
	for _, peer := range peers {
		same, inJob = binary.AppendVarint(same, int64(peer)), inJob && peer < p.size
		if peer >= 0 { // a wildcard is the same throughout a class
			moved = binary.AppendUvarint(moved, uint64((peer-rank+p.size)%p.size))
		}
	}
	if p.keys[0], p.keys[1] = same, moved; !p.relative || !inJob {
		p.keys[1] = moved[:0]
	}
	return true
}
