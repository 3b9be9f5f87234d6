// Package agent finds the ranks of MPI jobs, looks at them and merges what it
// sees into a snapshot.
//
// It starts the running program again for some of its work, so a program that
// uses it must call ServeIfChild first thing in main.
package agent

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/pdbg/pdbg/agent/internal/fanout"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/node"
	"github.com/pdbg/pdbg/control/controller"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/pmixtool"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// lookInterval is the least time between two looks that tell stuck from busy.
	lookInterval = 300 * time.Millisecond
	// settleTimeout bounds the wait for crowded ranks to get a processor.
	settleTimeout = 5 * time.Second
)

// ErrNoJob is in the chain of an error about a target that names no one job.
var ErrNoJob = find.ErrNoJob

// ServeIfChild does a helper's work and exits, if this process is a helper.
func ServeIfChild() {
	pmixtool.ServeIfChild()
	controller.ServeIfChild()
}

// Options tune a session. The zero value is right for most.
type Options struct {
	// Via is the one way to find ranks; if empty, each is tried in turn.
	Via snapshot.Source
	// LibraryLines asks for source lines in the MPI and system libraries too,
	// where they have debug information. Reading that takes time.
	LibraryLines bool
	// Sources are the folders of the user's own code, if what pdbg takes for it is wrong.
	Sources []string
	// SourceMap says where the source is now, if it has moved: folders to look in, or OLD=NEW.
	SourceMap []string
	// Hosts are the jobs' nodes, where neither launcher nor scheduler says.
	Hosts []string
	// Rsh is a command like ssh, with its options; the host comes last, or in
	// place of {host}. If it is set, agents are started with it and not by the
	// cluster's run-time.
	Rsh []string
	// NodeTimeout is how long another node may take to start its agent, and
	// to answer; 0 means DefaultNodeTimeout.
	NodeTimeout time.Duration
	// NoCatch has Pulse trace no thread of the ranks between looks, not even one of
	// their library's. A failure then has a signal or a status, but no stack.
	NoCatch bool
	// CatchAll has it trace all their threads. Every failure then has its stack, but the
	// job can tell that it is traced.
	CatchAll bool
	// NoWatchpoints keeps looks from using hardware breakpoints. Some proofs need those.
	NoWatchpoints bool
	// KeepClasses has each job hold its ranks in Classes, and not in Ranks, which takes
	// a small part of the time and memory.
	KeepClasses bool
}

// deliver gives a snapshot the form in which the caller wants its ranks.
func (o Options) deliver(snap *snapshot.Snapshot, err error) (*snapshot.Snapshot, error) {
	for i := 0; err == nil && !o.KeepClasses && i < len(snap.Jobs); i++ {
		snap.Jobs[i].Expand()
	}
	return snap, err
}

// newNode returns this machine's share of the jobs that are known, or that a selector picks.
func (o Options) newNode(jobs []find.Job, selector find.Selector) *node.Node {
	return node.New(node.Config{Jobs: jobs, Select: selector, LibraryLines: o.LibraryLines,
		NoCatch: o.NoCatch, CatchAll: o.CatchAll, NoWatchpoints: o.NoWatchpoints})
}

// Session is a set of jobs, prepared for looks. It is safe for concurrent use.
type Session struct {
	options Options
	local   *node.Node
	// following is the process below which jobs are awaited, or 0.
	following int
	followed  procfs.Lifetime
	output    jobOutput

	// tracing keeps looks and run control apart: both need to trace the ranks. It
	// guards controlling, which is set once a rank has been taken control of.
	tracing     sync.Mutex
	controlling bool

	// spreading is held while a followed job's other nodes are sought and given
	// agents. Take it before mu.
	spreading sync.Mutex

	// mu guards the rest. It is never held while waiting for another process.
	mu     sync.Mutex
	scope  scope
	remote *remote // nil while no other node is involved
	// endedParts are the other nodes' parts of followed jobs that have ended.
	endedParts []snapshot.Job
	endedPulse Pulse
	// remoteFailures is the most failures that the present agents have reported.
	remoteFailures int
	// lastAlive is when a heartbeat last showed a live rank.
	lastAlive time.Time
	// unreached are the nodes that missed the last heartbeat.
	unreached fanout.Troubles
	// stopSpreading cancels the latest start of agents; it is nil before the first.
	stopSpreading context.CancelFunc
	// nextSearch is when to see whether a followed job has spread.
	began, nextSearch time.Time
	closed            bool
}

