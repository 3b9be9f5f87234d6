package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// Traced returns the live ranks that run with --trace.
func (j *Job) Traced() (ranks []int) {
	for i := range j.Len() {
		if r := j.Class(i); r.Queues.Traced && r.State != snapshot.StateExited {
			ranks = append(ranks, i)
		}
	}
	return ranks
}

// Past describes the call that a traced rank finished last. Its details list
// the open epochs and the calls before it, at most as many as earlier says.
func Past(j *wording.Job, t *snapshot.Trace, earlier int) snapshot.Evidence {
	e := snapshot.Evidence{Text: "nothing has finished"}
	for back := range min(len(t.Finished), earlier+1) {
		event := &t.Finished[len(t.Finished)-1-back]
		if back == 0 {
			e.Text, e.File, e.Line = j.Event(event)+j.When(event.AgeMillis), event.File, event.Line
		} else {
			e.Details = append(e.Details, "before: "+j.Event(event)+j.Posted(event.Posting))
		}
	}
	e.Details = append(e.Details, j.Epochs(t, earlier+2)...)
	return e
}

// Oldest describes the send or receive that has been pending longest, or is
// empty if no age is known.
func (j *Job) Oldest() string {
	var oldest *snapshot.Op
	var rank int
	var list snapshot.List
	entries := j.Reader()
	for i := range j.Table().Where(func(c *classes.Class) bool { return c.Queues.Traced }).All() {
		for _, q := range wording.Queues(&entries.Borrow(i).Queues) {
			for k := range q.Ops {
				if op := &q.Ops[k]; op.AgeMillis > 0 && (oldest == nil || op.AgeMillis > oldest.AgeMillis) {
					oldest, rank, list = new(*op), i, q.List
				}
			}
		}
	}
	if oldest == nil {
		return ""
	}
	return fmt.Sprintf("Pending longest: rank %d %s %s.", rank, list, j.Aged().Op(oldest, list))
}

// LastCollectives says, by communicator, which collective each member started last. The
// members that are furthest behind come first.
func (j *Job) LastCollectives() map[string][]Site {
	type collective struct {
		comm, call, line string
		number           int64
	}
	ranks := map[collective][]int{}
	var inOrder []collective
	entries := j.Reader()
	for _, rank := range j.Traced() {
		events := entries.Borrow(rank).Queues.Trace.Collectives
		for i, e := range events {
			if i+1 < len(events) && events[i+1].CommID == e.CommID {
				continue
			}
			t := collective{e.CommID, e.Call, wording.Line(e.File, e.Line), e.Number}
			ranks[t] = append(ranks[t], rank)
			if len(ranks[t]) == 1 {
				inOrder = append(inOrder, t)
			}
		}
	}
	slices.SortStableFunc(inOrder, func(s, t collective) int { return cmp.Compare(s.number, t.number) })
	sites := map[string][]Site{}
	for _, t := range inOrder {
		what := "collective " + wording.Number(t.number) + ", " + t.call
		sites[t.comm] = append(sites[t.comm], Site{Ranks: snapshot.NewRankSet(ranks[t]...), What: what, Line: t.line})
	}
	return sites
}
