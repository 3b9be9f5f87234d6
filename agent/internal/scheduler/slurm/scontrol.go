package slurm

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pdbg/pdbg/agent/internal/scheduler"
	"github.com/pdbg/pdbg/internal/base/lazy"
)

// This file asks for what squeue does not show.

func scontrol(ctx context.Context, args ...string) (string, error) {
	return scheduler.Ask(ctx, environ("SCONTROL_"), "scontrol", args...)
}

// stepLine matches a running step's id, nodes, number of tasks and name.
var stepLine = lazy.Regexp(`(?m)^StepId=(\S+) .*?\bState=RUNNING .*?\bNodeList=(\S+) .*?\bTasks=(\d+) Name=(.*?) Network=`)

// managedSteps lists the steps of some allocations, in the columns of stepsOf. With Slurm's step
// manager a job's first node keeps them, and the controller points there only if asked for that one job.
func managedSteps(ctx context.Context, parts []allocation) [][]string {
	// An array may have thousands of tasks, none with a step. A job that is named is always asked for.
	const mostJobs, atOnce = 64, 8
	rows := make([][][]string, min(len(parts), mostJobs))
	var asking errgroup.Group
	asking.SetLimit(atOnce)
	for i := range rows {
		asking.Go(func() error {
			out, _ := scontrol(ctx, "--oneliner", "show", "step", parts[i].ID) // it fails for a job with no step
			for _, m := range stepLine().FindAllStringSubmatch(out, -1) {
				rows[i] = append(rows[i], []string{m[1], m[3], m[2], m[4]})
			}
			return nil
		})
	}
	_ = asking.Wait()
	// An array's number gives the steps of all its tasks, and so may repeat some.
	all := slices.Concat(rows...)
	slices.SortStableFunc(all, slices.Compare)
	return slices.CompactFunc(all, slices.Equal)
}

var slingshot = lazy.Regexp(`(?m)^SwitchType\s*=\s*(switch/)?hpe_slingshot\b`)

// networkOptions keep a step from taking one of the few virtual networks that a node has on Slingshot,
// which the job's own steps need. Agents use TCP.
func networkOptions(ctx context.Context) []string {
	if config, _ := scontrol(ctx, "show", "config"); slingshot().MatchString(config) { // the error is in the log
		return []string{"--network=no_vni"}
	}
	return nil
}
