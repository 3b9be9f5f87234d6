package agent

import (
	"context"
	"log/slog"
	"time"

	"github.com/pdbg/pdbg/agent/internal/node"
	"github.com/pdbg/pdbg/agent/internal/parting"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/snapshot"
)

// partingTimeout bounds the questions about one snapshot.
const partingTimeout = 10 * time.Second

// addPartings tells the findings of a snapshot where their ranks have parted.
func (o Options) addPartings(snap *snapshot.Snapshot, ask parting.Asker) {
	parting.Find(snap, parting.Sources{Own: o.Sources, Maps: o.SourceMap}, ask)
	diagnose.AddBranches(snap)
}

// conclude completes the diagnosis of the latest look, and hands it over.
func (s *Session) conclude(ctx context.Context, snap *snapshot.Snapshot, err error) (*snapshot.Snapshot, error) {
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, partingTimeout)
	defer cancel()
	s.options.addPartings(snap, func(q parting.Question) []parting.Answer {
		if ctx.Err() != nil {
			return nil
		}
		answer, err := s.command(ctx, node.Command{Question: &q})
		slog.Debug("asked some ranks about their call", "ranks", q.Ranks, "expressions", len(q.Expressions), "answers", len(answer.Answers), "error", err)
		return answer.Answers
	})
	return s.options.deliver(snap, nil)
}
