package collect

import (
	"errors"
	"fmt"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/snapshot"
)

// TraceRemedy is the way to see sends and receives on any MPI.
const TraceRemedy = "start the job with `pdbg run --trace` to see its sends and receives"

// ErrUnsupported is in the error of a walk that no later look will do better.
var ErrUnsupported = errors.New("pdbg has no plug-in for")

// Unread sets the state's queues to say why they were not read. The error is
// that of the walk, or nil if the phase allowed none.
func Unread(s *msgq.State, err error) {
	var gap snapshot.Gap
	switch {
	case s.Phase == snapshot.PhaseBeforeInit:
		gap.Code, gap.Note = snapshot.GapNotInitialized, "the rank has not called MPI_Init, so it has no queues yet; look again later"
	case s.Phase == snapshot.PhaseInitializing:
		gap.Code, gap.Note = snapshot.GapNotInitialized, "the rank is in MPI_Init and has no queues yet; look again later"
	case s.Phase == snapshot.PhaseFinalized, s.PastCallbacks:
		gap.Code, gap.Note = snapshot.GapFinalized, "MPI_Finalize has taken the rank's queues down; look before it gets that far"
	case errors.Is(err, ErrUnsupported):
		gap.Code, gap.Note = snapshot.GapUnsupported, err.Error()
	case errors.Is(err, layout.ErrUnknown):
		gap.Code, gap.Note = snapshot.GapLayout, fmt.Sprintf("%v; installing the library's debug information may help", err)
	default:
		s.Torn = true
		gap.Code, gap.Note = snapshot.GapTorn, fmt.Sprintf("the queues are being changed or are corrupt (%v); look again", err)
	}
	s.Queues = snapshot.Queues{Engine: s.Queues.Engine}
	s.Queues.SetGaps(gap)
}

// CheckAgainstCalls checks a reading against the calls: a thread that is blocked in a
// receive or a synchronous send must have one to show. It may have been caught
// just before or after the operation, so the state is worth reading again.
func (t *Tally) CheckAgainstCalls(s *msgq.State, calls []*Call) {
	var have [Collective + 1]bool
	for i := range t.Ops {
		have[t.Ops[i].Kind] = true
	}
	for _, c := range calls {
		if (c.Class == commlib.Receive && !have[Receive]) || (c.Mode == snapshot.ModeSynchronous && !have[Send]) {
			s.Torn = true
			t.AddGap(snapshot.GapTorn, "a thread is in "+c.Name+" but its operation was not found: it is just starting or ending, "+
				"or pdbg misreads this library; look again, or "+TraceRemedy)
		}
	}
}
