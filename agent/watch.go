package agent

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pdbg/pdbg/agent/internal/fanout"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/node"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// Pulse is how watched jobs are doing.
type Pulse struct {
	// Seen ranks have been found so far; Alive of them still run.
	Seen, Alive int
	// Idle is the longest time for which a live rank has made no MPI progress.
	// For a job whose daemons start no rank, it is the time since they were found.
	// Once a followed process has no live rank left, it is the time since it had one.
	Idle time.Duration
	// Failed is set once a failure has been caught; looks then show that moment.
	Failed bool
	// Failures grows with each further one.
	Failures int
	// Noticed is set once the trace of a rank holds a warning, which a look would show.
	Noticed bool
}

// Pulse waits a fraction of a second, less if a rank ends, and reports. From
// the first call until Close the session catches each job's first
// failure, and keeps the ranks' memory history.
func (s *Session) Pulse(ctx context.Context) (Pulse, error) {
	s.local.Watch()
	s.output.follow(s.launcher())
	remote := s.startAgentsIfSpread(ctx)
	var others node.Heartbeat
	var troubles fanout.Troubles
	var asking sync.WaitGroup
	if remote != nil {
		asking.Go(func() { others, troubles = remote.Heartbeat(ctx) })
	}
	here, err := s.local.Heartbeat(ctx)
	asking.Wait()
	s.mu.Lock()
	s.remoteFailures = max(s.remoteFailures, others.Failures)
	// A launcher that ends a failed job may take its agents along.
	failed := s.remoteFailures > 0 && here.Alive == 0
	s.mu.Unlock()
	if s.following != 0 && remote != nil && others.Alive == 0 && (others.Seen > 0 || failed || (len(troubles) == 0 && s.allHadStarted())) {
		s.stopAgents(ctx, remote, others)
		others = node.Heartbeat{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p := Pulse{Seen: here.Seen + others.Seen + s.endedPulse.Seen, Alive: here.Alive + others.Alive,
		Idle: max(here.Idle, others.Idle), Failures: here.Failures + s.remoteFailures + s.endedPulse.Failures, Noticed: here.Noticed || others.Noticed}
	p.Failed = p.Failures > 0
	s.unreached = troubles
	if p.Seen == 0 && remote != nil && len(troubles) == 0 && slices.ContainsFunc(s.scope.jobs, awaitsRanks) {
		p.Idle = time.Since(cmp.Or(s.lastAlive, s.began))
		if s.following == 0 {
			p.Alive = 1 // it has not ended
		}
	} else if p.Alive > 0 || p.Seen == 0 {
		s.lastAlive = time.Now()
	} else if s.following != 0 && len(troubles) == 0 {
		p.Idle = time.Since(cmp.Or(s.lastAlive, s.began))
	}
	if p.Seen == 0 && len(troubles) > 0 {
		p.Alive = 1 // nothing is known to have ended
	}
	return p, err
}

// allHadStarted reports whether every rank was known to run before the agents
// came, in which case agents that find none have missed the job's end.
func (s *Session) allHadStarted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !slices.ContainsFunc(s.scope.jobs, func(j find.Job) bool {
		return awaitsRanks(j) || slices.ContainsFunc(j.Ranks, func(r find.Rank) bool { return r.PID == 0 && !r.Exited })
	})
}

// awaitsRanks reports whether a job was found by its daemons alone, and its launcher is still there.
func awaitsRanks(j find.Job) bool {
	return len(j.Ranks) == 0 && !j.Over && j.Source == snapshot.SourceProc && j.Launcher != 0 && procfs.LifetimeOf(j.Launcher).Alive()
}

// startAgentsIfSpread starts agents once a followed job has ranks on other nodes, and
// returns the agents that there are. Starting them takes seconds, so it does
// not hold s.mu meanwhile, and Close cuts it short.
func (s *Session) startAgentsIfSpread(ctx context.Context) *remote {
	s.spreading.Lock()
	defer s.spreading.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	s.mu.Lock()
	agents, known := s.remote, s.scope.jobs
	due := s.following != 0 && agents == nil && !s.closed && !time.Now().Before(s.nextSearch)
	if due {
		s.nextSearch = time.Now().Add(min(time.Since(s.began)/2, 10*time.Second))
		s.stopSpreading = cancel
	}
	s.mu.Unlock()
	if !due {
		return agents
	}

	var sc scope
	for _, job := range find.MultiNodeJobs(ctx, s.following, known) {
		started := !slices.ContainsFunc(job.Ranks, func(r find.Rank) bool { return r.Host != "" && r.PID == 0 && !r.Exited })
		if started && !slices.ContainsFunc(known, func(j find.Job) bool { return j.ID == job.ID }) {
			sc.add(job)
		}
	}
	for _, l := range launchersBelow(strconv.Itoa(s.following)) {
		if !slices.ContainsFunc(known, func(j find.Job) bool { return j.Launcher == l.by.PID }) {
			err := sc.addAllocation(ctx, l.allocation, &l.by)
			slog.Debug("found a scheduler's launcher", "scheduler", l.Name(), "job", l.name, "error", err)
		}
	}
	if len(sc.jobs) == 0 {
		return nil
	}
	s.local.Adopt(sc.jobs)
	agents, err := connect(ctx, &sc, s.options)
	if err != nil {
		slog.Debug("no agents, so the other nodes' ranks will be reported unread", "error", err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.scope.add(sc.jobs...)
	if s.closed && agents != nil {
		agents.close()
		return nil
	}
	s.remote = agents
	return agents
}

// stopAgents keeps what the agents saw of a followed job's end and sends them
// away, since its launcher waits for the daemons that it started.
func (s *Session) stopAgents(ctx context.Context, r *remote, last node.Heartbeat) {
	parts, troubles, err := r.Look(ctx, true) // what is missing is reported unread
	slog.Debug("the ranks on other nodes have ended; stopping the agents", "unreached", len(troubles), "error", err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.remote != r {
		return // Close or another Pulse came first
	}
	r.close()
	s.endedParts, s.remote, s.began = append(s.endedParts, parts...), nil, time.Now()
	s.endedPulse, s.remoteFailures = Pulse{Seen: s.endedPulse.Seen + last.Seen, Failures: s.endedPulse.Failures + s.remoteFailures}, 0
}

// WhyNoRanks says why a followed process has shown no rank, and what to do about it.
func (s *Session) WhyNoRanks() string {
	s.mu.Lock()
	unreached, hasAgents := s.unreached, s.remote != nil
	s.mu.Unlock()
	switch {
	case len(unreached) > 0:
		return strings.Join(troubleNotes(unreached), "; ")
	case hasAgents:
		return "the agents on the job's other nodes see no process of this job; once it runs, try `pdbg dump --hosts LIST`"
	}
	if launchers := launchersBelow(strconv.Itoa(s.following)); len(launchers) > 0 {
		if err := new(scope).addLaunched(context.Background(), launchers); err != nil {
			return err.Error()
		}
	}
	return find.WhyNone(s.following)
}

// StillImporting reports whether the command that the session follows has a Python that is importing modules.
func (s *Session) StillImporting() bool { return find.StillImporting(s.following) }

// Wake makes a Pulse that is waiting, or else the next, return at once.
func (s *Session) Wake() { s.local.Wake() }

// Terminate ends the jobs and closes the session. It sends SIGTERM to their
// launchers, and to the process above them if top is not 0, and SIGKILL to
// whatever of them is left after the time-out. A process that has merely taken over
// top's id is left alone.
func (s *Session) Terminate(top int, timeout time.Duration) {
	above := s.processAbove(top)
	s.mu.Lock()
	remote := s.remote
	launched := top != 0 || !slices.ContainsFunc(s.scope.jobs, func(j find.Job) bool { return j.Launcher == 0 })
	byAgents := remote != nil && (!launched || len(s.scope.jobs) == 0)
	s.mu.Unlock()
	slog.Debug("ending the jobs", "top", top, "by_agents", byAgents)
	if byAgents {
		remote.Terminate(context.Background())
	}
	s.Close()
	s.local.Terminate(above, timeout)
}

// processAbove returns the process with an id if it is the one that the session follows, or
// has one of the session's jobs below it. Otherwise it returns none.
func (s *Session) processAbove(pid int) procfs.Lifetime {
	switch pid {
	case 0:
		return procfs.Lifetime{}
	case s.following:
		return s.followed
	}
	process := procfs.LifetimeOf(pid)
	below, _ := find.Local(find.Selector{Under: pid}) // if the search fails, none is known to be
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(below, func(job find.Job) bool { return slices.ContainsFunc(s.scope.jobs, job.Same) }) {
		return process
	}
	return procfs.Lifetime{}
}
