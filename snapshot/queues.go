package snapshot

import (
	"slices"
	"strings"
)

// Any is the peer or tag of a wildcard receive.
const Any = -1

// UnknownPeer is the peer of an operation whose other end could not be told.
// The queues that hold one never claim complete coverage.
const UnknownPeer = -2

// UnknownTag is the tag of one of the program's operations whose tag could not
// be told. The queues that hold one never claim complete coverage.
const UnknownTag = -2

// Coverage says how much of a rank's queues was read.
type Coverage string

// The degrees of coverage.
const (
	CoverageComplete Coverage = "complete"
	CoveragePartial  Coverage = "partial"
	CoverageNone     Coverage = "none"
)

// Queues are a rank's messages. A nil list was not read, and is saved as
// null; an empty one was read and holds nothing.
type Queues struct {
	// Engine is ob1, cm, ucx, ch4, gloo, NCCL or trace; empty if none was recognised.
	Engine   string   `json:"engine"`
	Coverage Coverage `json:"coverage"`
	// Note says what is missing and how to get it, unless coverage is complete.
	Note string `json:"note"`
	// Gaps are what Note says, as codes. Coverage is complete only with none.
	Gaps []Gap `json:"gaps,omitempty"`
	// Layout says where the engine's field offsets came from: dwarf, shape,
	// table or calibration. It is ras if NCCL's own service was asked instead.
	Layout string `json:"layout,omitempty"`
	// Calibration names the builds and the network, if the way in which they are read
	// proves nothing until `pdbg doctor --calibrate` has passed on them.
	Calibration string `json:"calibration,omitempty"`
	// Sends are started and unfinished.
	Sends []Op `json:"sends"`
	// Receives are posted and unfinished.
	Receives []Op `json:"receives"`
	// Unexpected messages have arrived with no receive to match.
	Unexpected []Op `json:"unexpected"`
	// Unmatched stands in for Unexpected where that is unknown, with --trace. It
	// has each envelope with which more was sent to the rank than it has posted
	// receives for; the size and the line are those of the last send. It may lack
	// some, and its messages may not have arrived.
	Unmatched []Op `json:"unmatched,omitempty"`
	// Internal is the traffic inside collectives and other library calls.
	Internal []InternalOp `json:"internal,omitempty"`
	// Probes are the searches of the MPI_Probe or MPI_Mprobe calls under way.
	Probes []Op `json:"probes,omitempty"`
	// Collectives are the nonblocking collectives under way.
	Collectives []Collective `json:"collectives,omitempty"`
	// Inactive are some of the persistent requests that are not started.
	Inactive []InactiveOp `json:"inactive,omitempty"`
	// Truncated is a receive that has ended with a message too large for it, if the engine still has one.
	Truncated *Truncated `json:"truncated,omitempty"`
	// Windows have the locks and epochs that the engine shows.
	Windows []Window `json:"windows,omitempty"`
	// Groups are the process groups of a PyTorch rank, and its communicators of NCCL.
	Groups []Group `json:"groups,omitempty"`
	// TimeoutMillis is the time after which the library will end one of the rank's waits with an error.
	TimeoutMillis int64 `json:"timeout_ms,omitempty"`
	// Cut is present when a list was cut at a limit.
	Cut *Cut `json:"cut,omitempty"`
	// Trace is present in a rank that runs with --trace.
	Trace *Trace `json:"trace,omitempty"`
}

// Gap is one thing that is missing from a rank's queues.
type Gap struct {
	Code GapCode `json:"code"`
	// Note says what is missing and how to get it.
	Note string `json:"note"`
}

// GapCode is the kind of a gap. Later releases may add more.
type GapCode string

// The gaps that leave all of a rank's queues unread.
const (
	// GapUnread is for a process that could not be read, or has no MPI library.
	GapUnread GapCode = "unread"
	// GapNotInitialized is for a rank that has not finished MPI_Init.
	GapNotInitialized GapCode = "not-initialized"
	// GapFinalized is for queues that MPI_Finalize has taken down.
	GapFinalized GapCode = "finalized"
	// GapUnsupported is for a library or an engine that no plug-in reads.
	GapUnsupported GapCode = "unsupported"
)

// The gaps that leave all or a part of the queues unread.
const (
	// GapLayout is for structures whose layout could not be learnt.
	GapLayout GapCode = "layout"
	// GapTorn is for queues that were caught in an update, or are corrupt.
	GapTorn GapCode = "torn"
)

