package commlib

import (
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// Awaited is what a call waits on. The operations point into the rank's queues,
// or into the call's arguments.
type Awaited struct {
	Sends, Receives, Probes []*snapshot.Op
	Collectives             []*snapshot.Collective
	// Internal is the traffic of a blocking collective.
	Internal []*snapshot.InternalOp
	// All is set when the call is known to need every one of these. Otherwise
	// any one of them may end it.
	All bool
	// Assumed is set when no operation is marked as the call's, so that these
	// are merely the ones pending: it may wait on something else altogether.
	Assumed bool
}

// Len returns the number of things awaited.
func (a *Awaited) Len() int {
	return len(a.Sends) + len(a.Receives) + len(a.Probes) + len(a.Collectives) + len(a.Internal)
}

// Callers returns the rank's threads that are inside a call.
func Callers(r *snapshot.Rank) []*snapshot.Thread {
	var threads []*snapshot.Thread
	for i := range r.Threads {
		if r.Threads[i].Call != nil {
			threads = append(threads, &r.Threads[i])
		}
	}
	if threads == nil && r.Call != nil { // a snapshot saved without threads
		threads = append(threads, &snapshot.Thread{ID: r.PID, State: r.State, Stack: -1, Call: r.Call})
	}
	return threads
}

// AwaitedBy returns what a thread's call waits on among the given queues.
// Where no operation is marked as the thread's, every one of the program's
// that such a call could wait on is taken.
func AwaitedBy(q *snapshot.Queues, t *snapshot.Thread) Awaited {
	class := ClassOf(t.Call.Name)
	if class == Device {
		return AheadOnDevice(q)
	}
	if a := givenTo(t.Call, class); a.Len() > 0 {
		return a
	}
	if a := pick(q, class, func(by int) bool { return by == t.ID && by != 0 }); a.Len() > 0 || t.Call.Exact || class.IsCollective() {
		a.All = t.Call.Exact && class != WaitAny && class != TestAny
		return a
	}
	a := pick(q, class, func(int) bool { return true })
	a.Assumed = true
	return a
}

// givenTo returns the messages that are known only from a call's arguments.
func givenTo(call *snapshot.Call, class Class) (a Awaited) {
	given := call.Arguments
	if given == nil {
		return a
	}
	if given.Send != nil {
		a.Sends = []*snapshot.Op{given.Send}
	}
	if given.Receive != nil && class == Probe {
		a.Probes = []*snapshot.Op{given.Receive}
	} else if given.Receive != nil {
		a.Receives = []*snapshot.Op{given.Receive}
	}
	a.All = class != Exchange // half of that may be done
	return a
}

func pick(q *snapshot.Queues, class Class, chosen func(awaitedBy int) bool) (a Awaited) {
	ops := func(list []snapshot.Op) (picked []*snapshot.Op) {
		for i := range list {
			if chosen(list[i].AwaitedBy) && !list[i].OnDevice {
				if picked == nil {
					picked = make([]*snapshot.Op, 0, len(list)-i)
				}
				picked = append(picked, &list[i])
			}
		}
		return picked
	}
	switch class {
	case Send, Drain:
		a.Sends = ops(q.Sends)
	case Receive:
		a.Receives = ops(q.Receives)
	case Exchange:
		a.Sends, a.Receives = ops(q.Sends), ops(q.Receives)
	case Probe, TestProbe:
		a.Probes = ops(q.Probes)
	case Wait, WaitAll, WaitAny, Test, TestAny:
		a.Sends, a.Receives = ops(q.Sends), ops(q.Receives)
		for i := range q.Collectives {
			if chosen(q.Collectives[i].AwaitedBy) && !q.Collectives[i].OnDevice {
				a.Collectives = append(a.Collectives, &q.Collectives[i])
			}
		}
	case Synchronizing, Collective:
		for i := range q.Internal {
			if op := &q.Internal[i]; op.List != snapshot.ListUnexpected && chosen(op.AwaitedBy) {
				a.Internal = append(a.Internal, op)
			}
		}
	}
	return a
}

// Singletons reports whether the processes of a job are each a world of their own.
func Singletons(job *snapshot.Job) bool {
	alone := 0
	for i := range job.Len() {
		if w := job.At(i).World; w != nil && w.Size != 1 {
			return false
		} else if w != nil {
			alone++
		}
	}
	return alone > 1
}

// PeersOf returns the ranks that a thread's call may wait for, or none if that is unknown. A wildcard, and a collective
// that ends nowhere until all have come, stand for the members of their communicator.
func PeersOf(job *snapshot.Job, q *snapshot.Queues, t *snapshot.Thread) (ranks snapshot.RankSet) {
	members := func(id string) snapshot.RankSet {
		if comm := job.Comm(id); comm != nil {
			return comm.Members.Union(comm.Remote)
		}
		return snapshot.RankSet{}
	}
	a := AwaitedBy(q, t)
	ops := slices.Concat(a.Sends, a.Receives, a.Probes)
	for _, op := range a.Internal {
		ops = append(ops, &op.Op)
	}
	for _, op := range ops {
		if op.Peer < 0 || ClassOf(t.Call.Name) == Synchronizing {
			ranks = ranks.Union(members(op.CommID))
		} else if op.PeerJob == "" {
			ranks = ranks.Union(snapshot.NewRankSet(op.Peer))
		}
	}
	for _, c := range a.Collectives {
		ranks = ranks.Union(members(c.CommID))
	}
	if ranks.IsZero() {
		return members(t.Call.CommID)
	}
	return ranks
}
