package explain

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file words what a profile shows.

// mostWorks bounds the rows of what ranks spend their time on.
const mostWorks = 3

// Imbalance says who holds whom up, and with what.
func (x *Explainer) Imbalance(p *facts.Profile, d detect.Imbalance) snapshot.Finding {
	f := x.finding(snapshot.Imbalance, d.Holders)
	awaited := wording.Ranks(d.Holders)
	if d.Moves {
		awaited = "one another"
	}
	f.Summary = fmt.Sprintf("%s %d%% of %s time waiting for %s.", wording.Subject(d.Waiters, "spends", "spend"), facts.Percent(d.Share), wording.Agree(d.Waiters, "its", "their"), awaited)

	others := p.Sampled.Minus(d.Holders)
	theirs, rest := p.SpentBy(d.Holders), p.SpentBy(others)
	charged := p.Sum(func(yield func(int) bool) {
		for _, c := range d.Charges {
			if !yield(int(c.Doing)) {
				return
			}
		}
	})
	for _, c := range charged[:min(len(charged), mostWorks)] {
		if c.Count < charged[0].Count/8 {
			break
		}
		row := x.spending(p, d.Holders, c, countOf(theirs, c.Work))
		if !d.Moves {
			row.Aside = fmt.Sprintf("the others: %d%%", percentOf(p, others, countOf(rest, c.Work)))
		}
		f.Evidence = append(f.Evidence, row)
	}

	same := wording.Agree(d.Holders, "rank", "ranks")
	switch {
	case d.Moves:
		f.Advice = "It is not always the same rank: each holds the others up in turn, and over time none does more than the rest."
	case d.Steady:
		f.Advice = wording.Agree(d.Holders, "It is", "They are") + " always the same " + same + "."
	default:
		f.Advice = wording.Agree(d.Holders, "It is", "They are") + " not always the same " + same + ": for a part of the time the others were not held up, or by another."
	}
	if hosts := x.OddNodes(d.Holders); hosts != nil && d.Holders.Len() > len(hosts) {
		f.Hosts = hosts
		f.Advice += fmt.Sprintf(" They are all the ranks of %s %s: unless they have more work, suspect the node.", map[bool]string{true: "node", false: "nodes"}[len(hosts) == 1], wording.List(hosts, 2))
	} else if hosts := x.HostsOf(d.Holders); len(hosts) == 1 && len(x.HostsOf(x.World())) > 1 {
		f.Advice += " " + wording.Agree(d.Holders, "It runs", "They run") + " on " + hosts[0] + "."
	}
	if charged[0].Activity == snapshot.Unseen {
		f.Advice += " What is done there could not be sampled, and may be another wait."
	}
	return f
}

func countOf(all []facts.Spent, work facts.Work) int {
	if i := slices.IndexFunc(all, func(s facts.Spent) bool { return s.Work == work }); i >= 0 {
		return all[i].Count
	}
	return 0
}

func percentOf(p *facts.Profile, ranks snapshot.RankSet, count int) int {
	return facts.Percent(float64(count) / float64(max(p.Of(ranks).Total(), 1)))
}

// spending is the row of some ranks that have so many samples of one kind of work.
func (x *Explainer) spending(p *facts.Profile, ranks snapshot.RankSet, s facts.Spent, count int) snapshot.Evidence {
	row := wording.EvidenceAt(s.Frame)
	text := wording.Around(" in ", wording.Name(s.Function), "")
	switch s.Activity {
	case snapshot.Waiting:
		text = " in " + s.Call + wording.Around(", from ", wording.Name(s.Function), "")
	case snapshot.InIO:
		text += ", in " + map[bool]string{true: "I/O", false: s.Call}[s.Call == ""] + wording.Around(" on ", s.File, "")
	case snapshot.Sleeping:
		text += ", asleep"
	case snapshot.Unseen:
		text = " not sampled"
	}
	row.Ranks, row.Text, row.Function = ranks, fmt.Sprintf("%d%%%s", percentOf(p, ranks, count), text), ""
	return row
}

// spendings has the rows of the commonest kinds of work with one activity.
func (x *Explainer) spendings(p *facts.Profile, ranks snapshot.RankSet, a snapshot.Activity) (rows []snapshot.Evidence) {
	all := slices.DeleteFunc(p.SpentBy(ranks), func(s facts.Spent) bool { return s.Activity != a })
	for _, s := range all[:min(len(all), mostWorks)] {
		if s.Count >= all[0].Count/8 {
			rows = append(rows, x.spending(p, ranks, s, s.Count))
		}
	}
	return rows
}

// SlowFile says where ranks spend their time in I/O.
func (x *Explainer) SlowFile(p *facts.Profile, ranks snapshot.RankSet) snapshot.Finding {
	f := x.finding(snapshot.SlowFile, ranks)
	f.Summary = fmt.Sprintf("%s %d%% of %s time in I/O.", wording.Subject(ranks, "spends", "spend"), facts.Percent(p.Of(ranks).Share(snapshot.InIO)), wording.Agree(ranks, "its", "their"))
	f.Evidence = x.spendings(p, ranks, snapshot.InIO)
	return f
}

// OnlyMessages is for a job that makes progress, and computes next to nothing.
func (x *Explainer) OnlyMessages(p *facts.Profile) snapshot.Finding {
	f := x.finding(snapshot.OnlyMessages, p.Sampled)
	all := p.Of(p.Sampled)
	f.Summary = fmt.Sprintf("The job only exchanges messages, and computes next to nothing: its ranks spend %d%% of their time in %s, and %d%% computing.",
		facts.Percent(all.Share(snapshot.Waiting)), x.terms.Name, facts.Percent(all.Share(snapshot.Computing)))
	f.Evidence = x.spendings(p, p.Sampled, snapshot.Waiting)
	f.Advice = "If it should have ended by now, check the condition of the loop around that call. Otherwise the ranks have too little work between their messages."
	return f
}
