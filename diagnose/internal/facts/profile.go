package facts

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// Profile is a job's samples, with each wait followed to its end.
type Profile struct {
	*snapshot.Profile
	// Sampled are the ranks that have samples, and Tallies is by rank.
	Sampled snapshot.RankSet
	Tallies []Tally
	Charges []Charge
}

// Charge is one sample in which a rank has waited, directly or through others, for one that did not.
type Charge struct {
	Waiter, Holder, Tick int32
	// Doing is the index of the holder's sample.
	Doing int32
}

// NewProfile follows the waits of a job that has a profile.
func NewProfile(job *snapshot.Job) *Profile {
	p := &Profile{Profile: job.Profile, Tallies: make([]Tally, job.Size)}
	rounds := map[int][]snapshot.Taken{}
	for t := range p.All() {
		p.Tallies[t.Rank][indexOf(t.Activity)]++
		rounds[t.Tick] = append(rounds[t.Tick], t)
	}
	p.Sampled = Filter(snapshot.RankRange(0, job.Size), func(rank int) bool { return p.Tallies[rank].Total() > 0 })
	// Samples that wait for the same ranks share a group, so that a collective costs no more than its members.
	c := chains{groupOf: make([]int, len(p.Samples)), random: rand.New(rand.NewPCG(0, 0))}
	groups := map[string]int{}
	for i, s := range p.Samples {
		key := s.On.String()
		if _, known := groups[key]; !known {
			groups[key], c.groups = len(c.groups), append(c.groups, s.On.Intersect(p.Sampled))
		}
		c.groupOf[i] = groups[key]
	}
	for _, tick := range slices.Sorted(maps.Keys(rounds)) {
		p.Charges = c.follow(rounds[tick], p.Charges)
	}
	return p
}

type chains struct {
	groups  []snapshot.RankSet
	groupOf []int
	random  *rand.Rand
}

// follow charges each wait of one instant to the nearest rank along the chain that does not wait, and to one
// drawn at random where several are as near. A wait that leads to none is for a message that is under way.
func (c *chains) follow(round []snapshot.Taken, charges []Charge) []Charge {
	waiters, awaitedIn := map[int][]int{}, map[int][]int{}
	type reached struct {
		rank   int
		holder *snapshot.Taken
	}
	var level []reached
	for i, t := range round {
		if t.Activity != snapshot.Waiting {
			level = append(level, reached{t.Rank, &round[i]})
			continue
		}
		group := c.groupOf[t.Index]
		if waiters[group] == nil {
			for rank := range c.groups[group].All() {
				awaitedIn[rank] = append(awaitedIn[rank], group)
			}
		}
		waiters[group] = append(waiters[group], t.Rank)
	}
	for len(level) > 0 {
		var order []int
		holders := map[int][]*snapshot.Taken{}
		for _, r := range level {
			for _, group := range awaitedIn[r.rank] {
				if waiters[group] != nil && holders[group] == nil {
					order = append(order, group)
				}
				holders[group] = append(holders[group], r.holder)
			}
		}
		level = nil
		for _, group := range order {
			for _, waiter := range waiters[group] {
				holder := holders[group][c.random.IntN(len(holders[group]))]
				charges = append(charges, Charge{int32(waiter), int32(holder.Rank), int32(holder.Tick), int32(holder.Index)})
				level = append(level, reached{waiter, holder})
			}
			delete(waiters, group)
		}
	}
	return charges
}