// The gaps that leave a part of the queues unread.
const (
	// GapHiddenMatching is for messages that are matched where pdbg cannot read.
	GapHiddenMatching GapCode = "hidden-matching"
	// GapBacklog is for messages that have arrived but are not yet in a queue.
	GapBacklog GapCode = "backlog"
	// GapMoving is for queues that were too long to read in one stop, and changed meanwhile.
	GapMoving GapCode = "moving"
	// GapEnvelope is for an operation whose peer, tag or size is unknown.
	GapEnvelope GapCode = "envelope"
	// GapSendEnvelope is for a send whose envelope only its receiver keeps, when
	// no receiver has it.
	GapSendEnvelope GapCode = "send-envelope"
	// GapCommunicator is for an operation whose communicator is unknown.
	GapCommunicator GapCode = "communicator"
	// GapMembers is for a process group whose members are known only to themselves,
	// when some of them were not read.
	GapMembers GapCode = "members"
	// GapPartitioned is for a partitioned transfer, whose state is unknown.
	GapPartitioned GapCode = "partitioned"
	// GapDerivative is for a vendor's version of a library, which may hold
	// messages that are on their way in places of its own.
	GapDerivative GapCode = "derivative"
	// GapUncalibrated is for a network on which pdbg's reader has not been tested.
	GapUncalibrated GapCode = "uncalibrated"
	// GapTraceOnly is for queues that come from the tracing library alone.
	GapTraceOnly GapCode = "trace-only"
	// GapTraceLost is for a trace that overflowed, or is of another version.
	GapTraceLost GapCode = "trace-lost"
)

// SetGaps sets the gaps, and derives Note and Coverage from them. Call it after
// setting the lists: coverage is none if neither sends nor receives were read.
func (q *Queues) SetGaps(gaps ...Gap) {
	notes := make([]string, len(gaps))
	for i, gap := range gaps {
		notes[i] = gap.Note
	}
	q.Gaps, q.Note = gaps, strings.Join(notes, ". Also, ")
	switch {
	case q.Sends == nil && q.Receives == nil:
		q.Coverage = CoverageNone
	case len(gaps) > 0:
		q.Coverage = CoveragePartial
	default:
		q.Gaps, q.Coverage = nil, CoverageComplete
	}
}

// Unclaimed returns the messages for the rank that are known to have no receive:
// Unexpected if that was read, and otherwise Unmatched.
func (q *Queues) Unclaimed() []Op {
	if q.Unexpected != nil {
		return q.Unexpected
	}
	return q.Unmatched
}

// HasGap reports whether the queues have a gap of the given kind.
func (q *Queues) HasGap(code GapCode) bool {
	return slices.ContainsFunc(q.Gaps, func(gap Gap) bool { return gap.Code == code })
}

// Cut gives the true length of each list that was cut.
type Cut struct {
	Sends      int `json:"sends,omitempty"`
	Receives   int `json:"receives,omitempty"`
	Unexpected int `json:"unexpected,omitempty"`
	Internal   int `json:"internal,omitempty"`
	// UnexpectedBy sums up all unexpected messages, listed or not, by
	// communicator, source and tag, the largest groups first.
	UnexpectedBy []OpGroup `json:"unexpected_by,omitempty"`
	// UnexpectedGroups is the number of such groups, of which only the largest are listed.
	UnexpectedGroups int `json:"unexpected_groups,omitempty"`
}

// OpGroup counts messages with the same envelope.
type OpGroup struct {
	Comm   string `json:"comm"`
	CommID string `json:"comm_id"`
	Peer   int    `json:"peer"`
	Tag    int    `json:"tag"`
	Count  int    `json:"count"`
	// Bytes is their total size.
	Bytes int64 `json:"bytes"`
}

// SendMode is the completion rule of a send. Empty is unknown.
type SendMode string

// The send modes of the MPI standard.
const (
	ModeStandard    SendMode = "standard"
	ModeSynchronous SendMode = "synchronous"
	ModeBuffered    SendMode = "buffered"
	ModeReady       SendMode = "ready"
)

