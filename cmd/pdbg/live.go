package main

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/console"
	"github.com/pdbg/pdbg/internal/control"
	"github.com/pdbg/pdbg/snapshot"
)

// liveJob is a session as the screens and exec need it.
type liveJob struct {
	*console.Console
	backend *localControl
}

func newLiveJob(session *agent.Session) *liveJob {
	backend := &localControl{session: session}
	return &liveJob{console.New(backend), backend}
}

func (j *liveJob) Command(ctx context.Context, line string) (answer []string, at snapshot.Frame, err error) {
	result := j.Run(ctx, line)
	if result.Error != "" {
		err = errors.New(result.Error)
	}
	return result.Lines, result.Place(), err
}

func (j *liveJob) Peek(_ context.Context, rank *snapshot.Rank, address uint64, into []byte) (int, error) {
	if !isLocal(rank) {
		return 0, errors.New("the rank is on another node")
	}
	p, err := attach.Open(rank.PID)
	if err != nil {
		return 0, err
	}
	return p.Memory().ReadAt(into, int64(address))
}

// close frees every rank.
func (j *liveJob) close() { j.backend.close() }

func isLocal(rank *snapshot.Rank) bool {
	host, _ := os.Hostname()
	short := func(name string) string { before, _, _ := strings.Cut(name, "."); return before }
	return rank.PID > 0 && short(rank.Host) == short(host)
}

// localControl adds to a session the control of its ranks on this node.
type localControl struct {
	mu      sync.Mutex
	session *agent.Session
	closed  bool
	// controller is made for the first request that takes control of a rank.
	controller *control.Controller
}

func (l *localControl) Look(ctx context.Context) (*snapshot.Snapshot, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, context.Canceled
	}
	return l.session.Look(ctx)
}

func (l *localControl) Diagnose(ctx context.Context, once bool) (*snapshot.Snapshot, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, context.Canceled
	}
	return l.session.Diagnose(ctx, once)
}

func (l *localControl) Control(ctx context.Context, request control.Request) ([]control.Reply, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, context.Canceled
	}
	if l.controller == nil && request.Job == "" { // a sweep over the ranks under control
		return nil, nil
	}
	if l.controller == nil {
		s, err := l.session.Look(ctx)
		if err != nil {
			return nil, err
		}
		var targets []control.Target
		for _, job := range s.Jobs {
			for i := range job.Ranks {
				if r := &job.Ranks[i]; isLocal(r) {
					targets = append(targets, control.Target{Job: job.ID, Rank: i, PID: r.PID})
				}
			}
		}
		l.controller = control.New(targets)
	}
	return l.controller.Do(ctx, request)
}

func (l *localControl) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = true; l.controller != nil {
		l.controller.Close()
	}
	l.session.Close()
}
