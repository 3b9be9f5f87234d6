package agent

import (
	"cmp"
	"context"
	"time"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// A digest that wraps is often the same at two looks by chance. These further
// looks keep a busy rank from being reported as stalled.
const (
	recheckLooks    = 5
	recheckInterval = 30 * time.Millisecond
)

// recheckDigests looks again at ranks that seem not to have moved between two looks,
// where their digests wrap, and records what it reads as their LaterProgress.
//
// Where a message shows only in its receiver's digest, it takes one more look: the receiver
// may have used its processor time just before the message was sent.
func (s *Session) recheckDigests(ctx context.Context, first, latest *snapshot.Snapshot) error {
	for look := range recheckLooks {
		unsure := func(r *classes.Class) bool {
			return r.Call != nil && (r.ProgressWraps || (look == 0 && r.ProgressLags))
		}
		doubtful, some := make([][]bool, len(latest.Jobs)), false
		for i := range latest.Jobs {
			job := &latest.Jobs[i]
			if !classes.Any(job, unsure) {
				continue
			}
			table, before := classes.TableOf(job), progressIn(first, job.ID)
			now := table.Reader()
			doubtful[i] = make([]bool, job.Len())
			for rank := range doubtful[i] {
				r := now.Borrow(rank)
				doubtful[i][rank] = unsure(table.Class(rank)) && (look == 0 || r.LaterProgress == r.Progress) && r.Progress == before(rank)
				some = some || doubtful[i][rank]
			}
		}
		if !some {
			break
		}
		if err := sleep(ctx, recheckInterval+time.Duration(look)*time.Millisecond); err != nil {
			return err
		}
		again, err := s.look(ctx)
		if err != nil {
			return err
		}
		for i := range latest.Jobs {
			later := progressIn(again, latest.Jobs[i].ID)
			classes.Update(&latest.Jobs[i], unsure, func(r *snapshot.Rank) {
				if doubtful[i][r.Rank] {
					r.LaterProgress = later(r.Rank)
				}
			})
		}
	}
	return nil
}

// progressIn gives the digests of a job's ranks at a look.
func progressIn(look *snapshot.Snapshot, id string) func(rank int) string {
	job := cmp.Or(look.Job(id), &snapshot.Job{})
	ranks := classes.TableOf(job).Reader()
	return func(rank int) string {
		if rank >= job.Len() {
			return ""
		}
		return ranks.Borrow(rank).Progress
	}
}
