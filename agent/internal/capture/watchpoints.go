package capture

import (
	"strconv"

	"github.com/pdbg/pdbg/internal/base/perfwatch"
	"github.com/pdbg/pdbg/msgq"
)

// tripwires makes up for a digest that wraps: it notes whether the threads in
// MPI have written, since the last look, to the words that all traffic passes.
type tripwires struct {
	wires map[wire]*perfwatch.Tripwire
	// None is armed once one has failed, or while the debug registers are lent.
	failed, lent bool
	// gaps counts the times that they were lent. It is in the digest, so that
	// two looks with an unwatched stretch between them never agree.
	gaps int
}

type wire struct {
	thread int
	addr   uint64
}

// extend arms the wires that a state asks for, and reports whether any was
// missing. That can be slow, so the rank should be running.
func (t *tripwires) extend(state *msgq.State, threads []msgq.Thread) (added bool) {
	for _, thread := range threads {
		for _, addr := range state.TrafficWords {
			key := wire{thread.ID, addr}
			if t.failed || t.lent || t.wires[key] != nil {
				continue
			}
			armed, err := perfwatch.New(thread.ID, addr)
			if err != nil {
				t.fail()
				return false
			}
			if t.wires == nil {
				t.wires = map[wire]*perfwatch.Tripwire{}
			}
			t.wires[key], added = armed, true
		}
	}
	return added
}

// count adds the trips to the digest of a stopped rank. If all the wires that
// the state asks for are armed, the digest no longer wraps.
func (t *tripwires) count(state *msgq.State, threads []msgq.Thread) {
	trips := map[wire]uint64{}
	for key, armed := range t.wires {
		var err error
		if trips[key], err = armed.Trips(); err != nil {
			t.fail()
			return
		}
	}
	var total uint64
	watched := len(threads) > 0 && len(state.TrafficWords) > 0
	for _, thread := range threads {
		for _, addr := range state.TrafficWords {
			n, armed := trips[wire{thread.ID, addr}]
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

func (t *tripwires) fail() {
	t.drop()
	t.failed = true
}

func (t *tripwires) drop() {
	for _, armed := range t.wires {
		armed.Close()
	}
	t.wires = nil
}

// LendDebugRegisters says whether looks must leave the rank's debug registers
// alone. Delve takes all four for a single watchpoint.
func (r *Rank) LendDebugRegisters(lent bool) {
	if r.tripwires.lent = lent; lent {
		r.tripwires.drop()
		r.tripwires.gaps++
	}
}
