package diagnose

import (
	"slices"
	"sync"
	"time"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// enoughCPU is the processor time in which a spinning rank goes round its
	// progress loop many thousand times.
	enoughCPU = 30 * time.Millisecond
	// enoughSleep is the time in which a sleeping rank would have been woken.
	enoughSleep = 100 * time.Millisecond
	// ranksAtOnce is how many ranks are worth a goroutine.
	ranksAtOnce = 4096
)

// role is the part that a rank plays in the wait-for graph.
type role uint8

const (
	active     role = iota // does not wait in MPI, and so may release anyone
	unseen                 // could not be read, and so may release anyone
	waiting                // in a blocking call, or polling
	finalizing             // waits for the others, and will send nothing more
	left                   // has finalized or exited
)

// rankState is what the two looks say about one rank.
type rankState struct {
	*snapshot.Rank
	role  role
	waits []wait
	// worker is the thread to blame if the rank holds others up.
	worker *snapshot.Thread
	// moved is set if the rank made MPI progress between the looks.
	moved bool
	// starved is set if it had too little processor time to make any.
	starved bool
	// doubt says why the rank can be no part of a proof.
	doubt string
}

// wait is one thread that waits in MPI.
type wait struct {
	*snapshot.Thread
	commlib.Awaited
	class commlib.Class
}

// analysis is the diagnosis of one job.
type analysis struct {
	job    *wording.Job
	stacks []stackKind
	// before is the job at the earlier look, nil if there was none. It has no ranks.
	before  *analysis
	elapsed time.Duration
	ranks   []rankState
	graph
	traces
}

func newAnalysis(job *snapshot.Job) *analysis {
	a := &analysis{job: wording.NewJob(job), stacks: make([]stackKind, len(job.Stacks))}
	for i, s := range job.Stacks {
		a.stacks[i] = kindOf(s.Frames)
	}
	return a
}

// assess decides each rank's role, and whether it stood still.
func assess(earlier, latest *snapshot.Snapshot, job *snapshot.Job) *analysis {
	a := newAnalysis(job)
	if earlier != nil {
		if before := earlier.Job(job.ID); before != nil && len(before.Ranks) == len(job.Ranks) {
			a.before, a.elapsed = newAnalysis(before), latest.Taken.Sub(earlier.Taken)
		}
	}
	a.ranks = make([]rankState, len(job.Ranks))
	var assessing sync.WaitGroup
	for first := 0; first < len(a.ranks); first += ranksAtOnce {
		assessing.Go(func() {
			spare := make([]wait, 0, 1)
			for rank := first; rank < min(first+ranksAtOnce, len(a.ranks)); rank++ {
				a.assessRank(rank, spare)
			}
		})
	}
	assessing.Wait()
	return a
}

// assessRank fills in a rank's state. spare is room for its earlier waits.
func (a *analysis) assessRank(rank int, spare []wait) {
	r := &a.ranks[rank]
	r.Rank = &a.job.Ranks[rank]
	callers := commlib.Callers(r.Rank)
	if a.before == nil {
		a.cast(r, callers)
		return
	}
	was := &a.before.job.Ranks[rank]
	callersBefore := commlib.Callers(was)
	r.moved = moved(was, r.Rank, callersBefore, callers)
	if !r.moved && !slices.ContainsFunc(callers, waitsInMPI) && slices.ContainsFunc(callersBefore, polls) {
		callers = callersBefore // caught between two polls
	}
	a.cast(r, callers)
	if r.doubt == "" && !r.moved {
		a.checkSteady(r, rankState{Rank: was, waits: spare}, callersBefore)
	}
}

func classOf(t *snapshot.Thread) commlib.Class { return commlib.ClassOf(t.Call.Name) }
func polls(t *snapshot.Thread) bool            { return classOf(t).Polls() }
func waitsInMPI(t *snapshot.Thread) bool       { return classOf(t).Blocks() || polls(t) }

