package proof

import (
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Role is the part that a rank plays in the wait-for graph.
type Role uint8

// The roles.
const (
	Active     Role = iota // does not wait in a library, and so may release anyone
	Unseen                 // could not be read, and so may release anyone
	Waiting                // in a blocking call, or polling
	Finalizing             // waits for the others to shut down
	Left                   // has finalized or exited
)

// Rank is what the looks say about one rank.
type Rank struct {
	*snapshot.Rank
	Role  Role
	Waits []Wait
	// Worker is the thread to blame if the rank holds others up.
	Worker *snapshot.Thread
	// Sleeper is a thread of a waiting rank, other than the main one, that sleeps for a set time. It
	// is a doubt like any thread that will wake, but no sign that the rank is still at work.
	Sleeper *snapshot.Thread
	// Moved is set if the rank made progress between the looks.
	Moved bool
	// Blocked is set on an active rank that waits outside the library, with no time limit.
	Blocked bool
	Doubt   Doubt

	// misplaced is set if its library disagrees with the launcher about its number or the job's size.
	misplaced     bool
	signalsBefore *snapshot.Signals
}

// Wait is one thread that waits in a call.
type Wait struct {
	*snapshot.Thread
	commlib.Awaited
	Class commlib.Class
}

func classOf(t *snapshot.Thread) commlib.Class { return commlib.ClassOf(t.Call.Name) }
func polls(t *snapshot.Thread) bool            { return classOf(t).Polls() }
func waits(t *snapshot.Thread) bool            { return classOf(t).Blocks() || polls(t) }

// assessRank fills in the state of r, which has its entry. kept is nil after one look, and
// was is room for the earlier state.
func (a *Analysis) assessRank(rank int, r *Rank, kept *snapshot.EarlierRank, was *Rank) {
	r.misplaced = r.World != nil && (r.World.Rank != rank || r.World.Size != a.Len())
	callers := commlib.Callers(r.Rank)
	if !a.LookedTwice() {
		a.now.assign(r, callers)
		return
	}
	*was = Rank{Rank: was.Rank, Waits: was.Waits[:0]}
	restore(was.Rank, kept, r.Rank)
	r.signalsBefore = kept.Signals
	callersBefore := commlib.Callers(was.Rank)
	r.Moved = moved(was.Rank, r.Rank, callersBefore, callers)
	if !r.Moved && !slices.ContainsFunc(callers, waits) && slices.ContainsFunc(callersBefore, polls) {
		callers = callersBefore // caught between two polls
	}
	a.now.assign(r, callers)
	if t := r.Worker; r.Role == Waiting && t != nil && t.Call == nil && !a.now.of(t).onDevice && slices.ContainsFunc(was.Threads, func(then snapshot.Thread) bool {
		return then.ID == t.ID && (wakesOften(was, &then) || a.mostlySlept(&then, t))
	}) {
		r.Worker, r.Sleeper = nil, t // caught between two sleeps
	}
	r.Blocked = r.Role == Active && a.isBlocked(r, was.Rank)
	if r.Doubt == Certain && !r.Moved {
		a.before.assign(was, callersBefore)
		r.Doubt = a.steadyDoubt(was, r)
	}
}

// assign gives a rank its role at one look, and checks the evidence for that role.
// An active or unseen rank is never examined, and so keeps the zero Doubt.
func (l look) assign(r *Rank, callers []*snapshot.Thread) {
	switch {
	case r.State == snapshot.StateExited, r.Phase == snapshot.PhaseFinalized && len(callers) == 0:
		r.Role, r.Doubt = Left, networkDoubt(r)
		return
	case commlib.Unread(r.Rank):
		r.Role = Unseen
		return
	}
	for _, t := range callers {
		w := Wait{Thread: t, Awaited: commlib.AwaitedBy(&r.Queues, t), Class: classOf(t)}
		if l.atWork(r, &w) {
			r.Worker = t
		} else {
			r.Waits = append(r.Waits, w)
		}
	}
	switch {
	case len(r.Waits) == 0:
		if r.Worker == nil && len(r.Threads) > 0 {
			r.Worker = &r.Threads[0]
		}
	case r.Waits[0].Class == commlib.Finalize:
		r.Role, r.Waits, r.Worker = Finalizing, r.Waits[:1], nil
		r.Doubt = networkDoubt(r).or(finalizeDoubt(r)).or(hookDoubt(r))
	default:
		r.Role = Waiting
		threads := l.checkThreads(r)
		r.Doubt = deviceDoubt(r).or(threads).or(networkDoubt(r)).or(l.callDoubt(r)).or(queueDoubt(r)).or(hookDoubt(r))
	}
}

// atWork reports whether a thread inside a call does something else than wait for
// other ranks.
func (l look) atWork(r *Rank, w *Wait) bool {
	if !waits(w.Thread) || w.Call.Callback || r.State == snapshot.StateStopped {
		return true
	}
	if w.Class == commlib.Device { // with no operation under way it waits for kernels of the program's
		return w.Len() == 0
	}
	// Start-up and shut-down wait by sleeping, and by reading from the launcher.
	if w.Class == commlib.Init || (w.Class == commlib.Finalize && r.PastCallbacks) {
		return false
	}
	if l.of(w.Thread).unexplained && w.State != snapshot.StateRunning {
		return true
	}
	nothingToTest := (w.Class == commlib.Test || w.Class == commlib.TestAny) && w.Len() == 0 && r.Queues.Coverage == snapshot.CoverageComplete
	return nothingToTest || (commlib.InIO(w.Thread) && w.Class != commlib.Finalize)
}
