package capture

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// maxSamples bounds a rank's memory history.
const maxSamples = 96

// history is a rank's memory use over time.
type history struct {
	pid     int
	cgroup  *cgroup
	samples []snapshot.MemorySample
}

// cgroup is the memory limit that binds a process.
type cgroup struct {
	limit  uint64
	events string // the file that counts OOM kills
}

// sample records the process's memory use now. For a process that has given
// up its memory it updates the count of OOM kills, which may say why.
func (h *history) sample() {
	if h.cgroup == nil {
		h.cgroup = findCgroup("/sys/fs/cgroup", procfs.ReadFields(procfs.Path(h.pid, "cgroup")))
	}
	status := procfs.ReadFields(procfs.Path(h.pid, "status"))
	s := snapshot.MemorySample{Time: time.Now().UTC().Truncate(time.Millisecond), Limit: h.cgroup.limit,
		RSS: status.Number("VmRSS:") << 10, Peak: status.Number("VmPeak:") << 10,
		Size: status.Number("VmSize:") << 10, Data: status.Number("VmData:") << 10}
	if h.cgroup.events != "" {
		s.OOMKills = procfs.ReadFields(h.cgroup.events).Number("oom_kill")
	}
	if n := len(h.samples); s.Size == 0 {
		if n > 0 {
			h.samples[n-1].OOMKills = max(s.OOMKills, h.samples[n-1].OOMKills)
		}
		return
	}
	h.samples = thin(append(h.samples, s))
}

// thin keeps a history within its bound. The latest samples all stay; of the
// others, the one that leaves the smallest gap goes.
func thin(samples []snapshot.MemorySample) []snapshot.MemorySample {
	const recent = 16
	if len(samples) <= maxSamples {
		return samples
	}
	gap := func(i int) time.Duration { return samples[i+1].Time.Sub(samples[i-1].Time) }
	drop := 1
	for i := 2; i < len(samples)-recent; i++ {
		if gap(i) < gap(drop) {
			drop = i
		}
	}
	return slices.Delete(samples, drop, drop+1)
}

// findCgroup takes the lowest limit on the way up from a process's cgroup.
func findCgroup(mount string, membership procfs.Fields) *cgroup {
	var dir, limitFile, eventsFile string
	for line := range strings.Lines(string(membership)) {
		switch parts := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case len(parts) < 3:
		case slices.Contains(strings.Split(parts[1], ","), "memory"):
			dir, limitFile, eventsFile = filepath.Join(mount, "memory", parts[2]), "memory.limit_in_bytes", "memory.oom_control"
		case parts[1] == "" && dir == "":
			dir, limitFile, eventsFile = filepath.Join(mount, parts[2]), "memory.max", "memory.events"
		}
	}
	const unlimited = 1 << 62
	c := &cgroup{}
	for ; strings.HasPrefix(dir, mount); dir = filepath.Dir(dir) {
		text, err := procfs.Read(filepath.Join(dir, limitFile), 32)
		if err != nil {
			continue
		}
		if c.events == "" {
			c.events = filepath.Join(dir, eventsFile)
		}
		if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil && limit < unlimited && (c.limit == 0 || limit < c.limit) {
			c.limit = limit
		}
	}
	return c
}
