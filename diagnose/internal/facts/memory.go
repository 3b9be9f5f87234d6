package facts

import (
	"slices"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// MemoryOutliers returns the ranks whose resident memory is far above the median, the most that one has, and that median.
func MemoryOutliers(job *snapshot.Job) (ranks snapshot.RankSet, most, median uint64) {
	const factor, margin = 4, 256 << 20
	table := classes.TableOf(job)
	resident, entries := make([]uint64, job.Len()), table.Reader()
	for rank := range resident {
		if samples := entries.BorrowMemory(rank); len(samples) > 0 && table.Class(rank).State != snapshot.StateExited {
			resident[rank] = samples[len(samples)-1].RSS
		}
	}
	sorted := slices.DeleteFunc(slices.Sorted(slices.Values(resident)), func(bytes uint64) bool { return bytes == 0 })
	if len(sorted) == 0 {
		return ranks, 0, 0
	}
	most, median = sorted[len(sorted)-1], sorted[(len(sorted)-1)/2]
	return Filter(snapshot.RankRange(0, job.Len()), func(rank int) bool { return resident[rank] >= max(factor*median, median+margin) }), most, median
}
