// Package capture turns a look at one rank's process into its part of a
// snapshot: the call and line of each thread, the stacks and the queues.
package capture

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/pdbg/pdbg/agent/internal/readers"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/perfwatch"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// maxTries is how often a rank is read that is caught in mid-update.
const maxTries = 5

// Rank is a rank's process, prepared for looks. It is not safe for concurrent use.
type Rank struct {
	Process *attach.Process
	// LibraryLines asks for source lines in the communication and system libraries too.
	LibraryLines bool
	// NoWatchpoints has looks leave the rank's debug registers alone.
	NoWatchpoints bool
	// Wrapped is set if the launcher has not started the process itself, but a script around it.
	Wrapped bool
	// Traced is nil unless the debugger has paused the rank for the next look.
	Traced *Traced

	rank, size  int
	host        string
	live        bool
	history     history
	watchpoints watchpoints
	searches    pollSearches
	command     string
	product     Product
	faults      *perfwatch.Faults
	faultCount  faultCount
	// catchesFaults is set if the rank had a handler for SIGSEGV when FollowFaults was last called.
	catchesFaults bool
	// threadPointer is the main thread's, or 0 until that is known.
	threadPointer uint64
	// lastDigest is that of the last look, or nil before the first.
	lastDigest *string
	stoodStill bool
	// helpers has each thread that was examined, and whether it is a library's own.
	helpers map[int]helper
	// misread has the readings of new threads.
	misread map[int]readings

	// libraries is nil until the process has been inspected.
	libraries *commlib.Process
	reader    msgq.Reader
	noticed   func(io.ReaderAt) bool
	// settled is set once the reader was bound to an initialised library.
	settled bool
	setup   snapshot.Setup
	program snapshot.Program
	// death is how the process had died at the last look, if that rebuilt its stacks.
	death *attach.Death
	// generation is 0 for a rank, and 1 for a child of one.
	generation int
	// waiting and pastCalls are kept from the last look, for questions about it.
	waiting   *waiting
	pastCalls map[turn]pastCall
}

// Open prepares to look at a live rank.
func Open(pid, rank, size int, host string) (*Rank, error) {
	p, err := attach.Open(pid)
	if err != nil {
		return nil, err
	}
	if err := p.Readable(); err != nil {
		return nil, err
	}
	return &Rank{Process: p, rank: rank, size: size, host: host, live: true, history: history{pid: pid}}, nil
}

// FromCore prepares to look at a rank's core file.
func FromCore(p *attach.Process, rank, size int, host string) *Rank {
	return &Rank{Process: p, rank: rank, size: size, host: host}
}

// Absent returns the entry of a rank that could not be looked at.
func Absent(rank int, host string, pid int, err error) snapshot.Rank {
	r := snapshot.Rank{Rank: rank, Host: host, PID: pid, State: snapshot.StateUnreadable, Error: err.Error()}
	if errors.Is(err, attach.ErrGone) {
		r.State, r.Error = snapshot.StateExited, ""
		err = errors.New("the rank has exited; `pdbg run` or `pdbg watch` catches a rank as it ends")
	}
	r.Queues = snapshot.UnknownQueues(err.Error())
	return r
}

// prepare binds the plug-ins, again if the process has changed.
func (r *Rank) prepare() error {
	if r.libraries != nil {
		changed, err := r.Process.Refresh()
		if err != nil {
			return err
		}
		if r.settled && !changed {
			return nil
		}
	}
	r.program = r.readProgram()
	p := r.Process
	mp, modules := readers.ForPlugins(p), p.Modules()
	mp.Rank, mp.Size = r.rank, r.size
	r.setup = snapshot.Setup{Ranks: snapshot.NewRankSet(r.rank), Env: settings(p.Environ())}
	r.libraries = commlib.Inspect(modules)
	if r.live {
		r.command = procfs.Command(p.PID)
	}
	if r.HasLibrary() {
		core := r.libraries.Loaded[0].Core.(*attach.Module)
		r.setup.Library, r.setup.LibraryID = core.Path(), core.ID()
	}
	r.reader, r.noticed, r.settled = readers.Bind(mp), plugins.Noticing(mp), false
	return nil
}

// HasLibrary reports whether the process had loaded a communication library when
// it was last read.
func (r *Rank) HasLibrary() bool { return r.libraries != nil && len(r.libraries.Loaded) > 0 }

// Product returns what has been read of the libraries that it uses.
func (r *Rank) Product() Product { return r.product }

// LoadedLibrary reports whether it has loaded one by now.
func (r *Rank) LoadedLibrary() bool {
	if !r.HasLibrary() {
		if _, err := r.Process.Refresh(); err == nil {
			r.libraries = commlib.Inspect(r.Process.Modules())
		}
		if r.HasLibrary() { // it may end before any look
			r.program = r.readProgram()
		}
	}
	return r.HasLibrary()
}

