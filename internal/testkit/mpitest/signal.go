package mpitest

import (
	"fmt"
	"os"
	"syscall"

	"github.com/pdbg/pdbg/internal/base/procfs"
)

// Signal sends a signal to a process of the job, or to a descendant of the test, such as a
// rank's tracer. Any other id fails the test: a look-up that found nothing gives 0, which to
// kill(2) means `go test`, `make` and the rest of their process group.
func (j *Job) Signal(pid int, signal syscall.Signal) {
	j.t.Helper()
	Must(j.t, j.signal(pid, signal))
}

func (j *Job) signal(pid int, signal syscall.Signal) error {
	if pid <= 0 || (!j.has(pid) && !isDescendant(pid)) {
		return fmt.Errorf("refusing to send %q to process %d, which this test did not start", signal, pid)
	}
	return syscall.Kill(pid, signal)
}

func isDescendant(pid int) bool {
	for pid > 1 {
		stat, err := procfs.ReadStat(procfs.Path(pid, "stat"))
		if err != nil {
			return false
		}
		if stat.Parent == os.Getpid() {
			return true
		}
		pid = stat.Parent
	}
	return false
}
