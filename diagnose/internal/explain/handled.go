package explain

import (
	"fmt"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// abortsFromHandler reports whether a signal's handler has called for an abort, as PETSc's does. That
// of the user's own code counts only for a fatal signal: it may be a watchdog, and then is the place to look at.
func (x *Explainer) abortsFromHandler(t *snapshot.Thread) bool {
	if t == nil || t.Call == nil || commlib.ClassOf(t.Call.Name) != commlib.Abort {
		return false
	}
	frames := x.job.Frames(t)
	signal := outermostSignal(frames)
	return signal >= 0 && (t.Handling != nil || commlib.UserFrame(frames) > signal)
}

// handledSignal words such an abort by its signal. It moves the abort's row of evidence to where that struck.
func (x *Explainer) handledSignal(fail *snapshot.Failure, t *snapshot.Thread, row snapshot.Evidence) (summary, advice string, struck snapshot.Evidence) {
	struck = x.faultSite(t)
	at := wording.Around(" in ", wording.Name(struck.Function), "")
	if struck.File != "" {
		at = " at " + wording.Line(struck.File, struck.Line)
	}
	what, signal, advice := "got a signal", "a signal", "The rank's output may say which signal it was."
	if h := t.Handling; h != nil {
		what, signal = "crashed"+bySignal(&snapshot.Failure{Signal: h.Signal, Address: h.Address}), h.Signal
		advice = "The signal is the fault to mend; the abort only reports it."
	}
	struck.Text, struck.Details = signal+struck.Text, row.Details
	return fmt.Sprintf("Rank %d %s%s, and its handler called %s%s.", fail.Rank, what, at, t.Call.Name, code(" with code %d", fail.Code)), advice, struck
}
