package ch4

import (
	"slices"

	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// The fields of MPIDU_Sched. Its links come last, after more fields in later releases.
const (
	scheduleTag                      = 20
	scheduleRequest                  = 24
	firstScheduleLink, scheduleLinks = 40, 4
)

// addCollectives records the nonblocking collectives among the given requests.
// A request does not hold its tag. If it is the only one on its communicator, the
// tag is taken from the messages there, and otherwise from its schedule.
func (w *walk) addCollectives(requests []uint64) {
	requestCollective := 11
	if w.release == "4.0" { // 4.1 added a kind before it
		requestCollective = 10
	}
	commOf := func(request uint64) *collect.Comm { return w.CommAt(w.Word(request + w.requestComm)) }
	requests = slices.DeleteFunc(requests, func(request uint64) bool {
		return w.Int(request+requestKind) != requestCollective || commOf(request) == nil
	})
	byComm := map[*collect.Comm][]uint64{}
	for _, request := range requests {
		byComm[commOf(request)] = append(byComm[commOf(request)], request)
	}
	tags := map[uint64]int{}
	for i := range w.tally.Ops {
		if op := &w.tally.Ops[i]; op.Owner == collect.Nonblocking && op.Kind != collect.Unexpected && len(byComm[op.Comm]) == 1 {
			tags[byComm[op.Comm][0]] = op.Tag
			delete(byComm, op.Comm)
		}
	}
	if len(tags) < len(requests) {
		_ = procmem.Try(func() { w.readSchedules(tags) }) // what is missing is said below
	}
	for _, request := range requests {
		if tag, known := tags[request]; known {
			w.tally.Add(collect.Op{Kind: collect.Collective, Owner: collect.Nonblocking, Comm: commOf(request), Tag: tag, Handles: [2]uint64{request}})
		} else if len(byComm[commOf(request)]) > 1 {
			w.tally.AddGap(snapshot.GapEnvelope, "the messages of several nonblocking collectives on one communicator cannot be told apart; "+
				"`pdbg run --trace` records the collectives")
		}
	}
}

// readSchedules adds the tag of each request in the library's list of schedules.
func (w *walk) readSchedules(tags map[uint64]int) {
	isSchedule := func(addr uint64) bool {
		request, ok := w.Peek(addr + scheduleRequest)
		return ok && w.Unfinished(request) && w.Int(addr+scheduleTag) >= firstNonblockingTag && w.Int(addr+scheduleTag) < lastNonblockingTag
	}
	// The list's first entry points back to its last.
	var next uint64
	head := w.locate("all_schedules", func(_, first uint64) bool {
		if !isSchedule(first) {
			return false
		}
		for next = firstScheduleLink; next < firstScheduleLink+scheduleLinks*word; next += word {
			if last, _ := w.Peek(first + next + word); isSchedule(last) && w.Holds(last+next, 0) && (last == first) == w.Holds(first+next, 0) {
				return true
			}
		}
		return false
	})
	procmem.Require(head != 0, "there is a list of schedules")
	for schedule := range w.Chain(w.Word(head), next) {
		if isSchedule(schedule) {
			tags[w.Word(schedule+scheduleRequest)] = w.Int(schedule + scheduleTag)
		}
	}
}
