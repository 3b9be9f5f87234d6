package live

import (
	"context"
	"errors"
	"slices"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/controller"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// Cores is a session on core files.
type Cores struct {
	*controller.Controller
	snapshot *snapshot.Snapshot
}

// OpenCores reads the core files of some ranks.
func OpenCores(paths []string, options agent.Options) (*Cores, error) {
	all, err := agent.Cores(paths, options)
	if err != nil {
		return nil, err
	}
	var targets []controller.Target
	for _, path := range paths {
		one, err := agent.Cores([]string{path}, options)
		if err != nil {
			return nil, err
		}
		job := &one.Jobs[0]
		found := classes.TableOf(job).Where(func(c *classes.Class) bool { return c.HasProcess })
		target := controller.Target{Job: job.ID, Rank: found.Min(), Core: path}
		if !slices.ContainsFunc(targets, func(t controller.Target) bool { return t.Job == target.Job && t.Rank == target.Rank }) {
			targets = append(targets, target)
		}
	}
	slices.SortFunc(targets, func(a, b controller.Target) int { return a.Rank - b.Rank })
	ranks, err := controller.OfCores(targets)
	return &Cores{ranks, all}, err
}

// Control answers a request from the files.
func (c *Cores) Control(ctx context.Context, request control.Request) ([]control.Reply, error) {
	return c.Do(ctx, request)
}

// Diagnose returns the diagnosis of the files.
func (c *Cores) Diagnose(context.Context, bool) (*snapshot.Snapshot, error) { return c.snapshot, nil }

// ReadMemory is not offered: print reads a core file's memory.
func (c *Cores) ReadMemory(context.Context, string, int, uint64, []byte) (int, error) {
	return 0, errors.New("use `print` on a core file")
}
