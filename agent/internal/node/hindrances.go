package node

import (
	"slices"
	"time"

	"github.com/pdbg/pdbg/agent/internal/hindrance"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// baselineDelay keeps a look's own work out of the counts, and spares a command that looks only once.
	baselineDelay = 30 * time.Millisecond
	// A baseline serves once it is so old, and is renewed after so long.
	youngestBaseline, oldestBaseline = 150 * time.Millisecond, time.Minute
)

// noteHindrances adds to a look what has slowed its ranks down since an earlier one.
func (n *Node) noteHindrances(j *job, part *snapshot.Job) {
	if j.baseline != nil && time.Since(j.baseline.Taken) >= youngestBaseline {
		moved := slices.ContainsFunc(part.Ranks, func(entry snapshot.Rank) bool {
			r := j.ranks[entry.Rank]
			return r != nil && r.opened != nil && !r.opened.StoodStill()
		})
		part.Hindrances = j.baseline.Find(part, moved)
	}
	if j.baseline != nil && time.Since(j.baseline.Taken) < oldestBaseline {
		return
	}
	var pids []int
	for _, r := range part.Ranks {
		pids = append(pids, r.PID)
	}
	time.AfterFunc(baselineDelay, func() {
		baseline := hindrance.NewBaseline(pids)
		n.mu.Lock()
		defer n.mu.Unlock()
		j.baseline = baseline
	})
}
