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
	parent, limitFile := memoryCgroup(t)
	dir, err := os.MkdirTemp(parent, "pdbg-test-")
	if err == nil {
		t.Cleanup(func() { _ = os.Remove(dir) })
		Must(t, os.Chmod(dir, 0o755))
		err = os.WriteFile(filepath.Join(dir, limitFile), []byte(strconv.Itoa(bytes)), 0o644)
	}
	Need(t, err == nil, fmt.Sprintf("a memory cgroup of its own (%v)", err))
	Must(t, os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0o644))
}

// memoryCgroup returns where to make a cgroup. In version 1 that is below the test's own, whose
// limit then still holds. Version 2 allows no limits below a cgroup that has processes.
func memoryCgroup(t testing.TB) (parent, limitFile string) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	Must(t, err)
	for line := range strings.Lines(string(membership)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), "memory") {
			return filepath.Join("/sys/fs/cgroup/memory", fields[2]), "memory.limit_in_bytes"
		}
	}
	return "/sys/fs/cgroup", "memory.max"
}
