package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/scheduler"
	"github.com/pdbg/pdbg/agent/internal/scheduler/flux"
	"github.com/pdbg/pdbg/agent/internal/scheduler/pals"
	"github.com/pdbg/pdbg/agent/internal/scheduler/slurm"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/secrets"
	"github.com/pdbg/pdbg/snapshot"
)

// schedulers are in order of nesting: each may run inside a job of a later one.
var schedulers = []scheduler.Scheduler{pals.Scheduler{}, flux.Scheduler{}, slurm.Scheduler{}}

// schedulerNamed returns nil if there is none of that name.
func schedulerNamed(name string) scheduler.Scheduler {
	for _, s := range schedulers {
		if s.Name() == name {
			return s
		}
	}
	return nil
}

// allocation is a scheduler's job or step. The zero value is none.
type allocation struct {
	scheduler.Scheduler
	name string
	// env is that of the process through which it was found.
	env procfs.Environ
}

func ownEnviron() procfs.Environ {
	return procfs.NewEnviron([]byte(strings.Join(os.Environ(), "\x00") + "\x00"))
}

// parseAllocation reads a target or an id such as slurm:7.2.
func parseAllocation(id string, env procfs.Environ) allocation {
	prefix, name, found := strings.Cut(id, ":")
	if s := schedulerNamed(prefix); found && s != nil {
		return allocation{s, name, env}
	}
	return allocation{}
}

// allocationAround returns the innermost in which a process has that environment.
func allocationAround(env procfs.Environ) allocation {
	for _, s := range schedulers {
		if name := s.Around(env); name != "" {
			return allocation{s, name, env}
		}
	}
	return allocation{}
}

// allocationOf returns the one that a job is, or else runs in.
func allocationOf(job find.Job) allocation {
	if a := parseAllocation(job.ID, job.Reach.Env); a.Scheduler != nil {
		return a
	}
	return allocationAround(job.Reach.Env)
}

// jobOf describes a step, whose ranks are yet to be found.
func (a allocation) jobOf(s scheduler.Step) find.Job {
	return find.Job{ID: a.Name() + ":" + s.ID, Source: snapshot.Source(a.Name()), Command: secrets.Hide(s.Name),
		Ranks: make([]find.Rank, min(s.Tasks, snapshot.MaxRanks)), Reach: find.Reach{Hosts: s.Hosts, Env: a.env}}
}

// addAllocation adds every MPI job in an allocation. launcher is nil if unknown.
func (sc *scope) addAllocation(ctx context.Context, a allocation, launcher *snapshot.Daemon) error {
	found, err := a.Resolve(ctx, a.name, a.env)
	if err != nil {
		return err
	}
	for _, s := range found.Steps {
		job := a.jobOf(s)
		if launcher != nil {
			job.Launcher, job.Daemons = launcher.PID, []snapshot.Daemon{*launcher}
		}
		if !slices.ContainsFunc(sc.jobs, job.Same) {
			sc.jobs = append(sc.jobs, job)
		}
	}
	sc.within = append(sc.within, a.Name()+":"+found.ID)
	sc.ways = append(sc.ways, way{find.Reach{Hosts: found.Hosts}, allocation{a.Scheduler, found.Job, a.env}})
	return nil
}

// addAround adds the job of one scheduler that a launcher or a rank is part of.
func (sc *scope) addAround(ctx context.Context, via scheduler.Scheduler, pid string) error {
	jobs, err := find.Jobs(ctx, []string{pid}, "")
	if err != nil {
		return fmt.Errorf("%w. A job of that scheduler is written %s:JOB", err, via.Name())
	}
	a := allocationOf(jobs[0])
	if a.Scheduler != via {
		a = allocation{via, via.Around(jobs[0].Reach.Env), jobs[0].Reach.Env}
	}
	if a.name == "" {
		return fmt.Errorf("cannot find the ranks through %s: that job does not run under it. Leave out --via to try every way", via.Name())
	}
	return sc.addAllocation(ctx, a, nil)
}

// launched is a scheduler's job, and the process that waits for it.
type launched struct {
	allocation
	by snapshot.Daemon
}

// launchersBelow returns the schedulers' launchers at or below a pid.
func launchersBelow(target string) (found []launched) {
	pid, err := strconv.Atoi(target)
	if err != nil {
		return nil
	}
	for _, p := range find.Below(pid) {
		for _, s := range schedulers {
			if name := s.Launched(scheduler.Process{PID: p.Daemon.PID, Name: p.Daemon.Name, Args: p.Args}); name != "" {
				found = append(found, launched{allocation{s, name, p.Env}, p.Daemon})
			}
		}
	}
	return found
}

// addLaunched adds the jobs of those launchers that run. It fails if none does.
func (sc *scope) addLaunched(ctx context.Context, launchers []launched) error {
	var failures []error
	for _, l := range launchers {
		if err := sc.addAllocation(ctx, l.allocation, &l.by); err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) < len(launchers) {
		return nil
	}
	return errors.Join(failures...)
}

// askScheduler completes a step that was found by its processes on this node alone.
func askScheduler(ctx context.Context, job find.Job) find.Job {
	a := parseAllocation(job.ID, job.Reach.Env)
	if a.Scheduler == nil || job.Source != snapshot.SourceProc {
		return job
	}
	if found, err := a.Resolve(ctx, a.name, a.env); err == nil && len(found.Steps) == 1 { // the error is in the log
		job.Reach.Hosts = found.Hosts
		job.Ranks = append(job.Ranks, make([]find.Rank, max(len(a.jobOf(found.Steps[0]).Ranks)-len(job.Ranks), 0))...)
	}
	return job
}

// step is a running step, and the allocation that it is in.
type step struct {
	find.Job
	in allocation
}

// runningSteps returns the user's steps under every scheduler that is installed, and
// why some could not be asked. Many machines have the commands and no cluster.
func runningSteps(ctx context.Context) (steps []step, failures error) {
	env := ownEnviron()
	for _, s := range schedulers {
		found, err := s.Steps(ctx)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s could not be asked: %w", s.Name(), err))
		}
		for _, one := range found {
			in := allocation{s, one.Job, env}
			steps = append(steps, step{in.jobOf(one), in})
		}
	}
	return steps, failures
}
