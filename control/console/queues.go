package console

import (
	"context"
	"errors"
	"strings"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

func (c *Console) queues(ctx context.Context, _ string, result *Result) error {
	s, err := c.backend.Diagnose(ctx, true)
	if err != nil {
		return err
	}
	result.Snapshot = s
	job := s.Job(c.job)
	if job == nil {
		return errors.New("the job has ended")
	}
	j := wording.NewJob(job)
	ranks := j.Reader()
	rows, relative := j.Fold(c.focus.Intersect(snapshot.RankRange(0, job.Len())).Slice(), mostGroups, func(rank int) snapshot.Evidence {
		e := j.Rank(ranks.Borrow(rank))
		e.Details = j.Queues(&ranks.Borrow(rank).Queues, mostGroups)
		return e
	})
	var groups []Group
	for _, row := range rows {
		groups = append(groups, Group{row.Ranks, strings.Join(append([]string{row.Text + "  " + wording.Line(row.File, row.Line)}, row.Details...), "\n    ")})
	}
	result.table("", groups)
	if relative {
		result.printf("(%s)", wording.Relative)
	}
	return nil
}
