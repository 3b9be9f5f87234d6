package wording

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// ProgramFrame returns the innermost frame of a thread that runs the program's
// own code, with File as a base name; a zero frame if there is none. A frame
// with a line is preferred to those of libraries without one.
func (j *Job) ProgramFrame(t *snapshot.Thread) snapshot.Frame {
	var found snapshot.Frame
	for _, f := range j.Frames(t) {
		switch {
		case f.Origin != snapshot.OriginProgram || strings.HasPrefix(f.File, "/usr/include/"):
		case f.File != "":
			f.File = path.Base(f.File)
			return f
		case found.Function == "":
			found = f
		}
	}
	return found
}

// Activity says what a thread that does not wait in MPI is doing, in words
// that can follow "is": "computing", "waiting for I/O (read)".
func (j *Job) Activity(r *snapshot.Rank, t *snapshot.Thread) string {
	switch {
	case r.State == snapshot.StateExited:
		return exited(r.Exit)
	case r.State == snapshot.StateStopped:
		return "stopped"
	case commlib.Unread(r):
		return "not read"
	case slices.ContainsFunc(j.Frames(t), func(f snapshot.Frame) bool { return commlib.UsesGPU(f.Module) }):
		return "waiting for a GPU"
	}
	text := "computing"
	switch {
	case commlib.InIO(t):
		text = "waiting for I/O"
	case t.State == snapshot.StateSleeping && t.Syscall == "futex":
		text = "sleeping on a lock or another thread"
	case t.State == snapshot.StateSleeping:
		text = "sleeping"
	}
	if t.State != snapshot.StateRunning && t.Syscall != "" && t.Syscall != "futex" && !commlib.InTimedSleep(t) {
		text += " (" + t.Syscall + ")"
	}
	switch {
	case t.Call != nil && t.Call.Callback:
		text += " in a callback of " + t.Call.Name
	case t.Call != nil:
		text += " inside " + t.Call.Name
	case r.Phase == snapshot.PhaseBeforeInit:
		text += " before MPI_Init"
	case r.Phase == snapshot.PhaseFinalized:
		text += " after MPI_Finalize"
	}
	return text
}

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
	}
	if commlib.ClassOf(name) == commlib.OneSided {
		return "for its one-sided transfers to complete at the target"
	}
	return ""
}
