package agent

import (
	"context"
	"time"

	"github.com/pdbg/pdbg/snapshot"
)

// A digest that wraps is often the same at two looks by chance. These further
// looks keep a busy rank from being reported as stalled.
const (
	wrapLooks    = 5
	wrapInterval = 30 * time.Millisecond
)

// unwrap looks again at ranks that seem not to have moved between two looks,
// where their digests wrap, and records what it reads as their LaterProgress.
//
// Where digests lag it takes one more look: a receiver may have had its turn
// before the message was sent.
func (s *Session) unwrap(ctx context.Context, first, latest *snapshot.Snapshot) error {
	for look := range wrapLooks {
		doubtful := map[*snapshot.Rank]string{}
		for i := range latest.Jobs {
			job := &latest.Jobs[i]
			for j := range job.Ranks {
				r := &job.Ranks[j]
				unsure := (r.ProgressWraps || (look == 0 && r.ProgressLags)) && (look == 0 || r.LaterProgress == r.Progress)
				if unsure && r.Call != nil && r.Progress == progressOf(first, job.ID, r.Rank) {
					doubtful[r] = job.ID
				}
			}
		}
		if len(doubtful) == 0 {
			break
		}
		if err := sleep(ctx, wrapInterval+time.Duration(look)*time.Millisecond); err != nil {
			return err
		}
		again, err := s.Look(ctx)
		if err != nil {
			return err
		}
		for r, job := range doubtful {
			r.LaterProgress = progressOf(again, job, r.Rank)
		}
	}
	return nil
}

func progressOf(s *snapshot.Snapshot, job string, rank int) string {
	if j := s.Job(job); j != nil && rank < len(j.Ranks) {
		return j.Ranks[rank].Progress
	}
	return ""
}
