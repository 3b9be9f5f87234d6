package procfs

import (
	"strconv"
	"strings"
)

// Resource is the start of a line in a process's limits file.
type Resource string

// The resources that pdbg asks for.
const (
	CPUTime      Resource = "Max cpu time"
	FileSize     Resource = "Max file size"
	DataSize     Resource = "Max data size"
	StackSize    Resource = "Max stack size"
	Processes    Resource = "Max processes"
	OpenFileIDs  Resource = "Max open files"
	LockedMemory Resource = "Max locked memory"
	AddressSpace Resource = "Max address space"
)

// Limits are those that `ulimit` sets.
type Limits struct{ fields Fields }

// ReadLimits reads a process's limits.
func ReadLimits(pid int) Limits { return Limits{ReadFields(Path(pid, "limits"))} }

// Of returns a soft limit, or 0 if there is none.
func (l Limits) Of(r Resource) uint64 { return l.fields.Number(string(r)) }

// ReadNumber returns the number that a file holds, or 0.
func ReadNumber(path string) uint64 {
	text, _ := Read(path, 32)
	n, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	return n
}

// AllTasks returns the number of threads on the machine.
func AllTasks() uint64 {
	text, _ := Read("/proc/loadavg", 64)
	_, rest, _ := strings.Cut(string(text), "/")
	count, _, _ := strings.Cut(rest, " ")
	n, _ := strconv.ParseUint(count, 10, 64)
	return n
}

var usersThreads census[uint64]

// TasksOfUser returns the number of threads whose real user that is.
func TasksOfUser(uid uint64) uint64 {
	return uint64(len(usersThreads.get(uid, func(pid int) (each []uint64) {
		status := ReadFields(Path(pid, "status"))
		for range status.Number("Threads:") {
			each = append(each, status.Number("Uid:"))
		}
		return each
	})))
}

// HasCapability reports whether a process, given its status file, has one of the capabilities.
func HasCapability(status Fields, capabilities ...int) bool {
	mask, _ := strconv.ParseUint(strings.Join(status.Words("CapEff:"), ""), 16, 64)
	for _, c := range capabilities {
		if mask&(1<<c) != 0 {
			return true
		}
	}
	return false
}
