package diagnose

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/choose"
	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/explain"
	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/snapshot"
)

// This file gives one job its verdict, and takes each of its troubles from facts to words.

// conclude is told whether the job's command has exited with 0.
func conclude(j *facts.Job, succeeded bool) explain.Outcome {
	j.Snapshot.Waits = j.SavedWaits()
	x := explain.New(j)
	o := explain.Outcome{Explainer: x, Verdict: snapshot.Crashed}
	fail := j.Snapshot.Failure
	if fail != nil && fail.Outlived && (succeeded || !j.Snapshot.Ended.IsZero()) {
		o.Verdict = snapshot.Finished // the ranks are as they were at the failure
	} else if fail != nil && !fail.Outlived {
		o.Findings = explainFailure(x)
	} else if f, crashed := x.CrashInHandler(); crashed {
		o.Findings = []snapshot.Finding{f}
	} else if j.AnyRank(func(r *proof.Class) bool { return r.State != snapshot.StateExited }) {
		o = explainWaits(x)
	} else {
		o = x.Ended()
	}
	o = withConnections(x, o)
	if succeeded && !j.Checked() { // the command has coped with whatever a rank's early exit led to
		o.Findings, o.Warnings = nil, append(o.Findings, o.Warnings...)
	}
	if fail != nil && fail.Outlived {
		o.Warnings = slices.Insert(o.Warnings, 0, x.Outlived())
	}
	if f, wrong := x.WrongLauncher(); wrong && o.Verdict == snapshot.Crashed {
		o.Findings = append(o.Findings, f)
	} else if wrong { // all that the ranks say of their peers is about other worlds
		o.Findings, o.Warnings, o.Doubts = []snapshot.Finding{f}, nil, []string{"The processes are no ranks of one job."}
	}
	if o.Verdict == snapshot.Finished && j.Checked() {
		o.Findings = append(o.Findings, x.Mistakes()...)
	} else if fail != nil && !fail.Outlived {
		causes, others := sortMistakes(x)
		o.Findings, o.Warnings = append(causes, o.Findings...), append(o.Warnings, others...)
	} else {
		o.Warnings = append(o.Warnings, x.Mistakes()...)
	}
	if fail == nil && !succeeded {
		o.Warnings = append(o.Warnings, x.LimitsReached(o.Verdict == snapshot.Stalled)...)
	}
	o.Warnings = slices.Concat(o.Warnings, slowness(x, o.Verdict), x.Warnings())
	return x.WithMixedLibraries(o)
}

// explainFailure returns the finding about a failure, after that about its cause if that is of another kind.
func explainFailure(x *explain.Explainer) (findings []snapshot.Finding) {
	t := facts.Trouble{Sort: facts.Failed}
	all := detect.All(x.Job, t)
	if best := choose.Best(all); best.Kind != x.Snapshot.Failure.Kind {
		findings = append(findings, x.Finding(explain.Cause{Trouble: t, Choice: best}))
	}
	all = slices.DeleteFunc(all, func(h detect.Hypothesis) bool { return h.Kind != x.Snapshot.Failure.Kind })
	return append(findings, x.Finding(explain.Cause{Trouble: t, Choice: choose.Best(all)}))
}

// sortMistakes tells the mistakes that can have made a job fail from the others.
func sortMistakes(x *explain.Explainer) (causes, others []snapshot.Finding) {
	truncated := detect.Truncated(x.Job)
	for _, mistake := range x.Mistakes() {
		if cause, is := x.CauseOfFailure(mistake, truncated); is {
			causes = append(causes, cause)
		} else {
			others = append(others, mistake)
		}
	}
	return causes, others
}

