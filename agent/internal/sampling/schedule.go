package sampling

import (
	"math"
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// budget is the share of the time that the rounds may cost a job. Go's run-time adds about half as much.
	budget = 0.013
	// A profile shorter than usualPeriod may cost as much in all, up to mostHaste times the budget.
	usualPeriod, mostHaste = 10 * time.Second, 2
	// leastRate is the number of rounds in a second that are taken whatever they cost.
	leastRate = 3
)

// Request asks for one stretch of a profile. Nodes that get the same one sample at the same instants.
type Request struct {
	// Seed is the same for all stretches of a profile.
	Seed uint64
	// The stretch has so many Ticks, from the one numbered First. With none, the profile is over.
	First, Ticks int
	// Start is when it starts by the front end's clock, and Lead how long before that it was asked for.
	Start time.Time
	Lead  time.Duration
	// MostRounds bounds the rounds in a second.
	MostRounds float64
	// Period is that of the whole profile.
	Period time.Duration
}

// Pace decides which ticks a node can afford.
type Pace struct {
	// Cost is that of a round of late.
	Cost   time.Duration
	rounds int
}

// Add takes the cost of a round into account. The first ones, which read the debug information, are soon forgotten.
func (p *Pace) Add(cost time.Duration) {
	const memory = 6
	p.rounds++
	p.Cost += (cost - p.Cost) / time.Duration(min((p.rounds+1)/2, memory))
}

// Takes reports whether to sample in a tick. The ticks are spread evenly, and a slower
// node takes some of those that a faster one does.
func (p *Pace) Takes(r Request, tick int) bool {
	haste := min(max(float64(usualPeriod)/float64(max(r.Period, 1)), 1), mostHaste)
	share := max(haste*budget*float64(snapshot.Tick)/float64(max(p.Cost, 1)), leastRate*snapshot.Tick.Seconds())
	_, place := math.Modf(float64(tick) * math.Phi)
	return place < min(share, r.MostRounds*snapshot.Tick.Seconds())
}

// Began returns the start of the stretch. A node whose clock is wrong goes by when the request has come.
func (r Request) Began() time.Time {
	wait := time.Until(r.Start)
	if wait < -snapshot.Tick || wait > r.Lead {
		wait = r.Lead
	}
	return time.Now().Add(wait)
}

// Instant returns when a tick's sample is due, after the start of the stretch. That is at random
// within the tick, so that the samples cannot fall into step with the program.
func (r Request) Instant(tick int) time.Duration {
	within := rand.New(rand.NewPCG(r.Seed, uint64(tick))).Int64N(int64(snapshot.Tick))
	return time.Duration(tick-r.First)*snapshot.Tick + time.Duration(within)
}

// SleepUntil is exact, where Go's timers round to a millisecond.
func SleepUntil(when time.Time) {
	for time.Until(when) > 0 {
		attach.Nap(time.Until(when))
	}
}

// processorTime is what this process has had.
func processorTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t) // it cannot fail
	return time.Duration(t.Nano())
}
