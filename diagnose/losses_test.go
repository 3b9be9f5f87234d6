package diagnose_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

// site is where a loss strikes: a rank, at the last look and the earlier one, and
// one of its threads at the last.
type site struct {
	job    *snapshot.Job
	rank   *snapshot.Rank
	before *snapshot.EarlierRank
	thread *snapshot.Thread
}

func partial(q *snapshot.Queues) {
	q.Coverage, q.Gaps = snapshot.CoveragePartial, append(q.Gaps, snapshot.Gap{Code: snapshot.GapLayout})
}

func cut(q *snapshot.Queues, list *[]snapshot.Op, total func(*snapshot.Cut) *int) {
	if len(*list) > 0 {
		q.Cut = &snapshot.Cut{}
		*total(q.Cut), *list = len(*list), slices.DeleteFunc(*list, func(op snapshot.Op) bool { return op.AwaitedBy == 0 })
	}
}

func eachOp(q *snapshot.Queues, change func(*snapshot.Op)) {
	for _, list := range [][]snapshot.Op{q.Sends, q.Receives, q.Probes} {
		for i := range list {
			change(&list[i])
		}
	}
	for i := range q.Internal {
		change(&q.Internal[i].Op)
	}
}

// loss is a way in which a look can know less, as pdbg would record it.
type loss struct {
	name  string
	apply func(site)
}

var losses = []loss{
	{"rank unread", func(s site) {
		*s.rank = snapshot.Rank{Rank: s.rank.Rank, State: snapshot.StateUnreadable, Queues: snapshot.UnknownQueues("unread")}
	}},
	{"rank unread before", func(s site) { *s.before = snapshot.EarlierRank{State: snapshot.StateUnreadable} }},
	{"no earlier look", func(s site) { s.job.Earlier.Ranks = append(s.job.Earlier.Ranks, snapshot.EarlierRank{}) }},
	{"queues unread", func(s site) { s.rank.Queues = snapshot.UnknownQueues("unread") }},
	{"queues unread before", func(s site) { s.before.Queues = new(snapshot.UnknownQueues("unread")) }},
	{"unexpected unread", func(s site) { s.rank.Queues.Unexpected = nil }},
	{"unexpected cut", func(s site) {
		cut(&s.rank.Queues, &s.rank.Queues.Unexpected, func(c *snapshot.Cut) *int { return &c.Unexpected })
	}},
	{"sends cut", func(s site) {
		cut(&s.rank.Queues, &s.rank.Queues.Sends, func(c *snapshot.Cut) *int { return &c.Sends })
	}},
	{"receives cut", func(s site) {
		cut(&s.rank.Queues, &s.rank.Queues.Receives, func(c *snapshot.Cut) *int { return &c.Receives })
	}},
	{"internal traffic unread", func(s site) {
		s.rank.Queues.Internal, s.rank.Queues.Collectives = nil, nil
		partial(&s.rank.Queues)
	}},
	{"windows unread", func(s site) { s.rank.Queues.Windows = nil }},
	{"probes unread", func(s site) { s.rank.Queues.Probes = nil }},
	{"peers unknown", func(s site) {
		eachOp(&s.rank.Queues, func(op *snapshot.Op) { op.Peer = snapshot.UnknownPeer })
		partial(&s.rank.Queues)
	}},
	{"tags unknown", func(s site) {
		eachOp(&s.rank.Queues, func(op *snapshot.Op) { op.Tag = snapshot.UnknownTag })
		partial(&s.rank.Queues)
	}},
	{"requests not tied to the call", func(s site) {
		eachOp(&s.rank.Queues, func(op *snapshot.Op) { op.AwaitedBy = 0 })
		if s.thread.Call != nil {
			s.thread.Call.Exact = false
		}
	}},
	{"call not exact", func(s site) {
		if s.thread.Call != nil {
			s.thread.Call.Exact = false
		}
	}},
	{"call's communicator unknown", func(s site) {
		if s.thread.Call != nil {
			s.thread.Call.CommID = ""
		}
	}},
	{"members unknown", func(s site) { s.job.Comms = s.job.Comms[min(1, len(s.job.Comms)):] }},
	{"some members unknown", func(s site) {
		for i := range s.job.Comms {
			s.job.Comms[i].Members, s.job.Comms[i].Foreign = s.job.Comms[i].Members.Minus(snapshot.NewRankSet(s.rank.Rank)), true
		}
	}},
	{"no digest", func(s site) { s.rank.Progress = "" }},
	{"no digest before", func(s site) { s.before.Progress = "" }},
	{"no later digest", func(s site) { s.rank.LaterProgress = "" }},
	{"no world", func(s site) { s.rank.World = nil }},
	{"no phase", func(s site) { s.rank.Phase, s.rank.PastCallbacks = "", false }},
	{"no thread level", func(s site) { s.rank.ThreadLevel = "" }},
	{"no threads", func(s site) { s.rank.Threads = nil }},
	{"no stack", func(s site) { s.thread.Stack, s.thread.Call, s.thread.Wait = -1, nil, "" }},
	{"stack cut", func(s site) {
		if frames := s.job.Frames(s.thread); len(frames) > 0 {
			s.thread.Stack, s.thread.Call, s.thread.Error = len(s.job.Stacks), nil, "cut"
			s.job.Stacks = append(s.job.Stacks, snapshot.Stack{Frames: frames[:1]})
		}
	}},
	{"no symbols", func(s site) {
		for _, stack := range s.job.Stacks {
			for i := range stack.Frames {
				stack.Frames[i].Function = ""
			}
		}
	}},
	{"no way of waiting", func(s site) { s.thread.Wait, s.thread.Syscall = "", "" }},
	{"no processor time", func(s site) { s.thread.CPUMicros = 0 }},
}

