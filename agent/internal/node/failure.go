package node

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent/internal/capture"
	"github.com/pdbg/pdbg/agent/internal/merge"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/control/controller"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// handleEvents takes in the ends of processes, and lets go of those that are held. It
// reports whether a job that has not gone wrong still has ranks.
func (n *Node) handleEvents() (more bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.monitor == nil {
		return false
	}
	events := n.monitor.events.take()
	slices.SortStableFunc(events, func(a, b event) int { return a.Time.Compare(b.Time) })
	for _, e := range events {
		switch {
		case e.kind == launcherExited:
			e.job.noteLauncherStatus(e.Death)
		case e.job.ranks[e.rank.number] != e.rank || !e.rank.live():
		case e.kind == helperLeft:
			n.replaceHelper(e.job, e.rank)
		default:
			n.handleEnd(&e)
		}
		e.job.handToWrappers()
		n.monitor.announce()
	}
	return slices.ContainsFunc(n.jobs, func(j *job) bool { return j.ending == nil && j.alive() })
}

// handleEnd keeps how a rank has ended, and how its job was if that is the first thing to go wrong.
func (n *Node) handleEnd(e *event) {
	j, r := e.job, e.rank
	slog.Debug("a rank has ended", "job", j.found.ID, "rank", r.number, "held", e.kind == held, "known", e.kind != vanished,
		"code", e.Code, "signal", unix.SignalName(e.Signal), "sender", e.Sender)
	if e.kind != held { // the launcher has had the time to exit in answer
		e.orphaned = j.orphaned
	}
	entry := n.lastEntry(e)
	r.ended = e.Time.UTC()
	// What a script runs before the program is the script's own business.
	firstStep := r.hasLiveWrapper() && e.Signal == 0 && (entry.Phase == snapshot.PhaseBeforeInit || (entry.Phase == "" && r.digest == ""))
	clean := e.Signal == 0 && (entry.Phase == snapshot.PhaseFinalized || (e.Code == 0 && entry.Phase == ""))
	// A script passes on, in a status of its own, how its program has ended.
	afterProgram := r.earlier != nil && r.earlier.Phase == snapshot.PhaseFinalized && e.Signal == 0 && !r.hasLibrary()
	if j.ending == nil && !clean && !firstStep && !afterProgram && (r.hasLibrary() || r.Wrapper == 0) {
		n.captureEnding(j, e)
	}
	j.noteAbortCode(e)
	r.retire(entry)
	r.release()
}

// lastEntry returns a rank as it ends.
func (n *Node) lastEntry(e *event) snapshot.Rank {
	j, r := e.job, e.rank
	entry := capture.Absent(r.number, r.Host, r.PID, attach.ErrGone)
	switch {
	case e.kind == held:
		part := n.lookAtRank(j, r)
		j.product = j.product.Or(capture.Product{Name: part.MPI, Libraries: part.Libraries})
		entry, e.Death = part.Ranks[0], r.opened.Death(e.Death)
	case r.opened != nil:
		j.product, entry = j.product.Or(r.opened.Product()), r.opened.Gone()
	}
	if e.kind != vanished {
		entry.Exit = capture.ExitOf(e.Death)
	}
	if e.kind != held && (e.Signal == unix.SIGBUS || e.Signal == unix.SIGSEGV) {
		var others []int
		for _, d := range j.daemons {
			others = append(others, d.PID)
		}
		// By now the launcher may have gone too, and then pdbg's own view has to do.
		entry.Limits = capture.LackOfSharedMemory(e.Signal, append(others, os.Getpid()))
	}
	succeeded := entry.Exit != nil && entry.Exit.Code == 0
	mayJustExit := !commlib.TermsOfFirst(j.product.Libraries).MustFinalize
	if r.shuttingDown || (succeeded && r.hasLibrary() && (mayJustExit || r.opened.EndedSessions(entry.Phase))) {
		entry.Phase = snapshot.PhaseFinalized
	}
	return entry
}

// retire keeps what is still true of a rank once it has exited. What its script ran after
// the program leaves the program's entry.
func (r *rank) retire(entry snapshot.Rank) {
	if r.earlier != nil && r.earlier.Exe != "" && r.earlier.Phase != snapshot.PhaseBeforeInit && !r.hasLibrary() {
		r.last = r.earlier
		return
	}
	last := capture.Absent(r.number, r.Host, r.PID, attach.ErrGone)
	last.Exe, last.Phase, last.Memory, last.World, last.Exit = entry.Exe, entry.Phase, entry.Memory, entry.World, entry.Exit
	if entry.Exit != nil && (entry.Exit.Code != 0 || entry.Exit.Signal != "") {
		last.Limits = entry.Limits
	}
	if entry.Phase == snapshot.PhaseFinalized {
		last.Queues.Trace = cmp.Or(entry.Queues.Trace, r.finalTrace)
	}
	r.last = &last
}

func (j *job) failed() bool { return j.ending != nil && j.ending.Failure != nil }

