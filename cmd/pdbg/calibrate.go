package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/base/lazy"
	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/internal/base/secrets"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// networkSetting matches the variables that choose or tune the way in which messages go.
var networkSetting = lazy.Regexp(`^(FI_|PSM3_|UCX_|MPIR_CVAR_|MPICH_|MVP_|I_MPI_|OMPI_MCA_(pml|mtl|btl))`)

// calibrate is doctor --calibrate. Its output is all that a bug report needs.
func (c checklist) calibrate(ctx context.Context, target *targetFlags, mpicc string, launcher []string) error {
	if len(launcher) == 0 {
		return usagef("give the command that starts two ranks, as in: pdbg doctor --calibrate -- mpirun -n 2")
	}
	c.machine()
	fmt.Fprintf(c.w, "\nCalibration with %s\n", safetext.Line(secrets.CommandLine(launcher)))
	for _, setting := range slices.Sorted(slices.Values(os.Environ())) {
		// A job's UUID admits a process to its network.
		if name, _, _ := strings.Cut(setting, "="); networkSetting().MatchString(name) && !secrets.SuggestedBy(name) && !strings.Contains(name, "UUID") {
			c.line("", "%s", secrets.Hide(setting))
		}
	}
	var first *snapshot.Job
	look := func(ctx context.Context, pid int) (*snapshot.Job, error) {
		job, err := lookAtOneJob(ctx, target, pid)
		if err == nil && first == nil {
			first = job
			c.describe(job)
		}
		return job, err
	}
	passed := func(check string) { c.ok("%s", check) }
	files, err := plugins.Calibration{Launcher: launcher, MPICC: mpicc, Look: look, Passed: passed}.Run(ctx)
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			c.problem("%s", strings.TrimSpace(line))
		}
		return fmt.Errorf("calibration failed, and nothing was saved: %w", err)
	}
	for _, file := range files {
		c.ok("saved %s", file)
	}
	plugins.Join(first) // to see what is still missing now that the result is saved
	switch q := first.Ranks[0].Queues; {
	case q.HasGap(snapshot.GapUncalibrated):
		c.limit("the network was not tested, since no message left its node; run again with one rank on each of two nodes")
	case q.Coverage != snapshot.CoverageComplete:
		c.limit("%s", q.Note)
	case len(files) == 0:
		c.ok("this engine needs no calibration")
	}
	return nil
}

func lookAtOneJob(ctx context.Context, target *targetFlags, launcher int) (*snapshot.Job, error) {
	session, err := target.open(ctx, []string{strconv.Itoa(launcher)})
	if err != nil {
		return nil, err
	}
	defer session.Close()
	snap, err := session.Look(ctx)
	if err != nil {
		return nil, err
	}
	if len(snap.Jobs) != 1 || snap.Jobs[0].Len() == 0 {
		return nil, errors.New("the launcher did not start just one job")
	}
	snap.Jobs[0].Expand()
	return &snap.Jobs[0], nil
}

// describe says what a calibration runs on.
func (c checklist) describe(job *snapshot.Job) {
	var hosts []string
	for i := range job.Ranks {
		hosts = append(hosts, job.Ranks[i].Host)
	}
	slices.Sort(hosts)
	c.line("", "%s, %d ranks on %s", job.MPI, job.Size, strings.Join(slices.Compact(hosts), ", "))
	q := job.Ranks[0].Queues
	if q.Engine != "" {
		c.line("", "engine %s, layout from %s", q.Engine, q.Layout)
	}
	if q.Calibration != "" {
		c.line("", "network %s", q.Calibration)
	}
}
