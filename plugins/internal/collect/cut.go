package collect

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// This file bounds the lists. What is left out of them is still counted.

const (
	// maxPosted is the most sends, or receives, that are listed in full.
	maxPosted = 200_000
	// maxListed is where any other list is cut, and one of those that is longer. Awaited
	// operations are listed beyond that.
	maxListed = 10_000
	// maxOfWait is how many operations of one wait are kept once there is no room.
	maxOfWait = 64
	maxGroups = 100
)

// internalList stands, beside the Kinds of the program's three queues, for the library's own operations.
const internalList = Unexpected + 1

// overflow is what a Tally knows of the operations that it has no room for.
type overflow struct {
	kept, dropped [internalList + 1]int
	// held are the values in the calls' frames, and ofWait counts the operations of each anchor.
	held   map[uint64]bool
	ofWait map[uint64]int
	// unexpected sums up the dropped messages.
	unexpected groups
	// interrupted is set if the lists changed under the walk.
	interrupted bool
}

// listOf returns false for an operation that is in none of the bounded lists.
func listOf(op *Op) (Kind, bool) {
	if op.Owner != Program {
		return internalList, op.Kind <= Unexpected
	}
	return op.Kind, op.Kind <= Unexpected
}

// mostKept is how many operations of each list a Tally has room for.
var mostKept = [...]int{Send: maxPosted, Receive: maxPosted, Unexpected: maxListed, internalList: maxPosted}

// Gather runs the walk that adds a rank's operations. If the rank was let go on the way and
// has changed its lists since, it keeps what was found until then.
func (t *Tally) Gather(v *procmem.View, calls []*Call, walk func()) {
	t.held = map[uint64]bool{}
	for _, c := range calls {
		for _, value := range c.Values() {
			t.held[value] = value != 0
		}
	}
	if t.interrupted = !v.TryIfRunning(walk); t.interrupted {
		t.AddGap(snapshot.GapTorn, "a list changed while it was read, so the rest of the queues is unknown; look again")
	}
}

// Add records an operation or, if its list is full and no call seems to wait on it, counts it.
// It reports whether it is in Ops.
func (t *Tally) Add(op Op) bool {
	list, bounded := listOf(&op)
	if bounded && t.kept[list] >= mostKept[list] && !t.mayBeAwaited(&op) {
		if t.dropped[list]++; list == Unexpected {
			t.unexpected.add(&op)
		}
		return false
	}
	if bounded {
		t.kept[list]++
	}
	if n := len(t.Ops); n == cap(t.Ops) { // append grows a long list by too little
		t.Ops = slices.Grow(t.Ops, min(3*n, max(n/4, maxPosted+maxListed-n)))
	}
	t.Ops = append(t.Ops, op)
	return true
}

func (t *Tally) mayBeAwaited(op *Op) bool {
	if op.awaitedBy != 0 || t.held[op.Handles[0]] || t.held[op.Handles[1]] {
		return true
	}
	if op.Anchor == 0 || len(t.ofWait) > maxOfWait {
		return false
	}
	if t.ofWait == nil {
		t.ofWait = map[uint64]int{}
	}
	t.ofWait[op.Anchor]++
	return t.ofWait[op.Anchor] <= maxOfWait
}

// listQuota decides which operations of one list are listed.
type listQuota struct {
	total, limit, listed int
	// ofThread counts, up to threadLimit, the awaited ones that are listed beyond limit.
	ofThread    map[int]int
	threadLimit int
}

func (t *Tally) quotas() (quotas [internalList + 1]listQuota) {
	for i := range t.Ops {
		if list, bounded := listOf(&t.Ops[i]); bounded && (list != internalList || t.Ops[i].Comm != nil) {
			quotas[list].total++
		}
	}
	for list := range quotas {
		r := &quotas[list]
		r.total, r.ofThread, r.limit, r.threadLimit = r.total+t.dropped[list], map[int]int{}, maxListed, maxPosted
		if r.total > maxPosted { // it allows no proof, however much of it is listed
			r.threadLimit = maxListed
		} else if Kind(list) == Send || Kind(list) == Receive {
			r.limit = maxPosted
		}
	}
	return quotas
}

func (r *listQuota) expected() int { return min(r.total, r.limit) }

func (r *listQuota) takes(op *Op) bool {
	if r.listed >= r.limit {
		if r.ofThread[op.awaitedBy]++; op.awaitedBy == 0 || r.ofThread[op.awaitedBy] > r.threadLimit {
			return false
		}
	}
	r.listed++
	return true
}

// over returns the list's true length if it was cut, and otherwise 0.
func (r *listQuota) over() int {
	if r.total > r.listed {
		return r.total
	}
	return 0
}

// cut describes the lists that are shorter than their totals, if any is.
func (t *Tally) cut(quotas *[internalList + 1]listQuota) *snapshot.Cut {
	c := snapshot.Cut{Sends: quotas[Send].over(), Receives: quotas[Receive].over(), Unexpected: quotas[Unexpected].over(), Internal: quotas[internalList].over()}
	if c.Sends+c.Receives+c.Unexpected+c.Internal == 0 {
		return nil
	}
	if c.Unexpected > 0 {
		c.UnexpectedBy, c.UnexpectedGroups = t.largestGroups()
	}
	return &c
}

// groups sums up messages by envelope. There may be a million, so a group is small.
type groups struct {
	// sources numbers each communicator and peer.
	sources map[source]int32
	inTurn  []source
	sums    map[groupKey]groupSum
}

type source struct {
	comm *Comm
	peer Member
}

type groupKey struct{ source, tag int32 }

type groupSum struct{ count, bytes int64 }

func (g *groups) add(op *Op) {
	if g.sums == nil {
		g.sources, g.sums = map[source]int32{}, map[groupKey]groupSum{}
	}
	from := source{op.Comm, op.Peer}
	number, seen := g.sources[from]
	if !seen {
		number, g.inTurn = int32(len(g.inTurn)), append(g.inTurn, from)
		g.sources[from] = number
	}
	key := groupKey{number, int32(op.Tag)}
	sum := g.sums[key]
	g.sums[key] = groupSum{sum.count + 1, sum.bytes + int64(op.Bytes)}
}

// largestGroups sums up all of the program's unexpected messages by envelope. It returns the
// largest groups, and the number of all.
func (t *Tally) largestGroups() (largest []snapshot.OpGroup, all int) {
	g := &t.unexpected
	for i := range t.Ops {
		if op := &t.Ops[i]; op.Kind == Unexpected && op.Owner == Program {
			g.add(op)
		}
	}
	largerFirst := func(a, b groupKey) int {
		return cmp.Or(cmp.Compare(g.sums[b].count, g.sums[a].count), cmp.Compare(a.source, b.source), cmp.Compare(a.tag, b.tag))
	}
	var keys []groupKey
	for key := range g.sums {
		if len(keys) < maxGroups || largerFirst(key, keys[maxGroups-1]) < 0 {
			at, _ := slices.BinarySearchFunc(keys, key, largerFirst)
			keys = slices.Insert(keys[:min(len(keys), maxGroups-1)], at, key)
		}
	}
	for _, key := range keys {
		from, sum := g.inTurn[key.source], g.sums[key]
		op := t.export(&Op{Kind: Unexpected, Comm: from.comm, Peer: from.peer, Tag: int(key.tag)})
		largest = append(largest, snapshot.OpGroup{Comm: op.Comm, CommID: op.CommID, Peer: op.Peer, Tag: op.Tag, Count: int(sum.count), Bytes: sum.bytes})
	}
	return largest, len(g.sums)
}
