package procfs

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// Controller is a part of cgroups that limits something.
type Controller struct {
	name string
	// The files of version 1 and of version 2.
	limit, events [2]string
	// event counts the times that the kernel has enforced the limit.
	event string
}

// The controllers.
var (
	MemoryController = Controller{"memory", [2]string{"memory.limit_in_bytes", "memory.max"}, [2]string{"memory.oom_control", "memory.events"}, "oom_kill"}
	TaskController   = Controller{"pids", [2]string{"pids.max", "pids.max"}, [2]string{"pids.events", "pids.events"}, "max"}
)

// Cgroup is the limit of one controller that binds a process.
type Cgroup struct {
	// Limit is 0 if there is none.
	Limit uint64
	// dir has that limit.
	dir           string
	events, event string
}

// Membership lists the cgroups that a process is in.
type Membership string

// ReadMembership reads a process's list.
func ReadMembership(pid int) Membership { return Membership(ReadFields(Path(pid, "cgroup"))) }

const cgroupMount = "/sys/fs/cgroup"

// folder returns that of the process's cgroup for a controller, and 0 for version 1 or 1 for version 2.
func (membership Membership) folder(controller string) (dir string, version int) {
	for line := range strings.Lines(string(membership)) {
		switch parts := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case len(parts) < 3:
		case slices.Contains(strings.Split(parts[1], ","), controller):
			dir, version = filepath.Join(cgroupMount, controller, parts[2]), 0
		case parts[1] == "" && dir == "":
			dir, version = filepath.Join(cgroupMount, parts[2]), 1
		}
	}
	return dir, version
}

// Cgroup takes the lowest limit on the way up from the process's cgroup.
func (membership Membership) Cgroup(c Controller) Cgroup {
	dir, version := membership.folder(c.name)
	const unlimited = 1 << 62
	found := Cgroup{event: c.event}
	for ; strings.HasPrefix(dir, cgroupMount); dir = filepath.Dir(dir) {
		file := filepath.Join(dir, c.limit[version])
		if _, exists := StatCached(file); !exists {
			continue
		}
		found.events = cmp.Or(found.events, filepath.Join(dir, c.events[version]))
		if limit := ReadNumber(file); limit > 0 && limit < unlimited && (found.Limit == 0 || limit < found.Limit) {
			found.Limit, found.dir = limit, dir
		}
	}
	return found
}

// Refusals counts the processes that the kernel has killed for lack of memory, or the tasks that it has not started.
func (c Cgroup) Refusals() uint64 {
	if c.events == "" {
		return 0
	}
	return ReadFields(c.events).Number(c.event)
}

// Tasks returns the number of threads under a limit of TaskController.
func (c Cgroup) Tasks() uint64 { return ReadNumber(filepath.Join(c.dir, "pids.current")) }

// Memory returns the bytes under a limit of MemoryController, less the cached files, which give way.
func (c Cgroup) Memory() uint64 {
	stat := ReadFields(filepath.Join(c.dir, "memory.stat"))
	return cmp.Or(stat.Number("total_rss")+stat.Number("total_shmem"), stat.Number("anon")+stat.Number("shmem"))
}
