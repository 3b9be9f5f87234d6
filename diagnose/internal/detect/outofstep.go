package detect

import (
	"maps"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/snapshot"
)

// OutOfStep is ranks that make the same collectives as the rest, but one turn earlier or later.
// After a skipped MPI_Allreduce, each of the rank's next ones is paired with the others' previous one.
type OutOfStep struct {
	detail
	// Rest are the ranks that agree with each other.
	Rest snapshot.RankSet
	// Own and Theirs are what the culprits and the rest called at one turn.
	Own, Theirs *snapshot.Event
	// Lead is 1 if the culprits are ahead, -1 if behind, and 0 if a loop of two calls lets it be either.
	Lead int
}

// callSite is where a collective was called.
type callSite struct {
	call, file string
	line       int
	at         uint64
}

// history is a rank's last collectives on a communicator, by their numbers.
type history map[int64]*snapshot.Event

func (h history) site(number int64) (callSite, bool) {
	e := h[number]
	if e == nil {
		return callSite{}, false
	}
	return callSite{e.Call, e.File, e.Line, e.CallAt}, e.File != "" || e.CallAt != 0
}

// leads reports whether the rank has made, at some turn, the call that another made only at the next.
func (h history) leads(other history) bool {
	for number := range h {
		own, _ := h.site(number)
		next, known := other.site(number + 1)
		if same, _ := other.site(number); known && own == next && other[number] != nil && own != same {
			return true
		}
	}
	return false
}

func outOfStep(j *facts.Job, t facts.Trouble) (found []Hypothesis) {
	comms, uneven := map[string]map[int]history{}, unevenComms(j)
	if len(uneven) == 0 {
		return nil
	}
	for rank := range j.Where(func(c *proof.Class) bool { return c.Queues.Traced }).All() {
		events := j.TraceOfClass(rank).Collectives
		for i, e := range events {
			if !uneven[e.CommID] {
				continue
			}
			if comms[e.CommID] == nil {
				comms[e.CommID] = map[int]history{}
			}
			if comms[e.CommID][rank] == nil {
				comms[e.CommID][rank] = history{}
			}
			comms[e.CommID][rank][e.Number] = &events[i]
		}
	}
	for _, comm := range slices.Sorted(maps.Keys(comms)) {
		// One call from another line is common: the root of a broadcast often has its own.
		if odd, d, ok := firstShift(comms[comm]); ok && bearsOn(j, t, comm) {
			found = append(found, one(snapshot.CollectiveMismatch, odd, Arguments, d)...)
		}
	}
	return found
}

// unevenComms returns the communicators on which members have called from different places at one turn.
func unevenComms(j *facts.Job) map[string]bool {
	type turn struct {
		comm   string
		number int64
	}
	sites, uneven := map[turn]callSite{}, map[string]bool{}
	for t := range j.TracesOfClasses() {
		for _, e := range t.Collectives {
			at, site := turn{e.CommID, e.Number}, callSite{e.Call, e.File, e.Line, e.CallAt}
			if other, seen := sites[at]; seen && other != site {
				uneven[e.CommID] = true
			}
			sites[at] = site
		}
	}
	return uneven
}

// firstShift finds the first turn at which a minority of the members called from another place
// than all the rest, and is a turn ahead of them or behind.
func firstShift(members map[int]history) (odd snapshot.RankSet, d OutOfStep, ok bool) {
	sides := map[int64]map[callSite][]int{}
	for _, rank := range slices.Sorted(maps.Keys(members)) {
		for number := range members[rank] {
			if site, known := members[rank].site(number); known {
				if sides[number] == nil {
					sides[number] = map[callSite][]int{}
				}
				sides[number][site] = append(sides[number][site], rank)
			}
		}
	}
	for _, number := range slices.Sorted(maps.Keys(sides)) {
		both := slices.SortedFunc(maps.Values(sides[number]), func(s, t []int) int { return len(s) - len(t) })
		if len(both) != 2 || len(both[0]) == len(both[1]) {
			continue
		}
		own, theirs := members[both[0][0]], members[both[1][0]]
		ahead := slices.ContainsFunc(both[1], func(rank int) bool { return own.leads(members[rank]) })
		behind := slices.ContainsFunc(both[1], func(rank int) bool { return members[rank].leads(own) })
		d := OutOfStep{Rest: snapshot.NewRankSet(both[1]...), Own: own[number], Theirs: theirs[number]}
		if ahead {
			d.Lead++
		}
		if behind {
			d.Lead--
		}
		if ahead || behind {
			return snapshot.NewRankSet(both[0]...), d, true
		}
	}
	return odd, d, false
}
