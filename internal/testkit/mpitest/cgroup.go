package mpitest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// LimitMemory puts a process in a cgroup of its own, whose limit the kernel may kill it for.
func LimitMemory(t testing.TB, pid, bytes int) {
	t.Helper()
	NeedRoot(t)
	policy, _ := os.ReadFile("/proc/sys/vm/panic_on_oom")
	Need(t, strings.TrimSpace(string(policy)) != "2", "a vm.panic_on_oom below 2, at which a full cgroup stops the machine")
	limit(t, "memory", [2]string{"memory.limit_in_bytes", "memory.max"}, bytes, pid)
}

// LimitProcessor moves some of a job's processes into a new cgroup with a quota.
func LimitProcessor(t testing.TB, job *Job, millicores int, pids []int) {
	t.Helper()
	NeedRoot(t)
	const microsForEach = 100 // of the usual period
	limit(t, "cpu", [2]string{"cpu.cfs_quota_us", "cpu.max"}, millicores*microsForEach, pids...)
	t.Cleanup(job.Kill) // before the cgroup is removed
}

// limit takes the name of the limit's file in version 1 and in version 2.
func limit(t testing.TB, controller string, files [2]string, value int, pids ...int) {
	parent, limitFile := cgroupFor(t, controller, files)
	dir, err := os.MkdirTemp(parent, "pdbg-test-")
	if err == nil {
		t.Cleanup(func() { _ = os.Remove(dir) })
		Must(t, os.Chmod(dir, 0o755))
		err = os.WriteFile(filepath.Join(dir, limitFile), []byte(strconv.Itoa(value)), 0o644)
	}
	Need(t, err == nil, fmt.Sprintf("a %s cgroup of its own (%v)", controller, err))
	for _, pid := range pids {
		Must(t, os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0o644))
	}
}

// cgroupFor returns where to make a cgroup. In version 1 that is below the test's own, whose
// limit then still holds. Version 2 allows no limits below a cgroup that has processes.
func cgroupFor(t testing.TB, controller string, files [2]string) (parent, limitFile string) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	Must(t, err)
	for line := range strings.Lines(string(membership)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), controller) {
			return filepath.Join("/sys/fs/cgroup", controller, fields[2]), files[0]
		}
	}
	return "/sys/fs/cgroup", files[1]
}
