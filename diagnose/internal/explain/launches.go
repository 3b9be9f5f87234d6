package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file explains collectives that a GPU runs.

func (x *Explainer) differentLaunches(d detect.DifferentLaunches) snapshot.Finding {
	var parts []string
	var f snapshot.Finding
	for _, s := range d.Sides {
		parts = append(parts, wording.Ranks(s.Ranks)+wording.Agree(s.Ranks, " has", " have")+" launched "+wording.Launches(s.Group))
		f.Evidence = append(f.Evidence, x.evidence(s.Ranks, nil)...)
	}
	last := len(parts) - 1
	f.Summary = "On " + x.job.CommName(d.Sides[0].Group.CommID, "") + ", " + wording.List(parts[:last], 3) + ", but " + parts[last] + "."
	f.Advice = x.sameOrderAdvice() + " A rank waits for its GPU at a later line than the one at fault."
	return f
}

func (x *Explainer) unfinishedLaunch(c Cause, d detect.UnfinishedLaunch) snapshot.Finding {
	const mostHosts = 8
	f := snapshot.Finding{Evidence: x.evidence(c.Culprits, nil)}
	f.Summary = fmt.Sprintf("All members of %s have launched %s, and it does not end on %s%s.", x.job.CommName(d.CommID, d.Comm), launchName(&d.Collective),
		wording.Ranks(c.Culprits), wording.Around(" (", wording.List(x.HostsOf(c.Culprits), mostHosts), ")"))
	f.Advice = "Unless a long kernel runs before it, suspect the network or a GPU of those nodes: see their kernel's log (dmesg) and nvidia-smi."
	if d.Position == 0 {
		f.Advice += " But first check the sizes, the roots, and the order of launches across communicators, which pdbg cannot see here."
	}
	return f
}

// launchName writes "collective 3 (all_reduce)".
func launchName(c *snapshot.Collective) string {
	return "collective " + wording.Number(c.Number) + wording.Around(" (", c.Name, ")")
}

// launchRemark names the members that keep a rank's collective from running, in a sentence after a space.
func (x *Explainer) launchRemark(waiter int, c *snapshot.Collective) string {
	l, comm, members := x.LaunchOf(c), x.job.CommName(c.CommID, c.Comm), x.DeviceMembers[c.CommID]
	if l == nil || len(members) == 0 {
		return ""
	}
	own := slices.IndexFunc(members, func(m proof.Member) bool { return m.Rank == waiter })
	slowest := slices.MinFunc(members, func(m, n proof.Member) int { return cmp.Compare(m.Group.Enqueued, n.Group.Enqueued) })
	lacking := func(lacks func(*snapshot.Group) bool) string {
		var ranks []int
		for i := range members {
			if lacks(&members[i].Group) {
				ranks = append(ranks, members[i].Rank)
			}
		}
		return wording.Subject(snapshot.NewRankSet(ranks...), "has", "have")
	}
	if slowest.Group.Enqueued >= c.Number || own < 0 {
		if l.Elsewhere.IsZero() || c.Position == 0 {
			return ""
		}
		return fmt.Sprintf(" %s launched %s of %s too, but after something that has not ended.", wording.Subject(l.Elsewhere, "has", "have"), launchName(c), comm)
	}
	// Counts by kind tell what is lacking, wherever in the series it was left out.
	for kind, count := range members[own].Group.Launched.Counts() {
		if made := slowest.Group.Launched.Counts()[kind]; made < count {
			return fmt.Sprintf(" %s not launched %s %s of %s; rank %d has.", lacking(func(g *snapshot.Group) bool { return g.Launched.Counts()[kind] <= made }),
				snapshot.LaunchKinds[kind], wording.Number(made+1), comm, waiter)
		}
	}
	return fmt.Sprintf(" %s not launched collective %s of %s, the %s that rank %d waits for%s.", lacking(func(g *snapshot.Group) bool { return g.Enqueued < c.Number }),
		wording.Number(c.Number), comm, cmp.Or(c.Name, "one"), waiter, wording.Around(" (", wording.Line(c.File, c.Line), ")"))
}

// deviceTerms returns those of the library for whose work on a GPU one of the ranks waits.
func (x *Explainer) deviceTerms(ranks snapshot.RankSet) *commlib.Terms {
	for r := range x.ClassesAmong(ranks) {
		for _, w := range r.Waits {
			if w.Class == commlib.Device {
				return &commlib.Defining(w.Call.Name).Terms
			}
		}
	}
	return x.terms
}
