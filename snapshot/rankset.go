package snapshot

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// MaxRanks bounds rank numbers, far above the largest jobs.
const MaxRanks = 1 << 24

// RankSet is an immutable set of ranks, kept and saved as ranges: "0-3,7".
// The zero value is empty.
type RankSet struct {
	spans []span // sorted, neither touching nor overlapping
}

// span is the ranks from lo to hi, both included.
type span struct{ lo, hi int }

// NewRankSet returns the set of the given ranks. Numbers that no rank can have are left out.
func NewRankSet(ranks ...int) RankSet {
	const few = 32 // more than that are mostly in long runs
	spans := make([]span, 0, min(len(ranks), few))
	for _, r := range ranks {
		switch n := len(spans); {
		case r < 0, r >= MaxRanks:
		case n > 0 && spans[n-1].hi+1 == r:
			spans[n-1].hi = r
		default:
			spans = append(spans, span{r, r})
		}
	}
	return normalize(spans)
}

// RankRange returns the ranks from lo up to, but not including, end.
func RankRange(lo, end int) RankSet {
	lo = max(lo, 0)
	if end <= lo {
		return RankSet{}
	}
	return RankSet{[]span{{lo, end - 1}}}
}

// ParseRankSet reads a set written like "0-3,7".
func ParseRankSet(text string) (RankSet, error) {
	if strings.TrimSpace(text) == "" {
		return RankSet{}, nil
	}
	var spans []span
	for part := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(part, "-")
		if !isRange {
			last = first
		}
		lo, errLo := strconv.Atoi(strings.TrimSpace(first))
		hi, errHi := strconv.Atoi(strings.TrimSpace(last))
		if errLo != nil || errHi != nil || lo < 0 || hi < lo || hi >= MaxRanks {
			return RankSet{}, fmt.Errorf("%.40q is not a rank or a rising range of ranks; write a set like 0-3,7", part)
		}
		spans = append(spans, span{lo, hi})
	}
	return normalize(spans), nil
}

// normalize sorts and joins spans, which it takes over.
func normalize(spans []span) RankSet {
	if len(spans) == 0 {
		return RankSet{}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.lo, b.lo) })
	out := spans[:1]
	for _, s := range spans[1:] {
		if last := &out[len(out)-1]; s.lo <= last.hi+1 {
			last.hi = max(last.hi, s.hi)
		} else {
			out = append(out, s)
		}
	}
	return RankSet{out}
}

// IsZero reports whether the set is empty.
func (s RankSet) IsZero() bool { return len(s.spans) == 0 }

// Len returns the number of ranks.
func (s RankSet) Len() int {
	n := 0
	for _, sp := range s.spans {
		n += sp.hi - sp.lo + 1
	}
	return n
}

// Min returns the lowest rank, or -1 for the empty set.
func (s RankSet) Min() int {
	if s.IsZero() {
		return -1
	}
	return s.spans[0].lo
}

// Max returns the highest rank, or -1 for the empty set.
func (s RankSet) Max() int {
	if s.IsZero() {
		return -1
	}
	return s.spans[len(s.spans)-1].hi
}

// from returns the spans that reach rank or lie above it.
func (s RankSet) from(rank int) []span {
	return s.spans[sort.Search(len(s.spans), func(i int) bool { return s.spans[i].hi >= rank }):]
}

// Contains reports whether rank is in the set.
func (s RankSet) Contains(rank int) bool {
	rest := s.from(rank)
	return len(rest) > 0 && rest[0].lo <= rank
}

// Equal reports whether both sets hold the same ranks.
func (s RankSet) Equal(t RankSet) bool { return slices.Equal(s.spans, t.spans) }

// All yields the ranks in rising order.
func (s RankSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, sp := range s.spans {
			for r := sp.lo; r <= sp.hi; r++ {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// Slice returns the ranks in rising order; it is never nil.
func (s RankSet) Slice() []int { return slices.AppendSeq(make([]int, 0, s.Len()), s.All()) }

// Union returns the ranks that are in s or in any of the others.
func (s RankSet) Union(others ...RankSet) RankSet {
	spans := slices.Clone(s.spans)
	for _, t := range others {
		spans = append(spans, t.spans...)
	}
	return normalize(spans)
}

// Minus returns the ranks of s that are not in t.
func (s RankSet) Minus(t RankSet) RankSet {
	var out []span
	for _, sp := range s.spans {
		for _, cut := range t.from(sp.lo) {
			if cut.lo > sp.hi {
				break
			}
			if cut.lo > sp.lo {
				out = append(out, span{sp.lo, cut.lo - 1})
			}
			sp.lo = cut.hi + 1
		}
		if sp.lo <= sp.hi {
			out = append(out, sp)
		}
	}
	return RankSet{out}
}

// Intersect returns the ranks that are in both sets.
func (s RankSet) Intersect(t RankSet) RankSet { return s.Minus(s.Minus(t)) }

// String writes the set like "0-3,7".
func (s RankSet) String() string {
	var b []byte
	for i, sp := range s.spans {
		if i > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendInt(b, int64(sp.lo), 10)
		if sp.hi > sp.lo {
			b = strconv.AppendInt(append(b, '-'), int64(sp.hi), 10)
		}
	}
	return string(b)
}

// MarshalText implements encoding.TextMarshaler.
func (s RankSet) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *RankSet) UnmarshalText(text []byte) (err error) {
	*s, err = ParseRankSet(string(text))
	return err
}