// moved reports whether a rank made MPI progress between two looks.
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
	notBlocking := func(t *snapshot.Thread) bool { return !classOf(t).Blocks() }
	sameCall := func(s, t *snapshot.Thread) bool {
		return s.ID == t.ID && s.Call.Name == t.Call.Name && s.Call.Line == t.Call.Line &&
			s.Call.File == t.Call.File && s.Call.Function == t.Call.Function
	}
	if !slices.EqualFunc(slices.DeleteFunc(slices.Clone(callersBefore), notBlocking), slices.DeleteFunc(slices.Clone(callers), notBlocking), sameCall) {
		return true
	}
	if was.Progress != "" && is.Progress != "" {
		return was.Progress != is.Progress
	}
	changed := func(p, q []snapshot.Op) bool { return p != nil && q != nil && !slices.Equal(p, q) }
	p, q := &was.Queues, &is.Queues
	return changed(p.Sends, q.Sends) || changed(p.Receives, q.Receives) || changed(p.Unexpected, q.Unexpected)
}

// cast gives a rank its role, from the latest look.
func (a *analysis) cast(r *rankState, callers []*snapshot.Thread) {
	if r.Undelivered != nil {
		r.doubt = undeliveredDoubt
	}
	switch {
	case r.State == snapshot.StateExited, r.Phase == snapshot.PhaseFinalized && len(callers) == 0:
		r.role = left
		return
	case commlib.Unread(r.Rank):
		r.role = unseen
		return
	}
	for _, t := range callers {
		w := wait{Thread: t, Awaited: commlib.AwaitedBy(&r.Queues, t), class: classOf(t)}
		// Start-up and shut-down wait by reading from the launcher's socket.
		inIO := commlib.InIO(t) && w.class != commlib.Init && w.class != commlib.Finalize
		nothingToTest := (w.class == commlib.Test || w.class == commlib.TestAny) && w.Len() == 0 && r.Queues.Coverage == snapshot.CoverageComplete
		if !waitsInMPI(t) || t.Call.Callback || inIO || nothingToTest || r.State == snapshot.StateStopped {
			r.worker = t
			continue
		}
		r.waits = append(r.waits, w)
	}
	switch {
	case len(r.waits) == 0:
		if r.worker == nil && len(r.Threads) > 0 {
			r.worker = &r.Threads[0]
		}
	case r.waits[0].class == commlib.Finalize:
		r.role, r.waits, r.worker = finalizing, r.waits[:1], nil
	default:
		r.role = waiting
		a.checkThreads(r)
		if r.doubt == "" {
			r.doubt = waitDoubt(r)
		}
	}
}

// waitDoubt says what, in a waiting rank's calls and queues, rules out a proof.
func waitDoubt(r *rankState) string {
	for _, w := range r.waits {
		switch {
		case w.class.Polls():
			return "a loop on " + w.Call.Name + " may give up or do other work"
		case w.class == commlib.OneSided:
			return "one-sided traffic moves no counter that pdbg can see"
		case w.class == commlib.Init:
			return "" // has no queues yet
		}
	}
	q := &r.Queues
	switch {
	case q.Coverage != snapshot.CoverageComplete || q.Sends == nil || q.Receives == nil:
		return "the message queues could not be read in full"
	case q.Cut != nil && q.Cut.Sends+q.Cut.Receives+q.Cut.Internal > 0:
		return "there are more pending operations than pdbg lists"
	case r.Progress == "":
		return "the library's progress counters could not be read"
	case r.ProgressWraps:
		return "the library counts nothing that goes through shared memory (`pdbg run --trace` does)"
	case slices.ContainsFunc(r.waits, func(w wait) bool { return w.Assumed && w.Len() > 0 }):
		return "the call may wait on a request that is not in the queues"
	}
	return ""
}

// checkSteady notes a doubt unless the rank was as it is now at the earlier
// look too, and free to run its progress loop since.
func (a *analysis) checkSteady(r *rankState, before rankState, callersBefore []*snapshot.Thread) {
	if r.role == active || r.role == unseen {
		return
	}
	a.before.cast(&before, callersBefore)
	if before.role != r.role || len(before.waits) != len(r.waits) || before.worker != nil || before.doubt != "" {
		r.doubt = "not seen waiting freely at both looks"
		return
	}
	for i, w := range r.waits {
		then := before.waits[i].Thread
		ran := time.Duration(w.CPUMicros-then.CPUMicros) * time.Microsecond
		// Start-up and shut-down doze between polls, and so use little time.
		dozes := (w.class == commlib.Init || w.class == commlib.Finalize) && (ran > 0 || then.State == snapshot.StateSleeping)
		slept := (w.State == snapshot.StateSleeping || dozes) && a.elapsed >= enoughSleep
		if ran < enoughCPU && !slept {
			r.starved, r.doubt = true, "too little processor time between the looks to make progress"
		}
	}
}
