package node

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"

	"github.com/pdbg/pdbg/agent/internal/parting"
)

// answer returns what this node's ranks say to a question about their last look.
func (n *Node) answer(ctx context.Context, q parting.Question) (answers []parting.Answer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, j := range n.jobs {
		if j.found.ID != q.Job {
			continue
		}
		for number := range q.Ranks.All() {
			if r := j.ranks[number]; r != nil && r.live() && j.watcher != 0 {
				return answersOfWatcher(ctx, j.watcher, q)
			} else if r != nil && r.live() && r.opened != nil {
				answers = append(answers, r.opened.Answer(q))
			}
		}
	}
	return slices.DeleteFunc(answers, func(a parting.Answer) bool { return a.Route == nil && a.Values == nil })
}

// answersOfWatcher passes a question on to the pdbg that took the look.
func answersOfWatcher(ctx context.Context, watcher int, q parting.Question) (answers []parting.Answer) {
	conn, err := dialWatcher(watcher, wantAnswers)
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		if err = json.NewEncoder(conn).Encode(q); err == nil {
			err = json.NewDecoder(conn).Decode(&answers)
		}
	}
	slog.Debug("asked the ranks' watcher a question", "job", q.Job, "watcher", watcher, "error", err)
	return answers
}
