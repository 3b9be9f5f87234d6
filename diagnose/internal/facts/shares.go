package facts

import (
	"math"
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// Tally counts samples, in the order of snapshot.Activities.
type Tally [len(snapshot.Activities)]int

func indexOf(a snapshot.Activity) int {
	if i := slices.Index(snapshot.Activities[:], a); i >= 0 {
		return i
	}
	return len(snapshot.Activities) - 1
}

// Total is the number of samples.
func (t Tally) Total() (n int) {
	for _, count := range t {
		n += count
	}
	return n
}

// Share is that of an activity, from 0 to 1.
func (t Tally) Share(a snapshot.Activity) float64 {
	return float64(t[indexOf(a)]) / float64(max(t.Total(), 1))
}

// Busy is the share of the time outside the library's calls.
func (t Tally) Busy() float64 { return 1 - t.Share(snapshot.Waiting) }

func (t *Tally) add(other Tally) {
	for i := range t {
		t[i] += other[i]
	}
}

// Percent rounds a share.
func Percent(share float64) int { return int(math.Round(100 * share)) }

// Margin is the most that a share of so many samples is off, 19 times in 20. That is the
// far end of Agresti and Coull's interval, which holds near 0 and 1 as well.
func Margin(share float64, samples int) float64 {
	const z = 1.96
	n := float64(samples) + z*z
	centre := (share*float64(samples) + z*z/2) / n
	return math.Abs(centre-share) + z*math.Sqrt(centre*(1-centre)/n)
}

// Of sums up the samples of some ranks.
func (p *Profile) Of(ranks snapshot.RankSet) (sum Tally) {
	for rank := range ranks.All() {
		sum.add(p.Tallies[rank])
	}
	return sum
}

// Shares groups the ranks whose shares cannot be told apart, or differ too little to matter.
func (p *Profile) Shares() (shares []snapshot.Share) {
	const trifle = 0.05
	var sums []Tally
	var members [][]int
	for rank := range p.Sampled.All() {
		t := p.Tallies[rank]
		i := slices.IndexFunc(sums, func(sum Tally) bool {
			return !slices.ContainsFunc(snapshot.Activities[:], func(a snapshot.Activity) bool {
				return math.Abs(t.Share(a)-sum.Share(a)) > max(trifle, Margin(sum.Share(a), t.Total()))
			})
		})
		if i < 0 {
			i, sums, members = len(sums), append(sums, Tally{}), append(members, nil)
		}
		sums[i].add(t)
		members[i] = append(members[i], rank)
	}
	for i, sum := range sums {
		// Ranks that move in step say no more together than each does alone.
		samples, margin := sum.Total()/len(members[i]), 0.0
		for _, a := range snapshot.Activities {
			margin = max(margin, Margin(sum.Share(a), samples))
		}
		of := func(a snapshot.Activity) int { return Percent(sum.Share(a)) }
		shares = append(shares, snapshot.Share{Ranks: snapshot.NewRankSet(members[i]...), Computing: of(snapshot.Computing), Waiting: of(snapshot.Waiting),
			IO: of(snapshot.InIO), Sleeping: of(snapshot.Sleeping), Unknown: of(snapshot.Unseen), Samples: samples, Margin: max(1, Percent(margin))})
	}
	return shares
}
