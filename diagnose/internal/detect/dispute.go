package detect

import (
	"maps"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Dispute is members of a collective that called different functions, or gave different arguments.
type Dispute struct {
	detail
	*proof.Dispute
}

// disputes compares the members' calls by their numbers, which the trace and process groups
// have. Without those it compares the arguments in their frames.
func disputes(j *facts.Job, t facts.Trouble) (found []Hypothesis) {
	add := func(d *proof.Dispute, basis Basis) {
		if d != nil {
			found = append(found, one(snapshot.CollectiveMismatch, d.Odd(), basis, Dispute{Dispute: d})...)
		}
	}
	for _, numbered := range []map[string]*proof.Dispute{j.Disputes, disputesInGroups(j)} {
		for _, comm := range slices.Sorted(maps.Keys(numbered)) {
			if bearsOn(j, t, comm) {
				add(numbered[comm], Counts)
			}
		}
	}
	if stuck := j.Stuck(t); !stuck.IsZero() && facts.Filter(stuck, j.InCollective).Equal(stuck) {
		add(disputeInFrames(j, stuck.Max()), Arguments)
	}
	return found
}

// bearsOn reports whether a mistake on a communicator can have led to a trouble: to a
// failure, or to a wait in one of its collectives.
func bearsOn(j *facts.Job, t facts.Trouble, comm string) bool {
	if t.Sort == facts.Failed {
		return true
	}
	return !facts.Filter(j.Stuck(t), func(rank int) bool {
		if j.AwaitsLaunchOn(rank, comm) {
			return true
		}
		key, ok := j.CollectiveIn(rank)
		if e := j.TracedCollective(rank); e != nil { // a window has another ID there
			key.Comm = e.CommID
		}
		return ok && key.Comm == comm
	}).IsZero()
}

// disputeInFrames compares the arguments that were recovered from the frames of the ranks
// in one collective. Without numbers, only the line shows that it is the same one.
func disputeInFrames(j *facts.Job, rank int) *proof.Dispute {
	own := j.Class(rank).Waits[0].Call
	g := j.Collectives[proof.CollectiveKey{Name: own.Name, Comm: own.CommID}]
	if g == nil || j.Class(rank).Queues.Traced {
		return nil
	}
	events := map[int]*snapshot.Event{}
	for _, member := range g.Inside {
		r := j.Class(member)
		if len(r.Waits) == 0 || r.Waits[0].Call.Arguments == nil {
			continue
		}
		call := r.Waits[0].Call
		if call.Line != own.Line || call.File != own.File || call.Via != own.Via {
			return nil
		}
		events[member] = eventOf(call)
	}
	return proof.NewDispute(g.Comm, 0, events)
}

func eventOf(call *classes.Call) *snapshot.Event {
	given := call.Arguments
	e := &snapshot.Event{Call: call.Name, CommID: call.CommID, Root: given.Root, Operator: given.Operator, Thread: -1}
	e.File, e.Line = call.File, call.Line
	if size := commlib.SizeOf(given.Datatype); given.Count != nil && size > 0 {
		e.Count, e.Datatype, e.Bytes = int64(*given.Count), given.Datatype, int64(*given.Count)*size
	}
	return e
}

// turn is a collective, by its number on a communicator.
type turn struct {
	comm   string
	number int64
}

// disputesInGroups compares the collectives that the members of each process group have under
// way with the same number, and returns the first dispute on each.
func disputesInGroups(j *facts.Job) map[string]*proof.Dispute {
	turns := map[turn]map[int]*snapshot.Event{}
	for rank := range j.Where(func(c *proof.Class) bool { return c.Queues.Groups > 0 }).All() {
		for _, c := range j.Rank(rank).Queues.Collectives {
			if c.OnDevice && c.Name == "" {
				continue // only counts show it
			}
			at := turn{c.CommID, c.Number}
			if turns[at] == nil {
				turns[at] = map[int]*snapshot.Event{}
			}
			turns[at][rank] = issued(j.Class(rank).Call, &c)
		}
	}
	first := map[string]*proof.Dispute{}
	for at, events := range turns {
		if d := proof.NewDispute(at.comm, at.number, events); d != nil && at.number > 0 && (first[at.comm] == nil || d.Number < first[at.comm].Number) {
			first[at.comm] = d
		}
	}
	return first
}

// issued describes a collective as the trace would, given the call that its rank is in.
func issued(call *classes.Call, c *snapshot.Collective) *snapshot.Event {
	e := &snapshot.Event{Call: c.Name, Comm: c.Comm, CommID: c.CommID, Number: c.Number}
	e.File, e.Line = c.File, c.Line
	if call != nil && c.AwaitedBy != 0 && (c.File == "" || (c.File == call.File && c.Line == call.Line)) {
		e.Thread = c.AwaitedBy
	}
	if commlib.HasEqualResults(c.Name) {
		e.Count, e.Datatype, e.Bytes = c.Count, c.Datatype, c.Bytes
	}
	return e
}
