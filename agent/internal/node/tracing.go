package node

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

var errNoCatch = errors.New("--no-catch was given")

// trace starts to trace a rank, unless that is not wanted or would harm it. If
// it does not, the next poll tries again.
func (n *Node) trace(j *job, r *rank) {
	err := errNoCatch
	if !n.config.NoCatch {
		deaths := &n.monitor.deaths
		r.watch, err = r.opened.Process.Watch(func(d attach.Death) { deaths.add(death{d, j, r, j.lostDaemon() != nil}) })
	}
	if err == nil {
		slog.Debug("tracing a rank", "job", j.found.ID, "rank", r.number, "pid", r.PID)
	}
	r.setUntraced(j, err)
}

// checkTracing notices a watch that has ended to spare its rank, and the exit of
// a rank that is not traced.
func (n *Node) checkTracing(j *job, r *rank) {
	if r.watch != nil && r.watch.Withdrawn() != nil {
		r.setUntraced(j, r.watch.Withdrawn())
		r.release()
	}
	if r.watch != nil || r.opened.Process.Alive() {
		return
	}
	slog.Debug("a rank has exited, untraced", "job", j.found.ID, "rank", r.number, "pid", r.PID)
	r.Exited = true
	if r.hasLibrary() {
		r.retire(r.opened.Gone(), nil)
	}
	n.monitor.announce()
}

// noteUntracedExits does not leave such exits to the next poll.
func (n *Node) noteUntracedExits() {
	for _, j := range n.jobs {
		for _, r := range j.ranks {
			if r.opened != nil && r.last == nil && !r.Exited {
				n.checkTracing(j, r)
			}
		}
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

// untracedNotes names the ranks that ended while they were not traced.
func (j *job) untracedNotes() (notes []string) {
	byReason := map[string][]int{}
	for _, r := range j.ranks {
		if r.untraced != "" && r.Exited {
			byReason[r.untraced] = append(byReason[r.untraced], r.number)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		ranks := wording.Ranks(snapshot.NewRankSet(byReason[reason]...))
		notes = append(notes, fmt.Sprintf("only the launcher knows how %s ended; not traced, because %s", ranks, reason))
	}
	return notes
}
