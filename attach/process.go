// Package attach looks at one process, live or in a core file: it stops it
// for a moment, reads its memory, unwinds its stacks and names their frames.
// It knows nothing of MPI, and never writes to a process's memory.
package attach

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pdbg/pdbg/attach/internal/python"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/snapshot"
)

// ErrGone is in the chain of an error about a process that has exited.
var ErrGone = errors.New("the process has exited")

// Process is a live process or a core file. It is not safe for concurrent use.
type Process struct {
	PID int
	// Exe is the path of the executable.
	Exe string
	// LastFault, if set, returns the main thread's registers and address at its last page fault.
	// The registers are as for Rewind, or nil.
	LastFault func() (registers []uint64, address uint64)

	source  io.ReaderAt // a core's memory
	environ procfs.Environ
	maps    []procfs.Mapping
	modules []*Module // by address
	devices []string
	// loadOrder has the place of each module by its bias, after LearnLoadOrder.
	loadOrder map[uint64]int
	// mapsAt is the size and the page faults at the last whole reading of the maps.
	mapsAt [2]int64
	// writers has what the last look saw of the threads that may write.
	writers map[int]sleepCount
	// sleeps has the count of each thread that ran at a look.
	sleeps map[int]uint64
	// senders are the threads that have been seen asleep in a send or a write.
	senders map[int]bool
	started uint64
	core    *core
	watch   *Watch
	held    map[int][]uint64
	// interpreter is nil until a look has found Python.
	interpreter *python.Interpreter
}

// View is a process at one moment.
type View struct {
	// Memory remembers what it has read, and is meant for this moment only.
	Memory io.ReaderAt
	// Threads has the main thread first.
	Threads []Thread
	// MissedThreads is the number of those that started too late to be among Threads.
	MissedThreads int
	// Unstopped says why a process was read while it ran, if it was.
	Unstopped error
	// Death is how the process has died, if Threads were rebuilt from its memory.
	Death *Death
	// Paused is how long the process was kept stopped. Look sets it last.
	Paused time.Duration

	cache *pageCache
	// release lets the process go. It is nil unless a look holds it.
	release func()
}

// ReleaseAfter has the look let the process go once Memory has read so many more bytes
// of it. Call it from the look's visit. Later reads are of a process that runs.
func (v *View) ReleaseAfter(bytes int) {
	if v.release != nil {
		v.cache.allowance, v.cache.release = bytes, v.release
	}
}

// Released reports whether it has come to that.
func (v *View) Released() bool { return v.cache != nil && v.cache.Running() }

// Thread is a thread and its stack.
type Thread struct {
	ID    int
	Name  string
	State snapshot.State
	// Syscall is the system call that the thread sleeps in, if known.
	Syscall string
	// Wait is as in snapshot.Thread.
	Wait snapshot.ThreadWait
	CPU  time.Duration
	// Sleeps and Turns are as in snapshot.Thread, but every thread has Turns.
	Sleeps, Turns uint64
	// Frames are innermost first.
	Frames []Frame
	// Script holds the frames of an interpreter on this thread, likewise.
	Script []snapshot.Frame
	// Interpreter is the module that runs them.
	Interpreter *Module
	// Err says why the stack is missing or cut short.
	Err error
	// LastCall is as in snapshot.Thread.
	LastCall bool

	regs  registers
	futex *futexSleep
	// arguments are those of Syscall.
	arguments [6]uint64
	script    python.Thread
}

// Open prepares to look at a live process. It does not stop it.
func Open(pid int) (*Process, error) {
	stat, err := procfs.ReadStat(procfs.Path(pid, "stat"))
	if err != nil {
		return nil, explain(pid, err)
	}
	p := &Process{PID: pid, started: stat.Started}
	if _, err := p.Refresh(); err != nil {
		return nil, err
	}
	return p, nil
}

// Alive reports whether the process that was opened still runs, as opposed to
// another with the same id.
func (p *Process) Alive() bool { return procfs.Lifetime{PID: p.PID, Started: p.started}.Alive() }

