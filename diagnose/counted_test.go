package diagnose_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

// tracedJob returns a job that shows only its trace, and has otherComm beside the world.
func tracedJob(size int) *synthetic.Job {
	j := synthetic.NewTracedJob(size)
	j.Comms = append(j.Comms, snapshot.Comm{ID: otherComm, Name: "copy", Members: snapshot.RankRange(0, size)})
	for i := range j.Ranks {
		j.Ranks[i].Queues.Trace.Started[otherComm] = 0
	}
	return j
}

const longAgoMillis = 60_000

// waitForRank0 blocks a rank in a receive that rank 0 has not answered.
func waitForRank0(j *synthetic.Job, rank int) *snapshot.Op {
	op := j.Recv(rank, 0, 7)
	op.Unanswered, op.AgeMillis = true, longAgoMillis
	return op
}

// wantVerdict expects a deadlock if doubt is "proven", and otherwise a stall with that in a doubt.
func wantVerdict(t *testing.T, s *snapshot.Snapshot, doubt string) {
	t.Helper()
	stalled := s.Verdict == snapshot.Stalled && strings.Contains(strings.Join(s.Doubts, "\n"), doubt)
	if (doubt == proven && s.Verdict != snapshot.Deadlock) || (doubt != proven && !stalled) {
		t.Errorf("want %q; got %s with doubts %q", doubt, gist(s), s.Doubts)
	}
}

const (
	proven    = "proven"
	anyDoubt  = ""
	buffering = "may yet buffer"
	answered  = "other end of"
)

// Each case changes one thing about a send of 10 MiB from rank 0, which needs 3 s to be
// buffered. Its receiver waits for another tag.
func TestWhatCountsNeedOfASend(t *testing.T) {
	type parts struct {
		*synthetic.Job
		send, receive *snapshot.Op
	}
	for _, c := range []struct {
		name, want string
		change     func(parts)
	}{
		{"as it is", proven, func(parts) {}},
		{"it may have a receive", "has not reached its receiver", func(p parts) { p.send.Unanswered = false }},
		{"the receive may have a send", answered, func(p parts) { p.receive.Unanswered = false }},
		{"the receive has any source", proven, func(p parts) { p.receive.Peer = snapshot.Any }},
		{"the sender's counts were dropped", anyDoubt, func(p parts) { p.Ranks[0].Queues.Trace.Counted = false }},
		{"256 bytes", buffering, func(p parts) { p.send.Bytes = 256 }},
		{"257 bytes", proven, func(p parts) { p.send.Bytes = 257 }},
		{"an unknown size", buffering, func(p parts) { p.send.Bytes = -1 }},
		{"small and new, but synchronous", proven, func(p parts) { p.send.Bytes, p.send.AgeMillis, p.send.Mode = 8, 0, snapshot.ModeSynchronous }},
		{"small, in an unknown mode", buffering, func(p parts) { p.send.Bytes, p.send.Mode = 8, "" }},
		{"just old enough, were its age a second too high", proven, func(p parts) { p.send.AgeMillis = 4000 }},
		{"just too new", buffering, func(p parts) { p.send.AgeMillis = 3999 }},
		{"of unknown age", buffering, func(p parts) { p.send.AgeMillis = 0 }},
		{"behind another send", buffering, func(p parts) {
			q := &p.Ranks[0].Queues
			q.Sends = append(q.Sends, snapshot.Op{CommID: synthetic.World, Peer: 1, Tag: 2, Bytes: 1 << 30})
		}},
		{"behind a send of unknown size", buffering, func(p parts) {
			q := &p.Ranks[0].Queues
			q.Sends = append(q.Sends, snapshot.Op{CommID: synthetic.World, Peer: 1, Tag: 2, Bytes: -1})
		}},
		{"the receiver has only just come to MPI", buffering, func(p parts) { p.receive.AgeMillis = 3999 }},
		{"the receiver has waited for an unknown time", buffering, func(p parts) { p.receive.AgeMillis = 0 }},
		{"the receiver has long been in a collective", proven, func(p parts) {
			p.Ranks[1] = tracedJob(2).Ranks[1]
			p.CountAndEnter(1, snapshot.Event{Call: "MPI_Barrier", CommID: synthetic.World}).AgeMillis = longAgoMillis
		}},
		{"the receiver is in a collective that its trace lacks", buffering, func(p parts) {
			p.Ranks[1] = tracedJob(2).Ranks[1]
			p.Enter(1, "MPI_Barrier").CommID = synthetic.World
		}},
		{"it is unknown what the receiver waits for", buffering, func(p parts) { p.Ranks[1].Queues.Receives = []snapshot.Op{} }},
		{"the receiver is in MPI_Finalize", proven, func(p parts) {
			p.Ranks[1] = tracedJob(2).Ranks[1]
			p.Finalize(1)
		}},
		{"the sender has only just begun to wait", buffering, func(p parts) {
			p.Enter(0, "MPI_Waitany")
			op := p.Post(0, 1, 2)
			op.Unanswered, op.AgeMillis = true, 3999
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := tracedJob(2)
			send := j.Send(0, 1, 1, snapshot.ModeStandard, 10<<20)
			send.Unanswered, send.AgeMillis = true, longAgoMillis
			c.change(parts{j, send, waitForRank0(j, 1)})
			wantVerdict(t, diagnosed(j), c.want)
		})
	}
}

