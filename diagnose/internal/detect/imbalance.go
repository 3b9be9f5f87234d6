package detect

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/snapshot"
)

// Imbalance is ranks that spend much of their time waiting for others that do not wait.
type Imbalance struct {
	Holders, Waiters snapshot.RankSet
	// Share is that of the waiters' time.
	Share float64
	// Moves is set if no rank does more than the others, and each holds them up in turn.
	Moves bool
	// Steady is set if the holders have most of the blame in every part of the profile.
	Steady bool
	// Charges are those of the waiters to the holders.
	Charges []facts.Charge
}

const (
	// leastLoss is the share of the whole job's time that must go in such waits; leastMovingLoss where the holder changes.
	leastLoss, leastMovingLoss = 0.08, 0.25
	// leastLead is by how much more of their time the holders must be busy than the waiters.
	leastLead = 0.12
	// crowdedLead is that where ranks take turns on the cores, which alone makes some wait more than others.
	crowdedLead = 0.3
	// leastRounds are too few for chance to be ruled out.
	leastRounds = 12
)

// FindImbalance is told whether the job's threads outnumber its cores.
func FindImbalance(p *facts.Profile, crowded bool) (found Imbalance, ok bool) {
	total := p.Of(p.Sampled).Total()
	rounds := total / max(p.Sampled.Len(), 1)
	if rounds < leastRounds || float64(len(p.Charges)) < leastLoss*float64(total) {
		return found, false
	}
	blame := make([]int, len(p.Tallies))
	var holding, waiting float64 // how busy the two sides of a wait are, on average
	for _, c := range p.Charges {
		blame[c.Holder]++
		holding, waiting = holding+p.Tallies[c.Holder].Busy()/float64(len(p.Charges)), waiting+p.Tallies[c.Waiter].Busy()/float64(len(p.Charges))
	}
	most, lead := slices.Max(blame), max(leastLead, facts.Margin(holding, rounds))
	if crowded {
		lead = max(lead, crowdedLead)
	}
	// A rank that only passes a delay on is busy as little as those that wait for it.
	busier := facts.Filter(p.Sampled, func(rank int) bool { return p.Tallies[rank].Busy() >= (holding+waiting)/2 })
	holders := facts.Filter(busier, func(rank int) bool { return 4*blame[rank] >= most })
	found = chargedTo(p, holders, p.Sampled.Minus(busier))
	if float64(len(found.Charges)) >= leastLoss*float64(total) && p.Of(holders).Busy()-p.Of(found.Waiters).Busy() >= lead {
		return found, true
	}
	found = chargedTo(p, facts.Filter(p.Sampled, func(rank int) bool { return 4*blame[rank] >= most }), p.Sampled)
	found.Moves = true
	loss := float64(len(found.Charges)) / float64(total)
	return found, !crowded && found.Holders.Len() > 1 && loss-facts.Margin(loss, rounds) >= leastMovingLoss
}

// chargedTo sums up the waits of some ranks for others. It leaves out those of them that hardly wait.
func chargedTo(p *facts.Profile, holders, waiters snapshot.RankSet) Imbalance {
	const parts = 5
	waits := make([]int, len(p.Tallies))
	var all, theirs [parts]int
	for _, c := range p.Charges {
		part := int(c.Tick) * parts / p.Ticks()
		all[part]++
		if holders.Contains(int(c.Holder)) {
			theirs[part]++
			waits[c.Waiter]++
		}
	}
	most := 1
	for rank := range waiters.All() {
		most = max(most, waits[rank])
	}
	found := Imbalance{Holders: holders, Waiters: facts.Filter(waiters, func(rank int) bool { return 5*waits[rank] >= most }), Steady: true}
	found.Charges = slices.DeleteFunc(slices.Clone(p.Charges), func(c facts.Charge) bool {
		return !holders.Contains(int(c.Holder)) || !found.Waiters.Contains(int(c.Waiter))
	})
	found.Share = float64(len(found.Charges)) / float64(max(p.Of(found.Waiters).Total(), 1))
	for part := range parts {
		found.Steady = found.Steady && 2*theirs[part] > all[part] && 4*parts*all[part] >= len(p.Charges)
	}
	return found
}

// OnlyMessages reports whether the ranks are nearly always in the library's calls, and not for one of them that is busy.
func OnlyMessages(p *facts.Profile) bool {
	const mostBusy, mostOfOne = 0.1, 0.25
	all := p.Of(p.Sampled)
	return all.Total() >= leastRounds*p.Sampled.Len() && p.Sampled.Len() > 1 && all.Busy() <= mostBusy &&
		facts.Filter(p.Sampled, func(rank int) bool { return p.Tallies[rank].Busy() > mostOfOne }).IsZero()
}

// InSlowIO returns the ranks that spend much of their time on files.
func InSlowIO(p *facts.Profile) snapshot.RankSet {
	const least = 0.2
	return facts.Filter(p.Sampled, func(rank int) bool {
		t := p.Tallies[rank]
		return t.Share(snapshot.InIO)-facts.Margin(t.Share(snapshot.InIO), t.Total()) >= least
	})
}
