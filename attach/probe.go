package attach

import (
	"bytes"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// glimpsedStack is how much of a stack is copied. The frames beyond that change seldom, and are read later.
const glimpsedStack = 16 << 10

// Probe takes glimpses of one thread, many times a second. It is not safe for concurrent use.
type Probe struct {
	// ID is the thread's.
	ID int

	p                              *Process
	syscall, schedstat, status, io procfs.File
	scripts                        func(*View)
	stack, buf                     []byte
	habits                         habits
}

// Glimpse is a thread's registers and the top of its stack at one instant. It lasts until the probe's next.
type Glimpse struct {
	thread Thread
	stack  []byte
}

// Probe returns a probe of a thread. Close it.
func (p *Process) Probe(thread int) *Probe {
	open := func(name string) procfs.File { return procfs.OpenThreadFile(p.PID, thread, name) }
	probe := &Probe{ID: thread, p: p, syscall: open("syscall"), schedstat: open("schedstat"), status: open("status"), io: open("io"),
		scripts: p.scriptReader(), stack: make([]byte, glimpsedStack), buf: make([]byte, 8<<10)}
	probe.habits = habits{sleeps: probe.sleeps(), written: probe.written(), awakeSince: probe.Turns().Ran}
	return probe
}

// Close ends the probe.
func (pr *Probe) Close() {
	for _, f := range []procfs.File{pr.syscall, pr.schedstat, pr.status, pr.io} {
		f.Close()
	}
}

// Turns returns the scheduler's counts for the thread.
func (pr *Probe) Turns() procfs.Turns { return procfs.ParseTurns(pr.schedstat.Read(pr.buf)) }

// OnCore reports whether the thread has a core at this moment.
func (pr *Probe) OnCore() bool { return pr.Turns().OnCore(procfs.Fields(pr.status.Read(pr.buf))) }

// Sleeper returns a glimpse of the thread if it sleeps, and otherwise says whether it still lives.
func (pr *Probe) Sleeper() (g *Glimpse, alive bool) {
	data := pr.syscall.Read(pr.buf)
	if len(data) == 0 || bytes.HasPrefix(data, []byte("running")) {
		return nil, len(data) > 0
	}
	t := survey{Thread: Thread{ID: pr.ID, State: snapshot.StateSleeping}}
	t.parseSleep(data)
	if sp, _ := t.regs.get(regSP); sp == 0 {
		return nil, false // a thread that has exited has no stack
	}
	pr.p.noteSleep(&t.Thread)
	pr.habits.waitsToWrite = pr.habits.waitsToWrite || slices.Contains(transfers, t.Syscall)
	return pr.glimpse(t.Thread), true
}

func (pr *Probe) glimpse(t Thread) *Glimpse {
	sp, _ := t.regs.get(regSP)
	n, _ := liveMemory(pr.ID).ReadAt(pr.stack, int64(sp)) // the stack may end sooner
	return &Glimpse{t, pr.stack[:n]}
}

// Sampled returns the glimpse that the kernel has taken, with registers as for Rewind.
func (pr *Probe) Sampled(registers []uint64, stack []byte) *Glimpse {
	g := &Glimpse{Thread{ID: pr.ID, State: snapshot.StateRunning}, stack}
	for n, value := range registers {
		g.thread.regs.set(uint64(n), value)
	}
	return g
}

// Unwind returns the thread of a glimpse with its frames, and a view whose memory has that stack.
// The rest of that memory is read now, up to so many bytes.
func (pr *Probe) Unwind(g *Glimpse, bytes int) (*View, *Thread) {
	view := &View{Threads: []Thread{g.thread}}
	view.Memory = sampledMemory{newPageCache(&rationed{liveMemory(pr.ID), bytes}), int64(g.thread.regs.values[regSP]), g.stack}
	if pr.ID != pr.p.PID { // the first stands for the main thread
		view.Threads = []Thread{{}, g.thread}
	}
	t := &view.Threads[len(view.Threads)-1]
	pr.p.unwind(t, view.Memory)
	t.nameRestartedCall()
	pr.scripts(view)
	return view, t
}

// rationed is memory of which only so much may be read.
type rationed struct {
	io.ReaderAt
	left int
}

func (r *rationed) ReadAt(buf []byte, addr int64) (int, error) {
	if r.left -= len(buf); r.left < 0 {
		return 0, io.ErrUnexpectedEOF
	}
	return r.ReaderAt.ReadAt(buf, addr)
}

var (
	// fileCalls are the system calls, and the C library's functions, that work on the file in their first argument.
	fileCalls = strings.Fields(`read write readv writev pread pwrite pread64 pwrite64 preadv pwritev fsync fdatasync flock fcntl
		ftruncate ftruncate64 fallocate recvfrom recvmsg sendto sendmsg`)
	// pathCalls are those that take a name, or that a file system may spend time on once the descriptor has gone.
	pathCalls = strings.Fields("open open64 openat close stat stat64 fstatat fstatat64 unlink rename mkdir msync sync io_getevents")
)

// InIO reports whether the thread of a glimpse works on a file, or waits for a page of one, and names the file where it can.
func (pr *Probe) InIO(t *Thread) (file string, inIO bool) {
	const firstArgument = 5 // on x86-64, where a system call leaves it in place
	call, fd, hasFD := t.Syscall, t.arguments[0], true
	if t.State == snapshot.StateSleeping && call == "" {
		return "", true
	}
	if len(t.Frames) > 0 && !slices.Contains(fileCalls, call) {
		call = strings.TrimSuffix(strings.TrimPrefix(strings.TrimLeft(t.Frames[0].Symbol(), "_"), "libc_"), "_nocancel")
		if t.Frames[0].Module == nil || !strings.HasPrefix(t.Frames[0].Module.Name(), "libc.") {
			call = t.Syscall
		}
	}
	if t.State == snapshot.StateRunning {
		fd, hasFD = t.regs.get(firstArgument)
		hasFD = hasFD && runtime.GOARCH == "amd64"
	}
	if hasFD && slices.Contains(fileCalls, call) {
		file = procfs.FileOf(pr.p.PID, int(int32(fd))).Link
	}
	return file, slices.Contains(fileCalls, call) || slices.Contains(pathCalls, call)
}
