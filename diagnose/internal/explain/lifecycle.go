package explain

import (
	"fmt"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// startUp names the ranks or the daemon that start-up waits for.
func (x *Explainer) startUp(c Cause, d detect.StartUp) snapshot.Finding {
	call := x.Class(d.Waiting.Min()).Waits[0].Call.Name
	waitThere := fmt.Sprintf("%s %s in %s", wording.Ranks(d.Waiting), wording.Agree(d.Waiting, "waits", "wait"), call)
	var halted []string
	for _, daemon := range d.Halted {
		state := map[snapshot.State]string{snapshot.StateStopped: "stopped", snapshot.StateExited: "gone", snapshot.StateIO: "stuck in I/O"}[daemon.State]
		halted = append(halted, fmt.Sprintf("%s (pid %d on %s) is %s", daemon.Name, daemon.PID, daemon.Host, state))
	}
	f := snapshot.Finding{Evidence: x.evidence(c.Culprits, nil)}
	switch {
	case len(halted) > 0:
		f.Summary = fmt.Sprintf("%s, but the launcher's process %s.", wording.Capital(waitThere), wording.List(halted, 3))
		f.Advice = "Start-up needs every daemon of the launcher. Resume it (kill -CONT) or check its node."
	case !d.Late.IsZero():
		f.Summary = fmt.Sprintf("%s not joined start-up, while %s.", wording.Subject(d.Late, "has", "have"), waitThere)
		f.Advice = "Every rank must call " + call + ". Check what these do before it, and that they were started at all."
	default:
		f.Summary = wording.Capital(waitThere) + ", though no rank is missing."
		f.Advice = "If this lasts, suspect " + x.terms.StartupService + ", or the set-up of the network."
	}
	return f
}
