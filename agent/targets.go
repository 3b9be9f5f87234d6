package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/internal/base/procfs"
)

// scope is the jobs that targets stand for, and where to look for them.
type scope struct {
	// jobs are known by name.
	jobs []find.Job
	// within are jobs and steps of schedulers, such as slurm:7.2, all of whose MPI jobs
	// are wanted. With any set, all the user's are.
	within []string
	any    bool
	// ways has an entry for each way to other nodes.
	ways []way
}

// way is some nodes, and what can start agents on them.
type way struct {
	find.Reach
	allocation allocation
}

func (sc *scope) add(jobs ...find.Job) {
	for _, job := range jobs {
		if !slices.ContainsFunc(sc.jobs, job.Same) {
			sc.jobs, sc.ways = append(sc.jobs, job), append(sc.ways, way{job.Reach, allocationOf(job)})
		}
	}
}

// noJob is an ErrNoJob with a message of its own.
type noJob struct{ error }

func (noJob) Is(target error) bool { return target == ErrNoJob }

func resolve(ctx context.Context, targets []string, options Options) (*scope, error) {
	sc := &scope{}
	via := schedulerNamed(string(options.Via))
	var pids []string
	for _, target := range targets {
		var err error
		if named := parseAllocation(target, ownEnviron()); named.Scheduler != nil {
			err = sc.addAllocation(ctx, named, nil)
		} else if launchers := launchersBelow(target); len(launchers) > 0 && (options.Via == "" || via != nil) {
			err = sc.addLaunched(ctx, launchers)
			// PALS does not list a job that it runs on the launcher's own node.
			if err != nil && via == nil && sc.addLocal(ctx, target) {
				err = nil
			}
		} else if via != nil {
			err = sc.addAround(ctx, via, target)
		} else {
			pids = append(pids, target)
		}
		if err != nil {
			return nil, noJob{err}
		}
	}
	if len(targets) > 0 && len(pids) == 0 {
		return sc, nil
	}
	jobs, err := []find.Job(nil), fmt.Errorf("%w that a scheduler lists. Check that its commands are on the PATH, or leave out --via to try every way", find.ErrNoneHere)
	if via == nil {
		jobs, err = find.Jobs(ctx, pids, options.Via)
	}
	var several *find.Ambiguous
	switch {
	case errors.As(err, &several):
		return nil, &AmbiguousError{listed(several.Jobs)}
	case errors.Is(err, find.ErrNoneHere), err != nil && len(targets) == 0 && errors.Is(err, find.ErrNoRanks):
		return sc, sc.addOnlyRemote(ctx, options, err)
	}
	for _, job := range jobs {
		sc.add(askScheduler(ctx, job))
	}
	return sc, err
}

// addLocal adds the jobs that a pid leads to with no scheduler's help, and reports whether there are any.
func (sc *scope) addLocal(ctx context.Context, pid string) bool {
	jobs, err := find.Jobs(ctx, []string{pid}, "")
	if err == nil {
		sc.add(jobs...)
	}
	return err == nil && len(jobs) > 0
}

// addOnlyRemote looks for the user's only job on other machines. If there is nowhere
// to look, it returns the error none, with what the schedulers said.
func (sc *scope) addOnlyRemote(ctx context.Context, options Options, none error) error {
	if len(options.Hosts) > 0 {
		sc.any = true
		return nil
	}
	if inside := allocationAround(ownEnviron()); inside.Scheduler != nil && sc.addAllocation(ctx, inside, nil) == nil {
		return nil
	}
	steps, tried := runningSteps(ctx)
	if len(steps) > 0 && !slices.ContainsFunc(steps, func(s step) bool { return s.in != steps[0].in }) {
		if err := sc.addAllocation(ctx, steps[0].in, nil); err != nil {
			return noJob{err}
		}
		return nil
	}
	if hosts := find.AllocatedHosts(os.Getenv); len(hosts) > 1 {
		sc.any, sc.ways = true, []way{{Reach: find.Reach{Hosts: hosts}}}
		return nil
	}
	if len(steps) == 0 {
		return noJob{errors.Join(none, tried)}
	}
	var jobs []find.Job
	for _, s := range steps {
		jobs = append(jobs, s.Job)
	}
	return &AmbiguousError{listed(jobs)}
}

// selector picks the jobs of a scope on one node, besides those with the ids.
func selector(ids, within []string, all bool) find.Selector {
	s := find.Selector{IDs: ids, Any: all}
	if len(within) > 0 {
		s.Within = func(env procfs.Environ) bool {
			return slices.ContainsFunc(within, func(id string) bool {
				a := parseAllocation(id, "")
				return a.Holds(a.name, env)
			})
		}
	}
	return s
}

// schedulerOf returns what comes before the colon in a target or an id.
func schedulerOf(id string) string {
	name, _, _ := strings.Cut(id, ":")
	return name
}