// Refresh reads the process's mappings again if they can have changed, and reports whether it has
// loaded or unloaded anything.
func (p *Process) Refresh() (changed bool, err error) {
	if p.core != nil {
		return false, nil
	}
	// Nothing is loaded without a page fault.
	stat, _ := procfs.ReadStat(procfs.Path(p.PID, "stat")) // reading the maps says why not
	if stat.Size > 0 && stat.Started == p.started && p.mapsAt == [2]int64{stat.Size, stat.Faults} {
		return false, nil
	}
	maps, err := procfs.ReadMaps(p.liveThread())
	if err != nil {
		return false, explain(p.PID, err)
	}
	if len(maps) == 0 || !p.Alive() {
		return false, explain(p.PID, ErrGone)
	}
	exe, _ := os.Readlink(procfs.Path(p.liveThread(), "exe"))
	p.Exe, p.maps = strings.TrimSuffix(exe, " (deleted)"), maps
	before := p.modules
	p.mapsAt = [2]int64{stat.Size, stat.Faults}
	p.modules = p.findModules()
	// The rest, and the text that it points into, is much to keep for each rank.
	p.maps, p.devices = nil, nil
	for _, m := range maps {
		if strings.HasPrefix(m.Path, "/dev/") && !strings.HasPrefix(m.Path, "/dev/shm/") && !slices.Contains(p.devices, m.Path) {
			p.devices = append(p.devices, strings.Clone(m.Path))
		}
		if m.Writable {
			p.maps = append(p.maps, procfs.Mapping{Start: m.Start, End: m.End, Writable: true, Shared: m.Shared})
		}
	}
	if slices.Equal(before, p.modules) {
		return false, nil
	}
	p.environ, err = procfs.ReadEnviron(p.liveThread())
	if err != nil {
		return false, explain(p.PID, err)
	}
	return true, nil
}

// Getenv returns a variable of the environment that the process started with.
func (p *Process) Getenv(name string) string { return p.environ.Get(name) }

// Environ returns all of that environment.
func (p *Process) Environ() []string { return p.environ.Entries() }

// Memory returns the process's memory, read at addresses. It remembers the
// pages that it has read, so take a new one for each moment.
func (p *Process) Memory() io.ReaderAt { return newPageCache(p.uncached()) }

func (p *Process) uncached() io.ReaderAt {
	if p.core != nil {
		return p.source
	}
	return liveMemory(p.liveThread())
}

// liveThread returns the thread through which the kernel is asked about the process. A
// watched one is the last to die.
func (p *Process) liveThread() int {
	if w := p.watch; w != nil && w.thread != 0 && !w.Ended() {
		return w.thread
	}
	return p.PID
}

// Devices returns the paths of the devices that the process has mapped.
func (p *Process) Devices() []string { return p.devices }

// Writable calls visit with each of the process's data mappings, in order.
func (p *Process) Writable(visit func(start, end uint64)) {
	for _, m := range p.maps {
		if m.Writable {
			visit(m.Start, m.End)
		}
	}
}

// Look stops the process, unwinds its threads, calls visit and lets it go.
// Keep visit short. Whatever happens to the caller, the kernel resumes the
// process. Threads that a stop could disturb are read as they sleep.
func (p *Process) Look(visit func(*View)) (*View, error) {
	cache := newPageCache(p.uncached())
	view := &View{Memory: cache, cache: cache}
	scripts := p.scriptReader()
	inspect := func() {
		for i := range view.Threads {
			t := &view.Threads[i]
			p.unwind(t, view.Memory)
			t.Wait = p.waitOf(t, view.Memory)
			t.nameRestartedCall()
		}
		scripts(view)
		visit(view)
	}
	if p.core != nil {
		view.Threads = slices.Clone(p.core.threads)
		inspect()
		return view, nil
	}
	if p.onlyWatchedThreadLeft() {
		if p.watch.remains == nil {
			p.watch.remains = p.rebuildThreads(p.watch.death, view.Memory)
		}
		view.Threads, view.Death = slices.Clone(p.watch.remains.threads), &p.watch.remains.death
		scripts(view)
		visit(view)
		return view, nil
	}
	var err error
	if p.watch == nil || p.watch.thread != 0 || !p.watch.do(func(t *tracer) { err = t.look(view, inspect) }) {
		ptrace.OnOwnThread(func() { err = newTracer(p).look(view, inspect) })
	}
	if err != nil {
		return nil, err
	}
	if len(view.Threads) == 0 {
		return nil, fmt.Errorf("process %d: %w", p.PID, ErrGone)
	}
	return view, nil
}

// Sleepers returns those of the wanted threads that sleep in a system call, with their
// stacks. It stops and traces none.
func (p *Process) Sleepers(wanted func(thread int) bool) (threads []Thread) {
	tids, _ := procfs.IDs(procfs.Path(p.PID, "task")) // a process that has gone has none
	mem := p.Memory()
	for _, tid := range tids {
		if !wanted(tid) {
			continue
		}
		stat, _ := procfs.ReadStat(procfs.ThreadPath(p.PID, tid, "stat")) // nor does its thread sleep
		if t := (&survey{Thread: Thread{ID: tid, Name: stat.Name}}).asleep(p.PID); t.Syscall != "" {
			p.unwind(&t.Thread, mem)
			threads = append(threads, t.Thread)
		}
	}
	return threads
}
