package capture

import (
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// This file bounds a rank's pause. A walk that has read enough lets the rank go, and goes on
// while it runs. If its counters are the same before and after, no message was started, matched
// or advanced meanwhile, and so the queues are still those of the stop.

const (
	// shortStop is what is read in a stop, if the rank has counters that show whether the rest has changed. It holds some 3,000 requests.
	shortStop = 2 << 20
	// longStop is what is read in one otherwise.
	longStop = 48 << 20
)

// longWalk is the state of the tries at one look.
type longWalk struct {
	// before is the digest just before the stop, or empty.
	before string
	// moved is set once a try has seen the rank move.
	moved bool
}

func (w *longWalk) begin(r *Rank) {
	if r.live {
		w.before = r.reader.Progress(r.Process.Memory())
	}
}

func (w *longWalk) allowance() int {
	if w.before == "" || w.moved {
		return longStop
	}
	return shortStop
}

// end checks a walk. It says whether to try again with a longer stop, or else whether this
// was the last try that is worth its cost.
func (w *longWalk) end(r *Rank, view *attach.View, state *msgq.State) (again, last bool) {
	if !view.Released() || (!state.Torn && w.before != "" && r.reader.Progress(r.Process.Memory()) == w.before) {
		return false, false
	}
	again, w.moved = w.allowance() == shortStop, true
	if state.Queues.Coverage != snapshot.CoverageNone {
		state.Queues.SetGaps(append(state.Queues.Gaps, snapshot.Gap{Code: snapshot.GapMoving, Note: "the queues are too long to read in one short stop, " +
			"and the rank did not stand still for the rest, so entries and counts may be off; look again once it waits"})...)
	}
	for thread, call := range state.Calls {
		state.Calls[thread] = msgq.CallState{CommID: call.CommID}
	}
	return again, true
}
