package tui

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/view"
)

// The queues, as indexes.
const (
	sends = iota
	receives
	unexpected
)

var listNames = [3]snapshot.List{snapshot.ListSends, snapshot.ListReceives, snapshot.ListUnexpected}

// entry is an operation in one of a rank's queues or, if op is nil, a sign
// that the queue was not read in full.
type entry struct {
	rank, list int
	op         *snapshot.Op
	// words are what a search looks in, in lower case.
	words string
}

func newEntry(rank, list int, op *snapshot.Op) entry {
	e := entry{rank: rank, list: list, op: op}
	e.words = strings.ToLower(e.brief())
	if op != nil {
		e.words += " " + strings.ToLower(op.Comm)
	}
	return e
}

// mostEntries is where a listing of several ranks' queues ends.
const mostEntries = 200_000

// listing is the entries of each queue.
type listing struct {
	lists [3][]entry
	// firstLeftOut is the rank from which on none is listed, or 0 if all are.
	firstLeftOut int
}

// list returns the entries of all ranks that pass a filter.
func list(j *view.Job, f *filter) (l listing) {
	ranks, entries, total := j.All(), j.Reader(), 0
	if !f.ranks.IsZero() {
		ranks = ranks.Intersect(f.ranks)
	}
	for rank := range ranks.All() {
		if total >= mostEntries {
			l.firstLeftOut = rank
			break
		}
		r := entries.Borrow(rank)
		for list, q := range wording.Queues(&r.Queues) {
			for i := range q.Ops {
				if f.passes(entry{rank: rank, op: &q.Ops[i]}) {
					l.lists[list], total = append(l.lists[list], newEntry(rank, list, new(q.Ops[i]))), total+1
				}
			}
			if (q.Ops == nil || q.Total > len(q.Ops)) && r.State != snapshot.StateExited {
				l.lists[list], total = append(l.lists[list], newEntry(rank, list, nil)), total+1
			}
		}
	}
	return l
}

// is reports whether two entries are the same, or read the same in every field.
func (e entry) is(other entry) bool {
	return e.rank == other.rank && e.list == other.list && (e.op == other.op || (e.op != nil && other.op != nil && *e.op == *other.op))
}

func field(n int) string {
	switch {
	case n == snapshot.Any:
		return "any"
	case n < 0:
		return "?"
	}
	return strconv.Itoa(n)
}

// brief writes an entry for a narrow column: "0>1 tag 7 39K".
func (e entry) brief() string {
	if e.op == nil {
		return strconv.Itoa(e.rank) + ": UNKNOWN"
	}
	arrow, size, units := " < ", e.op.Bytes, "BKMGTPE"
	if e.list == sends {
		arrow = " > "
	}
	for size >= 10000 {
		size, units = size>>10, units[1:]
	}
	amount := "?"
	if size >= 0 {
		amount = strconv.FormatInt(size, 10) + units[:1]
	}
	return strconv.Itoa(e.rank) + arrow + field(e.op.Peer) + " tag " + field(e.op.Tag) + "  " + amount
}

// ends returns the sender and the receiver; the sender may be a wildcard.
func (e entry) ends() (from, to int) {
	if e.list == sends {
		return e.rank, e.op.Peer
	}
	return e.op.Peer, e.rank
}

// otherEnd returns the entry in another queue that belongs to the same message.
func (e entry) otherEnd(lists [3][]entry) (entry, bool) {
	agree := func(a, b int) bool { return a == b || a == snapshot.Any || b == snapshot.Any }
	from, to := e.ends()
	for _, list := range [3][2]int{sends: {unexpected, receives}, receives: {sends, unexpected}, unexpected: {sends, receives}}[e.list] {
		for _, other := range lists[list] {
			if other.op == nil || other.op.PeerJob != "" || e.op.PeerJob != "" {
				continue
			}
			if otherFrom, otherTo := other.ends(); to == otherTo && agree(from, otherFrom) && agree(e.op.Tag, other.op.Tag) && e.op.CommID == other.op.CommID {
				return other, true
			}
		}
	}
	return entry{}, false
}

// filter chooses entries. An empty field lets everything through, and a
// wildcard passes every peer or tag.
type filter struct {
	text         string
	ranks, peers snapshot.RankSet
	tag          *int
	comm         string
}

func parseFilter(text string) (f filter, err error) {
	f.text = text
	for word := range strings.FieldsSeq(text) {
		name, value, named := strings.Cut(word, "=")
		switch {
		case !named:
			f.ranks, err = snapshot.ParseRankSet(word)
		case name == "rank" || name == "ranks":
			f.ranks, err = snapshot.ParseRankSet(value)
		case name == "peer":
			f.peers, err = snapshot.ParseRankSet(value)
		case name == "comm":
			f.comm = strings.ToLower(value)
		case name == "tag":
			f.tag = new(int)
			*f.tag, err = strconv.Atoi(value)
			if err != nil {
				err = fmt.Errorf("%q is not a tag", value)
			}
		default:
			err = fmt.Errorf("%q is not one of ranks, peer, tag and comm", name)
		}
		if err != nil {
			return filter{}, err
		}
	}
	return f, nil
}

func (f *filter) passes(e entry) bool {
	if !f.ranks.IsZero() && !f.ranks.Contains(e.rank) {
		return false
	}
	op := e.op
	return op == nil || ((f.peers.IsZero() || op.Peer < 0 || f.peers.Contains(op.Peer)) &&
		(f.tag == nil || op.Tag < 0 || op.Tag == *f.tag) &&
		(f.comm == "" || op.CommID == f.comm || strings.Contains(strings.ToLower(op.Comm), f.comm)))
}
