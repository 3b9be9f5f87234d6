package wording

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// ProgramFrame returns the user's innermost frame of a thread, with File as a base
// name; a zero frame if there is none.
func (j *Job) ProgramFrame(t *snapshot.Thread) snapshot.Frame {
	frames := j.Frames(t)
	i := commlib.UserFrame(frames)
	if i < 0 {
		return snapshot.Frame{}
	}
	f := frames[i]
	f.File, f.Function = EvidenceAt(f).File, commlib.NameOf(f)
	return f
}

// EvidenceAt returns a row with a frame's place.
func EvidenceAt(f snapshot.Frame) snapshot.Evidence {
	e := snapshot.Evidence{Line: f.Line, Function: commlib.NameOf(f)}
	if f.File != "" {
		e.File = path.Base(f.File)
	}
	return e
}

// Activity says what a thread that does not wait in MPI is doing, in words
// that can follow "is": "computing", "waiting for I/O (read)".
func (j *Job) Activity(r *snapshot.Rank, t *snapshot.Thread) string {
	switch {
	case r.State == snapshot.StateExited:
		return exited(r.Exit)
	case r.Frozen:
		return "frozen"
	case r.State == snapshot.StateStopped:
		return "stopped"
	case t.LastCall && t.Call == nil:
		return exited(r.Exit) + " after its last call"
	case commlib.Unread(r):
		return "not read"
	case commlib.DeviceOf(j.Frames(t)) != "":
		return "waiting in " + commlib.DeviceOf(j.Frames(t))
	}
	text := "computing"
	switch {
	case t.Blocker != nil:
		text = "waiting for " + j.Awaited(t)
	case commlib.InIO(t):
		text = "waiting for I/O"
	case t.State == snapshot.StateSleeping && t.Syscall == "futex":
		text = "sleeping on a lock or another thread"
	case t.State == snapshot.StateSleeping, t.SleepMillis > 0:
		text = "sleeping"
	}
	if t.State != snapshot.StateRunning && t.Syscall != "" && t.Syscall != "futex" && t.Blocker == nil && t.SleepMillis == 0 && !commlib.InTimedSleep(t) {
		text += " (" + t.Syscall + ")"
	}
	if frames := j.Frames(t); t.Call == nil {
		text += Around(" in ", Name(commlib.Via(frames, commlib.UserFrame(frames))), "")
	}
	switch {
	case t.Call != nil && t.Call.Callback:
		text += " in a callback of " + t.Call.Name
	case t.Call != nil:
		text += " inside " + Through(t.Call, t.Call.Name)
	case r.ScriptEnded && t.ID == r.PID:
		text += " after the end of its script"
	case r.Phase == snapshot.PhaseBeforeInit && len(j.Libraries) == 0 && slices.ContainsFunc(j.Frames(t), isPython): // it may never use one
	case r.Phase == snapshot.PhaseBeforeInit:
		text += " before " + commlib.TermsOf(j.Job).Init
	case r.Phase == snapshot.PhaseFinalized:
		text += " after " + commlib.TermsOf(j.Job).Final
	}
	return text
}

func isPython(f snapshot.Frame) bool { return f.Module == "python" }

func exited(e *snapshot.Exit) string {
	switch {
	case e == nil:
		return "gone"
	case e.Signal != "":
		return "gone (" + e.Signal + ")"
	}
	return fmt.Sprintf("gone (exit status %d)", e.Code)
}

// Purpose says what a one-sided synchronisation waits for; it is empty for
// other functions.
func Purpose(name string) string {
	switch name {
	case "MPI_Win_lock", "MPI_Win_lock_all":
		return "for a window lock that another rank holds, or for the target to enter MPI"
	case "MPI_Win_start":
		return "for its targets to call MPI_Win_post"
	case "MPI_Win_complete":
		return "for its targets to call MPI_Win_post and take its transfers"
	case "MPI_Win_wait":
		return "for its origins to call MPI_Win_complete"
	case "shmem_set_lock", "lock":
		return "for a lock that another rank holds"
	case "event wait":
		return "for another image to post the event"
	}
	if strings.HasPrefix(name, "shmem_wait") || name == "shmem_signal_wait_until" {
		return "for another rank to write to a flag"
	}
	if commlib.ClassOf(name) == commlib.OneSided && !commlib.HasTimeLimit(name) { // PyTorch's store is no window
		return "for its one-sided transfers to complete at the target"
	}
	return ""
}

// Within writes " in begin_step (main.py:12)": what a thread has called from the user's
// code, and where, as far as those are known.
func (j *Job) Within(t *snapshot.Thread) string {
	frames := j.Frames(t)
	callee, f := commlib.Via(frames, commlib.UserFrame(frames)), j.ProgramFrame(t)
	if callee == "" && t.Call != nil {
		callee = t.Call.Name
	}
	return Around(" in ", Name(callee), "") + Around(" (", Line(f.File, f.Line), ")")
}
