package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pdbg/pdbg/agent/internal/capture"
	"github.com/pdbg/pdbg/agent/internal/fanout"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/merge"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/version"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/sources"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// moment is the state of the jobs that a look shows.
type moment int

const (
	present moment = iota
	// afterGrace is the present, once the launchers of jobs with no rank left have had their time to exit.
	afterGrace
	// atEnd is each job's first failure or early exit, if it had one.
	atEnd
)

// gather looks on every node at once and makes one snapshot of the parts.
func (s *Session) gather(ctx context.Context, when moment) (*snapshot.Snapshot, error) {
	snap, endings := newSnapshot(), when == atEnd
	s.mu.Lock()
	remote, known, others := s.remote, s.scope.jobs, slices.Clone(s.endedParts)
	within := s.scope.within
	s.mu.Unlock()

	var troubles fanout.Troubles
	var remoteErr error
	var asking sync.WaitGroup
	if remote != nil {
		asking.Go(func() {
			var parts []snapshot.Job
			parts, troubles, remoteErr = remote.Look(ctx, endings)
			others = append(others, parts...)
		})
	}
	look := s.local.Look
	if endings {
		look = s.local.LookAtEnd
	}
	parts, err := look(ctx)
	asking.Wait()
	if remoteErr != nil || (err != nil && remote == nil) {
		return nil, errors.Join(err, remoteErr)
	}

	seen := 0
	for _, job := range joinParts(known, parts, others) {
		seen += job.Len()
		var found find.Job
		if i := slices.IndexFunc(known, func(j find.Job) bool { return j.ID == job.ID }); i >= 0 {
			found = known[i]
		}
		if found.Over || (s.following == 0 && job.Len() == 0 && len(troubles) == 0 && ranksHaveLeft(found, others)) {
			gone := func(rank int) (find.Rank, error) { return found.Ranks[rank], attach.ErrGone }
			snap.Jobs, seen = append(snap.Jobs, complete(job, gone)), seen+1
			continue
		}
		if cannotStart(job) {
			seen++
		} else if job.Len() == 0 && len(troubles) == 0 && remote != nil { // as a scheduler's step that is no MPI job
			continue
		}
		if len(within) > 0 && job.Source == snapshot.SourceProc {
			job.Source = snapshot.Source(schedulerOf(within[0]))
		}
		job.Notes = append(job.Notes, troubleNotes(troubles)...)
		snap.Jobs = append(snap.Jobs, complete(job, whyMissing(found, troubles)))
	}
	if when == afterGrace {
		noteLingering(snap)
	}
	if s.following != 0 && !endings {
		s.markOutlived(snap)
	}
	sources.Mark(snap, s.options.Sources)
	switch {
	case s.following != 0 || seen > 0:
		return snap, nil
	case len(troubles) > 0:
		return nil, fmt.Errorf("no rank could be reached\n%s\nRun pdbg on one of the job's nodes, name a way to log in with --rsh, or raise --node-timeout; --log FILE records each step",
			strings.Join(troubleNotes(troubles), "\n"))
	}
	return nil, noJob{fmt.Errorf("no rank was found on %s: no process there both belongs to the job and has loaded its library. "+
		"If the job is starting, try again; if it runs on other nodes, name them with --hosts", searched(remote))}
}

func isStarting(job snapshot.Job) bool {
	return slices.ContainsFunc(job.Daemons, func(d snapshot.Daemon) bool { return d.Starting })
}

// cannotStart reports whether a job has a daemon that does not get through to its launcher.
func cannotStart(job snapshot.Job) bool {
	return slices.ContainsFunc(job.Daemons, func(d snapshot.Daemon) bool { return d.Starting && d.Unanswered != nil })
}

// searched names the nodes on which ranks were sought.
func searched(r *remote) string {
	own, _ := os.Hostname()
	hosts := []string{own}
	if r != nil {
		hosts = append(hosts, r.hosts...)
	}
	return wording.List(hosts, 8)
}

// joinParts adds the other nodes' parts to this one's.
func joinParts(known []find.Job, local, others []snapshot.Job) []snapshot.Job {
	var jobs []snapshot.Job
	for _, part := range local {
		jobs = append(jobs, merge.Jobs(part))
	}
	for _, part := range others {
		i := slices.IndexFunc(jobs, func(j snapshot.Job) bool { return j.ID == part.ID })
		if i < 0 {
			i = slices.IndexFunc(jobs, func(j snapshot.Job) bool {
				return j.Size == part.Size && j.Len() == 0 && slices.ContainsFunc(known, func(k find.Job) bool { return k.ID == j.ID && k.Reach.Unnamed })
			})
		}
		if i < 0 {
			i, jobs = len(jobs), append(jobs, snapshot.Job{})
		}
		jobs[i] = merge.Jobs(jobs[i], part)
	}
	return jobs
}

// troubleNotes names the nodes that are missing, those with one reason together.
func troubleNotes(troubles fanout.Troubles) (notes []string) {
	const most = 8
	byReason := map[string][]string{}
	for _, host := range slices.Sorted(maps.Keys(troubles)) {
		byReason[troubles[host]] = append(byReason[troubles[host]], host)
	}
	for reason, hosts := range byReason {
		if len(hosts) > most {
			hosts = append(hosts[:most], fmt.Sprintf("and %d more", len(hosts)-most))
		}
		notes = append(notes, fmt.Sprintf("node %s: %s", strings.Join(hosts, ", "), reason))
	}
	slices.Sort(notes)
	if len(notes) > most {
		notes = append(notes[:most], fmt.Sprintf("%d nodes in all were not reached", len(troubles)))
	}
	return notes
}

func whyMissing(found find.Job, troubles fanout.Troubles) func(rank int) (find.Rank, error) {
	trouble := troubleOf(troubles)
	unplaced := errors.New("no process was found for this rank; if it runs on another node, name the job's nodes with --hosts")
	if len(troubles) > 0 {
		hosts := slices.Sorted(maps.Keys(troubles))
		unplaced = fmt.Errorf("this rank may be on a node that was not reached (%.100s); check the node, or raise --node-timeout", strings.Join(hosts, ", "))
	}
	return func(rank int) (find.Rank, error) {
		if rank >= len(found.Ranks) || found.Ranks[rank].Host == "" {
			return find.Rank{}, unplaced
		}
		at := found.Ranks[rank]
		if reason := trouble(at.Host); reason != "" {
			return at, fmt.Errorf("node %s was not reached: %s; check the node, or raise --node-timeout", at.Host, reason)
		}
		return at, fmt.Errorf("no process was found for this rank on %s; it may have exited", at.Host)
	}
}

func newSnapshot() *snapshot.Snapshot {
	return &snapshot.Snapshot{SchemaVersion: snapshot.SchemaVersion, Taken: time.Now().UTC(), Looks: 1,
		Tool: "pdbg " + version.String(), Findings: []snapshot.Finding{}, Jobs: []snapshot.Job{}}
}

// complete gives a job an entry for each rank that it lacks, and joins what its
// ranks know of each other's sends.
func complete(job snapshot.Job, why func(rank int) (find.Rank, error)) snapshot.Job {
	var missing snapshot.Job
	table := classes.TableOf(&job)
	for rank := range job.Size {
		if !table.Has(rank) {
			at, err := why(rank)
			missing.Ranks = append(missing.Ranks, capture.Absent(rank, at.Host, at.PID, err))
		}
	}
	if len(missing.Ranks) > 0 {
		job = merge.Jobs(job, missing)
	}
	plugins.Join(&job)
	return job
}
