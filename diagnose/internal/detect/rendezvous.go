package detect

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/snapshot"
)

// Apart is ranks that wait in start-up, and whose own arguments or sockets show why they do not meet.
type Apart struct {
	detail
	About RendezvousMatter
	// Parties are in the order of their lowest ranks.
	Parties []Party
}

// RendezvousMatter is what keeps them apart.
type RendezvousMatter int

// The matters.
const (
	OtherPort RendezvousMatter = iota
	OtherSize
	SameRank
	// Unconnected is ranks that have no connection to the port which all agree on.
	Unconnected
)

// Party is ranks with the same rendezvous. Its Rank is -1 if each gave its own number.
type Party struct {
	snapshot.Rendezvous
	Ranks snapshot.RankSet
}

func rendezvous(j *facts.Job, _ facts.Trouble) []Hypothesis {
	parties := partiesOf(j)
	if len(parties) == 0 {
		return nil
	}
	ranksWhere := func(holds func(Party) bool) (ranks snapshot.RankSet) {
		for _, p := range parties {
			if holds(p) {
				ranks = ranks.Union(p.Ranks)
			}
		}
		return ranks
	}
	// The rank that listens says where the meeting is, and how many it waits for.
	at := slices.IndexFunc(parties, func(p Party) bool { return p.State == snapshot.RendezvousListening })
	if at < 0 { // it may have gone on
		at = slices.IndexFunc(parties, func(p Party) bool { return p.Size == j.Len() })
	}
	host := parties[max(0, at)]
	// The ranks of one job may make several worlds, each with a port of its own.
	oneMeeting := ranksWhere(func(p Party) bool { return p.Port > 0 && p.Port != host.Port }).IsZero()
	inVain := func(p Party) bool {
		return p.State == snapshot.RendezvousCalling && !slices.ContainsFunc(parties, func(q Party) bool { return q.State == snapshot.RendezvousListening && q.Port == p.Port })
	}
	for about, isOdd := range []func(Party) bool{
		OtherPort: func(p Party) bool { return inVain(p) && host.Port > 0 && p.Port != host.Port },
		OtherSize: func(p Party) bool { return oneMeeting && p.Size != host.Size },
		SameRank: func(p Party) bool {
			return oneMeeting && p.Rank >= 0 && (p.Ranks.Len() > 1 || ranksWhere(func(q Party) bool { return q.Rank < 0 }).Contains(p.Rank))
		},
		// Until a late rank has come, there may rightly be nobody to answer.
		Unconnected: func(p Party) bool {
			return p.State == snapshot.RendezvousCalling && (j.StartUp.On.IsZero() || host.State == snapshot.RendezvousListening) && j.LookedTwice()
		},
	} {
		if odd := ranksWhere(isOdd); !odd.IsZero() {
			return one(snapshot.StuckInInit, odd, Arguments, Apart{About: RendezvousMatter(about), Parties: parties})
		}
	}
	return nil
}

func partiesOf(j *facts.Job) (parties []Party) {
	ranks := map[snapshot.Rendezvous][]int{}
	for rank := range j.Where((*proof.Class).Starting).All() {
		given := j.Rank(rank).Waits[0].Call.Rendezvous
		if given == nil {
			continue
		}
		key := *given
		if key.Rank == rank {
			key.Rank = -1
		}
		if ranks[key] = append(ranks[key], rank); len(ranks[key]) == 1 {
			parties = append(parties, Party{Rendezvous: key})
		}
	}
	for i := range parties {
		parties[i].Ranks = snapshot.NewRankSet(ranks[parties[i].Rendezvous]...)
	}
	return parties
}
