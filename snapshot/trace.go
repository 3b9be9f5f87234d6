package snapshot

// Trace is what the tracing library has recorded in a rank, beyond the details
// of its pending operations.
type Trace struct {
	// Finished are the last calls and requests that finished, oldest first.
	Finished []Event `json:"finished,omitempty"`
	// Returning are some of the receives that MPI has finished, and whose result the program has not had yet.
	Returning []Event `json:"returning,omitempty"`
	// Collectives are the last few that the rank started on each of the
	// communicators that it used last, oldest first.
	Collectives []Event `json:"collectives,omitempty"`
	// Started has the number of collectives that the rank has started on each of
	// the communicators and windows that it used last, by their IDs.
	Started map[string]int64 `json:"started,omitempty"`
	// Counted is set if the trace is known to have counted every message and
	// collective of the rank. It can then stand in for the queues in a proof.
	Counted bool `json:"counted,omitempty"`
	// Epochs are the open epochs of the rank's windows.
	Epochs []Epoch `json:"epochs,omitempty"`
	// Unstarted are some of the persistent sends and receives that were made and never started.
	Unstarted []Event `json:"unstarted,omitempty"`
	// Unreceived are messages of this rank that their receiver had not
	// received when it called MPI_Finalize.
	Unreceived []Traffic `json:"unreceived,omitempty"`
	// StrictSends and Checked say that the rank runs with those flags.
	StrictSends bool `json:"strict_sends,omitempty"`
	Checked     bool `json:"checked,omitempty"`
	// Notices are calls that may be mistakes, the first of a kind from each line.
	Notices []Notice `json:"notices,omitempty"`
	// Mistyped are sends of this rank that were received as other types, with --check.
	Mistyped []Mistyped `json:"mistyped,omitempty"`
	// Raced are sends of this rank that a wildcard could have taken from their receive, with --check.
	Raced []Race `json:"raced,omitempty"`
	// Exception is the one that ended a Python rank's script.
	Exception *Exception `json:"exception,omitempty"`
	// Ledger is present from the rank's MPI_Finalize until every rank's is
	// there, when they become Unreceived.
	Ledger *Ledger `json:"ledger,omitempty"`
	// Unplaced are sends that may still be under way with no request of their
	// own, such as buffered ones. They give their lines to those in the
	// queues once all ranks have been read, and are then dropped.
	Unplaced []Event `json:"unplaced,omitempty"`
}

// Posting is where and when the program made a call.
type Posting struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Function is the caller, given where it has no line.
	Function string `json:"function,omitempty"`
	// CallAt is as in Frame.
	CallAt uint64 `json:"call_at,omitempty"`
	// AgeMillis is the time from then to the look, or up to a second more.
	// It is absent if unknown, as in a core file.
	AgeMillis int64 `json:"age_ms,omitempty"`
	// Return is the call's return address, from which File and Line are found.
	Return uint64 `json:"-"`
}

// Event is a recorded call.
type Event struct {
	// Call is the MPI function that started it.
	Call   string `json:"call"`
	Comm   string `json:"comm,omitempty"`
	CommID string `json:"comm_id,omitempty"`
	// Send or Receive is the message of a point-to-point call.
	Send    *Op `json:"send,omitempty"`
	Receive *Op `json:"receive,omitempty"`
	// Number and Root are those of a collective, as in Call.
	Number int64 `json:"number,omitempty"`
	Root   *int  `json:"root,omitempty"`
	// Datatype and Count are given for a collective that has one of each.
	Datatype string `json:"datatype,omitempty"`
	Count    int64  `json:"count,omitempty"`
	// Bytes is their product.
	Bytes int64 `json:"bytes,omitempty"`
	// Signature names the basic types in the datatype, like "int32 real64". It is absent
	// for bytes, and where they are not known.
	Signature string `json:"signature,omitempty"`
	// Operator is that of a reduction.
	Operator string `json:"operator,omitempty"`
	// Thread is the id of the thread that is inside a blocking collective.
	Thread int `json:"thread,omitempty"`
	// Forced is set while --check holds it there, until all members have come.
	Forced bool `json:"forced,omitempty"`
	// Callers is given for a collective.
	Callers *Callers `json:"callers,omitempty"`
	Posting
}

// Callers are the user's frames beyond the one that made a call, innermost first.
type Callers struct {
	Frames []Caller `json:"frames,omitempty"`
	// Returns are the return addresses from which they are found.
	Returns []uint64 `json:"-"`
}

// Chain returns the frame that made the call, and then its Callers.
func (e *Event) Chain() []Caller {
	chain := []Caller{{Function: e.Function, File: e.File, Line: e.Line}}
	if e.Callers == nil {
		return chain
	}
	return append(chain, e.Callers.Frames...)
}

// Epoch is a span in which a rank accesses a window, or exposes it.
type Epoch struct {
	// Call opened it: MPI_Win_fence, MPI_Win_lock, MPI_Win_lock_all,
	// MPI_Win_start or MPI_Win_post.
	Call string `json:"call"`
	// Window is the window's name, for people; WindowID is its identity.
	Window   string `json:"window,omitempty"`
	WindowID string `json:"window_id"`
	// Peers are the world ranks that are locked, accessed or let in. They are
	// absent for a fence and for MPI_Win_lock_all, and if unknown.
	Peers     RankSet `json:"peers,omitzero"`
	Exclusive bool    `json:"exclusive,omitempty"`
	// Number counts the collectives on the window, for a fence.
	Number int64 `json:"number,omitempty"`
	// Opening is set until Call has returned.
	Opening bool `json:"opening,omitempty"`
	Posting
}

