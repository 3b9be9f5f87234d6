// Package node looks at, and watches, the ranks that run on this machine.
package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pdbg/pdbg/agent/internal/capture"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/hindrance"
	"github.com/pdbg/pdbg/agent/internal/merge"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// parallelLooks is how many ranks are looked at together. A rank needs a
// processor to stop, so on a crowded node most of a look is waiting.
const parallelLooks = 16

var errBetweenPrograms = errors.New("the rank's program has just exited, and the script that started it goes on; look again")

// Config says which ranks a Node is for.
type Config struct {
	// Jobs are known already.
	Jobs []find.Job
	// Select adds the jobs that it matches, now or later.
	Select find.Selector
	// LibraryLines is as in capture.Rank.
	LibraryLines bool
	// NoCatch has Watch trace no thread of the ranks, and CatchAll all of them.
	NoCatch, CatchAll bool
	// NoWatchpoints is as in capture.Rank.
	NoWatchpoints bool
}

// Node is this machine's share of some jobs. It is safe for concurrent use.
type Node struct {
	config Config

	mu     sync.Mutex
	jobs   []*job
	looked bool
	// yielded counts those who need the ranks untraced, to control them, and
	// borrowers those who may need their debug registers.
	yielded, borrowers int
	controlled         *controlled // nil until a rank is taken control of
	monitor            *monitor    // nil until Watch
	profiling          *profiling  // nil unless a profile is being taken
}

// job is the local part of one job.
type job struct {
	found find.Job
	ranks map[int]*rank
	// product is remembered for when the ranks are gone.
	product capture.Product
	daemons []daemon
	// ending is the job as it was when its first rank or daemon went wrong.
	ending       *snapshot.Job
	lastProgress time.Time
	// baseline is nil until shortly after the first look.
	baseline *hindrance.Baseline
	// orphaned is set once live ranks were seen without a daemon.
	orphaned bool
	// watcher is the other pdbg that took the last look, or 0.
	watcher int
	launcherEnd
}

// rank is one local rank.
type rank struct {
	find.Rank
	number int
	// process and wrapper are those of PID and Wrapper.
	process, wrapper procfs.Lifetime
	// opened is nil until the first look, and while err says why.
	opened *capture.Rank
	err    error
	// last is the rank's final entry, once it has been seen to exit.
	last *snapshot.Rank
	// earlier is that of a process which was the rank before, under the same wrapper.
	earlier *snapshot.Rank
	watched
}

// put makes a process the rank of a number.
func (j *job) put(number int, at find.Rank) {
	r := &rank{Rank: at, number: number, process: procfs.LifetimeOf(at.PID)}
	if at.Wrapper != 0 {
		r.wrapper = procfs.LifetimeOf(at.Wrapper)
	}
	if old := j.ranks[number]; old != nil {
		old.release()
		old.forgetExit()
		r.earlier = cmp.Or(old.last, old.earlier)
	}
	j.ranks[number] = r
}

func (r *rank) live() bool { return r.last == nil && !r.Exited }

func (r *rank) hasLiveWrapper() bool { return r.Wrapper != 0 && r.wrapper.Alive() }

// handToWrappers lets each wrapper stand for the rank whose process it has outlived. The
// rank has not gone: the script may have run a first step, and start another.
func (j *job) handToWrappers() {
	for number, r := range j.ranks {
		// A watch is still to tell how its process has ended.
		if r.Wrapper != 0 && (r.exit == nil || !r.live()) && !r.process.Alive() && r.hasLiveWrapper() {
			j.put(number, find.Rank{Host: r.Host, PID: r.Wrapper, Local: true})
		}
	}
}

// New returns a node. It has not touched any rank yet.
func New(config Config) *Node {
	n := &Node{config: config}
	n.adopt(config.Jobs)
	return n
}

// Adopt adds jobs that were found some other way.
func (n *Node) Adopt(found []find.Job) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.adopt(found)
}

