package explain

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// Ended is the conclusion about a job none of whose ranks is left.
func (x *Explainer) Ended() Outcome {
	o := Outcome{Explainer: x, Verdict: snapshot.Finished}
	for _, d := range x.job.Daemons {
		if d.Lingering {
			o.Verdict, o.Findings = snapshot.Stalled, append(o.Findings, x.launcherStuck(d))
			o.Doubts = []string{"No rank waits for another, and the launcher may yet exit."}
		}
	}
	return o
}

func (x *Explainer) launcherStuck(d snapshot.Daemon) snapshot.Finding {
	f := x.finding(snapshot.LauncherStuck, snapshot.RankSet{})
	f.Summary = fmt.Sprintf("No rank is left, but the launcher %s (pid %d on %s) has not exited", d.Name, d.PID, d.Host)
	switch d.State {
	case snapshot.StateStopped:
		f.Summary += ": it is stopped."
		f.Advice = fmt.Sprintf("Resume it with kill -CONT %d.", d.PID)
	case snapshot.StateIO:
		f.Summary += ": it is stuck in I/O."
		f.Advice = "Check the file systems that hold the job's output and its temporary files."
	default:
		if i := slices.IndexFunc(x.job.Daemons, func(d snapshot.Daemon) bool { return d.HeldBy != nil }); i >= 0 {
			p := x.job.Daemons[i].HeldBy
			f.Summary += fmt.Sprintf(": it waits for pid %d (%s), which rank %d started on %s and which holds its pipes open.",
				p.PID, p.Command, p.Rank, x.job.Daemons[i].Host)
			f.Advice = fmt.Sprintf("A process that is to outlive its rank must close all the descriptors that it has inherited. "+
				"The launcher exits once that one does, as after kill %d.", p.PID)
			return f
		}
		f.Summary += "."
		f.Advice = fmt.Sprintf("Look for a script or a background process of a rank that still holds its output, and for an output pipe that nobody reads. "+
			"If there is none, the launcher itself hangs: end it with kill -KILL %d.", d.PID)
	}
	if x.Len() == 0 {
		f.Advice += " pdbg saw none of the ranks, so a launcher that hangs before it starts any can look the same."
	}
	return f
}
