package console

import (
	"context"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/snapshot"
)

// control sends a request, and keeps what log points have printed.
func (c *Console) control(ctx context.Context, request control.Request) ([]control.Reply, error) {
	const mostKept = 10000
	replies, err := c.backend.Control(ctx, request)
	for _, r := range replies {
		for _, line := range r.Output {
			if len(c.logged) < mostKept {
				c.logged = append(c.logged, fmt.Sprintf("rank %d: %s", r.Rank, line))
			} else if len(c.logged) == mostKept {
				c.logged = append(c.logged, "(the rest of the log points' lines are left out)")
			}
		}
	}
	return replies, err
}

// holdAll stops the whole job if some rank has newly failed, and then returns its ranks' replies.
func (c *Console) holdAll(ctx context.Context, replies []control.Reply) []control.Reply {
	failed := false
	for _, r := range replies {
		if r.Failed && c.failures[r.Rank] != r.Stops {
			failed, c.failures[r.Rank] = true, r.Stops
		}
	}
	if !failed {
		return nil
	}
	held, _ := c.control(ctx, control.Request{Op: control.Halt, Job: c.job, Ranks: snapshot.RankRange(0, c.sizes[c.job])}) // a node that does not answer runs on
	for _, r := range held {
		c.failures[r.Rank] = r.Stops
	}
	return held
}

const heldNote = "The other ranks are held. `continue` or `detach` lets the failure take its course."

// News says what has happened between commands: what log points printed, and a failure.
func (c *Console) News(ctx context.Context) (result Result) {
	if c.jobs == nil {
		return result
	}
	replies, _ := c.control(ctx, control.Request{Op: control.Status, Job: c.job, Ranks: snapshot.RankRange(0, c.sizes[c.job])}) // a look names the nodes that do not answer
	result.Lines, c.logged = c.logged, nil
	if result.Replies = c.holdAll(ctx, replies); slices.ContainsFunc(result.Replies, hasFailed) {
		result.list(place)
		result.printf(heldNote)
	}
	return result
}

func hasFailed(r control.Reply) bool { return r.Failed }
