package diagnose

import (
	"fmt"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// stuckInInit names the ranks or the daemon that start-up waits for.
func (a *analysis) stuckInInit() snapshot.Finding {
	inInit, late := a.Where((*proof.Class).Starting), a.StartUp.On
	call := a.Class(inInit.Min()).Waits[0].Call.Name
	waitThere := fmt.Sprintf("%s %s in %s", wording.Ranks(inInit), wording.Agree(inInit, "waits", "wait"), call)
	var halted []string
	for _, d := range a.job.Daemons {
		if d.State == snapshot.StateStopped || d.State == snapshot.StateExited || d.State == snapshot.StateIO {
			state := map[snapshot.State]string{snapshot.StateStopped: "stopped", snapshot.StateExited: "gone", snapshot.StateIO: "stuck in I/O"}[d.State]
			halted = append(halted, fmt.Sprintf("%s (pid %d on %s) is %s", d.Name, d.PID, d.Host, state))
		}
	}
	f := a.finding(snapshot.StuckInInit, late)
	f.Evidence = a.evidence(late, nil)
	switch {
	case len(halted) > 0:
		f.Summary = fmt.Sprintf("%s, but the launcher's process %s.", wording.Capital(waitThere), wording.List(halted, 3))
		f.Advice = "Start-up needs every daemon of the launcher. Resume it (kill -CONT) or check its node."
	case !late.IsZero():
		f.Summary = fmt.Sprintf("%s not joined start-up, while %s.", wording.Subject(late, "has", "have"), waitThere)
		f.Advice = "Every rank must call " + call + ". Check what these do before it, and that they were started at all."
	default:
		f = a.finding(snapshot.StuckInInit, inInit)
		f.Evidence = a.evidence(inInit, nil)
		f.Summary = wording.Capital(waitThere) + ", though no rank is missing."
		f.Advice = "If this lasts, suspect the launcher's PMIx or PMI service, or the set-up of the network."
	}
	return f
}
