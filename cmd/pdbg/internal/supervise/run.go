package supervise

import (
	"context"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/launch"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// noRanksAfter is how long a command may run without a rank before the user is told.
const noRanksAfter = 5 * time.Second

// longestImport is how long that is put off while Python imports modules.
const longestImport = 5 * time.Minute

var launcherName = regexp.MustCompile(`^(mpirun|mpiexec|prterun|orterun|srun)\b`)

const diedUnseen = "The launcher failed before pdbg had seen a rank; its output says why. If that is an MPI call before MPI_Init, `pdbg run --trace` gives the line."

// Job is a command that pdbg has started, as launch.Process offers it.
type Job interface {
	agent.Launcher
	Done() <-chan struct{}
	Forward(launch.Caught)
}

// runner decides what to do about a job that pdbg started.
type runner struct {
	*supervisor
	job   Job
	began time.Time
	// saidNoRanks is set while the user's last news is that no rank was found.
	saidNoRanks bool
	// failure is the latest report of one, or nil.
	failure *snapshot.Snapshot
}

// Run supervises a job until it ends or is given up. If the job cannot be
// watched, it goes on unwatched. Run closes the session.
func Run(ctx context.Context, session Session, job Job, options Options) Result {
	defer session.Close()
	r := &runner{job: job, began: time.Now()}
	r.supervisor = newSupervisor(session, options, func(agent.Pulse) bool { return job.EndsWithin(0) })
	r.onPulse = r.checkForRanks

	// lastSignal is the latest signal that was passed on, and the job just before it.
	var lastSignal event
	for {
		e, err := withEndDiagnosis(ctx, r.next, session, job)
		switch {
		case err != nil:
			return r.goOnUnwatched(e, err)
		case e.cause == ended:
			return r.reportEnd(e.snap, lastSignal)
		case e.cause == failed && !diedOf(e.snap, lastSignal.signal.Signal):
			r.reportFailure(e.snap)
			continue
		case e.cause == failed, e.cause == timedOut && e.snap.Verdict == snapshot.Finished && job.EndsWithin(0):
			continue
		}
		r.allowForLauncher(e.snap)
		r.Report(e.snap)
		switch {
		case e.cause != signalled:
			return r.giveUp(e)
		case asksForSnapshot(e.signal):
			lastSignal = e
			job.Forward(e.signal)
		default:
			session.Close() // the ranks' deaths from here on are not failures
			job.Forward(e.signal)
			return r.finish(e.snap)
		}
	}
}

// checkForRanks tells the user, once, that no rank has been found and why.
func (r *runner) checkForRanks(pulse agent.Pulse) error {
	wait := noRanksAfter
	if r.Timeout > 0 {
		wait = min(wait, r.Timeout/2)
	}
	switch {
	case pulse.Seen > 0 && r.saidNoRanks:
		r.saidNoRanks = false
		r.Say("the job's ranks have been found, and are watched")
	case pulse.Seen == 0 && !r.saidNoRanks && !r.reportedStall && time.Since(r.began) >= wait:
		if time.Since(r.began) < longestImport && r.session.StillImporting() {
			break
		}
		r.saidNoRanks = true
		r.Say("no rank has been found so far, so a hang would go unnoticed: %s", r.session.WhyNoRanks())
	}
	return nil
}

// allowForLauncher keeps a job whose command still runs from being called finished.
func (r *runner) allowForLauncher(snap *snapshot.Snapshot) {
	switch {
	case snap.Verdict != snapshot.Finished || r.job.EndsWithin(0):
	case len(snap.Jobs) == 0:
		snap.Stage, snap.WhyNoRanks = snapshot.StageNoRanks, r.session.WhyNoRanks()
		diagnose.Replay(snap)
	default:
		snap.Stage = snapshot.StageRanksExited
		diagnose.Replay(snap)
	}
}

// goOnUnwatched waits for the end of a job that pdbg has failed to watch.
func (r *runner) goOnUnwatched(e event, cause error) Result {
	r.Say("%v\nthe job goes on unwatched", cause)
	if e.signal.Signal != 0 {
		r.job.Forward(e.signal)
	}
	snap := &snapshot.Snapshot{SchemaVersion: snapshot.SchemaVersion, Stage: snapshot.StageEnded, Jobs: []snapshot.Job{}}
	diagnose.Replay(snap)
	result := r.finish(snap)
	snap.Doubts = append(snap.Doubts, "The job was not watched: "+cause.Error())
	return result
}

// reportFailure reports a failure at once, unless it was reported before. The command may
// recover, or go on to another job.
func (r *runner) reportFailure(snap *snapshot.Snapshot) {
	if r.failure == nil || len(failedJobs(snap)) > len(failedJobs(r.failure)) {
		r.failure = snap
		r.Report(snap)
	}
}

func failedJobs(snap *snapshot.Snapshot) []snapshot.Job {
	return slices.DeleteFunc(slices.Clone(snap.Jobs), func(job snapshot.Job) bool { return job.Failure == nil })
}

// reportEnd reports a command that has ended, if there is anything to say.
func (r *runner) reportEnd(snap *snapshot.Snapshot, lastSignal event) Result {
	switch {
	case diedOf(snap, lastSignal.signal.Signal):
		return r.finish(lastSignal.snap)
	case r.failure != nil && snap.ExitStatus != nil && *snap.ExitStatus == 0 && len(snap.Findings) == 0:
		r.Say("the command has exited with status 0, so the failure above is only a warning")
	case r.failure != nil && len(failedJobs(snap)) <= len(failedJobs(r.failure)) && (snap.ExitStatus == nil || *snap.ExitStatus != 0):
		return r.finish(r.failure)
	case snap.Verdict != snapshot.Finished || len(snap.Findings)+len(snap.Warnings) > 0:
		r.Report(snap)
	case len(snap.Jobs) == 0 && launcherName.MatchString(r.job.Name()) && !r.endedWell(snap):
		snap.Doubts = append(snap.Doubts, diedUnseen)
		r.Say("%s", diedUnseen)
	case !r.endedWell(snap):
		for _, job := range snap.Jobs {
			for _, note := range job.Notes {
				r.Say("%s", note)
			}
		}
	}
	return r.finish(snap)
}

// endedWell reports whether the launcher exited with 0, and no rank was seen to
// exit without MPI_Finalize.
func (r *runner) endedWell(snap *snapshot.Snapshot) bool {
	if !r.job.EndsWithin(0) {
		return false
	}
	status, _ := r.job.Status()
	return status == 0 && !slices.ContainsFunc(snap.Jobs, func(job snapshot.Job) bool {
		return classes.Any(&job, func(r *classes.Class) bool { return r.Exit != nil && r.Phase != snapshot.PhaseFinalized })
	})
}

// diedOf reports whether a signal is what ended the job.
func diedOf(snap *snapshot.Snapshot, sig unix.Signal) bool {
	return sig != 0 && slices.ContainsFunc(snap.Jobs, func(job snapshot.Job) bool {
		return job.Failure != nil && job.Failure.Signal == unix.SignalName(sig)
	})
}

// giveUp ends a job that has deadlocked, stood still or timed out, unless it is to be kept.
func (r *runner) giveUp(e event) Result {
	r.session.Close()
	if r.stop(r.reason(e)) {
		status, _ := r.job.Status()
		e.snap.ExitStatus = &status
	}
	return Result{Snapshot: e.snap, GaveUp: true}
}

// stop ends the job unless it is to be kept, and reports whether it did.
func (r *runner) stop(reason string) bool {
	if !r.EndJobs {
		r.Say("%s; the job is left running as pid %d", reason, r.job.PID())
		return false
	}
	r.Say("%s; ending the job", reason)
	r.session.Terminate(r.job.PID(), endTimeout)
	<-r.job.Done()
	return true
}

// finish passes signals on until the job has ended or timed out, and adds its
// exit status to the snapshot.
func (r *runner) finish(snap *snapshot.Snapshot) Result {
	r.session.Close()
	result := Result{Snapshot: snap, GaveUp: !r.awaitExit()}
	if result.GaveUp && snap.Verdict == snapshot.Finished {
		snap.Stage = snapshot.StageTimedOut
		diagnose.Replay(snap)
	}
	if result.GaveUp && !r.stop(r.reason(event{cause: timedOut})) {
		return result
	}
	status, _ := r.job.Status()
	snap.ExitStatus = &status
	if len(snap.Jobs) == 1 {
		snap.Jobs[0].ExitStatus = &status
	}
	return result
}

// awaitExit reports whether the job ended before the time-out.
func (r *runner) awaitExit() bool {
	var timeout <-chan time.Time
	if !r.deadline.IsZero() {
		timeout = time.After(time.Until(r.deadline))
	}
	for {
		select {
		case <-r.job.Done():
			return true
		case sig := <-r.signals:
			r.job.Forward(sig)
		case <-timeout:
			return r.job.EndsWithin(0)
		}
	}
}
