package trace

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// Roll is the outcome of one job's roll call, which c/roll.c explains.
type Roll struct {
	// Size is the number of the job's ranks.
	Size int
	// Complete is set if all answered in time, and so ran the checks.
	Complete bool
	// Absent are the ranks that never answered.
	Absent snapshot.RankSet
}

// ReadRolls returns the roll calls that were held in a folder, and the path of a layer
// on the profiling interface that kept some rank from answering, if there was one.
func ReadRolls(folder string) (rolls []Roll, layer string) {
	jobs, _ := os.ReadDir(folder) // what cannot be read did not take place
	for _, job := range jobs {
		if path, err := os.Readlink(filepath.Join(folder, job.Name(), "layer")); err == nil {
			layer = path
		}
		entries, _ := os.ReadDir(filepath.Join(folder, job.Name()))
		for _, entry := range entries {
			number, _, _ := strings.Cut(entry.Name(), ".")
			if size, err := strconv.Atoi(number); err == nil && size <= snapshot.MaxRanks {
				rolls = append(rolls, readRoll(filepath.Join(folder, job.Name(), entry.Name()), size))
			}
		}
	}
	return rolls, layer
}

func readRoll(folder string, size int) Roll {
	if outcome, _ := os.Readlink(filepath.Join(folder, "outcome")); outcome == "all" {
		return Roll{Size: size, Complete: true}
	}
	var absent []int
	for rank := range size {
		if _, err := os.Lstat(filepath.Join(folder, strconv.Itoa(rank))); err != nil {
			absent = append(absent, rank)
		}
	}
	return Roll{Size: size, Absent: snapshot.NewRankSet(absent...)}
}
