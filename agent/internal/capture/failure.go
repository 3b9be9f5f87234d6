package capture

import (
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Aborting returns the abort that some rank of the job is in the middle of, or nil.
func Aborting(job *snapshot.Job) *snapshot.Failure {
	fatal := make([]bool, len(job.Stacks))
	for i, s := range job.Stacks {
		fatal[i] = slices.ContainsFunc(s.Frames, commlib.IsFatalHandler)
	}
	for _, r := range job.Ranks {
		for _, t := range r.Threads {
			if t.Call != nil && (commlib.ClassOf(t.Call.Name) == commlib.Abort || fatal[t.Stack]) {
				return &snapshot.Failure{Kind: snapshot.Abort, Rank: r.Rank, Thread: t.ID, Call: t.Call}
			}
		}
	}
	return nil
}

// CausedByProgram reports whether a failure is an abort or a bad access to memory
// that a call of the program's caused. A library that has lost its launcher fails too,
// but in a thread of its own, while it waits, or in a call that talks to the launcher.
func CausedByProgram(job *snapshot.Job, f *snapshot.Failure) bool {
	if f == nil || (f.Kind != snapshot.Abort && f.Address == "") {
		return false
	}
	if f.Call == nil || f.Call.Function == "" || commlib.CallOf(f.Call.Name).UsesIO() {
		return false
	}
	t := failingThread(job, f)
	return t != nil && !commlib.InWaitLoop(job.Frames(t))
}

// AskedForKill returns the abort behind a launcher's SIGKILL, or nil. The
// error handler may have no name in a stripped library, but it leaves its rank
// talking to the launcher or exiting, as no call that passes messages does.
func AskedForKill(job *snapshot.Job) *snapshot.Failure {
	for _, r := range job.Ranks {
		for _, t := range r.Threads {
			if t.Call == nil || t.Call.Callback {
				continue
			}
			talks := (t.Syscall == "read" || t.Syscall == "write" || t.Syscall == "exit_group") && !commlib.CallOf(t.Call.Name).UsesIO()
			if talks || slices.ContainsFunc(job.Frames(&t), commlib.IsErrorPath) {
				return &snapshot.Failure{Kind: snapshot.Abort, Rank: r.Rank, Thread: t.ID, Call: t.Call}
			}
		}
	}
	return nil
}

// wasStillIn reports whether the last call of a dead thread had not returned.
func wasStillIn(t *snapshot.Thread, frames []snapshot.Frame, q *snapshot.Queues, aborted bool) bool {
	if commlib.ClassOf(t.Call.Name) == commlib.Abort || slices.ContainsFunc(frames, commlib.IsFatalHandler) ||
		(aborted && slices.ContainsFunc(frames, commlib.IsErrorPath)) {
		return true
	}
	awaited := commlib.AwaitedBy(q, t)
	return commlib.ClassOf(t.Call.Name).Blocks() && awaited.Len() > 0 && !awaited.Assumed
}

// abortBeforeDeath returns the abort that a rank had begun when a signal ended it, or nil. MPICH
// leaves the killing to its launcher, and from 5.0 on even returns to the program meanwhile.
func (r *Rank) abortBeforeDeath(view *attach.View) *snapshot.Failure {
	d := view.Death
	if d == nil || d.Signal == 0 || !r.HasLibrary() || r.libraries.Loaded[0].AbortMessage == nil {
		return nil
	}
	match := r.Process.SearchStack(r.libraries.Loaded[0].AbortMessage)
	if match == nil {
		return nil
	}
	code, _ := strconv.Atoi(match[1]) // too many digits give 0
	f := &snapshot.Failure{Kind: snapshot.Abort, Rank: r.rank, Thread: r.Process.PID, Code: new(code & 0xff), Time: d.Time.UTC()}
	if name := commlib.CallNamed("MPI_" + match[2]); name != "" {
		f.Call = r.lastCallOf(name, view.Threads[0].Frames)
	}
	return f
}

// lastCallOf returns a call of a function. It has a place if the last call that a dead thread made is of that function.
func (r *Rank) lastCallOf(name string, frames []attach.Frame) *snapshot.Call {
	call := &snapshot.Call{Name: name, Library: commlib.Defining(name).ID}
	for _, f := range frames {
		if f.Module != nil && commlib.CallNamed(f.Callee()) == name && r.libraries.Origin(f.Module) == snapshot.OriginProgram {
			at := f.Describe(true)[0]
			at.Origin = snapshot.OriginProgram
			commlib.Place(call, []snapshot.Frame{at})
			break
		}
	}
	return call
}

// HasExactStack reports whether it is known just where the failing thread was.
func HasExactStack(job *snapshot.Job, f *snapshot.Failure) bool {
	t := failingThread(job, f)
	return t != nil && t.Stack >= 0 && !t.LastCall
}

func failingThread(job *snapshot.Job, f *snapshot.Failure) *snapshot.Thread {
	for _, r := range job.Ranks {
		for i := range r.Threads {
			if r.Rank == f.Rank && r.Threads[i].ID == f.Thread {
				return &r.Threads[i]
			}
		}
	}
	return nil
}

// Death adds to what the kernel has said of the rank's death what the last look found in its memory.
func (r *Rank) Death(d attach.Death) attach.Death {
	if r.death != nil {
		return *r.death
	}
	return d
}

// EndedSessions reports whether a rank that exits in a phase has used sessions alone. The
// library is then as it was before its start.
func (r *Rank) EndedSessions(phase snapshot.Phase) bool {
	return (phase == snapshot.PhaseBeforeInit || phase == "") && r.HasLibrary() && r.libraries.Uses(commlib.SessionEnd)
}

// ExitOf is a death as a snapshot has it.
func ExitOf(d attach.Death) *snapshot.Exit {
	if d.Signal != 0 {
		return &snapshot.Exit{Code: 128 + int(d.Signal), Signal: unix.SignalName(d.Signal), Time: d.Time.UTC()}
	}
	return &snapshot.Exit{Code: d.Code, Time: d.Time.UTC()}
}

// threadOf returns the thread that got the signal or called exit.
func threadOf(r *snapshot.Rank, d attach.Death) *snapshot.Thread {
	if i := slices.IndexFunc(r.Threads, func(t snapshot.Thread) bool {
		return t.ID == d.Thread || (d.Signal == 0 && t.Syscall == "exit_group")
	}); i >= 0 {
		return &r.Threads[i]
	}
	return &snapshot.Thread{Stack: -1}
}

// FailureOf says what kind of failure a rank's death is; nil for a plain exit.
func FailureOf(r *snapshot.Rank, d attach.Death) *snapshot.Failure {
	thread := threadOf(r, d)
	f := &snapshot.Failure{Rank: r.Rank, Thread: thread.ID, Call: thread.Call, Time: d.Time.UTC()}
	if d.Signal == 0 {
		// Only an abort or a fatal error exits from inside a call.
		if f.Call == nil || f.Call.Callback {
			return nil
		}
		f.Kind, f.Code = snapshot.Abort, &d.Code
		return f
	}
	f.Kind, f.Signal = snapshot.Killed, unix.SignalName(d.Signal)
	switch {
	case d.Fault:
		f.Kind, f.Address, f.SignalCode = snapshot.Crash, fmt.Sprintf("%#x", d.Address), d.CodeName()
	case d.Sender == r.PID && d.Signal != unix.SIGTERM && d.Signal != unix.SIGINT, d.Sender == 0 && signalBit(d.Signal)&faultSignals != 0:
		f.Kind = snapshot.Crash
	case d.Sender != 0:
		f.Sender = fmt.Sprintf("pid %d", d.Sender)
		if stat, err := procfs.ReadStat(procfs.Path(d.Sender, "stat")); err == nil {
			f.Sender = fmt.Sprintf("%s (pid %d)", stat.Name, d.Sender)
		}
	}
	return f
}

// EarlyExit describes a rank that exits without shutting its library down.
func EarlyExit(job *snapshot.Job, r *snapshot.Rank, d attach.Death) string {
	note := fmt.Sprintf("rank %d exited with status %d", r.Rank, d.Code)
	terms := commlib.TermsOf(job)
	if r.Phase != "" && terms.MustFinalize {
		note += " without calling " + terms.Final
	}
	var at snapshot.Call
	commlib.Place(&at, job.Frames(threadOf(r, d)))
	if at.File != "" {
		note += fmt.Sprintf(", at %s:%d in %s", at.File, at.Line, at.Function)
	}
	if r.Exit != nil && r.Exit.Exception != nil {
		e := r.Exit.Exception
		if note += ": it raised " + e.Text; e.File != "" {
			note += fmt.Sprintf(" (%s:%d)", e.File, e.Line)
		}
	}
	if first := slices.IndexFunc(job.Ranks, func(other snapshot.Rank) bool { return other.State == snapshot.StateExited }); first >= 0 && terms.RaisesIfPeerGone {
		note += fmt.Sprintf(", after rank %d had ended; a call that needs a rank which is gone raises an error", job.Ranks[first].Rank)
	}
	return note
}
