package wording

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// Unknown marks a queue that was not read, so that it never looks empty.
const Unknown = "UNKNOWN"

// Queue is one of a rank's three queues.
type Queue struct {
	List snapshot.List
	// Ops is nil if the queue was not read.
	Ops []snapshot.Op
	// Total is its true length, more than len(Ops) if it was cut.
	Total int
}

// Queues returns a rank's sends, receives and unexpected messages.
func Queues(q *snapshot.Queues) [3]Queue {
	var cut snapshot.Cut
	if q.Cut != nil {
		cut = *q.Cut
	}
	return [3]Queue{
		{snapshot.ListSends, q.Sends, max(len(q.Sends), cut.Sends)},
		{snapshot.ListReceives, q.Receives, max(len(q.Receives), cut.Receives)},
		{snapshot.ListUnexpected, q.Unexpected, max(len(q.Unexpected), cut.Unexpected)},
	}
}

// Queues writes the three queues and what else is under way, each in at most
// limit lines and one more.
func (j *Job) Queues(q *snapshot.Queues, limit int) []string {
	var lines, empty, unread []string
	add := func(label, text string) { lines = append(lines, fmt.Sprintf("%-10s  %s", label, text)) }
	for _, queue := range Queues(q) {
		label := string(queue.List)
		switch {
		case queue.Ops == nil:
			unread = append(unread, label)
		case queue.Total == 0:
			empty = append(empty, label)
		}
		for _, line := range j.Ops(queue, limit) {
			add(label, line)
			label = ""
		}
	}
	if len(empty) > 0 && q.Coverage == snapshot.CoverageComplete {
		add(strings.Join(empty, ", "), "none")
	} else if len(empty) > 0 {
		add(strings.Join(empty, ", "), "none found (partial view)")
	}
	if len(unread) > 0 {
		add(strings.Join(unread, ", "), Unknown)
	}
	for i := range min(len(q.Collectives), limit) {
		add("under way", j.Collective(&q.Collectives[i]))
	}
	if len(q.Collectives) > limit {
		add("", "... and "+Count(len(q.Collectives)-limit, "more collective"))
	}
	for _, g := range q.Groups[:min(len(q.Groups), limit)] {
		add("member of", j.CommName(g.CommID, "")+": "+counts(&g))
	}
	if len(q.Groups) > limit {
		add("", "... and "+Count(len(q.Groups)-limit, "more group"))
	}
	return lines
}

func counts(g *snapshot.Group) string {
	if g.Completed == snapshot.UnknownCount {
		return "launched " + Launches(g)
	}
	return Count(int(g.Enqueued), "collective") + " issued, " + Number(g.Completed) + " completed"
}

// Launches writes a member's counts by kind, like "2 x broadcast and 7 x all_reduce".
func Launches(g *snapshot.Group) string {
	var kinds []string
	for kind, count := range g.Launched.Counts() {
		if count > 0 {
			kinds = append(kinds, Data(count, snapshot.LaunchKinds[kind]))
		}
	}
	return cmp.Or(List(kinds, len(kinds)), "no collective")
}

// Ops writes a queue's entries, a run of equal ones on one line.
func (j *Job) Ops(queue Queue, limit int) []string {
	var lines []string
	listed := 0
	for listed < len(queue.Ops) && len(lines) < limit {
		op, run := queue.Ops[listed], 1
		for _, next := range queue.Ops[listed+1:] {
			if !alike(op, next) {
				break
			}
			run++
		}
		lines, listed = append(lines, j.Op(&op, queue.List)+times(run)), listed+run
	}
	if listed < queue.Total {
		lines = append(lines, "... and "+Number(int64(queue.Total-listed))+" more")
	}
	return lines
}

// alike reports whether two operations read the same.
func alike(op, other snapshot.Op) bool {
	other.Buffer, other.Request, other.AgeMillis = op.Buffer, op.Request, op.AgeMillis
	return op == other
}

func times(n int) string {
	if n == 1 {
		return ""
	}
	return " (" + Number(int64(n)) + " times)"
}
