// Package agent finds the ranks of MPI jobs, looks at them and merges what it
// sees into a snapshot.
//
// It starts the running program again for some of its work, so a program that
// uses it must call ServeIfChild first thing in main.
package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pdbg/pdbg/agent/internal/capture"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/merge"
	"github.com/pdbg/pdbg/agent/internal/node"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/version"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/pmixtool"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// lookInterval is the least time between two looks that tell stuck from busy.
	lookInterval = 300 * time.Millisecond
	// settlePatience bounds the wait for crowded ranks to get a processor.
	settlePatience = 5 * time.Second
)

// ErrNoJob is in the chain of an error about a target that names no one job.
var ErrNoJob = find.ErrNoJob

// ServeIfChild does a helper's work and exits, if this process is a helper.
func ServeIfChild() { pmixtool.ServeIfChild() }

// Options tune a session. The zero value is right for most.
type Options struct {
	// Via is the one way to find ranks; if empty, each is tried in turn.
	Via snapshot.Source
	// LibraryLines asks for source lines in the MPI and system libraries too,
	// where they have debug information. Reading that takes time.
	LibraryLines bool
}

// Session is a set of jobs, prepared for looks.
type Session struct {
	options Options
	jobs    []find.Job
	local   *node.Node
}

// Open finds the jobs that the targets name: each is the pid of a launcher or
// of a rank. With no target it is the user's only job.
func Open(ctx context.Context, targets []string, options Options) (*Session, error) {
	jobs, err := find.Jobs(ctx, targets, options.Via)
	if several := (*find.Ambiguous)(nil); errors.As(err, &several) {
		return nil, &AmbiguousError{listed(several.Jobs)}
	} else if err != nil {
		return nil, err
	}
	return &Session{options, jobs, node.New(node.Config{Jobs: jobs, LibraryLines: options.LibraryLines})}, nil
}

// Follow returns a session for whatever jobs come to run below a process.
func Follow(pid int, options Options) *Session {
	return &Session{options: options, local: node.New(node.Config{Under: pid, LibraryLines: options.LibraryLines})}
}

// Close lets go of the jobs.
func (s *Session) Close() { s.local.Close() }

// Suspend lets go of the jobs while f runs, and takes no look meanwhile.
func (s *Session) Suspend(f func()) { s.local.Suspend(f) }

// Look takes one look. The snapshot has no verdict yet.
func (s *Session) Look(ctx context.Context) (*snapshot.Snapshot, error) {
	return s.gather(ctx, s.local.Look)
}

func (s *Session) gather(ctx context.Context, look func(context.Context) ([]snapshot.Job, error)) (*snapshot.Snapshot, error) {
	snap := newSnapshot()
	parts, err := look(ctx)
	if err != nil {
		return nil, err
	}
	for i, part := range parts {
		var found find.Job
		if i < len(s.jobs) {
			found = s.jobs[i]
		}
		snap.Jobs = append(snap.Jobs, complete(part, func(rank int) (find.Rank, error) {
			if rank >= len(found.Ranks) || found.Ranks[rank].Host == "" {
				return find.Rank{}, errors.New("no process on this machine is this rank; it may be on another node")
			}
			at := found.Ranks[rank]
			return at, fmt.Errorf("the rank is on %s, where its process was not found; run pdbg there", at.Host)
		}))
		plugins.Join(&snap.Jobs[i])
	}
	return snap, nil
}

func newSnapshot() *snapshot.Snapshot {
	return &snapshot.Snapshot{SchemaVersion: snapshot.SchemaVersion, Taken: time.Now().UTC(), Looks: 1,
		Tool: "pdbg " + version.String(), Findings: []snapshot.Finding{}, Jobs: []snapshot.Job{}}
}

// complete gives a job an entry for each rank that it lacks.
func complete(job snapshot.Job, why func(rank int) (find.Rank, error)) snapshot.Job {
	job.Ranks = slices.DeleteFunc(job.Ranks, func(r snapshot.Rank) bool { return r.Rank < 0 || r.Rank >= job.Size })
	if len(job.Ranks) == job.Size {
		return job
	}
	var missing snapshot.Job
	for rank, have := 0, job.Ranks; rank < job.Size; rank++ {
		if len(have) > 0 && have[0].Rank == rank {
			have = have[1:]
			continue
		}
		at, err := why(rank)
		missing.Ranks = append(missing.Ranks, capture.Absent(rank, at.Host, at.PID, err))
	}
	return merge.Jobs(job, missing)
}

// Diagnose looks until it can tell stuck from busy, which takes two looks or
// more, and returns the last with its verdict. With once set it takes one
// look, and the verdict is never a deadlock.
func (s *Session) Diagnose(ctx context.Context, once bool) (*snapshot.Snapshot, error) {
	first, err := s.Look(ctx)
	if err != nil {
		return nil, err
	}
	if once {
		diagnose.Apply(nil, first)
		return first, nil
	}
	for looks, deadline := 2, time.Now().Add(settlePatience); ; looks++ {
		if err := sleep(ctx, lookInterval); err != nil {
			return nil, err
		}
		latest, err := s.Look(ctx)
		if err != nil {
			return nil, err
		}
		if diagnose.Settled(first, latest) || time.Now().After(deadline) {
			if err := s.unwrap(ctx, first, latest); err != nil {
				return nil, err
			}
			latest.Looks = looks
			diagnose.Apply(first, latest)
			return latest, nil
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
