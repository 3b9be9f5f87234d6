package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pdbg/pdbg/agent/internal/fanout"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/node"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/snapshot"
)

// Pulse is how watched jobs are doing.
type Pulse struct {
	// Seen ranks have been found so far; Alive of them still run.
	Seen, Alive int
	// Idle is the longest time for which a live rank has made no MPI progress.
	Idle time.Duration
	// Failed is set once a failure has been caught; looks then show that moment.
	Failed bool
}

// Pulse waits a fraction of a second, less if a rank ends, and reports. From
// the first call until Close the session traces the ranks, to catch the first
// failure, and keeps their memory history.
func (s *Session) Pulse(ctx context.Context) (Pulse, error) {
	s.local.Watch()
	remote := s.followSpread(ctx)
	var far node.Heartbeat
	var troubles fanout.Troubles
	var asking sync.WaitGroup
	if remote != nil {
		asking.Go(func() { far, troubles = remote.Heartbeat(ctx) })
	}
	near, err := s.local.Heartbeat(ctx)
	asking.Wait()
	if s.following != 0 && remote != nil && far.Alive == 0 && (far.Seen > 0 || (len(troubles) == 0 && s.allHadStarted())) {
		s.dismiss(ctx, remote, far)
		far = node.Heartbeat{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p := Pulse{Seen: near.Seen + far.Seen + s.overHeartbeat.Seen, Alive: near.Alive + far.Alive,
		Idle: max(near.Idle, far.Idle), Failed: near.Failed || far.Failed || s.overHeartbeat.Failed}
	if p.Seen == 0 && len(troubles) > 0 {
		p.Alive = 1 // nothing is known to have ended
	}
	return p, err
}

// allHadStarted reports whether every rank was known to run before the agents
// came, so that agents which find none have come too late.
func (s *Session) allHadStarted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !slices.ContainsFunc(s.scope.jobs, func(j find.Job) bool {
		return slices.ContainsFunc(j.Ranks, func(r find.Rank) bool { return r.PID == 0 && !r.Exited })
	})
}

// followSpread starts agents once a followed job has ranks on other nodes, and
// returns the agents that there are.
func (s *Session) followSpread(ctx context.Context) *remote {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.following == 0 || s.remote != nil || s.closed || time.Now().Before(s.nextSearch) {
		return s.remote
	}
	s.nextSearch = time.Now().Add(min(time.Since(s.began)/2, 10*time.Second))
	var sc scope
	for _, job := range find.Spreading(ctx, s.following, s.scope.jobs) {
		started := !slices.ContainsFunc(job.Ranks, func(r find.Rank) bool { return r.Host != "" && r.PID == 0 && !r.Exited })
		if started && !slices.ContainsFunc(s.scope.jobs, func(j find.Job) bool { return j.ID == job.ID }) {
			sc.add(job)
		}
	}
	if len(sc.jobs) > 0 {
		s.scope.add(sc.jobs...)
		s.local.Adopt(sc.jobs)
		s.remote, _ = connect(ctx, &sc, s.options) // without agents, those ranks are reported unread
	}
	return s.remote
}

// dismiss keeps what the agents saw of a followed job's end and sends them
// away, since its launcher waits for the daemons that it started.
func (s *Session) dismiss(ctx context.Context, r *remote, last node.Heartbeat) {
	parts, _, _ := r.Look(ctx, true) // what is missing is reported unread
	r.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.over, s.remote, s.began = append(s.over, parts...), nil, time.Now()
	s.overHeartbeat = Pulse{Seen: s.overHeartbeat.Seen + last.Seen, Failed: s.overHeartbeat.Failed || last.Failed}
}

// Ending returns the diagnosis of watched jobs that are over: as they were at
// the first failure or early exit, if there was one.
func (s *Session) Ending(ctx context.Context) (*snapshot.Snapshot, error) {
	snap, err := s.gather(ctx, true)
	if err != nil {
		return nil, err
	}
	for i := range snap.Jobs {
		if job := &snap.Jobs[i]; followsEarlyExit(job) {
			job.Failure = nil
		}
	}
	diagnose.ApplyEnded(snap)
	return snap, nil
}

// Wake makes a Pulse that is waiting, or else the next, return at once.
func (s *Session) Wake() { s.local.Wake() }

// followsEarlyExit reports whether a job's failure is only the launcher's
// answer to a rank that exited before, on another node.
func followsEarlyExit(job *snapshot.Job) bool {
	f := job.Failure
	return f != nil && f.Kind == snapshot.Killed && slices.ContainsFunc(job.Ranks, func(r snapshot.Rank) bool {
		return r.Exit != nil && r.Exit.Signal == "" && r.Exit.Time.Before(f.Time) && (r.Exit.Code != 0 || r.Phase != snapshot.PhaseFinalized)
	})
}

// End ends the jobs and closes the session. It sends SIGTERM to their
// launchers, and to the process above them if top is not 0, and SIGKILL to
// whatever of them is left after the time-out.
func (s *Session) End(top int, timeout time.Duration) {
	s.mu.Lock()
	remote := s.remote
	launched := top != 0 || !slices.ContainsFunc(s.scope.jobs, func(j find.Job) bool { return j.Launcher == 0 })
	s.mu.Unlock()
	if remote != nil && (!launched || len(s.scope.jobs) == 0) {
		remote.End(context.Background())
	}
	s.Close()
	s.local.End(top, timeout)
}
