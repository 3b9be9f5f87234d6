package agent

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/merge"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// abortTimeout is how long a launcher has to exit after a rank's abort.
const abortTimeout = 5 * time.Second

// Launcher is the command that started the jobs, as only its parent knows it.
type Launcher interface {
	PID() int
	Name() string
	// EndsWithin waits for its exit for up to d, and reports whether that came.
	EndsWithin(d time.Duration) bool
	// Status returns its exit status, and the signal that ended it or 0.
	Status() (int, syscall.Signal)
}

// DiagnoseEnd returns the diagnosis of watched jobs that are over: as they were at
// the first failure or early exit, if there was one. launcher is nil unless the caller
// started it; its exit is then part of the evidence.
func (s *Session) DiagnoseEnd(ctx context.Context, launcher Launcher) (*snapshot.Snapshot, error) {
	snap, err := s.gather(ctx, atEnd)
	if err != nil {
		return nil, err
	}
	if launcher == nil && !hasFailure(snap) {
		stuck, err := s.awaitStatuses(ctx, snap)
		if stuck != nil || err != nil {
			return s.options.deliver(stuck, err)
		}
	}
	chooseFailures(snap, launcher)
	s.output.quote(snap)
	snap.Stage = snapshot.StageEnded
	diagnose.Apply(nil, snap)
	slog.Debug("diagnosed the jobs' end", "verdict", snap.Verdict, "jobs", len(snap.Jobs))
	return s.options.deliver(snap, nil)
}

func hasFailure(snap *snapshot.Snapshot) bool {
	return slices.ContainsFunc(snap.Jobs, func(j snapshot.Job) bool { return merge.Cause(&j, func() *int { return nil }) != nil })
}

// awaitStatuses adds to jobs that have no rank left how their launchers exit. If a launcher
// stays behind, it returns the diagnosis of that.
func (s *Session) awaitStatuses(ctx context.Context, ended *snapshot.Snapshot) (stuck *snapshot.Snapshot, err error) {
	now, err := s.look(ctx)
	if err != nil {
		return nil, err
	}
	diagnose.Apply(nil, now)
	now, err = s.awaitLaunchers(ctx, now)
	if err != nil || slices.ContainsFunc(now.Findings, func(f snapshot.Finding) bool { return f.Kind == snapshot.LauncherStuck }) {
		return now, err
	}
	statuses := s.local.LauncherStatuses(lingerAfter)
	for i := range ended.Jobs {
		if status, known := statuses[ended.Jobs[i].ID]; known {
			ended.Jobs[i].ExitStatus = &status
		}
	}
	if len(ended.Jobs) == 1 {
		ended.ExitStatus = ended.Jobs[0].ExitStatus
	}
	return nil, nil
}

// markOutlived marks the failures after which the followed command has had ranks for longer than
// a launcher takes to end them.
func (s *Session) markOutlived(snap *snapshot.Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, job := range snap.Jobs {
		if job.Failure != nil && s.lastAlive.Sub(job.Failure.Time) > merge.OutlivedAfter {
			snap.Jobs[i].Failure = outlived(job.Failure)
		}
	}
}

func outlived(f *snapshot.Failure) *snapshot.Failure {
	marked := *f
	marked.Outlived = true
	return &marked
}

// chooseFailures gives each job its first failure. The launcher's death or status counts
// only if no rank failed, and is then the first job's.
func chooseFailures(snap *snapshot.Snapshot, launcher Launcher) {
	for i := range snap.Jobs {
		job := &snap.Jobs[i]
		job.Failure = merge.Cause(job, func() *int {
			if status := job.ExitStatus; launcher == nil && status != nil && *status <= 128 { // more may stand for a signal
				return status
			}
			return exitCode(launcher)
		})
	}
	if launcher != nil && launcher.EndsWithin(0) {
		status, _ := launcher.Status()
		snap.ExitStatus = &status
	}
	for i, job := range snap.Jobs {
		if job.Failure != nil && snap.ExitStatus != nil && *snap.ExitStatus == 0 {
			snap.Jobs[i].Failure = outlived(job.Failure)
		}
	}
	death := launcherDeath(launcher)
	if death == nil && (launcher == nil || find.IsLauncher(launcher.Name())) {
		death = unseenCrash(snap)
	}
	if death == nil || slices.ContainsFunc(snap.Jobs, func(j snapshot.Job) bool { return j.Failure != nil }) {
		return
	}
	if len(snap.Jobs) == 0 && launcher != nil {
		snap.Jobs = []snapshot.Job{merge.Jobs(snapshot.Job{ID: fmt.Sprint("pid-", launcher.PID()), Source: snapshot.SourceProc})}
	}
	snap.Jobs[0].Failure = death
}

// unseenCrash returns the crash that a launcher's status tells of, unless a rank is known to
// have exited with that status; or nil.
func unseenCrash(snap *snapshot.Snapshot) *snapshot.Failure {
	if snap.ExitStatus == nil {
		return nil
	}
	sig := syscall.Signal(*snap.ExitStatus - 128)
	exitedSo := func(job snapshot.Job) bool {
		return classes.Any(&job, func(r *classes.Class) bool {
			return r.Exit != nil && r.Exit.Signal == "" && r.Exit.Code == *snap.ExitStatus
		})
	}
	if !ptrace.IsFatal(sig) || slices.ContainsFunc(snap.Jobs, exitedSo) {
		return nil
	}
	return &snapshot.Failure{Kind: snapshot.Crash, Rank: -1, Signal: unix.SignalName(sig), Time: time.Now().UTC()}
}

// launcherDeath returns nil unless a signal has ended the launcher.
func launcherDeath(launcher Launcher) *snapshot.Failure {
	if launcher == nil || !launcher.EndsWithin(0) {
		return nil
	}
	_, sig := launcher.Status()
	if sig == 0 {
		return nil
	}
	return &snapshot.Failure{Kind: snapshot.LauncherLost, Rank: -1, Signal: unix.SignalName(sig),
		Process: fmt.Sprintf("%s (pid %d)", launcher.Name(), launcher.PID()), Time: time.Now().UTC()}
}

// exitCode waits for the launcher to exit and returns its code, or nil. That of a script
// around it says nothing of an abort.
func exitCode(launcher Launcher) *int {
	if launcher == nil || !find.IsLauncher(launcher.Name()) || !launcher.EndsWithin(abortTimeout) {
		return nil
	}
	code, sig := launcher.Status()
	if sig != 0 {
		return nil
	}
	return &code
}
