package merge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// This file decides which of the failures seen in a job was the first.

// OutlivedAfter is the time in which a launcher ends the ranks of a job that has failed.
const OutlivedAfter = 5 * time.Second

// FirstFailure returns the one of two failures, either of which may be nil,
// that is the more likely cause of the other.
func FirstFailure(a, b *snapshot.Failure) *snapshot.Failure {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	// answers reports whether f is the launcher's answer to the other failure.
	// A launcher kills all ranks at once after an abort, so the abort may be
	// seen later than the first kill. Its SIGTERM comes after any failure.
	answers := func(f, to *snapshot.Failure) bool {
		return f.Kind == snapshot.Killed && to.Kind != snapshot.Killed && (f.Sender != "" || f.Signal == "SIGTERM" || (to.Kind == snapshot.Abort && to.Code == nil))
	}
	if answers(a, b) || (b.Time.Before(a.Time) && !answers(b, a)) {
		return b
	}
	return a
}

// Cause returns the first failure of a job that is over, or nil if it had none.
// The job holds the first that its nodes saw. launcherCode waits for and
// returns the launcher's exit code, or nil.
func Cause(job *snapshot.Job, launcherCode func() *int) *snapshot.Failure {
	seen := job.Failure
	// A rank that pdbg did not trace crashes, and the launcher kills the rest. pdbg may hear of a kill first.
	if seen != nil && (seen.Kind == snapshot.Killed || seen.Kind == snapshot.LauncherLost) && classes.Any(job, wasKilled) {
		if crash := unheldCrash(job); crash != nil {
			return crash
		}
		if seen.Kind == snapshot.LauncherLost && classes.Any(job, gaveUp) {
			return nil
		}
	}
	switch {
	case seen == nil || answersEarlyExit(job, launcherCode):
		return nil
	case seen.Kind == snapshot.Abort && seen.Code == nil:
		// The launcher killed the rank before it could exit with its code.
		withCode := *seen
		withCode.Code = launcherCode()
		return &withCode
	case seen.Kind == snapshot.LauncherLost && classes.Any(job, wasKilled):
		// A launcher that has killed its ranks and exits with a code is not lost: Hydra does so for an abort.
		if code := launcherCode(); code != nil {
			return &snapshot.Failure{Kind: snapshot.Abort, Rank: -1, Code: code, Time: seen.Time}
		}
	}
	return seen
}

func wasKilled(r *classes.Class) bool { return r.Exit != nil && r.Exit.Signal == "SIGKILL" }

func gaveUp(r *classes.Class) bool {
	return r.Exit != nil && r.Exit.Signal == "" && r.Exit.Code != 0 && r.Phase != snapshot.PhaseFinalized
}

// unheldCrash returns the crash of a rank that was gone before it could be looked at, or nil.
func unheldCrash(job *snapshot.Job) *snapshot.Failure {
	ranks := classes.TableOf(job)
	for i := range job.Len() {
		if r := ranks.Class(i); r.State == snapshot.StateExited && r.Exit != nil && ptrace.IsFatal(unix.SignalNum(r.Exit.Signal)) {
			return &snapshot.Failure{Kind: snapshot.Crash, Rank: i, Signal: r.Exit.Signal, Time: r.Exit.Time}
		}
	}
	return nil
}

// answersEarlyExit reports whether a job's failure is only the launcher's kill in answer to a rank that has
// exited early. That exit was seen before the kill. Or the kill may be the launcher's, and the exit was not
// seen at all, came together with the kill, or has the status that the launcher passes on.
func answersEarlyExit(job *snapshot.Job, launcherCode func() *int) bool {
	const together = 50 * time.Millisecond
	f := job.Failure
	if f.Kind != snapshot.Killed {
		return false
	}
	outOfMemory := f.Rank >= 0 && f.Rank < job.Len() && job.At(f.Rank).OutOfMemory()
	byLauncher := mayBeFromLauncher(job, f) && !outOfMemory
	launcherCode = sync.OnceValue(launcherCode)
	return classes.Any(job, func(r *classes.Class) bool {
		switch {
		case r.Exit == nil:
			return byLauncher && r.State == snapshot.StateExited && r.Phase != snapshot.PhaseFinalized
		case r.Exit.Signal == "" && r.Exit.Time.Before(f.Time):
			return r.Exit.Code != 0 || r.Phase != snapshot.PhaseFinalized
		case !byLauncher || !gaveUp(r):
			return false
		}
		return r.Exit.Time.Sub(f.Time) < together || (launcherCode() != nil && *launcherCode() == r.Exit.Code)
	})
}

// mayBeFromLauncher reports whether nothing shows that a fatal signal came from another process.
func mayBeFromLauncher(job *snapshot.Job, f *snapshot.Failure) bool {
	return f.Sender == "" || slices.ContainsFunc(job.Daemons, func(d snapshot.Daemon) bool {
		return strings.HasSuffix(f.Sender, fmt.Sprintf("(pid %d)", d.PID))
	})
}
