package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/agent/internal/scheduler"
	"github.com/pdbg/pdbg/internal/base/hostlist"
	"github.com/pdbg/pdbg/internal/base/lazy"
	"github.com/pdbg/pdbg/internal/base/procfs"
)

// targetPattern is JOB, JOB_TASK or JOB+COMPONENT, and perhaps a step.
var targetPattern = lazy.Regexp(`^(\d+(?:[_+]\d+)?)(?:\.(\d+)(?:\+\d+)?)?$`)

// allocation is a running job, a task of an array, or a component of a
// heterogeneous job.
type allocation struct {
	// ID is its own number, and Name what squeue shows, like 10_1 or 7+1.
	ID, Name string
	Hosts    []string
}

// Job returns the number that the allocation's tasks have in SLURM_JOB_ID: in a
// heterogeneous job, that of the first component.
func (a allocation) Job() string {
	if leader, _, isComponent := strings.Cut(a.Name, "+"); isComponent {
		return leader
	}
	return a.ID
}

// Component returns its number within a heterogeneous job, or "".
func (a allocation) Component() string {
	_, component, _ := strings.Cut(a.Name, "+")
	return component
}

// running lists the allocations that squeue's arguments pick.
func running(ctx context.Context, which string) (found []allocation, err error) {
	rows, err := squeue(ctx, 4, which, "--format=%A|%i|%T|%N")
	for _, row := range rows {
		if row[2] != "RUNNING" {
			continue
		}
		hosts, err := hostlist.Parse(row[3])
		if err != nil {
			return nil, err
		}
		found = append(found, allocation{row[0], row[1], hosts})
	}
	return found, err
}

// allocations returns a running job, with one entry for each component if it is
// heterogeneous. An array's number stands for the task that has that number itself,
// or else for its only running task.
func allocations(ctx context.Context, job string) ([]allocation, error) {
	job, _, _ = strings.Cut(job, "+")
	found, err := running(ctx, "--jobs="+job)
	if err != nil {
		return nil, fmt.Errorf("cannot find Slurm job %s (%w); `squeue --me` lists your jobs", job, err)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("slurm job %s is not running; `squeue --me` lists your jobs", job)
	}
	if leader := found[0].Job(); found[0].Component() != "" && leader != job {
		return running(ctx, "--jobs="+leader)
	}
	own := slices.DeleteFunc(slices.Clone(found), func(a allocation) bool { return a.Job() != job })
	if len(own) > 0 {
		return own, nil
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("slurm job %s is an array with %d running tasks; name one, such as slurm:%s", job, len(found), found[0].Name)
	}
	return found, nil
}

// Steps implements scheduler.Scheduler.
func (Scheduler) Steps(ctx context.Context) ([]scheduler.Step, error) {
	if !installed() {
		return nil, nil
	}
	which := "--user=" + strconv.Itoa(os.Geteuid())
	parts, err := running(ctx, which)
	if err != nil || len(parts) == 0 {
		return nil, err
	}
	return stepsOf(ctx, parts, which)
}

// stepsOf lists the steps of some allocations. The parts of a heterogeneous step are
// made one. The batch script and other steps that have no number are left out.
func stepsOf(ctx context.Context, parts []allocation, which string) ([]scheduler.Step, error) {
	rows, err := squeue(ctx, 4, "--steps", which, "--format=%i|%A|%N|%j")
	if err != nil {
		return nil, err
	}
	steps := parseSteps(parts, rows)
	without := slices.DeleteFunc(slices.Clone(parts), func(a allocation) bool {
		return slices.ContainsFunc(steps, func(s scheduler.Step) bool { return s.Job == a.Job() })
	})
	return append(steps, parseSteps(without, managedSteps(ctx, without))...), nil
}

// parseSteps reads rows of a step's id, number of tasks, nodes and name.
func parseSteps(parts []allocation, rows [][]string) (steps []scheduler.Step) {
	for _, row := range rows {
		m := targetPattern().FindStringSubmatch(row[0])
		hosts, badList := hostlist.Parse(row[2])
		if m == nil || m[2] == "" || row[3] == agentStep || badList != nil {
			continue
		}
		in := slices.IndexFunc(parts, func(a allocation) bool { return a.Name == m[1] || a.ID == m[1] })
		if in < 0 {
			continue
		}
		id := parts[in].Job() + "." + m[2]
		i := slices.IndexFunc(steps, func(s scheduler.Step) bool { return s.ID == id })
		if i < 0 {
			i, steps = len(steps), append(steps, scheduler.Step{ID: id, Job: parts[in].Job(), Name: row[3]})
		}
		tasks, _ := strconv.Atoi(row[1]) // a step of unknown size is sized by its ranks
		steps[i].Tasks += tasks
		steps[i].Hosts = append(steps[i].Hosts, hosts...)
	}
	return steps
}

// Resolve implements scheduler.Scheduler, for JOB, JOB_TASK or either with .STEP after it.
func (Scheduler) Resolve(ctx context.Context, name string, _ procfs.Environ) (scheduler.Target, error) {
	m := targetPattern().FindStringSubmatch(name)
	if m == nil {
		return scheduler.Target{}, fmt.Errorf("%q is not a Slurm job; write slurm:JOB, slurm:JOB_TASK or slurm:JOB.STEP, with the numbers that `squeue -s` shows", "slurm:"+name)
	}
	parts, err := allocations(ctx, m[1])
	if err != nil || len(parts) == 0 {
		return scheduler.Target{}, cmp.Or(err, errors.New("the Slurm job has just ended; `squeue --me` lists your jobs"))
	}
	t := scheduler.Target{Job: parts[0].Job(), ID: parts[0].Job()}
	var ids []string
	for _, a := range parts {
		ids, t.Hosts = append(ids, a.ID), append(t.Hosts, a.Hosts...)
	}
	t.Steps, err = stepsOf(ctx, parts, "--jobs="+strings.Join(ids, ","))
	if err != nil || m[2] == "" {
		return t, err
	}
	t.ID += "." + m[2]
	for _, step := range t.Steps {
		if step.ID == t.ID {
			t.Hosts, t.Steps = step.Hosts, []scheduler.Step{step}
			return t, nil
		}
	}
	return scheduler.Target{}, fmt.Errorf("slurm job %s has no running step %s; `squeue -s -j %s` lists its steps", m[1], m[2], m[1])
}
