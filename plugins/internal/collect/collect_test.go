package collect

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/snapshot"
)

func commOf(id string, ranks ...int) *Comm {
	var members []Member
	for _, rank := range ranks {
		members = append(members, Member{Rank: rank})
	}
	group := NewGroup(members, "")
	return &Comm{ID: id, Name: id, Local: group, Remote: group}
}

var world = commOf(WorldID, 0, 1)

func message(kind Kind, tag int) Op {
	return Op{Kind: kind, Comm: world, Peer: Member{Rank: 1}, Tag: tag, Bytes: 4}
}

func queuesOf(t *Tally) snapshot.Queues {
	var s msgq.State
	t.Fill(&s)
	return s.Queues
}

func codes(q snapshot.Queues) (all []snapshot.GapCode) {
	for _, gap := range q.Gaps {
		all = append(all, gap.Code)
	}
	return all
}

func TestEachUnknownFieldIsAGap(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Op)
		want   snapshot.GapCode
	}{
		"nothing":               {func(*Op) {}, ""},
		"peer":                  {func(op *Op) { op.Peer = Unknown }, snapshot.GapEnvelope},
		"tag":                   {func(op *Op) { op.Tag = snapshot.UnknownTag }, snapshot.GapEnvelope},
		"size":                  {func(op *Op) { op.Bytes = UnknownBytes }, snapshot.GapEnvelope},
		"communicator":          {func(op *Op) { op.Comm = nil }, snapshot.GapCommunicator},
		"left to the receiver":  {func(op *Op) { op.Peer, op.Request = Unknown, 0x10 }, snapshot.GapSendEnvelope},
		"in the library's send": {func(op *Op) { op.Peer, op.Owner = Unknown, Blocking }, ""},
	} {
		op := message(Send, 1)
		c.change(&op)
		q := queuesOf(&Tally{Ops: []Op{op, op}})
		wantCodes, wantCoverage := []snapshot.GapCode{c.want}, snapshot.CoveragePartial
		if c.want == "" {
			wantCodes, wantCoverage = nil, snapshot.CoverageComplete
		}
		if !slices.Equal(codes(q), wantCodes) || q.Coverage != wantCoverage || (q.Note == "") != (c.want == "") {
			t.Errorf("%s unknown: coverage is %s, with %v and the note %q", name, q.Coverage, codes(q), q.Note)
		}
	}
}

func TestAHiddenUnexpectedQueueIsNullAndNotEmpty(t *testing.T) {
	if q := queuesOf(&Tally{}); q.Unexpected == nil || q.Sends == nil || q.Receives == nil {
		t.Errorf("queues that were read are %+v", q)
	}
	if q := queuesOf(&Tally{NoUnexpected: true}); q.Unexpected != nil {
		t.Errorf("a hidden queue is %+v", q.Unexpected)
	}
}

func TestCutListsKeepWhatIsAwaitedAndSumTheRest(t *testing.T) {
	var tally Tally
	for i := range maxListed + 5 {
		tally.Add(message(Unexpected, min(i, 1)))
	}
	for range maxPosted + 1 {
		tally.Add(message(Receive, 1))
	}
	last := message(Receive, 2)
	last.awaitedBy = 7
	tally.Add(last)
	q := queuesOf(&tally)
	if len(q.Receives) != maxListed+1 || q.Receives[maxListed].AwaitedBy != 7 || len(q.Unexpected) != maxListed {
		t.Fatalf("%d receives and %d unexpected messages are listed", len(q.Receives), len(q.Unexpected))
	}
	want := []snapshot.OpGroup{
		{Comm: WorldID, CommID: WorldID, Peer: 1, Tag: 1, Count: maxListed + 4, Bytes: 4 * (maxListed + 4)},
		{Comm: WorldID, CommID: WorldID, Peer: 1, Tag: 0, Count: 1, Bytes: 4},
	}
	if q.Cut == nil || q.Cut.Receives != maxPosted+2 || q.Cut.Sends != 0 || q.Cut.UnexpectedGroups != 2 || !slices.Equal(q.Cut.UnexpectedBy, want) {
		t.Errorf("the cut is %+v", q.Cut)
	}
}

