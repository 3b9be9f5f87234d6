package proof

// Doubt says why a rank or a node can be no part of a proof.
type Doubt struct {
	Kind DoubtKind
	// Subject is the call or the signal that the doubt is about, if there is one.
	Subject string
}

// Certain is the absence of doubt. It has to be given explicitly.
var Certain = Doubt{Kind: NoDoubt}

// DoubtKind is a reason to withhold the proof.
type DoubtKind uint8

// The kinds.
const (
	// Unexamined is the zero value: no check has cleared the rank or node.
	Unexamined DoubtKind = iota
	NoDoubt

	// UnknownCall is a function with no row in commlib.
	UnknownCall
	// Polling is a loop on a call that returns at once.
	Polling
	// OneSided is a wait on a window.
	OneSided
	// StackUnread is a waiting thread without a stack.
	StackUnread
	// ForeignFrame is a signal handler or unexplained code inside the call.
	ForeignFrame
	// CallbacksPending is a finalizing rank that may still run the program's callbacks.
	CallbacksPending

	// OtherThread is a thread that is not known to be idle.
	OtherThread
	// SignalHandler is a handler that could let the rank go on, or end it.
	SignalHandler
	// Hook is a way in which the library may run the program's code while it waits.
	Hook
	// TimeLimit is a call that will give up, with no sign that this ends the job.
	TimeLimit

	// OnDevice is a wait for what a GPU runs.
	OnDevice

	// QueuesUnread is coverage that is not complete.
	QueuesUnread
	// QueuesCut is a list that was cut at its limit.
	QueuesCut
	// RequestUnseen is a call that is not tied to any operation in the queues.
	RequestUnseen
	// WorldUnread and WorldDiffers are about the library's own rank and size.
	WorldUnread
	WorldDiffers

	// NoCounters is a rank without a digest of its progress.
	NoCounters
	// CountersWrap is a digest that can return to an earlier value.
	CountersWrap
	// CountersLag is a digest that lags, with no further look to confirm it.
	CountersLag
	// NotSteady is a rank that did not wait in the same way at the earlier look.
	NotSteady
	// Starved is a rank that had too little processor time to make progress.
	Starved

	// Undelivered is data that TCP has not yet delivered.
	Undelivered
	// Matched is a send and a receive that match.
	Matched
	// PeerUnread is an operation that may match one in queues that were not read.
	PeerUnread
	// NotArrived is a send that was not seen at its receiver.
	NotArrived

	// WaitUnread is a call of which it is not known what it waits for.
	WaitUnread
	// PeerUnknown is an operation with an unknown peer.
	PeerUnknown
	// MembersUnknown is a communicator with unknown members.
	MembersUnknown
	// AbsentUnknown is a collective of which it is not known whom it waits for.
	AbsentUnknown
	// CollectiveUnsteady is a collective that a member may be leaving.
	CollectiveUnsteady
	// AllInside is a collective that has all its members.
	AllInside
	// ProgressUnseen is the same, where its traffic moves no counter.
	ProgressUnseen
	// NonblockingUnread is a nonblocking collective whose messages are unknown.
	NonblockingUnread
	// Answered is an operation or a collective whose other end the trace does not
	// show to be missing.
	Answered
	// Buffering is a call that MPI may end by buffering its data.
	Buffering
	// Outside is a wait on a file, a pipe or a socket.
	Outside
	// AfterFailure is any wait in a job that has lost a rank.
	AfterFailure
	// StartUp and ShutDown are waits that the launcher may still end.
	StartUp
	ShutDown

	// DoubtKinds is their number.
	DoubtKinds
)

func doubt(kind DoubtKind) Doubt { return Doubt{Kind: kind} }

// or returns d if it is a doubt, and otherwise the next one.
func (d Doubt) or(next Doubt) Doubt {
	if d != Certain {
		return d
	}
	return next
}
