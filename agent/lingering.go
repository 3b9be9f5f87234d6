package agent

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// lingerAfter is how long a launcher with no rank left has to exit.
const lingerAfter = 5 * time.Second

// awaitLaunchers takes the diagnosis of jobs that have no rank left, and returns it
// unless a launcher on this machine stays behind.
func (s *Session) awaitLaunchers(ctx context.Context, ended *snapshot.Snapshot) (*snapshot.Snapshot, error) {
	s.mu.Lock()
	remote, known := s.remote, s.scope.jobs
	s.mu.Unlock()
	byPMIx := slices.ContainsFunc(known, func(j find.Job) bool { return j.Reach.PMIx != nil })
	if remote != nil && byPMIx && len(idleLaunchers(ended)) > 0 {
		last, _ := remote.Heartbeat(ctx)
		s.stopAgents(ctx, remote, last) // the launcher may be waiting for the agents
	}
	for until := time.Now().Add(lingerAfter); time.Now().Before(until); {
		if len(idleLaunchers(ended)) == 0 {
			return ended, stillStarting(known)
		}
		if err := sleep(ctx, lookInterval); err != nil {
			return nil, err
		}
	}
	latest, err := s.lookAt(ctx, afterGrace)
	if err != nil {
		return nil, err
	}
	latest.Looks += ended.Looks
	diagnose.Apply(ended, latest)
	return latest, nil
}

// noteLingering is the part of a look that finds the launchers which stay behind, and what holds them.
func noteLingering(look *snapshot.Snapshot) {
	for _, launcher := range idleLaunchers(look) {
		launcher.Lingering, launcher.HeldBy = true, find.PipeHolder(launcher.PID)
	}
}

// stillStarting fails if a launcher that seemed to have outlived its ranks has started some since.
func stillStarting(known []find.Job) error {
	for _, job := range known {
		if job.Over && len(find.Below(job.Launcher)) > 0 && !find.Idle(job.Launcher) {
			return noJob{fmt.Errorf("launcher %d is only now starting its ranks; try again", job.Launcher)}
		}
	}
	return nil
}

// ranksHaveLeft reports whether a job of which no node has a rank is known to have had
// some. others are the other nodes' parts, as find.Remains makes them.
func ranksHaveLeft(job find.Job, others []snapshot.Job) bool {
	i := slices.IndexFunc(others, func(j snapshot.Job) bool { return j.ID == job.ID })
	if job.Source == snapshot.SourceMPIR && strings.HasPrefix(job.ID, find.SlurmPrefix) { // srun lists tasks once they have started
		return i < 0 && find.Remains(job.ID) == nil
	}
	unlistedOrStarted := len(job.Ranks) == 0 || job.Source == snapshot.SourceMPIR
	return i >= 0 && len(others[i].Daemons) > 0 && !slices.ContainsFunc(others, isStarting) && unlistedOrStarted && job.Launcher != 0
}

// idleLaunchers returns the launchers on this machine that still run, and have nothing to wait for.
func idleLaunchers(snap *snapshot.Snapshot) (idle []*snapshot.Daemon) {
	own, _ := os.Hostname()
	for _, job := range snap.Jobs {
		i := slices.IndexFunc(job.Daemons, func(d snapshot.Daemon) bool { return d.Host == own })
		live := classes.Any(&job, func(r *classes.Class) bool { return r.State != snapshot.StateExited })
		if i >= 0 && !live && job.Daemons[i].State != snapshot.StateExited && find.Idle(job.Daemons[i].PID) {
			idle = append(idle, &job.Daemons[i])
		}
	}
	return idle
}
