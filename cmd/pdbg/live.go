package main

import (
	"context"
	"errors"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/internal/control/console"
	"github.com/pdbg/pdbg/snapshot"
)

// liveJob is a session as the screens need it.
type liveJob struct {
	*console.Console
	session *agent.Session
}

func newLiveJob(session *agent.Session) liveJob { return liveJob{console.New(session), session} }

func (j liveJob) Command(ctx context.Context, line string) (answer []string, at snapshot.Frame, err error) {
	result := j.Run(ctx, line)
	if result.Error != "" {
		err = errors.New(result.Error)
	}
	return result.Lines, result.Place(), err
}

func (j liveJob) Peek(ctx context.Context, job string, rank int, address uint64, into []byte) (int, error) {
	return j.session.Peek(ctx, job, rank, address, into)
}

func (j liveJob) Diagnose(ctx context.Context, once bool) (*snapshot.Snapshot, error) {
	return j.session.Diagnose(ctx, once)
}
