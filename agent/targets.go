package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/slurm"
	"github.com/pdbg/pdbg/snapshot"
)

// scope is the jobs that targets stand for, and where to look for them.
type scope struct {
	// jobs are known by name; selector may add others on any node.
	jobs     []find.Job
	selector find.Selector
	// reach has an entry for each way to other nodes.
	reach []find.Reach
}

func (sc *scope) add(jobs ...find.Job) {
	for _, job := range jobs {
		if !slices.ContainsFunc(sc.jobs, job.Same) {
			sc.jobs, sc.reach = append(sc.jobs, job), append(sc.reach, job.Reach)
		}
	}
}

// noJob is an ErrNoJob with a message of its own.
type noJob struct{ error }

func (noJob) Is(target error) bool { return target == ErrNoJob }

func resolve(ctx context.Context, targets []string, options Options) (*scope, error) {
	sc := &scope{}
	var pids []string
	for _, target := range targets {
		job, isSlurm := strings.CutPrefix(target, find.SlurmPrefix)
		if !isSlurm && options.Via != snapshot.SourceSlurm {
			pids = append(pids, target)
		} else if err := sc.addSlurm(ctx, job, isSlurm); err != nil {
			return nil, noJob{err}
		}
	}
	if len(targets) > 0 && len(pids) == 0 {
		return sc, nil
	}
	jobs, err := []find.Job(nil), find.ErrNoneHere
	if options.Via != snapshot.SourceSlurm {
		jobs, err = find.Jobs(ctx, pids, options.Via)
	}
	var several *find.Ambiguous
	switch {
	case errors.As(err, &several):
		return nil, &AmbiguousError{listed(several.Jobs)}
	case errors.Is(err, find.ErrNoneHere):
		return sc, sc.addOnlyRemote(ctx, options, noJob{err})
	}
	sc.add(jobs...)
	return sc, err
}

// addSlurm adds a Slurm job. If named is set, the target is JOB or JOB.STEP;
// otherwise it is the pid of a step's srun or of one of its ranks.
func (sc *scope) addSlurm(ctx context.Context, target string, named bool) error {
	if !named {
		jobs, err := find.Jobs(ctx, []string{target}, "")
		if err != nil {
			return fmt.Errorf("%w. A Slurm job is written slurm:JOB", err)
		}
		target, named = strings.CutPrefix(jobs[0].ID, find.SlurmPrefix)
		if !named {
			target = jobs[0].Reach.SlurmJob
			if target == "" {
				return errors.New("cannot find the ranks through slurm: that job does not run under it. Leave out --via to try every way")
			}
		}
	}
	found, err := slurm.Resolve(ctx, target)
	if err != nil {
		return err
	}
	for _, step := range found.Steps {
		sc.add(fromStep(step))
	}
	sc.selector.Slurm = append(sc.selector.Slurm, found.ID)
	sc.reach = append(sc.reach, find.Reach{Hosts: found.Hosts, SlurmJob: found.Job})
	return nil
}

func fromStep(step slurm.Step) find.Job {
	return find.Job{ID: find.SlurmPrefix + step.ID, Source: snapshot.SourceSlurm, Command: step.Name,
		Ranks: make([]find.Rank, min(step.Tasks, snapshot.MaxRanks)), Reach: find.Reach{Hosts: step.Hosts, SlurmJob: step.Job()}}
}

// slurmSteps returns the user's steps, if there is a Slurm to ask.
func slurmSteps(ctx context.Context) (jobs []find.Job) {
	if !slurm.Installed() {
		return nil
	}
	steps, _ := slurm.Steps(ctx) // many machines have the commands and no cluster; the error is in the log
	for _, step := range steps {
		jobs = append(jobs, fromStep(step))
	}
	return jobs
}

// addOnlyRemote looks for the user's only job on other machines, and returns
// none if there is nowhere to look.
func (sc *scope) addOnlyRemote(ctx context.Context, options Options, none error) error {
	if len(options.Hosts) > 0 {
		sc.selector.Any = true
		return nil
	}
	if job := os.Getenv("SLURM_JOB_ID"); job != "" && sc.addSlurm(ctx, job, true) == nil {
		return nil
	}
	if hosts := find.AllocatedHosts(os.Getenv); len(hosts) > 1 {
		sc.selector.Any, sc.reach = true, []find.Reach{{Hosts: hosts}}
		return nil
	}
	steps := slurmSteps(ctx)
	if len(steps) == 0 {
		return none
	}
	if job := steps[0].Reach.SlurmJob; !slices.ContainsFunc(steps, func(j find.Job) bool { return j.Reach.SlurmJob != job }) {
		return sc.addSlurm(ctx, job, true)
	}
	return &AmbiguousError{listed(steps)}
}
