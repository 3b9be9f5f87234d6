// Package classes keeps the ranks of a job by what differs between them. It is the form in
// which pdbg reads every job, of any size.
//
// Ranks are of one class if they differ only in numbers and names of their own, such as
// pids, peers, addresses and times; columns.go lists those. A class has its shape once, and
// the rest as columns. Nothing is lost: each rank comes back as it was.
package classes

import (
	"reflect"
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Class is what holds for every rank of a class. It has no field in which they may differ: for
// a peer, a tag, a size, an id, a host or a stack, read the rank itself. The fields that are
// not described are as in snapshot.Rank.
type Class struct {
	Exe         string
	State       snapshot.State
	Error       string
	Phase       snapshot.Phase
	ThreadLevel snapshot.ThreadLevel
	Exit        *snapshot.Exit
	// HasProcess is set if a process was found for each rank.
	HasProcess bool
	// Unread is commlib.Unread.
	Unread bool

	Call *Call
	// Calls are those of all the threads that are in one.
	Calls []*Call
	// Sampling, InHandler and HasBlocker are set if some thread has Sampling, Handling or a Blocker.
	Sampling, InHandler, HasBlocker bool

	Queues Queues
	Comms  int
	// HasProgress is set if the ranks have a digest.
	HasProgress                 bool
	ProgressWraps, ProgressLags bool
	Uncounted                   []string

	ScriptEnded, RDMA bool
	// HasMemory and HasConnections are set if the ranks have a memory history, and connections.
	HasMemory, HasConnections bool
	// AtLimit and Unanswered are set if the ranks have Limits, and an Unanswered connection.
	AtLimit, Unanswered bool
}

// Call is a snapshot.Call without its messages.
type Call struct {
	Name, File, Function, Via, CommID string
	Library                           snapshot.Library
	Line                              int
	Callback                          bool
	// Arguments is present if some were recovered from the call's frame.
	Arguments *Arguments
}

// Arguments are those of a collective, as in snapshot.Arguments.
type Arguments struct {
	Count, Root        *int
	Datatype, Operator string
}

// Queues is snapshot.Queues with the lengths of its lists in their place.
type Queues struct {
	Engine, Note, Calibration string
	Coverage                  snapshot.Coverage
	Gaps                      []snapshot.Gap
	TimeoutMillis             int64

	Sends, Receives, Unclaimed, Internal, Probes int
	Collectives, Inactive, Windows, Groups       int
	// Unexpected counts the messages that a cut list leaves out too.
	Unexpected int
	// NamesRequests is set if some operation has a Request.
	NamesRequests bool
	// Traced is set if the ranks have a trace, and Checked and Counted are as in that.
	Traced, Checked, Counted bool
	// Remarkable is set if the trace holds more than every rank's does: notices, epochs, left-over messages and the like.
	Remarkable bool
}

// HasGap reports whether the queues have a gap of the given kind.
func (q *Queues) HasGap(code snapshot.GapCode) bool {
	return slices.ContainsFunc(q.Gaps, func(gap snapshot.Gap) bool { return gap.Code == code })
}

// ClassOf returns what a rank has in common with the rest of its class.
func ClassOf(r *snapshot.Rank) *Class {
	c := &Class{
		Exe: r.Exe, State: r.State, Error: r.Error, Phase: r.Phase, ThreadLevel: r.ThreadLevel, Exit: r.Exit,
		HasProcess: r.PID != 0, Unread: commlib.Unread(r), Call: CallOf(r.Call), Queues: queuesOf(&r.Queues), Comms: r.Comms,
		HasProgress: r.Progress != "", ProgressWraps: r.ProgressWraps, ProgressLags: r.ProgressLags, Uncounted: r.Uncounted,
		ScriptEnded: r.ScriptEnded, RDMA: r.RDMA, HasMemory: len(r.Memory) > 0, HasConnections: len(r.Connections) > 0,
		AtLimit: len(r.Limits) > 0, Unanswered: r.Unanswered != nil,
	}
	for _, t := range commlib.Callers(r) {
		c.Calls = append(c.Calls, CallOf(t.Call))
	}
	for i := range r.Threads {
		t := &r.Threads[i]
		c.Sampling = c.Sampling || t.Sampling
		c.InHandler = c.InHandler || t.Handling != nil
		c.HasBlocker = c.HasBlocker || t.Blocker != nil
	}
	return c
}

// CallOf returns what a call, which may be nil, has in common with those of the rest of its class.
func CallOf(call *snapshot.Call) *Call {
	if call == nil {
		return nil
	}
	c := &Call{Name: call.Name, File: call.File, Function: call.Function, Via: call.Via, CommID: call.CommID,
		Library: call.Library, Line: call.Line, Callback: call.Callback}
	if given := call.Arguments; given != nil {
		c.Arguments = &Arguments{Count: given.Count, Root: given.Root, Datatype: given.Datatype, Operator: given.Operator}
	}
	return c
}

func queuesOf(q *snapshot.Queues) Queues {
	c := Queues{
		Engine: q.Engine, Note: q.Note, Calibration: q.Calibration, Coverage: q.Coverage, Gaps: q.Gaps, TimeoutMillis: q.TimeoutMillis,
		Sends: len(q.Sends), Receives: len(q.Receives), Unclaimed: len(q.Unclaimed()), Internal: len(q.Internal), Probes: len(q.Probes),
		Collectives: len(q.Collectives), Inactive: len(q.Inactive), Windows: len(q.Windows), Groups: len(q.Groups),
		Unexpected: len(q.Unexpected), NamesRequests: namesRequests(q),
	}
	if q.Cut != nil {
		c.Unexpected = max(c.Unexpected, q.Cut.Unexpected)
	}
	if t := q.Trace; t != nil {
		c.Traced, c.Checked, c.Counted = true, t.Checked, t.Counted
		rest := *t
		rest.Finished, rest.Collectives, rest.Started, rest.Ledger = nil, nil, nil, nil
		rest.Counted, rest.StrictSends, rest.Checked = false, false, false
		c.Remarkable = !reflect.ValueOf(rest).IsZero()
	}
	return c
}

func namesRequests(q *snapshot.Queues) bool {
	names := func(op snapshot.Op) bool { return op.Request != "" }
	return slices.ContainsFunc(q.Sends, names) || slices.ContainsFunc(q.Unexpected, names) ||
		slices.ContainsFunc(q.Internal, func(op snapshot.InternalOp) bool { return names(op.Op) })
}