// Ledger counts the messages of a rank's whole life by envelope.
type Ledger struct {
	Sent     []Traffic `json:"sent,omitempty"`
	Received []Traffic `json:"received,omitempty"`
	// OtherSent and OtherReceived count those whose envelopes found no room.
	OtherSent     int64 `json:"other_sent,omitempty"`
	OtherReceived int64 `json:"other_received,omitempty"`
	// Open is set until the rank's MPI_Finalize has returned.
	Open bool `json:"open,omitempty"`
	// CommIDs has the queues' ID for each of the ledger's, where the two differ.
	CommIDs map[string]string `json:"comm_ids,omitempty"`
}

// Traffic is a number of messages with one envelope.
type Traffic struct {
	Messages int64 `json:"messages"`
	// Comm, CommID, Peer and Tag are as in Op.
	Comm   string `json:"comm,omitempty"`
	CommID string `json:"comm_id"`
	Peer   int    `json:"peer"`
	Tag    int    `json:"tag"`
	// Signature is as in Event, for all of the messages. It is given with --check.
	Signature string `json:"signature,omitempty"`
	// QuietSince is given, with --check, if the sender had heard from no rank but the
	// receiver between the collective of this number and the last send.
	QuietSince *int64 `json:"quiet_since,omitempty"`
	// Wildcard came before the last receive, fitted its envelope, and took another rank's message.
	Wildcard *Wildcard `json:"wildcard,omitempty"`
	// Bytes and Posting are those of the last one sent.
	Bytes int64 `json:"bytes,omitempty"`
	Posting
}

// Wildcard is a finished receive from any source.
type Wildcard struct {
	// Took is the rank whose message it got.
	Took int `json:"took"`
	// After is the number of the last collective on its communicator before it was posted.
	After int64 `json:"after,omitempty"`
	// IgnoredStatus is set if the program did not ask whose message that was.
	IgnoredStatus bool `json:"ignored_status,omitempty"`
	Posting
}

// Exception is an uncaught exception, at the user's innermost line.
type Exception struct {
	// Text is its type and its message.
	Text string `json:"text"`
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// NoticeKind is a kind of Notice.
type NoticeKind string

// The kinds. All but those of a NaN, a failure and a null source need --check.
const (
	// NoticeDisagreed is a collective that some member gave other arguments.
	NoticeDisagreed NoticeKind = "disagreed"
	// NoticeSidesDiffer is a collective or a one-sided transfer that was given other data, in Text, for its other side.
	NoticeSidesDiffer NoticeKind = "sides-differ"
	// NoticeLeftOpen is a request or an epoch that was open at the call in Text.
	NoticeLeftOpen NoticeKind = "left-open"
	// NoticeNaN is the first reduction whose input held a NaN.
	NoticeNaN NoticeKind = "not-a-number"
	// NoticeFailed is the last call that returned an error, whose class is in Text.
	NoticeFailed NoticeKind = "failed"
	// NoticeNullSource is a receive from MPI_PROC_NULL, if that was the last call to finish.
	NoticeNullSource NoticeKind = "null-source"
	// NoticeSendChanged is a send whose buffer changed before the wait or test in Other ended it.
	NoticeSendChanged NoticeKind = "send-changed"
	// NoticeOverlap is a receive that shares Amount bytes with the pending one in Other.
	NoticeOverlap NoticeKind = "overlap"
	// NoticeSameBuffer is as NoticeOverlap, for two that share all of their bytes.
	NoticeSameBuffer NoticeKind = "same-buffer"
	// NoticeOverrun is a buffer of Amount bytes, whose block of the heap ends after Limit.
	NoticeOverrun NoticeKind = "overrun"
	// NoticeFreedReceive is a receive that was pending when Other freed it.
	NoticeFreedReceive NoticeKind = "freed-receive"
	// NoticeFreedLater is as NoticeFreedReceive, where the rank had heard from another between the two calls.
	NoticeFreedLater NoticeKind = "freed-later"
	// NoticeSideToSpare is as NoticeSidesDiffer, for a transfer whose data fits. The target's side has Amount bytes.
	NoticeSideToSpare NoticeKind = "side-to-spare"
	// NoticeOutsideWindow is a transfer of the bytes in Text, to a window of Limit bytes with the displacement unit Amount.
	NoticeOutsideWindow NoticeKind = "outside-window"
	// NoticeMixedEpochs is a call that opened an epoch inside that of the fence in Other.
	NoticeMixedEpochs NoticeKind = "mixed-epochs"
	// NoticeNoEpoch is a transfer outside any epoch.
	NoticeNoEpoch NoticeKind = "no-epoch"
	// NoticeForbidden is a call with an argument, Amount, that breaks the rule named in Text.
	NoticeForbidden NoticeKind = "forbidden"
	// NoticePiledUp is a line that has made Limit handles of the kind in Text, of which Amount are not freed.
	NoticePiledUp NoticeKind = "piled-up"
)

// Notice is a call that may be a mistake.
type Notice struct {
	Kind NoticeKind `json:"kind"`
	Event
	// Target is the world rank that a one-sided call names.
	Target *int `json:"target,omitempty"`
	// The kind says what these are.
	Text   string `json:"text,omitempty"`
	Amount int64  `json:"amount,omitempty"`
	Limit  int64  `json:"limit,omitempty"`
	Other  *Event `json:"other,omitempty"`
}

// Race is the two ends of messages, the last of which the Wildcard of Received could have taken.
type Race struct {
	Sent     Traffic `json:"sent"`
	Received Traffic `json:"received"`
}

// Mistyped is the two ends of messages whose basic types differ.
type Mistyped struct {
	Sent     Traffic `json:"sent"`
	Received Traffic `json:"received"`
}
