package proof

import (
	"slices"
	"time"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// enoughCPU is the processor time in which a spinning rank goes round its
	// progress loop many thousand times.
	enoughCPU = 30 * time.Millisecond
	// enoughTurns stands in for that where the rank gives up its core after each idle round. Beside a
	// process that spins it then gets a few microseconds at a turn. MPICH polls all that it has every 256th round.
	enoughTurns = 512
	// enoughSleep is the time in which a sleeping rank would have been woken.
	enoughSleep = 100 * time.Millisecond
)

func networkDoubt(r *Rank) Doubt {
	if r.Undelivered != nil {
		return doubt(Undelivered)
	}
	return Certain
}

func hookDoubt(r *Rank) Doubt {
	if r.Hook != "" {
		return Doubt{Hook, r.Hook}
	}
	return Certain
}

// callDoubt requires each waiting thread to be in a known blocking call, and to
// run the library's code there.
func (l look) callDoubt(r *Rank) Doubt {
	for _, w := range r.Waits {
		switch {
		case w.Class == commlib.Unknown:
			return Doubt{UnknownCall, w.Call.Name}
		case w.Class.Polls():
			return Doubt{Polling, w.Call.Name}
		case commlib.HasTimeLimit(w.Call.Name) && !w.Call.ExpiryIsFatal:
			return Doubt{TimeLimit, w.Call.Name}
		case w.Class == commlib.OneSided && len(r.AwaitedEpochs(&w)) == 0:
			return doubt(OneSided)
		case !l.hasStack(w.Thread):
			return doubt(StackUnread)
		case !l.of(w.Thread).inLibrary:
			return Doubt{ForeignFrame, w.Call.Name}
		}
	}
	return Certain
}

// queueDoubt requires a waiting rank's queues and counters to be known in full.
func queueDoubt(r *Rank) Doubt {
	if r.Starting() {
		return Certain // it has none yet
	}
	switch lists := listDoubt(&r.Queues); {
	case lists != Certain && !isCounted(r.Rank):
		return lists
	case r.World == nil:
		return doubt(WorldUnread)
	case r.Progress == "":
		return doubt(NoCounters)
	case r.ProgressWraps:
		return doubt(CountersWrap)
	case slices.ContainsFunc(r.Waits, func(w Wait) bool { return w.Assumed && w.Len() > 0 }):
		return doubt(RequestUnseen)
	}
	return Certain
}

// listDoubt requires the envelope of every operation to be known.
func listDoubt(q *snapshot.Queues) Doubt {
	if q.Coverage != snapshot.CoverageComplete || len(q.Gaps) > 0 || q.Sends == nil || q.Receives == nil || q.Unexpected == nil {
		return doubt(QueuesUnread)
	}
	if q.Cut == nil {
		return Certain
	}
	summed := 0
	for _, group := range q.Cut.UnexpectedBy {
		summed += group.Count
	}
	if q.Cut.Sends+q.Cut.Receives+q.Cut.Internal > 0 || summed < q.Cut.Unexpected {
		return doubt(QueuesCut)
	}
	return Certain
}

// finalizeDoubt requires the library's own word that a finalizing rank will start
// no more messages, and requires those that it has started to be known.
func finalizeDoubt(r *Rank) Doubt {
	if !r.PastCallbacks {
		return doubt(CallbacksPending)
	}
	if isCounted(r.Rank) {
		return Certain
	}
	return pendingDoubt(r)
}

// pendingDoubt is listDoubt, but for two gaps of a finalizing rank that can hide no
// transfer: queues that are gone, and arrivals for which it has no receive.
func pendingDoubt(r *Rank) Doubt {
	q := r.Queues
	if r.Role == Finalizing && len(q.Gaps) == 1 {
		if q.Gaps[0].Code == snapshot.GapFinalized {
			return Certain
		}
		if q.Gaps[0].Code == snapshot.GapBacklog && len(q.Receives) == 0 {
			q.Coverage, q.Gaps = snapshot.CoverageComplete, nil
		}
	}
	return listDoubt(&q)
}

// steadyDoubt requires a rank to have been as certain at the earlier look as it is
// now, and to have been free to run its progress loop since.
func (a *Analysis) steadyDoubt(was, r *Rank) Doubt {
	if was.Role != r.Role || len(was.Waits) != len(r.Waits) || was.Worker != nil || was.Doubt != Certain {
		return doubt(NotSteady)
	}
	for i, w := range r.Waits {
		then := was.Waits[i].Thread
		// A polling library passes through such code now and then. A callback stays there.
		if r.Role == Waiting && !r.Starting() && a.now.of(w.Thread).unexplained && a.before.of(then).unexplained {
			return Doubt{ForeignFrame, w.Call.Name}
		}
		ran := time.Duration(w.CPUMicros-then.CPUMicros) * time.Microsecond
		// Start-up and shut-down sleep between polls, and so use little time.
		dozes := (w.Class == commlib.Init || w.Class == commlib.Finalize) && (ran > 0 || then.State == snapshot.StateSleeping)
		// A thread that the kernel has taken off the processor in some other way seems to sleep too.
		inWait := w.State == snapshot.StateSleeping && w.Syscall != "" && w.Syscall != "sched_yield"
		slept := (inWait || dozes) && a.elapsed >= enoughSleep
		idled := ran > 0 && w.Wait == snapshot.WaitSpin && then.Wait == snapshot.WaitSpin
		wentRound := ran >= enoughCPU || (idled && then.Turns > 0 && w.Turns-then.Turns >= enoughTurns)
		// A call that the counts hold up needs no turn, unless MPI could buffer its send.
		held := isCounted(r.Rank) && (r.Role == Finalizing || len(w.Sends) == 0 || idled)
		if !wentRound && !slept && !held {
			return doubt(Starved)
		}
	}
	if r.Role == Waiting && r.ProgressLags && r.LaterProgress == "" {
		return doubt(CountersLag)
	}
	return Certain
}

// doubtWorld withholds the proof from the whole job if any rank's library disagrees
// with the launcher about its number or the job's size: every peer may then be wrong.
func (a *Analysis) doubtWorld() {
	if a.AnyRank(func(c *Class) bool { return c.misplaced }) {
		for c := range a.Classes() {
			c.Doubt = doubt(WorldDiffers)
		}
	}
}

// doubtAfterFailure withholds the proof from a job that has lost a rank. A library that
// tolerates faults ends the waits for that rank with an error, and a launcher may start over.
func (a *Analysis) doubtAfterFailure() {
	if a.job.Failure != nil {
		for c := range a.Classes() {
			c.Doubt = c.Doubt.or(doubt(AfterFailure))
		}
	}
}
