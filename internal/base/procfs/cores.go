package procfs

import (
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/snapshot"
)

// Cores returns those that a thread may run on; none if it has gone.
func Cores(thread int) snapshot.RankSet {
	var mask unix.CPUSet
	var cores []int
	_ = unix.SchedGetaffinity(thread, &mask) // the mask stays empty
	for core, count := 0, mask.Count(); len(cores) < count; core++ {
		if mask.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return snapshot.NewRankSet(cores...)
}

// Quota is a cgroup's limit on processor time.
type Quota struct {
	// Folder is empty if there is none.
	Folder     string
	Millicores int
}

// Quota takes the lowest on the way up from the process's cgroup.
func (membership Membership) Quota() (lowest Quota) {
	dir, version := membership.folder("cpu")
	for ; strings.HasPrefix(dir, cgroupMount); dir = filepath.Dir(dir) {
		var text []byte
		for _, name := range [][]string{{"cpu.cfs_quota_us", "cpu.cfs_period_us"}, {"cpu.max"}}[version] {
			data, _ := Read(filepath.Join(dir, name), 64) // not every cgroup has the controller
			text = append(text, data...)
		}
		if words := strings.Fields(string(text)); len(words) == 2 {
			quota, _ := strconv.Atoi(words[0])
			period, _ := strconv.Atoi(words[1])
			if share := 1000 * quota / max(period, 1); share > 0 && (lowest.Folder == "" || share < lowest.Millicores) {
				lowest = Quota{dir, share}
			}
		}
	}
	return lowest
}

// Periods counts those of the quota so far, and those in which it was used up.
func (q Quota) Periods() (all, throttled uint64) {
	stat := ReadFields(filepath.Join(q.Folder, "cpu.stat"))
	return stat.Number("nr_periods"), stat.Number("nr_throttled")
}
