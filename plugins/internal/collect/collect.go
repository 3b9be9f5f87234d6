// Package collect collects what a plug-in finds in a rank, works out which
// thread waits on what, and turns it all into a msgq.State.
package collect

import (
	"slices"
	"strconv"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// UnknownBytes is the size of an operation that could not be told.
const UnknownBytes = ^uint64(0)

// Kind says what an Op is.
type Kind uint8

// The kinds.
const (
	Send Kind = iota
	Receive
	Unexpected
	Probe
	// Collective is a nonblocking collective as a whole.
	Collective
)

// Owner says who made an operation.
type Owner uint8

// The owners.
const (
	Program Owner = iota
	// Blocking is the library, working for a blocking call such as a collective.
	Blocking
	// Nonblocking is the library, working for the nonblocking collective with the same tag.
	Nonblocking
	// Background is the library, working for no call, as on a window.
	Background
)

// Op is an operation as a plug-in finds it.
type Op struct {
	Kind  Kind
	Owner Owner
	// Comm is nil if the rank does not hold the communicator.
	Comm                *Comm
	Peer                Member
	Tag                 int
	Bytes               uint64
	Buffer              uint64
	Mode                snapshot.SendMode
	Persistent, Matched bool
	// Function is the MPI collective that the tag stands for, if any.
	Function string
	// Handles are the addresses by which a waiting call may know the
	// operation; 0 is none.
	Handles [2]uint64
	// Anchor is an address that lies on the stack of the thread that waits,
	// if any: the request's own, or that of the object that wakes the thread.
	Anchor uint64
	// Request is as in snapshot.Op.
	Request uint64
	// Site is the return address of the call that posted it, or 0.
	Site uint64
	// Detail is nil unless the operation was traced.
	Detail *Detail

	awaitedBy int
}

// Tally accumulates the operations and gaps that a plug-in finds in one rank.
type Tally struct {
	Ops []Op
	// NoUnexpected is set when the unexpected queue is out of reach.
	NoUnexpected bool
	// HiddenUnexpected is set when it has messages besides those that were found.
	HiddenUnexpected bool
	// Calibration is as in snapshot.Queues.
	Calibration string
	// Trace is nil unless the rank is traced.
	Trace *snapshot.Trace

	overflow
	gaps  []snapshot.Gap
	calls map[int]msgq.CallState
	comms []*Comm
	named map[string]bool
	// byHandle covers the first indexed of Ops.
	byHandle map[uint64]int
	indexed  int

	windows     []snapshot.Window
	windowsRead int
	inactive    []snapshot.InactiveOp
	truncated   *snapshot.Truncated
}

// AddGap records a gap, which makes the coverage partial. The note says what is
// missing and how to get it.
func (t *Tally) AddGap(code snapshot.GapCode, note string) {
	gap := snapshot.Gap{Code: code, Note: note}
	if !slices.Contains(t.gaps, gap) {
		t.gaps = append(t.gaps, gap)
	}
}

// SetTruncated records a receive whose message had more bytes than it had room for.
func (t *Tally) SetTruncated(comm *Comm, peer Member, tag int, room, sent uint64) {
	t.Mention(comm)
	op := snapshot.Op{Comm: comm.Name, CommID: comm.ID, Peer: peer.Rank, PeerJob: peer.Job, Tag: tag, Bytes: int64(room)}
	t.truncated = &snapshot.Truncated{Op: op, SentBytes: int64(sent), Internal: tag < snapshot.Any}
}

// Mention adds a communicator to those that the state describes.
func (t *Tally) Mention(c *Comm) {
	if c == nil || t.named[c.ID] {
		return
	}
	if t.named == nil {
		t.named = map[string]bool{}
	}
	t.named[c.ID] = true
	t.comms = append(t.comms, c)
}

// Fill sets the state's queues, communicators and calls. The queues' engine
// and layout stay as they are.
func (t *Tally) Fill(s *msgq.State) {
	q := &s.Queues
	quotas := t.quotas()
	q.Sends, q.Receives = make([]snapshot.Op, 0, quotas[Send].expected()), make([]snapshot.Op, 0, quotas[Receive].expected())
	q.Unexpected = make([]snapshot.Op, 0, quotas[Unexpected].expected())
	sendSites, receiveSites := make([]uint64, 0, cap(q.Sends)), make([]uint64, 0, cap(q.Receives))
	for i := range t.Ops {
		switch op := &t.Ops[i]; {
		case op.Kind == Probe:
			q.Probes = append(q.Probes, t.export(op))
		case op.Kind == Collective:
			t.Mention(op.Comm)
			q.Collectives = append(q.Collectives, snapshot.Collective{
				Name: op.Function, Comm: op.Comm.Name, CommID: op.Comm.ID, Tag: op.Tag, AwaitedBy: op.awaitedBy,
			})
			if op.Detail != nil {
				q.Collectives[len(q.Collectives)-1].Number = op.Detail.Number
			}
		case op.Owner != Program:
			if op.Comm != nil && quotas[internalList].takes(op) {
				q.Internal = append(q.Internal, snapshot.InternalOp{
					Op: t.export(op), List: lists[op.Kind], Collective: op.Function, Nonblocking: op.Owner == Nonblocking,
				})
			}
		case op.Kind == Send && quotas[Send].takes(op):
			q.Sends, sendSites = append(q.Sends, t.export(op)), append(sendSites, op.Site)
		case op.Kind == Receive && quotas[Receive].takes(op):
			q.Receives, receiveSites = append(q.Receives, t.export(op)), append(receiveSites, op.Site)
		case op.Kind == Unexpected && quotas[Unexpected].takes(op):
			q.Unexpected = append(q.Unexpected, t.export(op))
		}
	}
	s.Sites = slices.Concat(sites(q.Sends, sendSites), sites(q.Receives, receiveSites))
	q.Cut, q.Trace, q.Calibration = t.cut(&quotas), t.Trace, t.Calibration
	q.Windows, q.Inactive, q.Truncated = t.windows, t.inactive, t.truncated
	if t.NoUnexpected || (t.HiddenUnexpected && len(q.Unexpected) == 0) {
		q.Unexpected = nil
	}
	s.Torn = s.Torn || t.interrupted
	q.SetGaps(t.gaps...)
	s.Calls = t.calls
	for _, c := range t.comms {
		s.Comms = append(s.Comms, c.summary())
	}
}

func sites(ops []snapshot.Op, returns []uint64) (known []msgq.Site) {
	for i, address := range returns {
		if address != 0 {
			known = append(known, msgq.Site{Op: &ops[i], Return: address})
		}
	}
	return known
}

var lists = [...]snapshot.List{Send: snapshot.ListSends, Receive: snapshot.ListReceives, Unexpected: snapshot.ListUnexpected}

func (t *Tally) export(op *Op) snapshot.Op {
	out := snapshot.Op{
		Peer: op.Peer.Rank, PeerJob: op.Peer.Job, Tag: op.Tag, Bytes: int64(op.Bytes), Mode: op.Mode,
		Persistent: op.Persistent, Matched: op.Matched, AwaitedBy: op.awaitedBy,
	}
	op.Detail.AddTo(&out)
	out.Buffer, out.Request = address(op.Buffer), address(op.Request)
	if op.Comm != nil {
		t.Mention(op.Comm)
		out.Comm, out.CommID = op.Comm.Name, op.Comm.ID
	}
	switch {
	case op.Owner != Program:
	case op.Matched && (op.Comm == nil || op.Tag == snapshot.UnknownTag || op.Peer == Unknown):
		t.AddGap(snapshot.GapEnvelope, "a transfer under way no longer keeps its whole envelope; `pdbg run --trace` records it")
	case op.Kind == Send && op.Request != 0:
		t.AddGap(snapshot.GapSendEnvelope, "the library keeps no envelope for some sends, and no receiver has them "+
			"among its unexpected messages; `pdbg run --trace` records them")
	case op.Comm == nil && op.Tag != snapshot.UnknownTag:
		t.AddGap(snapshot.GapCommunicator, "an operation is on a communicator that this rank has freed or not yet made, so it cannot be named")
	case op.Tag == snapshot.UnknownTag || op.Peer == Unknown:
		t.AddGap(snapshot.GapEnvelope, "the library does not keep the peer or tag of some operations; `pdbg run --trace` records them")
	case op.Bytes == UnknownBytes:
		t.AddGap(snapshot.GapEnvelope, "the library does not keep the size of some messages; `pdbg run --trace` records those of sends and receives")
	}
	return out
}

func address(addr uint64) string {
	if addr == 0 {
		return ""
	}
	return string(strconv.AppendUint(append(make([]byte, 0, 18), "0x"...), addr, 16))
}
