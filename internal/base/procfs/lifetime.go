package procfs

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/snapshot"
)

// Lifetime tells a process from a later one with the same id.
type Lifetime struct {
	PID     int
	Started uint64
}

// LifetimeOf returns that of the process which has an id now. If none has, it is of one that has gone.
func LifetimeOf(pid int) Lifetime {
	stat, _ := ReadStat(Path(pid, "stat"))
	return Lifetime{pid, stat.Started}
}

// Stat returns the process's stat file, and whether the id is still its own.
func (l Lifetime) Stat() (Stat, bool) {
	stat, err := ReadStat(Path(l.PID, "stat"))
	return stat, err == nil && stat.Started == l.Started
}

// Alive reports whether any thread of the process is left.
func (l Lifetime) Alive() bool {
	stat, same := l.Stat()
	return same && (stat.State() != snapshot.StateExited || stat.Threads > 1)
}

// Signal sends the process a signal, and never one that has taken over its id.
func (l Lifetime) Signal(sig syscall.Signal) error {
	// From here on, process holds a pidfd for whichever has the id.
	process, err := os.FindProcess(l.PID)
	if err != nil {
		return err
	}
	defer process.Release() //nolint:errcheck // it only closes the pidfd
	if !l.Alive() {
		return os.ErrProcessDone
	}
	return process.Signal(sig)
}

// tick is the unit of a process's start.
const tick = 10 * time.Millisecond

func sinceBoot() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // this clock always exists
	return time.Duration(now.Nano())
}

// Now is the Started of a process that starts at this moment.
func Now() uint64 { return uint64(sinceBoot() / tick) }

// Age returns how long ago a process was started.
func Age(stat Stat) time.Duration { return sinceBoot() - time.Duration(stat.Started)*tick }