// Gone returns the entry of the rank after it has exited.
func (r *Rank) Gone() snapshot.Rank {
	r.SampleMemory()
	entry := Absent(r.rank, r.host, r.Process.PID, attach.ErrGone)
	entry.Exe, entry.Memory = r.Process.Exe, slices.Clone(r.history.samples)
	return entry
}

// Progress returns the digest of the rank's counters without stopping it, or
// "" if it has none yet.
func (r *Rank) Progress() string {
	if !r.settled && r.prepare() != nil {
		return ""
	}
	digest := r.reader.Progress(r.Process.Memory())
	r.settled = digest != ""
	if r.settled {
		r.LearnLibrary()
	}
	return digest
}

// LearnLibrary reads the library's name and version without a stop, for a rank that may end
// before any look. It binds a reader of its own: the one that looks use would remember a
// read with no threads as if the rank had none.
func (r *Rank) LearnLibrary() {
	if r.product.Name == "" {
		state := readers.Bind(readers.ForPlugins(r.Process)).Read(r.Process.Memory(), nil)
		r.product = r.productOf(&state)
	}
}

// Noticed reports, without stopping the rank, whether its trace holds a warning.
func (r *Rank) Noticed() bool { return r.noticed != nil && r.noticed(r.Process.Memory()) }

// SampleMemory adds to the rank's memory history.
func (r *Rank) SampleMemory() {
	if r.live {
		r.history.sample()
		r.threadPointer = cmp.Or(r.Process.ThreadPointer(), r.threadPointer) // it goes with the thread
	}
}

// Look returns a job that holds just this rank. With an error, the rank's
// entry says the same.
func (r *Rank) Look() (snapshot.Job, error) {
	r.SampleMemory()
	part, err := r.look()
	if err != nil {
		part = snapshot.Job{Ranks: []snapshot.Rank{Absent(r.rank, r.host, r.Process.PID, err)}}
	}
	part.Ranks[0].Exe, part.Ranks[0].Memory = r.Process.Exe, slices.Clone(r.history.samples)
	return part, err
}

func (r *Rank) look() (snapshot.Job, error) {
	var paused time.Duration
	var walk longWalk
	for try := 1; ; try++ {
		if err := r.prepare(); err != nil {
			return snapshot.Job{}, err
		}
		if p, ok := r.reader.(msgq.Preparer); ok {
			p.Prepare(r.Process.Memory())
		}
		var stacks []commlib.Stack
		var state msgq.State
		var inCalls []msgq.Thread
		var sleepers []sleeper
		walk.begin(r)
		view, err := r.Process.Look(func(v *attach.View) {
			var rewound, services []msgq.Thread
			for i := range v.Threads {
				t := &v.Threads[i]
				s := classify(r.libraries, t.Name, t.Frames)
				if s.Call != "" {
					inCalls = append(inCalls, queueThread(v, t, &s))
				} else if s.Service {
					services = append(services, queueThread(v, t, &s))
				} else if found, ok := r.sleeperOf(v, t, &s); ok {
					sleepers = append(sleepers, found)
					if r.useLastPoll(v, t, &s) {
						rewound = append(rewound, queueThread(v, t, &s))
					}
				}
				stacks = append(stacks, s)
			}
			v.ReleaseAfter(walk.allowance())
			state = r.reader.Read(v.Memory, slices.Concat(inCalls, rewound, services))
			r.watchpoints.count(&state, inCalls)
		})
		if err != nil {
			return snapshot.Job{}, err
		}
		paused += view.Paused
		again, last := walk.end(r, view, &state)
		if again && try < maxTries {
			continue
		}
		r.settled = state.Phase == snapshot.PhaseInitialized && state.Queues.Coverage != snapshot.CoverageNone
		watchable := r.live && !r.NoWatchpoints && view.Death == nil
		if watchable && try < maxTries && r.watchpoints.extend(&state, inCalls) {
			continue // a look counts from when they are armed
		}
		if !state.Torn || !r.live || view.Death != nil || last || try == maxTries {
			view.Paused = paused
			if watchable && state.Phase != snapshot.PhaseBeforeInit && state.Phase != snapshot.PhaseFinalized {
				r.searchForPolls(sleepers, &state.Queues)
			}
			return r.assemble(view, stacks, state, sleepers), nil
		}
		time.Sleep(time.Duration(try) * time.Millisecond)
	}
}

