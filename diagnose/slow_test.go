package diagnose_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

// profiled diagnoses a made-up job whose ranks compute, or else wait for those that waitsFor gives.
func profiled(t *testing.T, size int, waitsFor func(rank, tick int) []int, hindrances ...snapshot.Hindrance) *snapshot.Snapshot {
	j := synthetic.NewJob(size)
	j.Sample(500, waitsFor)
	j.Hindrances = hindrances
	for i := range j.Ranks {
		j.Ranks[i].Host = fmt.Sprint("n", i/4)
	}
	s := saved(t, diagnosed(j))
	diagnose.Replay(s)
	return s
}

func wantWarning(t *testing.T, s *snapshot.Snapshot, kind snapshot.Kind, ranks []int, text string) {
	t.Helper()
	if len(s.Warnings) == 0 || s.Warnings[0].Kind != kind || !slices.Equal(s.Warnings[0].Ranks, ranks) || !strings.Contains(s.Warnings[0].Summary+" "+s.Warnings[0].Advice, text) {
		t.Errorf("want %s of ranks %v with %q, but the warnings are %+v", kind, ranks, text, s.Warnings)
	}
}

// inRing has each rank that is not busy wait for the next.
func inRing(size int, busy func(rank, tick int) bool) func(rank, tick int) []int {
	return func(rank, tick int) []int {
		if busy(rank, tick) {
			return nil
		}
		return []int{(rank + 1) % size}
	}
}

func TestADelayIsChargedToTheEndOfItsChain(t *testing.T) {
	random := seed.Rand()
	for _, size := range []int{2, 3, 8, 40} {
		// The others' own work falls at random, so each is often what its neighbour waits for.
		slow := random.IntN(size)
		s := profiled(t, size, inRing(size, func(rank, tick int) bool { return rank == slow || (tick%4 == 0 && random.IntN(3) > 0) }))
		wantWarning(t, s, snapshot.Imbalance, []int{slow}, "It is always the same rank.")
	}
}

func TestASlowNodeIsNamed(t *testing.T) {
	all := snapshot.RankRange(0, 16).Slice()
	s := profiled(t, 16, func(rank, tick int) []int {
		if rank/4 == 2 || tick%2 == 0 {
			return nil
		}
		return all
	})
	wantWarning(t, s, snapshot.Imbalance, []int{8, 9, 10, 11}, "spend 50% of their time waiting for ranks 8-11. They are always the same ranks. They are all the ranks of node n2")
}

func TestADelayThatMoves(t *testing.T) {
	inTurn := inRing(4, func(rank, tick int) bool { return tick%4 == rank })
	wantWarning(t, profiled(t, 4, inTurn), snapshot.Imbalance, []int{0, 1, 2, 3}, "spend 75% of their time waiting for one another. It is not always")
	crowded := snapshot.Hindrance{Reason: snapshot.ReasonTooManyRanks, Ranks: snapshot.RankRange(0, 4)}
	wantWarning(t, profiled(t, 4, inTurn, crowded), snapshot.Placement, []int{0, 1, 2, 3}, "outnumber the cores")
	atFirst := inRing(4, func(rank, tick int) bool { return rank == 1 || tick > 250 })
	wantWarning(t, profiled(t, 4, atFirst), snapshot.Imbalance, []int{1}, "for a part of the time")
}

func TestSwappingIsTold(t *testing.T) {
	swapped := snapshot.Hindrance{Reason: snapshot.ReasonSwapping, Ranks: snapshot.NewRankSet(1), Bytes: 300 << 20}
	wantWarning(t, profiled(t, 2, func(_, _ int) []int { return nil }, swapped), snapshot.MemoryPressure, []int{1}, "swap")
}

func TestWhatIsNoImbalance(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for name, busy := range map[string]func(rank, tick int) bool{
		"jitter":                     func(_, _ int) bool { return random.IntN(20) > 0 },
		"transfers at the same time": func(_, tick int) bool { return tick%2 == 0 },
		"a master with no work":      func(rank, _ int) bool { return rank > 0 },
	} {
		if s := profiled(t, 32, inRing(32, busy)); len(s.Warnings) > 0 {
			t.Errorf("%s: %+v", name, s.Warnings)
		}
	}
}

// The margin holds if the truth is outside it about once in 20.
func TestTheMarginOfAShareHolds(t *testing.T) {
	const ranks = 200
	random, outside := rand.New(rand.NewPCG(2, 2)), 0
	for i := range ranks {
		truth := i % 100
		share := profiled(t, 1, inRing(1, func(_, _ int) bool { return random.IntN(100) < truth })).Jobs[0].Profile.Shares[0]
		if max(share.Computing-truth, truth-share.Computing) > share.Margin {
			outside++
		}
		if share.Margin > 5 {
			t.Errorf("500 samples have a margin of %d points", share.Margin)
		}
	}
	if outside > ranks/20 {
		t.Errorf("%d of %d shares are further from the truth", outside, ranks)
	}
}

func TestADamagedProfileIsRefused(t *testing.T) {
	for name, damage := range map[string]func(*snapshot.Profile){
		"no such sample": func(p *snapshot.Profile) { p.Series[0].Samples[3] = 99 },
		"no such rank":   func(p *snapshot.Profile) { p.Series[0].Ranks = snapshot.NewRankSet(0, 7) },
		"too few":        func(p *snapshot.Profile) { p.Series[0].Ticks = nil },
		"too late":       func(p *snapshot.Profile) { p.Millis = 10 },
	} {
		s, file := profiled(t, 2, func(_, _ int) []int { return nil }), &strings.Builder{}
		damage(s.Jobs[0].Profile)
		if err := s.Write(file); err != nil {
			t.Fatal(err)
		}
		if _, err := snapshot.Read(strings.NewReader(file.String())); err == nil || !strings.Contains(err.Error(), "its profile") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
