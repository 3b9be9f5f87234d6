package attach

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pdbg/pdbg/internal/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// survey is what /proc says of a thread without stopping it.
type survey struct {
	Thread
	// undisturbed is set when a stop would show, or would not come: the
	// thread is then read where it sleeps.
	undisturbed bool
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
	threads := make([]survey, 0, len(tids))
	for _, tid := range tids {
		stat, err := procfs.ReadStat(procfs.ThreadPath(pid, tid, "stat"))
		if err != nil || stat.State() == snapshot.StateExited {
			continue
		}
		t := survey{Thread: Thread{ID: tid, Name: stat.Name, State: stat.State(), CPU: cpuTime(pid, tid, stat)}}
		if t.State != snapshot.StateRunning {
			t.readSleep(pid)
		}
		threads = append(threads, t)
	}
	return threads, nil
}

func cpuTime(pid, tid int, stat procfs.Stat) time.Duration {
	data, _ := procfs.Read(procfs.ThreadPath(pid, tid, "schedstat"), 128)
	first, _, _ := strings.Cut(string(data), " ")
	if nanos, _ := strconv.ParseInt(first, 10, 64); nanos > 0 {
		return time.Duration(nanos)
	}
	return time.Duration(stat.Ticks) * 10 * time.Millisecond
}

// stoppable reports whether a stop would not show. It asks the kernel again, as
// the thread may have gone to sleep since the survey.
func (t *survey) stoppable(pid int) bool {
	if t.undisturbed || t.State == snapshot.StateStopped {
		return !t.undisturbed
	}
	now := survey{Thread: Thread{ID: t.ID, State: snapshot.StateSleeping}}
	if now.readSleep(pid); now.undisturbed && now.Syscall != "" {
		t.State, t.Syscall, t.regs, t.undisturbed = now.State, now.Syscall, now.regs, true
	}
	return !t.undisturbed
}

// readSleep takes the system call, stack pointer and PC of a thread that is
// off the processor.
func (t *survey) readSleep(pid int) {
	data, _ := procfs.Read(procfs.ThreadPath(pid, t.ID, "syscall"), 256)
	fields := strings.Fields(string(data))
	if len(fields) < 3 {
		return // it has woken up
	}
	number, _ := strconv.Atoi(fields[0])
	sp, _ := strconv.ParseUint(fields[len(fields)-2], 0, 64)
	pc, _ := strconv.ParseUint(fields[len(fields)-1], 0, 64)
	call := syscallByNumber(number)
	t.Syscall = call.name
	t.regs.set(regSP, sp)
	t.regs.set(regPC, pc)
	t.undisturbed = t.State == snapshot.StateIO || (t.State == snapshot.StateSleeping && call.onStop != resumes)
}
