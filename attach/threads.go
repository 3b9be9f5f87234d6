package attach

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// longestWake is the most that a thread runs between sleeps, on average, if it sleeps often.
	longestWake = time.Millisecond
	// sleepTimeout is how long such threads of one process have to fall asleep again.
	sleepTimeout = 25 * time.Millisecond
)

// survey is what /proc says of a thread without stopping it.
type survey struct {
	Thread
	// leaveAsleep is set when a stop would interrupt its system call, or would wait for its
	// I/O to end. The thread is then read where it sleeps.
	leaveAsleep bool
}

// surveyThreads lists the live threads, the main one first.
func surveyThreads(pid int) ([]survey, error) {
	tids, err := procfs.IDs(procfs.Path(pid, "task"))
	if err != nil {
		return nil, err
	}
	if i := slices.Index(tids, pid); i > 0 { // ids wrap around
		tids[0], tids[i] = tids[i], tids[0]
	}
	threads, sleepDeadline := make([]survey, 0, len(tids)), time.Now().Add(sleepTimeout)
	for _, tid := range tids {
		stat, err := procfs.ReadStat(procfs.ThreadPath(pid, tid, "stat"))
		if err != nil || stat.State() == snapshot.StateExited {
			continue
		}
		turns := readTurns(pid, tid, stat)
		t := survey{Thread: Thread{ID: tid, Name: stat.Name, State: stat.State(), CPU: turns.Ran, Turns: turns.Count}}
		if t.State != snapshot.StateRunning {
			t.readSleep(pid)
		}
		// The main thread sleeps often as MPI starts, and then spins.
		awake := t.State == snapshot.StateRunning || (t.State == snapshot.StateSleeping && t.Syscall == "")
		if awake && tid != pid {
			if t.Sleeps = readSleeps(pid, t.ID); t.sleepsOften(t.Sleeps) {
				t.awaitSleep(pid, sleepDeadline)
			}
		}
		threads = append(threads, t)
	}
	return threads, nil
}

// liveThreads returns the kernel's count of a process's threads. A listing of
// /proc/PID/task can miss one that starts while it is read; the count cannot.
func liveThreads(pid int) int {
	stat, _ := procfs.ReadStat(procfs.Path(pid, "stat")) // a process that is gone has none
	if stat.State() == snapshot.StateExited {
		return stat.Threads - 1 // the main thread is counted until the last one ends
	}
	return stat.Threads
}

// readTurns takes the processor time from stat, in whole ticks, where the kernel keeps no schedstat.
func readTurns(pid, tid int, stat procfs.Stat) procfs.Turns {
	turns := procfs.ReadTurns(pid, tid)
	if turns.Ran == 0 {
		turns.Ran = time.Duration(stat.Ticks) * 10 * time.Millisecond
	}
	return turns
}

// sleepsOften reports whether a thread that has slept so many times usually goes back to sleep at once.
func (t *survey) sleepsOften(sleeps uint64) bool {
	return t.CPU < time.Duration(sleeps)*longestWake
}

// awaitSleep waits for such a thread to go back to sleep. A stop could otherwise reach
// it just as it enters a call like epoll_wait, which would then fail.
func (t *survey) awaitSleep(pid int, deadline time.Time) {
	for ; time.Now().Before(deadline); nap(20 * time.Microsecond) {
		if now := t.asleep(pid); now.Syscall != "" {
			*t = now
			return
		}
	}
}

// asleep returns the thread as it sleeps now, with no Syscall if it does not.
func (t *survey) asleep(pid int) survey {
	now := survey{Thread: Thread{ID: t.ID, Name: t.Name, CPU: t.CPU, State: snapshot.StateSleeping}}
	now.readSleep(pid)
	return now
}

// stoppable reports whether the thread can be stopped without its noticing. It asks the kernel again, as
// the thread may have gone to sleep since the survey.
func (t *survey) stoppable(pid int) bool {
	if t.leaveAsleep || t.State == snapshot.StateStopped {
		return !t.leaveAsleep
	}
	if now := t.asleep(pid); now.leaveAsleep && now.Syscall != "" {
		*t = now
	}
	return !t.leaveAsleep
}

// readSleep takes the system call, stack pointer and PC of a thread that is
// off the processor.
func (t *survey) readSleep(pid int) {
	data, _ := procfs.Read(procfs.ThreadPath(pid, t.ID, "syscall"), 256)
	t.parseSleep(data)
}

func (t *survey) parseSleep(data []byte) {
	fields := strings.Fields(string(data))
	if len(fields) < 3 {
		return // it has woken up
	}
	number, _ := strconv.Atoi(fields[0])
	sp, _ := strconv.ParseUint(fields[len(fields)-2], 0, 64)
	pc, _ := strconv.ParseUint(fields[len(fields)-1], 0, 64)
	call := ptrace.SyscallByNumber(number)
	t.Syscall = call.Name
	for i, field := range fields[1:min(len(fields)-2, 1+len(t.arguments))] {
		t.arguments[i], _ = strconv.ParseUint(field, 0, 64)
	}
	if number == unix.SYS_FUTEX && len(fields) > len(t.arguments) {
		t.futex = untimedFutex(t.arguments, sp)
	}
	t.regs.set(regSP, sp)
	t.regs.set(regPC, pc)
	t.leaveAsleep = t.State == snapshot.StateIO || (t.State == snapshot.StateSleeping && call.OnStop != ptrace.Resumes)
}
