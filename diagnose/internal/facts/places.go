package facts

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Work is one thing that ranks spend time on: a function of the program, and what is done there.
type Work struct {
	Activity snapshot.Activity
	// Function is empty if the stack is unknown.
	Function, Call string
}

// Spent is some samples of one Work.
type Spent struct {
	Work
	Count int
	// Frame and File are the commonest among them.
	Frame snapshot.Frame
	File  string
}

// Sum counts samples, given by their indices, for each Work, the commonest first.
func (p *Profile) Sum(samples iter.Seq[int]) (all []Spent) {
	counts := make([]int, len(p.Samples))
	for index := range samples {
		counts[index]++
	}
	frames, files := map[Work]map[snapshot.Frame]int{}, map[Work]map[string]int{}
	for index, count := range counts {
		if count == 0 {
			continue
		}
		s := &p.Samples[index]
		frame := commlib.WorkFrame(p.Frames(s))
		work := Work{s.Activity, frame.Function, s.Call}
		i := slices.IndexFunc(all, func(other Spent) bool { return other.Work == work })
		if i < 0 {
			i, all = len(all), append(all, Spent{Work: work})
			frames[work], files[work] = map[snapshot.Frame]int{}, map[string]int{}
		}
		all[i].Count += count
		if frames[work][frame] += count; frames[work][frame] > frames[work][all[i].Frame] {
			all[i].Frame = frame
		}
		if s.File != "" {
			files[work][s.File] += count
		}
	}
	for i := range all {
		for _, file := range slices.Sorted(maps.Keys(files[all[i].Work])) {
			if count := files[all[i].Work]; count[file] > count[all[i].File] {
				all[i].File = file
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Spent) int { return cmp.Compare(b.Count, a.Count) })
	return all
}

// SpentBy is Sum for all the samples of some ranks.
func (p *Profile) SpentBy(ranks snapshot.RankSet) []Spent {
	return p.Sum(func(yield func(int) bool) {
		for t := range p.All() {
			if ranks.Contains(t.Rank) && !yield(t.Index) {
				return
			}
		}
	})
}
