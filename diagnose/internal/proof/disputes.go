package proof

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/pdbg/pdbg/snapshot"
)

// Matter is what the members of a collective disagree about.
type Matter int

// The matters, in the order in which they are compared. Up to Size they can cause a hang.
const (
	Function Matter = iota
	Root
	Size
	Datatype
	Operator
)

// Dispute is a turn at which members called different collectives, or gave different arguments.
type Dispute struct {
	turn
	About Matter
	// Sides are the members that agree, the fewest first.
	Sides  [][]int
	Events map[int]*snapshot.Event
}

// Odd returns the members outside the largest side, or all of them if no side is the largest.
func (d *Dispute) Odd() snapshot.RankSet {
	sides, last := d.Sides, len(d.Sides)-1
	if len(sides[last]) > len(sides[last-1]) {
		sides = sides[:last]
	}
	return snapshot.NewRankSet(slices.Concat(sides...)...)
}

// stance returns what a member says of a matter, or "" if that is unknown. Some members
// of an inter-communicator name no root.
func stance(e *snapshot.Event, about Matter) string {
	switch {
	case about == Function:
		return e.Call
	case about == Root && e.Root != nil:
		return strconv.Itoa(*e.Root)
	case about == Size && (e.Datatype != "" || e.Bytes > 0):
		return strconv.FormatInt(e.Bytes, 10)
	case about == Size && e.Count > 0: // PyTorch keeps no datatype of its work on a GPU
		return strconv.FormatInt(e.Count, 10) + " elements"
	case about == Datatype && e.Bytes > 0:
		return e.Signature
	case about == Operator:
		return e.Operator
	}
	return ""
}

// NewDispute compares the members' calls at one turn, and returns nil if they agree.
func NewDispute(comm string, number int64, events map[int]*snapshot.Event) *Dispute {
	var ranks []int
	for about := Function; about <= Operator; about++ {
		first, differ := "", false
		for _, e := range events {
			s := stance(e, about)
			first = cmp.Or(first, s)
			differ = differ || (s != "" && s != first)
		}
		if !differ {
			continue
		}
		ranks = slices.Sorted(maps.Keys(events))
		byStance := map[string][]int{}
		for _, rank := range ranks {
			if s := stance(events[rank], about); s != "" {
				byStance[s] = append(byStance[s], rank)
			}
		}
		sides := slices.SortedFunc(maps.Values(byStance), func(s, t []int) int { return cmp.Or(cmp.Compare(len(s), len(t)), cmp.Compare(s[0], t[0])) })
		return &Dispute{turn{comm, number}, about, sides, events}
	}
	return nil
}

// findDisputes compares the members at each turn. After different functions the numbers
// mean nothing.
func (a *Analysis) findDisputes(turns map[turn]map[int]*snapshot.Event) {
	ended := map[string]bool{}
	inOrder := func(s, t turn) int { return cmp.Or(cmp.Compare(s.Comm, t.Comm), cmp.Compare(s.Number, t.Number)) }
	for _, at := range slices.SortedFunc(maps.Keys(turns), inOrder) {
		d := NewDispute(at.Comm, at.Number, turns[at])
		if d == nil || at.Comm == "" || ended[at.Comm] {
			continue
		}
		a.AllDisputes, ended[at.Comm] = append(a.AllDisputes, d), d.About == Function
		if d.About <= Size && a.Disputes[at.Comm] == nil {
			a.Disputes[at.Comm] = d
		}
	}
}

// apart reports whether the members of a communicator are known to be in different collectives.
func (a *Analysis) apart(comm string) bool {
	return a.Disputes[comm] != nil && a.Disputes[comm].About <= Root
}
