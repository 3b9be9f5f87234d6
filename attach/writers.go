package attach

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// A large write to a pipe, socket or terminal sleeps whenever the buffer is full,
// and runs in between. If the thread is stopped while it runs, the write returns
// early. /proc does not say which call a running thread is in, so a thread that
// may be writing is given time to sleep again, and is then read where it sleeps.

const (
	// A thread may be writing if it has written at least minWritten bytes, in
	// calls of largeWrite on average: no smaller write to a pipe is ever split.
	minWritten = 64 << 10
	largeWrite = 4096
	// It may also be if it has slept minSleeps times. That shows sockets and
	// unfinished writes, which the count of bytes leaves out. Starting MPI takes
	// up to 2,500 sleeps, and writing to a socket some 50,000 a second.
	minSleeps = 10000
	// Between two looks, far fewer show that.
	minNewSleeps = 100
	// A thread that runs for computeTime without a sleep is not in such a write.
	// One that mostly sleeps at once is given steadyWriteTime: a reader on another
	// core can keep its buffer from filling for a while.
	computeTime, steadyWriteTime = 5 * time.Millisecond, 50 * time.Millisecond
	// The pauses between two questions to the kernel.
	shortestNap, longestNap = 20 * time.Microsecond, 5 * time.Millisecond
	// writerTimeout bounds the wait for one process's writers.
	writerTimeout = 250 * time.Millisecond
)

// activity is the kernel's counts for one thread.
type activity struct{ sleeps, written, writes uint64 }

func readActivity(pid, tid int) activity {
	io := procfs.ReadFields(procfs.ThreadPath(pid, tid, "io"))
	return activity{sleeps: readSleeps(pid, tid), written: io.Number("wchar:"), writes: io.Number("syscw:")}
}

func readSleeps(pid, tid int) uint64 {
	return procfs.ReadFields(procfs.ThreadPath(pid, tid, "status")).Number("voluntary_ctxt_switches:")
}

// suggestsWriting reports whether large writes could explain the counts.
func (a activity) suggestsWriting() bool {
	return a.sleeps >= minSleeps || a.hasWrittenMuch()
}

func (a activity) hasWrittenMuch() bool {
	return a.written >= minWritten && a.written >= largeWrite*a.writes
}

// hasOwnChannel reports whether a transfer could be cut short on one of some files that the program has opened
// for itself: a socket, or a pipe that it writes to, unless that is set not to wait.
func (p *Process) hasOwnChannel(files []procfs.OpenFile) bool {
	return slices.ContainsFunc(files, func(f procfs.OpenFile) bool {
		isSocket := procfs.SocketInode(f.Link) != 0
		isChannel := isSocket
		if strings.HasPrefix(f.Link, "pipe:") {
			_, isChannel = f.OpenFor()
		}
		return isChannel && f.Blocks() && (!isSocket || f.IsStream()) && !p.isLaunchers(f)
	})
}

// isLaunchers reports whether a file is a standard stream, or has been left open by the process's parent.
func (p *Process) isLaunchers(f procfs.OpenFile) bool {
	stat, _ := procfs.ReadStat(procfs.Path(p.PID, "stat")) // one that has gone has no parent
	return strconv.Itoa(f.Number) == p.Getenv("PMI_FD") || procfs.FileOf(stat.Parent, f.Number).Link == f.Link ||
		slices.ContainsFunc([]int{unix.Stdin, unix.Stdout, unix.Stderr}, func(fd int) bool { return procfs.FileOf(p.PID, fd).Link == f.Link })
}

// noteSleep remembers that a thread sleeps in a transfer, if it does.
func (p *Process) noteSleep(t *Thread) {
	if slices.Contains(sends, t.Syscall) {
		if p.senders == nil {
			p.senders = map[int]bool{}
		}
		p.senders[t.ID] = true
	}
}

// fellAsleep reports whether the thread sleeps in a system call now. If a stop
// would disturb that call, the thread is read where it is.
func (t *survey) fellAsleep(pid int) bool {
	now := t.asleep(pid)
	if now.leaveAsleep && now.Syscall != "" {
		*t = now
	}
	return now.Syscall != ""
}

// sleepCount is a thread's count of sleeps, and its processor time when that was first seen.
type sleepCount struct {
	sleeps uint64
	cpu    time.Duration
}