func TestTimeBetweenLooksStandsInForASendsAge(t *testing.T) {
	for apart, want := range map[time.Duration]string{2999 * time.Millisecond: buffering, 3 * time.Second: proven} {
		j := tracedJob(2)
		j.Send(0, 1, 1, snapshot.ModeStandard, 10<<20).Unanswered = true
		waitForRank0(j, 1)
		earlier, latest := synthetic.Looks(j)
		latest.Taken = earlier.Taken.Add(apart)
		apply(earlier, latest)
		wantVerdict(t, latest, want)
	}
}

// Rank 0 is in its second collective on the world. Ranks 1 and 2 have been in
// the first, and now wait for a message from rank 0.
func TestWhatCountsNeedOfACollective(t *testing.T) {
	type parts struct {
		*synthetic.Job
		event *snapshot.Event
	}
	event := func(call, comm string) snapshot.Event {
		return snapshot.Event{Call: call, CommID: comm, Datatype: "MPI_INT", Count: 2, Bytes: 8}
	}
	others := func(change func(p parts, rank int)) func(parts) {
		return func(p parts) { change(p, 1); change(p, 2) }
	}
	othersCall := func(comm string, calls ...string) func(parts) {
		return others(func(p parts, rank int) {
			for _, call := range calls {
				p.Count(rank, event(call, comm))
			}
		})
	}
	othersTrace := func(change func(*snapshot.Trace)) func(parts) {
		return others(func(p parts, rank int) { change(p.Ranks[rank].Queues.Trace) })
	}
	root := func(rank int) func(parts) { return func(p parts) { p.event.Root = &rank } }
	nothing, empty := func(parts) {}, func(p parts) { p.event.Count, p.event.Bytes = 0, 0 }
	for _, c := range []struct {
		name, call, want string
		change           func(parts)
	}{
		{"as it is", "MPI_Allreduce", proven, nothing},
		{"the others have started it", "MPI_Allreduce", anyDoubt, othersCall(synthetic.World, "MPI_Allreduce")},
		{"one other has started it", "MPI_Allreduce", proven, func(p parts) { p.Count(1, event("MPI_Allreduce", synthetic.World)) }},
		{"one other computes", "MPI_Allreduce", proven, func(p parts) { p.Ranks[1] = tracedJob(3).Ranks[1] }},
		{"they have started it elsewhere", "MPI_Allreduce", proven, othersCall(otherComm, "MPI_Allreduce", "MPI_Allreduce")},
		{"they made another in its place", "MPI_Allreduce", proven, othersCall(synthetic.World, "MPI_Reduce")},
		{"they made it one turn later", "MPI_Allreduce", anyDoubt, othersCall(synthetic.World, "MPI_Reduce", "MPI_Allreduce")},
		{"they are still in the same function", "MPI_Allreduce", anyDoubt, others(func(p parts, rank int) {
			p.Ranks[rank] = tracedJob(3).Ranks[rank]
			p.CountAndEnter(rank, event("MPI_Allreduce", synthetic.World))
		})},
		{"their history does not reach back to it", "MPI_Allreduce", anyDoubt, othersTrace(func(t *snapshot.Trace) {
			t.Started[synthetic.World], t.Collectives = 3, []snapshot.Event{{Call: "MPI_Reduce", CommID: synthetic.World, Number: 3}}
		})},
		{"their history has only earlier turns", "MPI_Allreduce", anyDoubt, othersTrace(func(t *snapshot.Trace) {
			t.Started[synthetic.World], t.Collectives[0].Call = 2, "MPI_Reduce"
		})},
		{"they list no count for the communicator", "MPI_Allreduce", anyDoubt, othersTrace(func(t *snapshot.Trace) { clear(t.Started) })},
		{"the count of one is stale, and the other has started it", "MPI_Allreduce", anyDoubt, func(p parts) {
			q := &p.Ranks[1].Queues // read in full, so that its own wait is certain
			q.Coverage, q.Gaps, q.Unexpected, q.Trace.Counted = snapshot.CoverageComplete, nil, []snapshot.Op{}, false
			p.Count(2, event("MPI_Allreduce", synthetic.World))
			p.Finalize(1)
			q.Receives = []snapshot.Op{}
		}},
		{"it has no data", "MPI_Allreduce", anyDoubt, empty},
		{"its data are unknown", "MPI_Allreduce", anyDoubt, func(p parts) { empty(p); p.event.Datatype = "" }},
		{"it has no data, but --check holds it", "MPI_Allreduce", proven, func(p parts) { empty(p); p.event.Forced = true }},
		{"it never has data", "MPI_Comm_dup", proven, func(p parts) { empty(p); p.event.Datatype = "" }},
		{"nor has a fence", "MPI_Win_fence", proven, func(p parts) { empty(p); p.event.Datatype = "" }},
		{"it is another thread's", "MPI_Allreduce", anyDoubt, func(p parts) { p.event.Thread++ }},
		{"the thread is in another function", "MPI_Allreduce", anyDoubt, func(p parts) { p.Ranks[0].Call.Name = "MPI_Scan" }},
		{"some members are unknown", "MPI_Allreduce", anyDoubt, func(p parts) { p.Comms[0].Foreign = true }},
		{"it joins two groups", "MPI_Allreduce", anyDoubt, func(p parts) {
			p.Comms[0].Members, p.Comms[0].Remote = snapshot.NewRankSet(0, 1), snapshot.NewRankSet(2)
		}},
		{"it need not wait for all", "MPI_Scan", anyDoubt, nothing},
		{"but --check holds it", "MPI_Scan", proven, func(p parts) { p.event.Forced = true }},
		{"it is the root of a reduction", "MPI_Reduce", proven, root(0)},
		{"it only gives to a reduction", "MPI_Reduce", anyDoubt, root(1)},
		{"the root of the reduction is unknown", "MPI_Reduce", anyDoubt, nothing},
		{"it is the root of a broadcast", "MPI_Bcast", anyDoubt, root(0)},
		{"it waits for the root of a broadcast", "MPI_Bcast", proven, root(1)},
		{"the root of the broadcast is no member", "MPI_Bcast", anyDoubt, func(p parts) { root(2)(p); p.Comms[0].Members = snapshot.NewRankSet(0, 1) }},
		{"the root is still in an earlier broadcast", "MPI_Bcast", anyDoubt, func(p parts) {
			fresh, earlier := tracedJob(3), event("MPI_Bcast", synthetic.World)
			p.event.Root, earlier.Root = new(1), new(2)
			p.Ranks[1], p.Ranks[2].Queues.Trace = fresh.Ranks[1], fresh.Ranks[2].Queues.Trace
			p.CountAndEnter(1, earlier)
		}},
		{"the root has broadcast", "MPI_Bcast", anyDoubt, func(p parts) { root(1)(p); p.Count(1, *p.event).Thread = 0 }},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := tracedJob(3)
			for rank := range j.Ranks {
				j.Count(rank, event("MPI_Allreduce", synthetic.World))
			}
			waitForRank0(j, 1)
			waitForRank0(j, 2)
			c.change(parts{j, j.CountAndEnter(0, event(c.call, synthetic.World))})
			wantVerdict(t, diagnosed(j), c.want)
		})
	}
}

// Rank 0 has two nonblocking barriers under way, and waits for one of them.
// Rank 1 has started only the shared one.
func TestCountsTellNonblockingCollectivesApart(t *testing.T) {
	for _, c := range []struct {
		comms  [2]string
		shared int
	}{
		{[2]string{synthetic.World, synthetic.World}, 0},
		{[2]string{otherComm, synthetic.World}, 1},
	} {
		for awaited := range 2 {
			j := tracedJob(2)
			for _, comm := range c.comms {
				j.CountAndWait(0, snapshot.Event{Call: "MPI_Ibarrier", CommID: comm})
			}
			j.Ranks[0].Queues.Collectives[1-awaited].AwaitedBy = 0
			j.Count(1, snapshot.Event{Call: "MPI_Ibarrier", CommID: c.comms[c.shared]})
			waitForRank0(j, 1)
			if awaited == c.shared {
				wantVerdict(t, diagnosed(j), anyDoubt)
			} else {
				wantVerdict(t, diagnosed(j), proven)
			}
		}
	}
}
