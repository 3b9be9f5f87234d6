package node

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pdbg/pdbg/agent/internal/capture"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file follows each process to its end. The kernel tells of every exit, but only
// afterwards. To see a rank as it dies, pdbg traces one thread that the rank's library has
// started for itself. It traces none of the program's, which could tell.

var (
	errNoCatch  = errors.New("--no-catch was given")
	errNoHelper = errors.New("no thread of its library's was found by then; --catch-all traces the program's")
	errInspects = errors.New("the program may inspect or debug its own threads; --catch-all traces it all the same")
)

// watched is the monitor's knowledge of a rank.
type watched struct {
	exit  *attach.Exit
	watch *attach.Watch
	// helper is the one thread that watch traces, or 0.
	helper int
	// untraced says why there is no watch, once that is known.
	untraced string
	// loaded is when it was first seen with its library.
	loaded time.Time
	// mostThreads is the most that it was seen to have, and grew when that last rose.
	mostThreads int
	grew        time.Time
	// ended is when it was seen to end.
	ended time.Time
	// shuttingDown is set once it was seen in the library's final call.
	shuttingDown bool
	// finalTrace is its trace as the tracing library's thread ended, if that did.
	finalTrace *snapshot.Trace
	digest     string
	advanced   time.Time
	noticed    bool
}

// launcherEnd is the monitor's knowledge of a launcher that pdbg has not started.
type launcherEnd struct {
	launcherExit   *attach.Exit
	launcherWatch  *attach.Watch
	launcherStatus *int
}

// eventKind is what has happened to a process.
type eventKind int

const (
	// held: a rank is dying, and can still be read.
	held eventKind = iota
	// exited and vanished: a rank is gone, with a known status or without.
	exited
	vanished
	// helperLeft: the traced thread is ending, and the rank goes on.
	helperLeft
	launcherExited
)

type event struct {
	kind eventKind
	attach.Death
	job  *job
	rank *rank
	// orphaned is set if a daemon of the job was gone by then.
	orphaned bool
}

func (m *monitor) add(kind eventKind, d attach.Death, j *job, r *rank) {
	m.events.add(event{kind, d, j, r, j.lostDaemon() != nil})
}

// awaitExits asks the kernel to tell of the ends of a job's processes.
func (n *Node) awaitExits(j *job) {
	m := n.monitor
	for _, r := range j.ranks {
		if r.exit != nil || !r.live() {
			continue
		}
		r.exit = attach.AwaitExit(r.process, func(d attach.Death, known bool) {
			if known {
				m.add(exited, d, j, r)
			} else {
				m.add(vanished, d, j, r)
			}
		})
	}
	if j.launcherExit == nil && n.config.Select.Under == 0 && len(j.daemons) > 0 && find.ExitsWithItsJob(j.daemons[0].Name) {
		n.awaitLauncher(j, j.daemons[0].process)
	}
}

// awaitLauncher learns the launcher's status. Where the kernel would not keep that, it has to trace the launcher.
func (n *Node) awaitLauncher(j *job, launcher procfs.Lifetime) {
	tell := func(d attach.Death) { n.monitor.add(launcherExited, d, j, nil) }
	j.launcherExit = attach.AwaitExit(launcher, func(d attach.Death, known bool) {
		if known {
			tell(d)
		}
	})
	if attach.KeepsExitStatus() || n.config.NoCatch {
		return
	}
	process, err := attach.Open(launcher.PID)
	if err == nil && launcher.Alive() {
		j.launcherWatch, err = process.WatchThread(launcher.PID, false, tell, func() {})
	}
	slog.Debug("tracing the launcher, for its status", "job", j.found.ID, "pid", launcher.PID, "error", err)
}

func (j *job) noteLauncherStatus(d attach.Death) {
	j.launcherStatus = &capture.ExitOf(d).Code
	j.releaseLauncher()
}

// LauncherStatuses waits for up to timeout for the launchers whose ranks have gone, and returns
// the statuses that are known, by job.
func (n *Node) LauncherStatuses(timeout time.Duration) map[string]int {
	const newsTime = 100 * time.Millisecond // from a launcher's exit until the monitor knows
	statuses := map[string]int{}
	for until := time.Now().Add(timeout); ; time.Sleep(startTick) {
		n.mu.Lock()
		missing, alive := false, false
		for _, j := range n.jobs {
			if j.launcherStatus != nil {
				statuses[j.found.ID] = *j.launcherStatus
			} else if j.launcherExit != nil {
				missing, alive = true, alive || j.daemons[0].process.Alive()
			}
		}
		n.mu.Unlock()
		if !alive && time.Until(until) > newsTime {
			until = time.Now().Add(newsTime)
		}
		if !missing || time.Now().After(until) {
			return statuses
		}
	}
}

func (j *job) releaseLauncher() {
	if j.launcherWatch != nil {
		j.launcherWatch.Close()
		j.launcherWatch = nil
	}
}

