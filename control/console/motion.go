package console

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// blockedAfter is the time between checks on ranks that have not stopped.
const blockedAfter = 500 * time.Millisecond

func running(r control.Reply) bool { return r.State == control.Running }

// motion is a command that resumes the focused ranks, and waits until each has
// stopped or is blocked in MPI.
func motion(op control.Op) action {
	return func(c *Console, ctx context.Context, argument string, result *Result) error {
		failed := c.ask(ctx, control.Request{Op: op, Text: argument}, result)
		blocked, err := c.await(ctx, result)
		result.list(func(r *control.Reply) string {
			if text := blocked[r.Rank]; text != "" && running(*r) {
				return text
			}
			return place(r)
		})
		stopped := slices.ContainsFunc(result.Replies, func(r control.Reply) bool { return r.State == control.Stopped })
		c.forgetSpent(result.Replies)
		c.showDisplays(ctx, result)
		if slices.ContainsFunc(result.Replies, hasFailed) {
			result.printf(heldNote)
		} else if op == control.Continue && len(blocked) > 0 && stopped {
			result.printf("The blocked ranks have not stopped. `continue` lets the stopped ones go on too; `halt` stops all where they are.")
		} else if slices.ContainsFunc(result.Replies, running) {
			result.printf("Ranks that have not stopped keep going; `halt` stops them.")
		}
		if failed != nil || errors.Is(err, context.Canceled) {
			return failed
		}
		return err
	}
}

// await keeps the result's replies up to date while ranks run. If it gives up
// because all those wait in MPI, it says for each what it waits for.
func (c *Console) await(ctx context.Context, result *Result) (map[int]string, error) {
	start, checked := time.Now(), time.Now()
	var before *snapshot.Snapshot
	for pause := time.Millisecond; slices.ContainsFunc(result.Replies, running); pause = min(2*pause, 50*time.Millisecond) {
		if c.Timeout > 0 && time.Since(start) > c.Timeout {
			return nil, errors.New("not all ranks had stopped after " + wording.Duration(c.Timeout))
		}
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
		var s *snapshot.Snapshot
		if time.Since(checked) > blockedAfter {
			s, _ = c.backend.Diagnose(ctx, false) // if this fails, the wait only lasts longer
			checked = time.Now()
		}
		replies, err := c.control(ctx, control.Request{Op: control.Status, Job: c.job, Ranks: c.focus})
		if err != nil {
			return nil, err
		}
		result.Replies = replies
		if held := c.holdAll(ctx, replies); held != nil {
			result.Replies = held
			break
		}
		if s != nil {
			if blocked := c.blocked(before, s, replies); blocked != nil {
				return blocked, nil
			}
			before = s
		}
	}
	return nil, nil
}

// blocked says what each running rank waits for, or returns nil unless all of
// them are blocked in MPI. A rank is if the diagnosis says so, or if it has not
// moved since the previous diagnosis.
func (c *Console) blocked(before, s *snapshot.Snapshot, replies []control.Reply) map[int]string {
	job := s.Job(c.job)
	if job == nil {
		return nil
	}
	var held []snapshot.RankSet
	for _, f := range s.Findings {
		if f.Job == c.job {
			held = append(held, f.Waiting, snapshot.NewRankSet(f.Ranks...))
		}
	}
	j, stuck, blocked := wording.NewJob(job), snapshot.RankSet{}.Union(held...), map[int]string{}
	for _, reply := range replies {
		if !running(reply) {
			continue
		}
		if reply.Rank >= job.Len() {
			return nil
		}
		r := job.At(reply.Rank)
		if r.Call == nil || !commlib.ClassOf(r.Call.Name).Blocks() || r.Call.Callback || (!stuck.Contains(reply.Rank) && !unchanged(before, c.job, r)) {
			return nil
		}
		e := j.Rank(r)
		blocked[reply.Rank] = "blocked in " + e.Text + wording.Around("  ", wording.Line(e.File, e.Line), "") + awaited(job, reply.Rank)
	}
	return blocked
}

func unchanged(before *snapshot.Snapshot, job string, r *snapshot.Rank) bool {
	if before == nil || before.Job(job) == nil || r.Rank >= before.Job(job).Len() {
		return false
	}
	was := before.Job(job).At(r.Rank)
	return was.Call != nil && was.Call.Name == r.Call.Name && was.Call.Path == r.Call.Path && was.Call.Line == r.Call.Line &&
		was.Progress == r.Progress && r.Progress != ""
}

func awaited(job *snapshot.Job, rank int) string {
	var parts []string
	for _, w := range job.Waits {
		if w.Ranks.Contains(rank) && w.Any {
			parts = append(parts, "any of "+wording.Ranks(w.On))
		} else if w.Ranks.Contains(rank) {
			parts = append(parts, wording.Ranks(w.On))
		}
	}
	if parts == nil {
		return ""
	}
	return ", waiting on " + strings.Join(parts, " and ")
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