// joined returns rank 0's queues once its send, which has no envelope, has been
// joined with a message at rank 1.
func joined(sender *Tally, arrived Op) snapshot.Queues {
	sender.Add(Op{Kind: Send, Comm: world, Peer: Unknown, Tag: snapshot.UnknownTag, Bytes: UnknownBytes, Request: 0x10})
	job := snapshot.Job{Ranks: []snapshot.Rank{{Rank: 0, Queues: queuesOf(sender)}, {Rank: 1, Queues: queuesOf(&Tally{Ops: []Op{arrived}})}}}
	Join(&job)
	return job.Ranks[0].Queues
}

func TestJoinClosesOnlyTheGapThatItFills(t *testing.T) {
	arrived := Op{Kind: Unexpected, Comm: world, Peer: Member{Rank: 0}, Tag: 5, Bytes: 8, Request: 0x10}
	q := joined(&Tally{}, arrived)
	if send := q.Sends[0]; q.Coverage != snapshot.CoverageComplete || q.Note != "" || q.Gaps != nil || send.Peer != 1 || send.Tag != 5 || send.Bytes != 8 {
		t.Errorf("joined with its message: %+v", q)
	}

	// Another gap stays, even one with the same words.
	var other Tally
	note := joined(&Tally{}, message(Unexpected, 5)).Note
	other.AddGap(snapshot.GapBacklog, note)
	if q := joined(&other, arrived); q.Coverage != snapshot.CoveragePartial || !slices.Equal(codes(q), []snapshot.GapCode{snapshot.GapBacklog}) || q.Note != note {
		t.Errorf("with another gap: %+v", q)
	}

	for name, change := range map[string]func(*Op){
		"another request":      func(op *Op) { op.Request = 0x20 },
		"another sender":       func(op *Op) { op.Peer.Rank = 1 },
		"another job":          func(op *Op) { op.Peer.Job = "other" },
		"another communicator": func(op *Op) { op.Comm = commOf("c1", 0, 1) },
		"an unknown size":      func(op *Op) { op.Bytes = UnknownBytes },
	} {
		op := arrived
		change(&op)
		if q := joined(&Tally{}, op); q.Coverage != snapshot.CoveragePartial || !q.HasGap(snapshot.GapSendEnvelope) {
			t.Errorf("joined with a message of %s: %+v", name, q)
		}
	}
}

func TestUnreadSaysWhy(t *testing.T) {
	broken := errors.New("a link is broken")
	for _, c := range []struct {
		state msgq.State
		err   error
		want  snapshot.GapCode
	}{
		{msgq.State{Phase: snapshot.PhaseBeforeInit}, nil, snapshot.GapNotInitialized},
		{msgq.State{Phase: snapshot.PhaseInitializing}, nil, snapshot.GapNotInitialized},
		{msgq.State{Phase: snapshot.PhaseFinalized}, nil, snapshot.GapFinalized},
		{msgq.State{Phase: snapshot.PhaseFinalizing, PastCallbacks: true}, broken, snapshot.GapFinalized},
		// The queues are still in use while the callbacks run.
		{msgq.State{Phase: snapshot.PhaseFinalizing}, broken, snapshot.GapTorn},
		{msgq.State{Phase: snapshot.PhaseInitialized}, broken, snapshot.GapTorn},
		{msgq.State{}, fmt.Errorf("%w this", ErrUnsupported), snapshot.GapUnsupported},
		{msgq.State{}, fmt.Errorf("%w of this", layout.ErrUnknown), snapshot.GapLayout},
	} {
		s := c.state
		s.Queues.Sends = []snapshot.Op{{}} // from the part of the walk that went well
		Unread(&s, c.err)
		q := s.Queues
		if !slices.Equal(codes(q), []snapshot.GapCode{c.want}) || q.Coverage != snapshot.CoverageNone || q.Sends != nil || s.Torn != (c.want == snapshot.GapTorn) {
			t.Errorf("phase %q, error %v: torn is %v, with %+v", s.Phase, c.err, s.Torn, q)
		}
	}
}