// assemble names the frames, now that the rank runs again.
func (r *Rank) assemble(view *attach.View, stacks []commlib.Stack, state msgq.State, sleepers []sleeper) snapshot.Job {
	r.placeTrace(&state)
	product := r.productOf(&state)
	r.product = product.Or(r.product)
	job := snapshot.Job{MPI: product.Name, Libraries: product.Libraries, Command: r.command, Comms: state.Comms, Setups: []snapshot.Setup{r.setup}}
	job.Programs = []snapshot.Program{r.program}
	rank := snapshot.Rank{Rank: r.rank, Host: r.host, PID: r.Process.PID, State: view.Threads[0].State,
		Queues: state.Queues, Phase: state.Phase, ThreadLevel: state.ThreadLevel, Comms: state.CommCount,
		MissedThreads: view.MissedThreads, PastCallbacks: state.PastCallbacks, World: state.World, Uncounted: state.Uncounted,
		Progress: state.Progress, ProgressWraps: state.ProgressWraps, ProgressLags: len(state.TrafficWords) > 0, PausedMicros: view.Paused.Microseconds()}
	if !r.HasLibrary() && rank.Phase == "" {
		rank.Phase = snapshot.PhaseBeforeInit
		rank.Queues = snapshot.UnknownQueues("the process has loaded no communication library that pdbg reads, or holds a static one with no symbols; in that case keep the executable unstripped")
	}
	if rank.Progress == "" && rank.Queues.Coverage == snapshot.CoverageNone {
		rank.Progress = importProgress(&view.Threads[0])
	}
	if view.Death != nil {
		rank.Exit = ExitOf(*view.Death)
	} else if r.live {
		r.noteSurroundings(&rank)
	}
	r.death, job.Failure = view.Death, r.abortBeforeDeath(view)
	if view.Unstopped != nil {
		rank.Error = fmt.Sprintf("read without stopping it, so running threads have no stack: %v", view.Unstopped)
	} else if err := r.Process.Incomplete(); err != nil {
		// What is missing would pass for a library that has not started.
		rank.Error = err.Error()
		if rank.Queues.Coverage == snapshot.CoverageNone {
			rank.Phase, rank.Queues = "", snapshot.UnknownQueues(rank.Error)
		}
	}
	for i := range view.Threads {
		t := &view.Threads[i]
		thread := snapshot.Thread{ID: t.ID, Name: t.Name, State: t.State, Syscall: t.Syscall, Wait: t.Wait, CPUMicros: t.CPU.Microseconds(),
			Sleeps: int64(t.Sleeps), Stack: -1, LastCall: t.LastCall, WakesAtSignal: r.wakesAtSignal(t, &stacks[i])}
		if t.Err != nil {
			thread.Error = t.Err.Error()
		}
		if t.Wait == snapshot.WaitSpin {
			thread.Turns = int64(t.Turns)
		}
		frames, call := r.describe(t, &stacks[i])
		thread.Blocker, thread.Handling = r.blocker(view, t, frames, call), r.Process.Handling(t, view.Memory)
		if call == nil {
			if children := r.children(&thread, frames); children != nil {
				thread.Children = &snapshot.Children{Processes: children}
			}
			thread.SleepMillis, thread.Sampling = t.SleepLeft(view.Memory).Milliseconds(), r.searches.pending(t.ID)
		}
		if len(frames) > 0 {
			thread.Stack = len(job.Stacks)
			job.Stacks = append(job.Stacks, snapshot.Stack{Ranks: r.setup.Ranks, Frames: frames})
		}
		if call != nil {
			call.CommID, call.Exact = state.Calls[t.ID].CommID, state.Calls[t.ID].Exact
			call.Arguments = state.Calls[t.ID].Arguments
			call.Sampled = slices.ContainsFunc(sleepers, func(s sleeper) bool { return s.id == t.ID })
			call.ExpiryIsFatal = commlib.HasTimeLimit(call.Name) && r.expiryIsFatal(view, t)
			if commlib.ClassOf(call.Name) == commlib.Init {
				call.Rendezvous = r.rendezvous(view, t)
			}
			numberCall(call, t.ID, state.Queues.Trace)
			thread.Call = call
			if t.LastCall && !wasStillIn(&thread, frames, &state.Queues, job.Failure != nil) {
				thread.Call = nil
			}
			rank.Call = cmp.Or(rank.Call, thread.Call)
		}
		rank.Threads = append(rank.Threads, thread)
	}
	// With no library loaded, an interpreter that runs none of the user's or a package's code may only be starting.
	main := &view.Threads[0]
	rank.ScriptEnded = (r.HasLibrary() || runsAtExit(main)) && r.Process.ScriptEnded(main)
	if job.Failure != nil && rank.Call != nil && (commlib.ClassOf(rank.Call.Name) == commlib.Abort || slices.ContainsFunc(job.Frames(&rank.Threads[0]), commlib.IsErrorPath)) {
		job.Failure.Call = rank.Call
	}
	if r.Traced != nil {
		r.Traced.complete(&job, &rank)
	}
	r.remember(view, stacks, &rank)
	job.Ranks = []snapshot.Rank{rank}
	return job
}