// asItEnded returns the job as it was when it went wrong, with what has become known since.
func (j *job) asItEnded() snapshot.Job {
	part, now := merge.Clone(*j.ending), j.header()
	part.Ended, part.ExitStatus = now.Ended, now.ExitStatus
	for i := range part.Ranks {
		then := &part.Ranks[i]
		if r := j.ranks[then.Rank]; r != nil && r.last != nil && then.State == snapshot.StateExited && then.Exit == nil {
			*then = *r.last
		}
	}
	for _, note := range now.Notes {
		if !slices.Contains(part.Notes, note) {
			part.Notes = append(slices.Clip(part.Notes), note)
		}
	}
	return part
}

// captureEnding looks at the whole job at its first rank's end, if there is one. While that
// rank is held the launcher does not yet know, and the others are as they were.
func (n *Node) captureEnding(j *job, first *event) {
	lost := j.lostDaemon()
	part := n.look(j)
	defer n.monitor.announce()

	var entry *snapshot.Rank
	var own *snapshot.Failure
	if first != nil {
		entry = &part.Ranks[slices.IndexFunc(part.Ranks, func(r snapshot.Rank) bool { return r.Rank == first.rank.number })]
		if first.kind != held {
			*entry = n.lastEntry(first)
		}
		entry.Exit = capture.ExitOf(first.Death)
		own = capture.FailureOf(entry, first.Death)
		if own == nil && entry.Phase == "" && !hasWorkingRank(&part) {
			return // as far as can be told, it has finalized too
		}
		// Once its launcher has obeyed and gone, MPICH 5 may run on in its error handler and fault there.
		if (first.Signal == unix.SIGKILL || (first.Fault && lost != nil)) && part.Failure == nil {
			part.Failure = capture.AskedForKill(&part)
		}
	}
	j.ending = &part
	if lost != nil && (first == nil || first.answersLoss()) {
		if !capture.CausedByProgram(&part, own) {
			own = nil
		}
		if !capture.CausedByProgram(&part, part.Failure) {
			part.Failure = nil
		}
	}
	switch {
	case own != nil && (own.Kind == snapshot.Abort || (own.Kind == snapshot.Crash && (lost == nil || !first.orphaned))):
		// An abort may itself end in abort().
		if part.Failure == nil || part.Failure.Rank != own.Rank {
			part.Failure = own
		}
	case part.Failure != nil: // some rank is aborting
	case lost != nil && !capture.CausedByProgram(&part, own) && (first == nil || first.orphaned):
		part.Failure = &snapshot.Failure{Kind: snapshot.LauncherLost, Rank: -1, Process: fmt.Sprintf("%s (pid %d on %s)", lost.Name, lost.PID, lost.Host)}
	case own != nil:
		part.Failure = own
	case entry != nil:
		if first.kind == held && first.Code != 0 {
			first.rank.opened.ExamineExit(entry)
		}
		part.Notes = append(part.Notes, capture.EarlyExit(&part, entry, first.Death))
		first.rank.retire(*entry)
		*entry = *first.rank.last
	}
	if f := part.Failure; f != nil && f.Time.IsZero() {
		f.Time = time.Now().UTC()
	}
	j.examineFailure(&part, first)
}

// examineFailure adds what can be read of the failed rank while it is still there.
func (j *job) examineFailure(part *snapshot.Job, first *event) {
	f := part.Failure
	if f == nil || j.ranks[f.Rank] == nil || j.ranks[f.Rank].opened == nil {
		return
	}
	failed := j.ranks[f.Rank].opened
	if (f.Kind == snapshot.Crash || f.Kind == snapshot.Abort) && capture.HasExactStack(part, f) {
		f.Locals = controller.Variables(failed.Process, f.Thread)
	}
	var death attach.Death
	if first != nil && first.rank.number == f.Rank {
		death = first.Death
	}
	failed.ExamineFailure(f, &part.Ranks[slices.IndexFunc(part.Ranks, func(r snapshot.Rank) bool { return r.Rank == f.Rank })], death)
}

// hasWorkingRank reports whether a rank is left that is not shutting down.
func hasWorkingRank(part *snapshot.Job) bool {
	return len(part.Ranks) < part.Size || slices.ContainsFunc(part.Ranks, func(r snapshot.Rank) bool {
		return r.State != snapshot.StateExited && r.Phase != snapshot.PhaseFinalized
	})
}

// answersLoss reports whether a rank ended itself because a daemon had gone, as
// Open MPI's ranks do by aborting. After a real abort the launcher may also exit
// first, and then the other ranks die of its SIGTERM or SIGKILL.
func (d *event) answersLoss() bool {
	return d.orphaned && d.Signal != unix.SIGTERM && d.Signal != unix.SIGKILL
}

// noteAbortCode completes an abort with the status that its rank exits with.
func (j *job) noteAbortCode(d *event) {
	if j.ending == nil || d.Signal != 0 || d.kind == vanished {
		return
	}
	if f := j.ending.Failure; f != nil && f.Kind == snapshot.Abort && f.Rank == d.rank.number && f.Code == nil {
		withCode := *f
		withCode.Code = &d.Code
		j.ending.Failure = &withCode
	}
}

// lostDaemon returns the topmost of the job's daemons that is gone, or nil.
func (j *job) lostDaemon() *snapshot.Daemon {
	for _, d := range j.daemons {
		if now := d.now(); now.State == snapshot.StateExited {
			return &now
		}
	}
	return nil
}