// awaitWriter waits until a running thread that may be writing sleeps, or has
// shown that it is computing.
func (t *survey) awaitWriter(p *Process, deadline time.Time) {
	pid := p.PID
	defer p.noteSleep(&t.Thread)
	if t.leaveAsleep || t.State == snapshot.StateStopped || t.fellAsleep(pid) {
		return
	}
	counts, files := readActivity(pid, t.ID), procfs.OpenFiles(pid)
	if counts.hasWrittenMuch() { // UCX fills its shared memory by writing to it
		counts.written -= min(counts.written, procfs.SharedMemoryBytes(files))
	}
	// The kernel does not count what is sent on a socket, so to have one is enough.
	maySend := p.hasOwnChannel(slices.DeleteFunc(files, func(f procfs.OpenFile) bool { return procfs.SocketInode(f.Link) == 0 }))
	if p.sleeps == nil {
		p.sleeps = map[int]uint64{}
	}
	before, seen := p.sleeps[t.ID]
	p.sleeps[t.ID] = counts.sleeps
	if !maySend && !counts.suggestsWriting() && (!seen || counts.sleeps < before+minNewSleeps) {
		return
	}
	now, enough := sleepCount{counts.sleeps, t.CPU}, computeTime
	if maySend || (counts.sleeps >= minSleeps && t.sleepsOften(counts.sleeps)) {
		enough = steadyWriteTime
	}
	if last := p.writers[t.ID]; last.sleeps == now.sleeps && last.cpu > 0 && t.CPU-last.cpu >= enough {
		return
	}
	defer func() {
		if p.writers == nil {
			p.writers = map[int]sleepCount{}
		}
		p.writers[t.ID] = now
	}()
	isSender := maySend && p.senders[t.ID]
	for pause := shortestNap; !t.fellAsleep(pid); {
		if time.Now().After(deadline) {
			if isSender && now.sleeps != counts.sleeps {
				t.leaveAsleep, t.Err = true, errors.New("the thread was not stopped, as that could cut one of its sends short; look again")
			}
			return
		}
		nap(pause)
		stat, err := procfs.ReadStat(procfs.ThreadPath(pid, t.ID, "stat"))
		if err != nil || stat.State() == snapshot.StateExited || stat.State() == snapshot.StateStopped {
			return
		}
		// To ask often would take the processor from a thread that only waits for it.
		pause = min(4*pause, longestNap)
		turns, status := readTurns(pid, t.ID, stat), procfs.ReadFields(procfs.ThreadPath(pid, t.ID, "status"))
		cpu, sleeps := turns.Ran, status.Number("voluntary_ctxt_switches:")
		if sleeps != now.sleeps {
			now, pause = sleepCount{sleeps, cpu}, shortestNap
		}
		// One that queues for a core has likely lost it in a send, to the reader that it woke.
		if cpu-now.cpu >= enough && !isSender && (!maySend || turns.OnCore(status)) {
			return
		}
	}
}

// A probe cannot wait for a writer as a look does, and takes the risk a thousand times. So it
// never stops a thread that has the means of one, or has shown its habits.

// transfers are the system calls that a stop can cut short, and sends are most of them.
var (
	sends     = []string{"write", "writev", "sendto", "sendmsg", "sendfile"}
	transfers = slices.Concat(sends, []string{"recvfrom", "recvmsg"})
)

// habits are what a probe has seen of its thread.
type habits struct {
	// sleeps and written are the kernel's counts at the last reading. Each of the probe's stops since then counts as a sleep.
	sleeps, written, stops uint64
	// ownSleeps are the others so far.
	ownSleeps uint64
	// awakeSince is its processor time at the first reading, or at the last one that showed a sleep.
	awakeSince time.Duration
	// waitsToWrite is set once it has slept in a transfer or about the time of a large write, or has a channel of its own.
	waitsToWrite bool
	// computes is set once it has run for long with no sleep.
	computes bool
	// filesRead is when the process was last seen to have no channel of its own.
	filesRead time.Time
}

func (pr *Probe) sleeps() uint64 {
	return procfs.Fields(pr.status.Read(pr.buf)).Number("voluntary_ctxt_switches:")
}

func (pr *Probe) written() uint64 { return procfs.Fields(pr.io.Read(pr.buf)).Number("wchar:") }

// MayStop reports whether the running thread can be stopped without cutting a write short. If there is
// another way to sample it, that takes a thread which has hardly slept at all.
func (pr *Probe) MayStop(hasOtherWay bool) bool {
	const fewSleeps = 16 // contention in the kernel makes some
	h := &pr.habits
	mayBe := func() bool { return !h.waitsToWrite && (!hasOtherWay || h.ownSleeps < fewSleeps) }
	if !mayBe() {
		return false
	}
	sleeps := pr.sleeps()
	slept := max(sleeps-h.sleeps, h.stops) - h.stops
	h.sleeps, h.stops, h.ownSleeps = sleeps, 0, h.ownSleeps+slept
	if slept > 0 {
		written := pr.written()
		h.written, h.waitsToWrite, h.awakeSince, h.computes = written, written-h.written >= largeWrite, pr.Turns().Ran, false
	}
	h.computes = h.computes || pr.Turns().Ran-h.awakeSince >= steadyWriteTime/2
	if h.computes && mayBe() && time.Since(h.filesRead) > time.Second {
		h.filesRead, h.waitsToWrite = time.Now(), pr.p.hasOwnChannel(procfs.OpenFiles(pr.p.PID))
	}
	return h.computes && mayBe()
}

// TooNew reports whether MayStop has said no only because it has not seen enough of the thread.
func (pr *Probe) TooNew() bool {
	return !pr.habits.computes && !pr.habits.waitsToWrite && pr.habits.ownSleeps == 0
}