// explainWaits concludes about a job that has live ranks, none of which has failed.
func explainWaits(x *explain.Explainer) explain.Outcome {
	o := explain.Outcome{Explainer: x, Verdict: snapshot.Running}
	explained := make([]bool, len(x.Nodes))
	if allBlocked(x.Job) {
		o.Verdict, o.Findings = snapshot.Stalled, findings(x, x.BlockedRanks(explained), make([]bool, len(x.Nodes)), explained)
		o.Doubts = x.Doubts(make([]bool, len(x.Nodes)), o.Findings)
		return o
	}
	proven, halted := x.ProvenKnots(), x.HaltedRanks()
	still := !x.AnyRank(func(r *proof.Class) bool { return r.Moved })
	switch {
	case len(proven) > 0:
		o.Verdict, o.Assumptions = snapshot.Deadlock, assumptions(x.Job)
	case !x.AnyRank(func(r *proof.Class) bool {
		return len(r.Waits) > 0 || (r.Call != nil && r.State == snapshot.StateStopped)
	}):
		o.Findings = findings(x, halted, nil, explained)
		return o
	case still:
		o.Verdict = snapshot.Stalled
	}
	suspect := x.Suspects()
	o.Findings = findings(x, x.Troubles(proven), suspect, explained)
	for i := range o.Findings {
		o.Findings[i].Proven = true
	}
	o.Findings = append(o.Findings, findings(x, halted, nil, explained)...)
	unproven := slices.DeleteFunc(x.Knots(suspect), func(knot []facts.Node) bool {
		return slices.ContainsFunc(knot, func(n facts.Node) bool { return explained[n] })
	})
	if !still {
		o.Warnings = hiddenTrouble(x, unproven, suspect, explained)
	} else {
		o.Findings = append(o.Findings, findings(x, x.Troubles(unproven), suspect, explained)...)
		o.Findings = append(o.Findings, findings(x, x.Holdups(suspect, explained), nil, explained)...)
		if o.Verdict == snapshot.Stalled {
			if x.StartUp != nil && explained[x.StartUp.Node] { // that finding says what the late ranks do
				for rank := range x.StartUp.On.All() {
					explained[rank] = true
				}
			}
			o.Findings = append(o.Findings, findings(x, x.BlockedRanks(explained), make([]bool, len(x.Nodes)), explained)...)
		}
		o.Doubts = x.Doubts(suspect, o.Findings)
	}
	if len(o.Findings) > 0 {
		o.Findings[0].Advice += x.TimeoutRemark()
	}
	return o
}

// allBlocked reports whether every rank that is left is blocked outside the library.
func allBlocked(j *facts.Job) bool {
	return j.AnyRank(func(r *proof.Class) bool { return r.Blocked }) &&
		!j.AnyRank(func(r *proof.Class) bool { return !r.Blocked && r.State != snapshot.StateExited })
}

// hiddenTrouble explains the ranks that stood still and wait on each other, in a
// job whose other ranks move. A slow transfer or start-up is no sign of a mistake.
func hiddenTrouble(x *explain.Explainer, knots [][]facts.Node, suspect, explained []bool) []snapshot.Finding {
	knots = slices.DeleteFunc(knots, func(knot []facts.Node) bool {
		meaning := x.Nodes[knot[0]].Meaning
		return meaning == proof.TransferNode || meaning == proof.StartUpNode || slices.ContainsFunc(knot, func(n facts.Node) bool {
			return x.Nodes[n].Doubt.Kind == proof.Starved
		})
	})
	warnings := findings(x, x.Troubles(knots), suspect, explained)
	for i := range warnings {
		warnings[i].Advice += " These ranks stood still while others moved, but there is no proof that they are stuck."
	}
	return warnings
}

// findings words the causes of troubles, the best first. It gives each the ranks that wait on
// it, among the nodes marked in within if that is not nil, and marks them as explained.
func findings(x *explain.Explainer, troubles []facts.Trouble, within, explained []bool) (all []snapshot.Finding) {
	for _, c := range causes(x.Job, troubles) {
		queue := c.Roots()
		for _, n := range queue {
			explained[n] = true
		}
		for i := 0; i < len(queue); i++ {
			for _, n := range x.Waiters(queue[i]) {
				if !explained[n] && (within == nil || within[n]) {
					explained[n], queue = true, append(queue, n)
				}
			}
		}
		f := x.Finding(c)
		f.Waiting = x.OwnersOf(queue, x.IsRank).Minus(c.Culprits)
		all = append(all, f)
	}
	return all
}

// causes chooses the best hypothesis about each trouble, and again for the knots that it leaves.
// Troubles with one kind of cause and the same culprits become one.
func causes(j *facts.Job, troubles []facts.Trouble) (all []explain.Cause) {
	for i := 0; i < len(troubles); i++ {
		t := troubles[i]
		c := explain.Cause{Trouble: t, Choice: choose.Best(detect.All(j, t))}
		if part := c.Explains; part != nil && len(part) < len(t.Knots) {
			taken := map[facts.Node]bool{}
			for _, knot := range part {
				taken[knot[0]] = true
			}
			rest := slices.DeleteFunc(slices.Clone(t.Knots), func(knot []facts.Node) bool { return taken[knot[0]] })
			c.Knots, troubles = part, append(troubles, facts.Trouble{Sort: t.Sort, Knots: rest})
		}
		if same := slices.IndexFunc(all, func(d explain.Cause) bool { return d.Kind == c.Kind && d.Culprits.Equal(c.Culprits) }); same >= 0 {
			all[same].Knots = slices.Concat(all[same].Knots, c.Knots)
		} else {
			all = append(all, c)
		}
	}
	slices.SortStableFunc(all, func(c, d explain.Cause) int {
		return cmp.Or(choose.Compare(c.Hypothesis, d.Hypothesis), cmp.Compare(c.Culprits.Min(), d.Culprits.Min()))
	})
	return all
}