// adopt takes in the results of a search for ranks.
func (n *Node) adopt(found []find.Job) {
	for _, f := range found {
		f = withContainersNamed(f)
		i := slices.IndexFunc(n.jobs, func(j *job) bool { return j.found.Same(f) || j.hasAnotherLauncher(f) })
		if i < 0 {
			slog.Debug("following a job on this node", "job", f.ID, "source", f.Source, "ranks", len(f.Ranks), "launcher", f.Launcher)
			i, n.jobs = len(n.jobs), append(n.jobs, &job{found: f, ranks: map[int]*rank{}, daemons: trackDaemons(f.Daemons)})
		}
		j := n.jobs[i]
		for _, d := range trackDaemons(f.Daemons) {
			if len(j.daemons) > 0 && d.Host != j.daemons[0].Host && !slices.ContainsFunc(j.daemons, func(known daemon) bool { return known.PID == d.PID }) {
				j.daemons = append(j.daemons, d) // a container's may start later
			}
		}
		j.found.Ranks = append(j.found.Ranks, f.Ranks[min(len(j.found.Ranks), len(f.Ranks)):]...)
		for number, at := range f.Ranks {
			// A rank that has loaded its library is never replaced by another process.
			if r := j.ranks[number]; r != nil && (r.hasLibrary() || r.PID == at.PID) {
				continue
			} else if at.Local || (r != nil && at.Exited && r.exit == nil) {
				slog.Debug("found a rank", "job", f.ID, "rank", number, "pid", at.PID, "exited", at.Exited)
				j.put(number, at)
			}
		}
	}
}

func (r *rank) hasLibrary() bool { return r.opened != nil && r.opened.HasLibrary() }

// starting reports whether a search may yet find more of the jobs' ranks.
func (n *Node) starting() bool {
	return len(n.jobs) == 0 || slices.ContainsFunc(n.jobs, func(j *job) bool {
		for _, r := range j.ranks {
			if !r.hasLibrary() && r.live() {
				return true
			}
		}
		return j.ending == nil && len(j.ranks) < j.found.LocalSize
	})
}

func (n *Node) search() {
	selector := n.config.Select
	for _, j := range n.jobs {
		selector.Known = append(selector.Known, j.found)
	}
	found, err := find.Local(selector)
	if err != nil {
		slog.Debug("cannot search for ranks; those that are known stay", "error", err)
	}
	n.adopt(found)
}

func (n *Node) open(j *job, r *rank) {
	if r.opened != nil {
		return
	}
	firstTry := r.err == nil
	r.err = attach.ErrGone
	if !r.Exited {
		r.opened, r.err = capture.Open(r.PID, r.number, len(j.found.Ranks), r.Host)
		if r.err != nil && firstTry {
			slog.Debug("cannot open a rank", "job", j.found.ID, "rank", r.number, "pid", r.PID, "error", r.err)
		}
		if r.err == nil {
			r.opened.LibraryLines, r.opened.NoWatchpoints, r.opened.Wrapped = n.config.LibraryLines, n.config.NoWatchpoints, r.Wrapper != 0
			r.opened.LendDebugRegisters(n.borrowers > 0)
		}
	}
}

// Look returns the local part of each job. The error says why, if not one
// rank could be read for want of permission.
func (n *Node) Look(ctx context.Context) ([]snapshot.Job, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, j := range n.jobs {
		j.handToWrappers()
	}
	if (n.looked && n.starting()) || n.config.Select.Under != 0 || (!n.looked && (len(n.jobs) == 0 || n.config.Select.Any || n.config.Select.Within != nil)) {
		n.search()
	}
	n.looked = true
	var parts []snapshot.Job
	for _, j := range n.jobs {
		parts = append(parts, n.part(ctx, j))
	}
	for _, id := range n.config.Select.IDs {
		if slices.ContainsFunc(parts, func(j snapshot.Job) bool { return j.ID == id }) {
			continue
		}
		if part := withoutRanks(id); part != nil {
			parts = append(parts, *part)
		}
	}
	return parts, n.refusal()
}

