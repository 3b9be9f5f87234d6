package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// calibrate is doctor --calibrate.
func (c checklist) calibrate(ctx context.Context, target *targeting, mpicc string, launcher []string) error {
	if len(launcher) == 0 {
		return usagef("give the command that starts two ranks, as in: pdbg doctor --calibrate -- mpirun -n 2")
	}
	var library string
	look := func(ctx context.Context, pid int) (*snapshot.Job, error) {
		session, err := target.open(ctx, []string{strconv.Itoa(pid)})
		if err != nil {
			return nil, err
		}
		defer session.Close()
		snap, err := session.Look(ctx)
		if err != nil {
			return nil, err
		}
		if len(snap.Jobs) != 1 || len(snap.Jobs[0].Ranks) == 0 {
			return nil, errors.New("the launcher did not start just one job")
		}
		job := &snap.Jobs[0]
		library = job.MPI + " on " + job.Ranks[0].Queues.Engine
		return job, nil
	}
	files, err := plugins.Calibration{Launcher: launcher, MPICC: mpicc, Look: look}.Run(ctx)
	if err != nil {
		return fmt.Errorf("calibration failed, and nothing was saved: %w", err)
	}
	c.ok("%s: the queues of two jobs were read exactly", library)
	for _, file := range files {
		c.ok("saved %s", file)
	}
	if len(files) == 0 {
		c.ok("this engine needs no calibration")
	}
	return nil
}
