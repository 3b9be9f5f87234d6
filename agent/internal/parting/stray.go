package parting

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// This file finds in the trace the collective at which two ranks fell out of step.

// turn is a collective at which two ranks made different calls, and one of them made the other's later.
type turn struct {
	events [2]*snapshot.Event
	// late is the side whose call was one too many.
	late int
}

func collectives(job *snapshot.Job, rank int) []snapshot.Event {
	if trace := job.At(rank).Queues.Trace; trace != nil {
		return trace.Collectives
	}
	return nil
}

func sameCall(e, f *snapshot.Event) bool {
	return e.Call == f.Call && slices.Equal(e.Chain(), f.Chain())
}

// firstStray returns such a turn, if the trace goes back to one at which the two still agreed; or else one with no events.
func firstStray(job *snapshot.Job, ranks [2]int) turn {
	histories := [2][]snapshot.Event{collectives(job, ranks[0]), collectives(job, ranks[1])}
	numbered := func(side int, comm string, number int64) *snapshot.Event {
		if at := slices.IndexFunc(histories[side], func(e snapshot.Event) bool { return e.CommID == comm && e.Number == number }); at >= 0 {
			return &histories[side][at]
		}
		return nil
	}
	for i := range histories[0] {
		e := &histories[0][i]
		t := turn{events: [2]*snapshot.Event{e, numbered(1, e.CommID, e.Number)}}
		before := [2]*snapshot.Event{numbered(0, e.CommID, e.Number-1), numbered(1, e.CommID, e.Number-1)}
		agreed := e.Number == 1 || (before[0] != nil && before[1] != nil && sameCall(before[0], before[1]))
		if t.events[1] == nil || !agreed || sameCall(e, t.events[1]) || e.Call != t.events[1].Call {
			continue
		}
		for t.late = range histories {
			if slices.ContainsFunc(histories[t.late], func(later snapshot.Event) bool {
				return later.CommID == e.CommID && later.Number > e.Number && sameCall(&later, t.events[1-t.late])
			}) {
				return t
			}
		}
	}
	return turn{}
}

// stray describes the call that was one too many, by the last function on the way to it that did not merely pass it on.
func (t turn) stray(ranks snapshot.RankSet) *snapshot.Stray {
	own, others := t.events[t.late].Chain(), t.events[1-t.late].Chain()
	at := 0
	for at < min(len(own), len(others))-1 && own[at] == others[at] {
		at++
	}
	return &snapshot.Stray{Ranks: ranks, Call: t.events[t.late].Call, Caller: own[at]}
}

// correctLine moves a caller among some frames to the line that has its call.
func (s *source) correctLine(caller *snapshot.Caller, frames []snapshot.Frame) {
	for i, f := range frames[:max(0, len(frames)-1)] {
		if f.Function == caller.Function && f.Line == caller.Line {
			caller.Line = cmp.Or(s.file(f.File).Calling(f.Line, frames[i+1].Function).First, f.Line)
		}
	}
}