// part returns a job as it was at its failure, unless ranks have outlived that; or else as it is now.
func (n *Node) part(ctx context.Context, j *job) snapshot.Job {
	if j.failed() && (!j.alive() || time.Since(j.ending.Failure.Time) < merge.OutlivedAfter) {
		return j.asItEnded()
	}
	if j.failed() {
		part := n.look(j)
		part.Failure = j.ending.Failure
		return part
	}
	part, answered := askWatcher(ctx, j)
	if answered {
		return part
	}
	return n.look(j)
}

func (n *Node) refusal() (err error) {
	for _, j := range n.jobs {
		for _, r := range j.ranks {
			if errors.Is(r.err, attach.ErrRefused) {
				err = r.err
			} else if !r.Exited {
				return nil
			}
		}
	}
	return err
}

func (n *Node) look(j *job) snapshot.Job {
	parts := make([]snapshot.Job, 1+len(j.found.Ranks))
	for number, at := range j.found.Ranks {
		if at.Exited && j.ranks[number] == nil {
			parts[1+number].Ranks = []snapshot.Rank{capture.Absent(number, at.Host, at.PID, attach.ErrGone)}
		}
	}
	var looks errgroup.Group
	looks.SetLimit(parallelLooks)
	for _, r := range j.ranks {
		looks.Go(func() error {
			parts[1+r.number] = n.lookAtRank(j, r)
			return nil
		})
	}
	_ = looks.Wait() // a rank's trouble is in its entry
	parts[0] = j.header()
	part := merge.OnNode(parts...)
	part.Failure = cmp.Or(part.Failure, capture.Aborting(&part))
	n.nameOtherEnds(j, part.Ranks)
	n.noteHindrances(j, &part)
	sockets := networks{}
	n.noteConnections(sockets, part.Ranks)
	sockets.noteWaits(part.Ranks)
	if j.mayBeCutOff() {
		if len(part.Ranks) == 0 || slices.ContainsFunc(part.Ranks, isStartingUp) {
			part.Daemons = append(part.Daemons, startingDaemons(j.found.ID)...)
		}
		sockets.noteNodes(&part)
	}
	return part
}

func (n *Node) lookAtRank(j *job, r *rank) (part snapshot.Job) {
	if r.last != nil {
		return snapshot.Job{Ranks: []snapshot.Rank{*r.last}, Programs: r.opened.Programs()}
	}
	n.open(j, r)
	if r.opened != nil {
		part, r.err = r.opened.Look()
	} else {
		part.Ranks = []snapshot.Rank{capture.Absent(r.number, r.Host, r.PID, r.err)}
	}
	entry := &part.Ranks[0]
	if entry.State == snapshot.StateExited && r.hasLiveWrapper() {
		*entry = capture.Absent(r.number, r.Host, r.Wrapper, errBetweenPrograms)
	}
	slog.Debug("looked at a rank", "job", j.found.ID, "rank", r.number, "pid", r.PID, "state", entry.State, "paused_us", entry.PausedMicros,
		"queues", entry.Queues.Coverage, "note", entry.Queues.Note, "error", entry.Error)
	return part
}

// header is the job without its ranks.
func (j *job) header() snapshot.Job {
	part := snapshot.Job{ID: j.found.ID, Size: len(j.found.Ranks), Source: j.found.Source, MPI: j.product.Name, Libraries: j.product.Libraries,
		Notes: slices.Concat(j.found.Notes, j.unknownEndNotes()), LastProgress: j.lastProgress, ExitStatus: j.launcherStatus}
	for _, d := range j.daemons {
		part.Daemons = append(part.Daemons, d.now())
	}
	for _, r := range j.ranks {
		if r.live() {
			part.Ended = time.Time{}
			break
		}
		if r.ended.After(part.Ended) {
			part.Ended = r.ended
		}
	}
	return part
}
