package snapshot

import (
	"slices"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/seed"
)

// TestRankSetAgainstBits compares each operation with the same on bit masks.
func TestRankSetAgainstBits(t *testing.T) {
	members := func(bits uint32) []int {
		ranks := []int{}
		for r := range 32 {
			if bits>>r&1 != 0 {
				ranks = append(ranks, r)
			}
		}
		return ranks
	}
	random := seed.Rand()
	set := func(bits uint32) RankSet {
		ranks := slices.Repeat(members(bits), 2)
		random.Shuffle(len(ranks), func(i, j int) { ranks[i], ranks[j] = ranks[j], ranks[i] })
		return NewRankSet(ranks...)
	}
	for range 2000 {
		x, y := random.Uint32()|random.Uint32(), random.Uint32()&random.Uint32()>>random.IntN(33)
		a, b := set(x), set(y)
		parsed, err := ParseRankSet(b.String())
		for _, c := range []struct {
			got  RankSet
			want uint32
		}{{a.Union(b), x | y}, {a.Minus(b), x &^ y}, {b.Minus(a), y &^ x}, {a.Intersect(b), x & y}, {parsed, y}} {
			if want := members(c.want); err != nil || !slices.Equal(c.got.Slice(), want) || !c.got.Equal(set(c.want)) || c.got.Len() != len(want) {
				t.Fatalf("with %v and %v: got %v, want %v (%v)", a, b, c.got, want, err)
			}
		}
		if r := random.IntN(32); a.Contains(r) != (x>>r&1 != 0) {
			t.Fatalf("%v.Contains(%d) is wrong", a, r)
		}
	}
}

func TestBadRankSets(t *testing.T) {
	for _, text := range []string{"a", "3-1", "-1", "1,,2", "1-", "0-99999999999"} {
		if set, err := ParseRankSet(text); err == nil {
			t.Errorf("%q was read as %v", text, set)
		}
	}
}
