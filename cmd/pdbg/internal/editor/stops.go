package editor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-dap"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	pollInterval = 50 * time.Millisecond
	// catchUp is how long the other ranks have to stop by themselves, after the first.
	catchUp = 500 * time.Millisecond
	// lookInterval is the pause between looks for a deadlock while the ranks run.
	lookInterval = 3 * time.Second
)

// watch is what the server knows of the ranks' motion.
type watch struct {
	// moving are the ranks that were set going; shown is the one the editor follows.
	moving snapshot.RankSet
	shown  int
	// firstStop is when one of them was first seen stopped.
	firstStop, nextLook time.Time
	// told is the last finding that stopped the job.
	told           string
	atEntry, ended bool
	// parted is that finding's branch until the job goes on, and partedRank the rank that shows it.
	parted     *snapshot.Branch
	partedRank int
	// repeatStop is for Helix 25.07, which goes to the source only from its second stop on.
	repeatStop bool
}

func (s *server) configurationDone(ctx context.Context, _ nothing) (nothing, error) {
	s.after = append(s.after, func() {
		switch {
		case s.stopAtFinding(ctx):
		case s.atEntry || s.session == nil || s.job.Source == snapshot.SourceCore:
			found := classes.TableOf(s.job).Where(func(c *classes.Class) bool { return c.HasProcess })
			s.stop(ctx, max(0, found.Min()), "entry", "")
		default:
			if s.launched != nil {
				_, _ = s.ask(ctx, s.all(), control.Request{Op: control.Continue}) // poll reports a rank that stays
			}
			s.follow(s.all())
		}
	})
	return nil, nil
}

// stopAtFinding stops a job that has a new finding, at that finding's rank.
func (s *server) stopAtFinding(ctx context.Context) bool {
	i := slices.IndexFunc(s.snap.Findings, func(f snapshot.Finding) bool { return f.Job == s.job.ID })
	if i < 0 || s.snap.Findings[i].Summary == s.told {
		return false
	}
	f, rank := s.snap.Findings[i], 0
	if len(f.Evidence) > 0 && slices.Contains(f.Ranks, f.Evidence[0].Ranks.Min()) {
		rank = f.Evidence[0].Ranks.Min()
	} else if len(f.Ranks) > 0 {
		rank = f.Ranks[0]
	}
	s.told = f.Summary
	lines := append([]string{f.Summary, f.Parted}, wording.Differences(f.Values)...)
	for _, b := range wording.Forks(f) {
		lines = append(append(lines, b.Lead+" "+wording.Line(b.File, b.Line)+"   "+b.Text), b.Differences...)
	}
	s.print("console", slices.DeleteFunc(append(lines, f.Advice), func(line string) bool { return line == "" })...)
	s.parted, s.partedRank = f.Branch, rank
	s.stop(ctx, rank, "exception", f.Summary)
	return true
}

// stop halts every rank, and turns the editor to one.
func (s *server) stop(ctx context.Context, rank int, reason, description string) {
	_, _ = s.ask(ctx, s.all(), control.Request{Op: control.Halt}) // a snapshot stands still by itself
	s.moving, s.shown, description = snapshot.RankSet{}, rank, safetext.Line(description)
	body := dap.StoppedEventBody{Reason: reason, Description: description, Text: description, ThreadId: rank + 1, AllThreadsStopped: true}
	if s.event("stopped", body); s.repeatStop {
		s.repeatStop = false
		s.event("stopped", body)
	}
}

func (s *server) follow(ranks snapshot.RankSet) {
	s.moving, s.firstStop, s.nextLook = ranks, time.Time{}, time.Now().Add(lookInterval)
	s.frames, s.containers, s.parted = nil, nil, nil
}

// move returns the handler of a request that sets the ranks going.
func move(op control.Op) handler {
	return handle(func(s *server, ctx context.Context, a dap.ContinueArguments) (dap.ContinueResponseBody, error) {
		ranks, body := s.all(), dap.ContinueResponseBody{AllThreadsContinued: !a.SingleThread}
		if ranks.Contains(a.ThreadId - 1) {
			s.shown = a.ThreadId - 1
		}
		if a.SingleThread {
			ranks = snapshot.NewRankSet(s.shown)
		}
		replies, err := s.ask(ctx, ranks, control.Request{Op: op})
		for _, r := range replies {
			if r.Error == "" {
				s.follow(ranks)
				return body, nil
			}
			err = errors.New(r.Error)
		}
		return body, err
	})
}

func (s *server) pause(ctx context.Context, a dap.PauseArguments) (nothing, error) {
	if s.all().Contains(a.ThreadId - 1) {
		s.shown = a.ThreadId - 1
	}
	s.after = append(s.after, func() { s.stop(ctx, s.shown, "pause", "") })
	return nil, nil
}

// poll passes on the job's output, and turns stops into events.
func (s *server) poll(ctx context.Context) {
	if s.output != nil {
		s.print("stdout", s.output()...)
	}
	if s.moving.IsZero() || s.ended {
		return
	}
	replies, err := s.ask(ctx, s.moving, control.Request{Op: control.Status})
	stopped := slices.DeleteFunc(slices.Clone(replies), func(r control.Reply) bool { return r.State != control.Stopped })
	running := slices.ContainsFunc(replies, func(r control.Reply) bool { return r.State == control.Running || r.State == control.Free })
	if len(stopped) == 0 {
		if !running && err == nil && s.moving.Len() < s.job.Len() {
			s.stop(ctx, s.shown, "pause", "The rank has ended.")
		} else if !running && err == nil && (s.launched == nil || s.launched.Launcher.Ended()) {
			s.end()
		} else if running && time.Now().After(s.nextLook) {
			began := time.Now()
			if s.refresh(ctx, false) && s.snap.Verdict == snapshot.Deadlock {
				s.stopAtFinding(ctx)
			}
			s.nextLook = time.Now().Add(max(lookInterval, 5*time.Since(began)))
		}
		return
	}
	if s.firstStop.IsZero() {
		s.firstStop = time.Now()
	}
	failed := slices.IndexFunc(stopped, func(r control.Reply) bool { return r.Failed })
	if running && failed < 0 && time.Since(s.firstStop) < catchUp {
		return
	}
	r, reason := stopped[max(0, slices.IndexFunc(stopped, func(r control.Reply) bool { return r.Rank == s.shown }))], "step"
	switch {
	case failed >= 0:
		r, reason = stopped[failed], "exception"
	case strings.HasPrefix(r.Reason, "breakpoint"):
		reason = "breakpoint"
	case strings.HasPrefix(r.Reason, "watchpoint"):
		reason = "data breakpoint"
	case r.Reason == "halted":
		reason = "pause"
	}
	s.stop(ctx, r.Rank, reason, fmt.Sprintf("Rank %d: %s", r.Rank, r.Reason))
}

func (s *server) end() {
	if s.launched != nil && s.launched.Launcher.Ended() {
		s.print("stdout", s.output()...)
		status, _ := s.launched.Launcher.Status()
		s.event("exited", dap.ExitedEventBody{ExitCode: status})
	}
	s.ended = true
	s.event("terminated", nil)
}