// inTrace makes a loss of something that a rank's trace holds.
func inTrace(lose func(*snapshot.Trace)) func(site) {
	return func(s site) {
		if t := s.rank.Queues.Trace; t != nil {
			lose(t)
		}
	}
}

func inEvents(lose func(*snapshot.Event)) func(site) {
	return inTrace(func(t *snapshot.Trace) {
		for i := range t.Collectives {
			lose(&t.Collectives[i])
		}
	})
}

func inOps(lose func(*snapshot.Op)) func(site) {
	return func(s site) { eachOp(&s.rank.Queues, lose) }
}

// traceLosses are those that only a traced job can have.
var traceLosses = []loss{
	{"no trace", func(s site) {
		s.rank.Queues.Trace = nil
		eachOp(&s.rank.Queues, func(op *snapshot.Op) { op.Unanswered = false })
	}},
	{"counts dropped", inTrace(func(t *snapshot.Trace) { t.Counted = false })},
	{"no counts of collectives", inTrace(func(t *snapshot.Trace) { t.Started = nil })},
	{"no history", inTrace(func(t *snapshot.Trace) { t.Collectives = nil })},
	{"short history", inTrace(func(t *snapshot.Trace) { t.Collectives = t.Collectives[min(1, len(t.Collectives)):] })},
	{"roots unknown", inEvents(func(e *snapshot.Event) { e.Root = nil })},
	{"datatypes unknown", inEvents(func(e *snapshot.Event) { e.Datatype = "" })},
	{"collectives' ages unknown", inEvents(func(e *snapshot.Event) { e.AgeMillis = 0 })},
	{"ages unknown", inOps(func(op *snapshot.Op) { op.AgeMillis = 0 })},
	{"sizes unknown", inOps(func(op *snapshot.Op) { op.Bytes = -1 })},
	{"modes unknown", inOps(func(op *snapshot.Op) { op.Mode = "" })},
	{"other ends unknown", inOps(func(op *snapshot.Op) { op.Unanswered = false })},
}

// loseInformation applies a few losses to a snapshot of one job.
func loseInformation(t *rapid.T, s *snapshot.Snapshot) {
	job := &s.Jobs[0]
	for range rapid.IntRange(1, 3).Draw(t, "losses") {
		rank := rapid.IntRange(0, len(job.Ranks)-1).Draw(t, "rank")
		at := site{job, &job.Ranks[rank], &job.Earlier.Ranks[rank], &snapshot.Thread{Stack: -1}}
		if threads := at.rank.Threads; len(threads) > 0 {
			at.thread = &threads[rapid.IntRange(0, len(threads)-1).Draw(t, "thread")]
		}
		choices := losses
		if at.rank.Queues.Trace != nil && rapid.Bool().Draw(t, "in the trace") {
			choices = traceLosses
		}
		loss := choices[rapid.IntRange(0, len(choices)-1).Draw(t, "loss")]
		t.Logf("rank %d, thread %d: %s", rank, at.thread.ID, loss.name)
		loss.apply(at)
		if len(at.rank.Threads) > 0 {
			at.rank.Call = nil
		}
		for _, thread := range slices.Backward(at.rank.Threads) {
			if thread.Call != nil {
				at.rank.Call = thread.Call
			}
		}
	}
}

func wantNoNewProof(t *rapid.T, whole *snapshot.Snapshot) {
	if diagnose.Hopeless(whole) { // a crash in a handler may rest on the same proof
		return
	}
	less := saved(t, whole)
	loseInformation(t, less)
	diagnose.Replay(less)
	if less.Verdict == snapshot.Deadlock {
		t.Fatalf("%s with doubts %q became %s", gist(whole), whole.Doubts, gist(less))
	}
}

// drawObstacle adds something that stands in the way of a proof, and that a loss could hide.
func drawObstacle(t *rapid.T, j *synthetic.Job) {
	rank, peer := rapid.IntRange(0, len(j.Ranks)-1).Draw(t, "at"), rapid.IntRange(0, len(j.Ranks)-1).Draw(t, "peer")
	r := &j.Ranks[rank]
	switch rapid.IntRange(0, 5).Draw(t, "obstacle") {
	case 0: // messages that are still on their way
		r.Queues.Unexpected = []snapshot.Op{}
		j.Arrive(rank, peer, 9)
	case 1: // a send that may match
		r.Queues.Sends = append(r.Queues.Sends, snapshot.Op{CommID: synthetic.World, Peer: peer})
	case 2: // and a receive
		j.Post(rank, peer, 0).AwaitedBy = 0
	case 3:
		j.Arrive(rank, peer, 0)
	case 4:
		r.ThreadLevel = snapshot.ThreadMultiple
		r.Threads = append(r.Threads, snapshot.Thread{ID: 1, State: snapshot.StateRunning, Stack: synthetic.ComputeStack})
	}
}

func TestLessInformationNeverProvesMore(t *testing.T) {
	t.Run("simulated", rapid.MakeCheck(func(t *rapid.T) {
		m := drawMachine(t)
		m.run(false)
		j := m.job()
		drawObstacle(t, j)
		wantNoNewProof(t, diagnosed(j))
	}))
	t.Run("traced", rapid.MakeCheck(func(t *rapid.T) {
		wantNoNewProof(t, diagnosed(drawTracedMachine(t).job()))
	}))
	paths, snapshots := recordings(t)
	t.Run("recorded", rapid.MakeCheck(func(t *rapid.T) {
		i := rapid.IntRange(0, len(paths)-1).Draw(t, "recording")
		t.Log(paths[i])
		if s := snapshots[i]; len(s.Jobs) == 1 && s.Jobs[0].Len() > 0 && s.Jobs[0].Earlier != nil {
			wantNoNewProof(t, s)
		}
	}))
}