// Op is a send, a receive or an unexpected message.
type Op struct {
	// Comm is the communicator's name, for people.
	Comm string `json:"comm"`
	// CommID is the communicator's identity.
	CommID string `json:"comm_id"`
	// Peer is a rank in MPI_COMM_WORLD, -1 for a wildcard, -2 if unknown.
	Peer int `json:"peer"`
	// PeerJob is present when the peer belongs to another job.
	PeerJob string `json:"peer_job,omitempty"`
	// GroupRank is the peer's rank in its process group, while Peer is -2 because
	// only the peer itself knows its global rank.
	GroupRank int `json:"group_rank,omitempty"`
	// Tag is -1 for a wildcard, -2 if unknown.
	Tag int `json:"tag"`
	// Bytes is the size of the whole message, or of the receive buffer; -1 if
	// unknown.
	Bytes int64    `json:"bytes"`
	Mode  SendMode `json:"mode,omitempty"`
	// Persistent is set for a request made by MPI_Send_init and its kin.
	Persistent bool `json:"persistent,omitempty"`
	// OnDevice is set if a GPU runs it. It has no tag, and stands for all that are pending with its peer.
	OnDevice bool `json:"on_device,omitempty"`
	// Matched is set once the other end is found: a transfer is under way.
	Matched bool `json:"matched,omitempty"`
	// Unanswered is set, with --trace, when the ranks' counts show that the other
	// end has not been started. It is given where the queues are not known in full.
	Unanswered bool `json:"unanswered,omitempty"`
	// AwaitedBy is the id of the thread whose MPI call may wait on this
	// operation. Call.Exact says how sure that is.
	AwaitedBy int `json:"awaited_by,omitempty"`
	// Buffer is the address of the program's buffer, in hexadecimal.
	Buffer string `json:"buffer,omitempty"`
	// Request is a number, in hexadecimal, by which sender and receiver both
	// know a send. It ties the send to the unexpected message that it became,
	// where only that keeps the envelope.
	Request string `json:"request,omitempty"`
	// File and Line are where the operation was posted, with --trace.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Datatype and Count are as the program gave them, with --trace. A
	// datatype without a name is described by its constructor, like "vector".
	Datatype string `json:"datatype,omitempty"`
	Count    int64  `json:"count,omitempty"`
	// AgeMillis is as in Posting, with --trace.
	AgeMillis int64 `json:"age_ms,omitempty"`
	// Partitions is the number of those of a partitioned request, with --trace.
	// Ready of them have been marked so, in a send.
	Partitions int32 `json:"partitions,omitempty"`
	Ready      int32 `json:"ready,omitempty"`
}

// List names one of the three queues.
type List string

// The three queues.
const (
	ListSends      List = "sends"
	ListReceives   List = "receives"
	ListUnexpected List = "unexpected"
)

// InternalOp is an operation that the library made for itself. Its tag is the
// library's own and is never a wildcard.
type InternalOp struct {
	Op
	List List `json:"list"`
	// Collective is the function that the tag stands for, where it names one.
	Collective string `json:"collective,omitempty"`
	// Nonblocking is set for the traffic of a nonblocking collective.
	Nonblocking bool `json:"nonblocking,omitempty"`
}

// InactiveOp is a persistent request that was never started, or not since it last finished.
type InactiveOp struct {
	Op
	List List `json:"list"`
}

// Truncated is a receive, with its message's source and tag, and the size of its own buffer.
type Truncated struct {
	Op
	// SentBytes is the size of the message.
	SentBytes int64 `json:"sent_bytes"`
	// Internal is set if the library made the receive for a collective.
	Internal bool `json:"internal,omitempty"`
}

// Collective is a nonblocking collective that has not finished.
type Collective struct {
	// Name is the MPI function, if the library keeps it.
	Name   string `json:"name,omitempty"`
	Comm   string `json:"comm"`
	CommID string `json:"comm_id"`
	// Tag is that of its internal operations, and the same on every member
	// that started the same collective.
	Tag int `json:"tag"`
	// Number is as in Call.
	Number int64 `json:"number,omitempty"`
	// AwaitedBy is as in Op.
	AwaitedBy int `json:"awaited_by,omitempty"`
	// Queued is set if it cannot begin until an earlier one on the communicator has ended.
	Queued bool `json:"queued,omitempty"`
	// OnDevice is set if a GPU runs it. With no Number it is then some sends or receives.
	OnDevice bool `json:"on_device,omitempty"`
	// Position is 1 for the first of the rank's unfinished operations on a GPU, and so on, if their order is known.
	Position int `json:"position,omitempty"`
	// Count, Datatype and Bytes describe the first tensor of a PyTorch collective's result.
	Count    int64  `json:"count,omitempty"`
	Datatype string `json:"datatype,omitempty"`
	Bytes    int64  `json:"bytes,omitempty"`
	// File and Line are where it was issued, if PyTorch's flight recorder is on.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Group is one rank's part in a process group of PyTorch, or in a communicator of NCCL.
type Group struct {
	CommID string `json:"comm_id"`
	// Rank is in the group, which has Size members.
	Rank int `json:"rank"`
	Size int `json:"size"`
	// Enqueued is how many collectives the rank has issued. The first Completed of them have
	// ended; that is -1 if unknown.
	Enqueued  int64 `json:"enqueued"`
	Completed int64 `json:"completed"`
	// OnDevice is set if a GPU runs them.
	OnDevice bool `json:"on_device,omitempty"`
	// Launched divides Enqueued by kind, where the library does.
	Launched Launches `json:"launched,omitzero"`
}

// UnknownCount is a number of collectives that the library does not keep.
const UnknownCount = -1

// UnknownQueues returns queues that were not read, with the reason and remedy.
func UnknownQueues(note string) Queues {
	var q Queues
	q.SetGaps(Gap{Code: GapUnread, Note: note})
	return q
}