// Open finds the jobs that the targets name, and starts an agent on each of
// their other nodes. A target is the pid of a launcher or of a rank, or
// slurm:JOB[.STEP], flux:JOB or pals:APID. With no target it is the user's only job.
func Open(ctx context.Context, targets []string, options Options) (*Session, error) {
	sc, err := resolve(ctx, targets, options)
	if err != nil {
		return nil, err
	}
	for _, job := range sc.jobs {
		slog.Debug("found a job", "job", job.ID, "source", job.Source, "ranks", len(job.Ranks), "launcher", job.Launcher, "other_nodes", len(job.Reach.Hosts))
	}
	s := &Session{options: options, scope: *sc, began: time.Now(), local: options.newNode(sc.jobs, selector(nil, sc.within, sc.any))}
	s.remote, err = connect(ctx, sc, options)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Follow returns a session for whatever jobs come to run below a process.
func Follow(pid int, options Options) *Session {
	s := &Session{options: options, following: pid, followed: procfs.LifetimeOf(pid), began: time.Now(),
		local: options.newNode(nil, find.Selector{Under: pid})}
	s.output.passOver() // what the files hold already is not this job's
	return s
}

// Close detaches from the jobs and stops the agents.
func (s *Session) Close() {
	s.local.Close()
	s.output.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.stopSpreading != nil {
		s.stopSpreading()
	}
	if s.remote != nil {
		s.remote.close()
		s.remote = nil
	}
}

// Suspend lets go of this node's ranks while f runs, and takes no look meanwhile.
func (s *Session) Suspend(f func()) { s.local.Suspend(f) }

// Look takes one look. The snapshot has no verdict yet.
func (s *Session) Look(ctx context.Context) (*snapshot.Snapshot, error) {
	return s.options.deliver(s.look(ctx))
}

func (s *Session) look(ctx context.Context) (*snapshot.Snapshot, error) {
	return s.lookAt(ctx, present)
}

func (s *Session) lookAt(ctx context.Context, when moment) (*snapshot.Snapshot, error) {
	s.tracing.Lock()
	defer s.tracing.Unlock()
	s.startAgentsIfSpread(ctx)
	if s.controlling {
		return s.lookPaused(ctx, when)
	}
	return s.gather(ctx, when)
}

// Diagnose looks until it can tell stuck from busy, which takes two looks or
// more, and returns the last with its verdict. With once set it takes one
// look, and the verdict is never a deadlock.
func (s *Session) Diagnose(ctx context.Context, once bool) (*snapshot.Snapshot, error) {
	defer s.output.passOver()
	if !once {
		snap, err := s.diagnose(ctx)
		return s.conclude(ctx, snap, err)
	}
	snap, err := s.look(ctx)
	if err == nil {
		diagnose.Apply(nil, snap)
	}
	return s.conclude(ctx, snap, err)
}

func (s *Session) diagnose(ctx context.Context) (*snapshot.Snapshot, error) {
	snap, err := s.compareLooks(ctx)
	if err == nil && snap.Verdict == snapshot.Finished {
		return s.awaitLaunchers(ctx, snap)
	}
	if err == nil && snap.Verdict != snapshot.Deadlock && diagnose.Provable(snap) {
		return s.compareLooks(ctx) // the job may have hung since the first look
	}
	return snap, err
}

// compareLooks diagnoses a look against an earlier one, and waits in between
// until the ranks have had a processor.
func (s *Session) compareLooks(ctx context.Context) (*snapshot.Snapshot, error) {
	first, err := s.look(ctx)
	if err != nil {
		return nil, err
	}
	return s.compareWith(ctx, first, lookInterval, time.Now().Add(settleTimeout))
}

// compareWith diagnoses a new look, after a pause, against first. Until the deadline it looks
// again for as long as some waiting rank has had too little processor time.
func (s *Session) compareWith(ctx context.Context, first *snapshot.Snapshot, pause time.Duration, deadline time.Time) (*snapshot.Snapshot, error) {
	for looks := first.Looks + 1; ; looks, pause = looks+1, lookInterval {
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
		latest, err := s.look(ctx)
		if err != nil {
			return nil, err
		}
		if diagnose.Settled(first, latest) || time.Now().After(deadline) {
			if err := s.recheckDigests(ctx, first, latest); err != nil {
				return nil, err
			}
			latest.Looks = looks
			diagnose.Apply(first, latest)
			slog.Debug("diagnosed", "verdict", latest.Verdict, "looks", looks, "findings", len(latest.Findings), "doubts", latest.Doubts)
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
