package proof

import (
	"reflect"
	"slices"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Recall returns all that the proof may use of an earlier look at a job, or nil
// if that look did not see the job. The result shares the look's memory.
func Recall(earlier *snapshot.Snapshot, job *snapshot.Job) *snapshot.EarlierLook {
	if earlier == nil {
		return nil
	}
	before := earlier.Job(job.ID)
	if before == nil || before.Len() != job.Len() {
		return nil
	}
	withLook := *job
	withLook.Earlier = &snapshot.EarlierLook{Taken: earlier.Taken, Stacks: before.Stacks,
		Classes: &recalled{classes.TableOf(before), classes.TableOf(job)}}
	if job.Classes == nil { // another program has listed the ranks, and will read these as a list too
		withLook.Expand()
	}
	return withLook.Earlier
}

// keep sets kept to what the proof may use of a rank as it was.
func keep(kept *snapshot.EarlierRank, was, is *snapshot.Rank) {
	*kept = snapshot.EarlierRank{PID: was.PID, State: was.State, Threads: was.Threads, Phase: was.Phase, PastCallbacks: was.PastCallbacks,
		Progress: was.Progress, ProgressWraps: was.ProgressWraps, Undelivered: was.Undelivered, Signals: was.Signals, MissedThreads: was.MissedThreads}
	if len(was.Threads) == 0 && was.Call != nil { // a snapshot saved without threads
		kept.Threads = []snapshot.Thread{*commlib.Callers(was)[0]}
	}
	if !digestsDiffer(was.Progress, is.Progress) && !sameQueues(&was.Queues, &is.Queues) {
		queues := was.Queues
		queues.Trace = nil
		kept.Queues = &queues
	}
}

// recalled is an earlier look that is still in memory.
type recalled struct{ before, latest *classes.Table }

func (r *recalled) At(rank int) *snapshot.EarlierRank {
	kept := new(snapshot.EarlierRank)
	keep(kept, r.before.At(rank), r.latest.At(rank))
	return kept
}

// recaller returns a rank as it was at the earlier look, given how it is now; or nil if
// there was none. The result is valid until the next call.
type recaller func(rank int, is *snapshot.Rank) *snapshot.EarlierRank

func newRecaller(earlier *snapshot.EarlierLook) recaller {
	if earlier == nil {
		return func(int, *snapshot.Rank) *snapshot.EarlierRank { return nil }
	}
	r, ours := earlier.Classes.(*recalled)
	if !ours {
		return func(rank int, _ *snapshot.Rank) *snapshot.EarlierRank { return earlier.At(rank) }
	}
	before, kept := r.before.Reader(), new(snapshot.EarlierRank)
	return func(rank int, is *snapshot.Rank) *snapshot.EarlierRank {
		keep(kept, before.Borrow(rank), is)
		return kept
	}
}

// EarlierThreads returns a rank's threads at the earlier look, if there was one. They may be kept.
func (a *Analysis) EarlierThreads(rank int) []snapshot.Thread {
	if !a.LookedTwice() {
		return nil
	}
	return a.earlier.At(rank).Threads
}

// restore makes was the rank as it was at the earlier look.
func restore(was *snapshot.Rank, kept *snapshot.EarlierRank, is *snapshot.Rank) {
	*was = snapshot.Rank{PID: kept.PID, State: kept.State, Threads: kept.Threads, Phase: kept.Phase, PastCallbacks: kept.PastCallbacks,
		Progress: kept.Progress, ProgressWraps: kept.ProgressWraps, Undelivered: kept.Undelivered, Signals: kept.Signals,
		MissedThreads: kept.MissedThreads, Queues: is.Queues, ThreadLevel: is.ThreadLevel, World: is.World, Hook: is.Hook}
	if kept.Queues != nil {
		was.Queues = *kept.Queues
	}
	for i := range slices.Backward(was.Threads) {
		if call := was.Threads[i].Call; call != nil {
			was.Call = call
		}
	}
}

func digestsDiffer(a, b string) bool { return a != "" && b != "" && a != b }

// sameOp leaves out the age, which grows by itself.
func sameOp(a, b snapshot.Op) bool {
	a.AgeMillis = b.AgeMillis
	return a == b
}

func sameOps(p, q []snapshot.Op) bool {
	return (p == nil) == (q == nil) && slices.EqualFunc(p, q, sameOp)
}

func sameQueues(p, q *snapshot.Queues) bool {
	return p.Coverage == q.Coverage && slices.Equal(p.Gaps, q.Gaps) && (p.Cut == q.Cut || reflect.DeepEqual(p.Cut, q.Cut)) &&
		sameOps(p.Sends, q.Sends) && sameOps(p.Receives, q.Receives) && sameOps(p.Unexpected, q.Unexpected) &&
		slices.EqualFunc(p.Probes, q.Probes, sameOp) && slices.Equal(p.Internal, q.Internal) && slices.Equal(p.Collectives, q.Collectives) &&
		(len(p.Windows)+len(q.Windows) == 0 || reflect.DeepEqual(p.Windows, q.Windows))
}

// Moved reports whether a rank made progress between two looks.
func Moved(was, is *snapshot.Rank) bool {
	return moved(was, is, commlib.Callers(was), commlib.Callers(is))
}

func moved(was, is *snapshot.Rank, callersBefore, callers []*snapshot.Thread) bool {
	if commlib.Unread(was) || commlib.Unread(is) {
		return false
	}
	if gone := is.State == snapshot.StateExited; gone || was.State == snapshot.StateExited {
		return gone != (was.State == snapshot.StateExited)
	}
	if was.PID != is.PID || (was.Phase != is.Phase && was.Phase != "" && is.Phase != "") {
		return true
	}
	sameCall := func(s, t *snapshot.Thread) bool {
		return s.ID == t.ID && s.Call.Name == t.Call.Name && s.Call.Line == t.Call.Line &&
			s.Call.File == t.Call.File && s.Call.Function == t.Call.Function
	}
	if !slices.EqualFunc(callersBefore, callers, sameCall) && !slices.EqualFunc(blocking(callersBefore), blocking(callers), sameCall) {
		return true
	}
	if was.Progress != "" && is.Progress != "" {
		return was.Progress != is.Progress || digestsDiffer(is.Progress, is.LaterProgress)
	}
	changed := func(p, q []snapshot.Op) bool { return p != nil && q != nil && !sameOps(p, q) }
	p, q := &was.Queues, &is.Queues
	return changed(p.Sends, q.Sends) || changed(p.Receives, q.Receives) || changed(p.Unexpected, q.Unexpected)
}

func blocking(callers []*snapshot.Thread) []*snapshot.Thread {
	return slices.DeleteFunc(slices.Clone(callers), func(t *snapshot.Thread) bool { return !classOf(t).Blocks() })
}
