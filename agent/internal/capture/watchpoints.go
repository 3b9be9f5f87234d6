package capture

import (
	"strconv"

	"github.com/pdbg/pdbg/internal/base/perfwatch"
	"github.com/pdbg/pdbg/msgq"
)

// watchpoints makes up for a digest that wraps: it notes whether the threads in
// MPI have written, since the last look, to the words that all traffic passes.
type watchpoints struct {
	armed map[watchedWord]*perfwatch.Watchpoint
	// None is armed once one has failed, or while the debug registers are lent.
	failed, lent bool
	// gaps counts the times that they were lent. It is in the digest, so that
	// two looks with an unwatched stretch between them never agree.
	gaps int
}

type watchedWord struct {
	thread int
	addr   uint64
}

// extend arms the watchpoints that a state asks for, and reports whether any was
// missing. That can be slow, so the rank should be running.
func (t *watchpoints) extend(state *msgq.State, threads []msgq.Thread) (added bool) {
	for _, thread := range threads {
		for _, addr := range state.TrafficWords {
			key := watchedWord{thread.ID, addr}
			if t.failed || t.lent || t.armed[key] != nil {
				continue
			}
			armed, err := perfwatch.New(thread.ID, addr)
			if err != nil {
				t.fail()
				return false
			}
			if t.armed == nil {
				t.armed = map[watchedWord]*perfwatch.Watchpoint{}
			}
			t.armed[key], added = armed, true
		}
	}
	return added
}

// count adds the hits to the digest of a stopped rank. If all the watchpoints that
// the state asks for are armed, the digest no longer wraps.
func (t *watchpoints) count(state *msgq.State, threads []msgq.Thread) {
	hits := map[watchedWord]uint64{}
	for key, armed := range t.armed {
		var err error
		hits[key], err = armed.Hits()
		if err != nil {
			t.fail()
			return
		}
	}
	var total uint64
	watched := len(threads) > 0 && len(state.TrafficWords) > 0
	for _, thread := range threads {
		for _, addr := range state.TrafficWords {
			n, armed := hits[watchedWord{thread.ID, addr}]
			total, watched = total+n, watched && armed
		}
	}
	if total > 0 && state.Progress != "" {
		state.Progress += "+" + strconv.FormatUint(total, 10)
	}
	if t.gaps > 0 && watched && state.Progress != "" {
		state.Progress += "/" + strconv.Itoa(t.gaps)
	}
	state.ProgressWraps = state.ProgressWraps && !watched
}

func (t *watchpoints) fail() {
	t.drop()
	t.failed = true
}

func (t *watchpoints) drop() {
	for _, armed := range t.armed {
		armed.Close()
	}
	t.armed = nil
}

// LendDebugRegisters says whether looks must leave the rank's debug registers
// alone. Delve takes all four for a single watchpoint.
func (r *Rank) LendDebugRegisters(lent bool) {
	r.watchpoints.lent = lent
	if lent {
		r.watchpoints.drop()
		r.watchpoints.gaps++
	}
}
