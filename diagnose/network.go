package diagnose

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/explain"
	"github.com/pdbg/pdbg/snapshot"
)

// withConnections puts a connection that is not being made in the place of the findings which only describe
// its effect. Before any other finding it comes only if the job is seen to need it.
func withConnections(x *explain.Explainer, o explain.Outcome) explain.Outcome {
	breaks := detect.Breaks(x.Job)
	if len(breaks) == 0 || o.Verdict == snapshot.Crashed {
		return o
	}
	b := breaks[0]
	isEffect := func(f snapshot.Finding) bool {
		unstarted := (b.Daemon != nil || b.Obstacle == detect.ListensOnLoopback) && (f.Kind == snapshot.UnseenPeer || f.Kind == snapshot.LauncherStuck)
		// A start-up that waits for a late rank has its cause, unless the network is seen to keep that rank away.
		return !f.Proven && (unstarted || f.Kind == snapshot.StalledTransfer || (f.Kind == snapshot.StuckInInit && (b.Certain || len(f.Ranks) == x.Len())))
	}
	if b.Daemon != nil && b.Daemon.Starting && x.Len() == 0 {
		o.Verdict, o.Doubts = snapshot.Stalled, []string{explain.MayConnect}
	}
	switch {
	case o.Verdict == snapshot.Finished:
	case o.Verdict == snapshot.Running && b.Certain && b.Attempt != nil:
		o.Warnings = append(o.Warnings, x.Unreachable(b))
	case o.Verdict == snapshot.Running:
	case b.Certain || slices.ContainsFunc(o.Findings, isEffect):
		o.Findings = slices.Insert(slices.DeleteFunc(o.Findings, isEffect), 0, x.Unreachable(b))
	}
	return o
}