// trace starts to trace a rank, unless that is not wanted or not possible. If it
// does not, the next poll tries again.
func (n *Node) trace(j *job, r *rank) {
	m, process := n.monitor, r.opened.Process
	onDeath := func(d attach.Death) { m.add(held, d, j, r) }
	var err error
	switch {
	case n.config.NoCatch:
		err = errNoCatch
	case n.config.CatchAll:
		r.watch, err = process.Watch(onDeath)
	default:
		err = errNoHelper
		r.helper = r.opened.HelperThread()
		dedicated := r.opened.BelongsToTrace(r.helper)
		if r.helper != 0 && !dedicated && r.opened.InspectsItself() {
			err = errInspects
		} else if r.helper != 0 {
			r.watch, err = process.WatchThread(r.helper, dedicated, onDeath, func() { m.add(helperLeft, attach.Death{}, j, r) })
		}
	}
	if err == nil {
		slog.Debug("tracing a rank", "job", j.found.ID, "rank", r.number, "pid", r.PID, "thread", r.helper)
	}
	r.setUntraced(j, err)
	r.followFaults()
}

func (r *rank) followFaults() {
	if r.watch != nil && r.helper != 0 {
		r.opened.FollowFaults()
	}
}

// replaceHelper lets the traced thread end, and takes another unless the rank is shutting down.
func (n *Node) replaceHelper(j *job, r *rank) {
	if r.watch == nil {
		return
	}
	if r.opened.BelongsToTrace(r.helper) { // it makes way for an exec or a leak check
		part := n.lookAtRank(j, r)
		r.shuttingDown, r.finalTrace = part.Ranks[0].Phase == snapshot.PhaseFinalized, part.Ranks[0].Queues.Trace
	} else {
		r.shuttingDown = r.opened.ShuttingDown()
	}
	slog.Debug("a rank's traced thread ends", "job", j.found.ID, "rank", r.number, "thread", r.helper, "shutting_down", r.shuttingDown)
	if r.shuttingDown {
		r.opened.LearnLibrary()
	}
	r.opened.RejectHelper(r.helper)
	r.release()
	r.untraced = errNoHelper.Error()
	if !r.shuttingDown && n.yielded == 0 {
		n.trace(j, r)
	}
}

// awaitsHelper reports whether the rank's library is likely to start a thread very soon.
func (r *rank) awaitsHelper() bool {
	const startUp = 2 * time.Second
	return r.lacksHelper() && min(time.Since(r.loaded), time.Since(r.grew)) < startUp
}

func (r *rank) lacksHelper() bool {
	return r.live() && r.untraced == errNoHelper.Error() && !r.shuttingDown
}

// countThreads reports whether some rank lacks a thread to trace, and whether one of those has more
// threads than ever. One that keeps starting and ending threads is left to the polls.
func (n *Node) countThreads() (waiting, grown bool) {
	for _, j := range n.jobs {
		for _, r := range j.ranks {
			if !r.lacksHelper() {
				continue
			}
			waiting = true
			if threads := procfs.CountThreads(r.PID); threads > r.mostThreads {
				r.mostThreads, r.grew, grown = threads, time.Now(), true
			}
		}
	}
	return waiting, grown
}

// checkTracing notices a watch that has ended by itself.
func (r *rank) checkTracing(j *job) {
	if r.watch != nil && r.watch.Ended() {
		r.setUntraced(j, r.watch.Withdrawn())
		r.release()
	}
}

func (r *rank) release() {
	if r.watch != nil {
		r.watch.Close()
		r.watch = nil
		r.opened.ForgetFaults()
	}
}

func (r *rank) forgetExit() {
	if r.exit != nil {
		r.exit.Close()
		r.exit = nil
	}
}

// setUntraced records why a rank is not traced; nil if it is.
func (r *rank) setUntraced(j *job, why error) {
	reason := ""
	if why != nil && !errors.Is(why, attach.ErrGone) {
		reason = why.Error()
	}
	if reason != "" && reason != r.untraced {
		slog.Debug("not tracing a rank", "job", j.found.ID, "rank", r.number, "pid", r.PID, "reason", reason)
	}
	r.untraced = reason
}

// unknownEndNotes names the ranks of which it is not known how or where they ended.
func (j *job) unknownEndNotes() (notes []string) {
	byNote := map[string][]int{}
	for _, r := range j.ranks {
		switch {
		case r.live(), r.untraced == "", r.shuttingDown:
		case r.last == nil || r.last.Exit == nil:
			note := "only the launcher knows how %s ended; not traced, because " + r.untraced
			byNote[note] = append(byNote[note], r.number)
		case r.last.Exit.Code != 0 && r.last.Exit.Signal != "SIGKILL" && r.last.Exit.Signal != "SIGTERM":
			note := "it is not known where %s ended; not traced, because " + r.untraced
			byNote[note] = append(byNote[note], r.number)
		}
	}
	for _, note := range slices.Sorted(maps.Keys(byNote)) {
		notes = append(notes, strings.Replace(note, "%s", wording.Ranks(snapshot.NewRankSet(byNote[note]...)), 1))
	}
	return notes
}