// requests is a Library that knows only of requests.
type requests struct {
	given    []uint64
	unlisted uint64
}

func (requests) CommAt(uint64) *Comm                      { return nil }
func (requests) ObjectComm(*Call) *Comm                   { return nil }
func (r requests) Requests(*Call, []*Op) ([]uint64, bool) { return r.given, true }
func (r requests) Unfinished(value uint64) bool           { return value == r.unlisted }

func callOf(name string, registers, stack []uint64) *Call {
	return &Call{ID: 7, Name: name, Call: commlib.CallOf(name), Frames: []Frame{{Registers: registers, Stack: stack}}}
}

func TestAwaitErrsTowardsSayingLess(t *testing.T) {
	// The receives with the tags 1 and 2 have these requests.
	const first, second, generalized = 0x100, 0x200, 0x300
	for _, c := range []struct {
		name, call              string
		registers, stack, given []uint64
		want                    string
	}{
		{"a register", "MPI_Wait", []uint64{first}, nil, nil, "1 exact"},
		{"a register and a stale word", "MPI_Wait", []uint64{first}, []uint64{second}, nil, "1 exact"},
		{"two words", "MPI_Wait", nil, []uint64{first, second}, nil, "1 2"},
		{"an unlisted request", "MPI_Wait", []uint64{generalized}, []uint64{first}, nil, ""},
		{"two requests", "MPI_Waitany", nil, nil, []uint64{first, second}, "1 2 exact"},
		{"an unlisted request", "MPI_Waitany", nil, nil, []uint64{first, generalized}, ""},
		{"an unlisted request", "MPI_Waitall", nil, nil, []uint64{first, generalized}, "1 exact"},
		{"a receive", "MPI_Ssend", []uint64{first}, nil, nil, ""},
		{"a receive", "MPI_Wtime", []uint64{first}, nil, nil, ""},
	} {
		one, two := message(Receive, 1), message(Receive, 2)
		one.Handles[0], two.Handles[0] = first, second
		tally := Tally{Ops: []Op{one, two}}
		tally.Await(requests{c.given, generalized}, []*Call{callOf(c.call, c.registers, c.stack)})
		var s msgq.State
		tally.Fill(&s)
		var got []string
		for _, op := range s.Queues.Receives {
			if op.AwaitedBy == 7 {
				got = append(got, fmt.Sprint(op.Tag))
			}
		}
		if s.Calls[7].Exact {
			got = append(got, "exact")
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s with %s waits on %q, want %q", c.call, c.name, got, c.want)
		}
	}
}

func TestABlockedCallWithNoOperationIsTorn(t *testing.T) {
	for _, c := range []struct {
		call string
		has  Kind
		torn bool
	}{
		{"MPI_Recv", Receive, false}, {"MPI_Recv", Send, true},
		{"MPI_Ssend", Send, false}, {"MPI_Ssend", Receive, true},
		{"MPI_Send", Receive, false}, // it may need no request
	} {
		var s msgq.State
		tally := Tally{Ops: []Op{message(c.has, 1)}}
		tally.CheckAgainstCalls(&s, []*Call{callOf(c.call, nil, nil)})
		tally.Fill(&s)
		if s.Torn != c.torn || s.Queues.HasGap(snapshot.GapTorn) != c.torn {
			t.Errorf("%+v: torn is %v, with the gaps %v", c, s.Torn, s.Queues.Gaps)
		}
	}
}

func TestMembersAgreeOnACommunicatorsID(t *testing.T) {
	id := func(context uint64, local, remote []int) string {
		c := &Comm{Local: commOf("", local...).Local, Remote: commOf("", remote...).Local}
		c.Identify(context)
		return c.ID
	}
	evens, odds := []int{0, 2}, []int{1, 3}
	if id(3, evens, odds) != id(3, odds, evens) {
		t.Error("the sides of an inter-communicator disagree")
	}
	if id(3, evens, evens) == id(3, odds, odds) || id(3, evens, evens) == id(4, evens, evens) {
		t.Error("two communicators have one ID")
	}
}
