// Package slurm asks Slurm where jobs and their steps run.
package slurm

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pdbg/pdbg/agent/internal/scheduler"
	"github.com/pdbg/pdbg/internal/base/lazy"
	"github.com/pdbg/pdbg/internal/base/procfs"
)

// agentStep is the name of the steps that run pdbg's agents.
const agentStep = "pdbg-agent"

// Scheduler is Slurm.
type Scheduler struct{}

// Name implements scheduler.Scheduler.
func (Scheduler) Name() string { return "slurm" }

// Launched implements scheduler.Scheduler. srun needs no help: it has a table of its ranks.
func (Scheduler) Launched(scheduler.Process) string { return "" }

// Around implements scheduler.Scheduler.
func (Scheduler) Around(env procfs.Environ) string { return env.Get("SLURM_JOB_ID") }

// Holds implements scheduler.Scheduler.
func (s Scheduler) Holds(id string, env procfs.Environ) bool {
	return id == s.Around(env) || id == s.Around(env)+"."+env.Get("SLURM_STEP_ID")
}

// configurations returns where the Slurm of that squeue may have its configuration.
// By default it is under the prefix of the installation, to which squeue may be a link.
func configurations(squeue string) []string {
	if target, err := filepath.EvalSymlinks(squeue); err == nil {
		squeue = target
	}
	return []string{os.Getenv("SLURM_CONF"), "/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf",
		"/run/slurm/conf/slurm.conf", filepath.Join(squeue, "../../etc/slurm.conf")}
}

// installed reports whether Slurm's commands are at hand, and configured.
func installed() bool {
	squeue, err := exec.LookPath("squeue")
	if err != nil {
		return false
	}
	// With no configuration the commands would search the network for one.
	for _, path := range configurations(squeue) {
		if _, err := os.Stat(path); err == nil {
			return true
		}
	}
	return os.Getenv("SLURM_CONF_SERVER") != "" || os.Getenv("SLURM_JOB_ID") != ""
}

// squeue returns the rows of a listing whose columns are separated by |.
func squeue(ctx context.Context, columns int, args ...string) (rows [][]string, err error) {
	out, err := scheduler.Ask(ctx, environ("SQUEUE_"), "squeue", append([]string{"--noheader"}, args...)...)
	return scheduler.Rows(out, columns), err
}

// locatesCluster matches the variables that say which controller to ask, and as whom.
var locatesCluster = lazy.Regexp(`^SLURM_(CONF|CONF_SERVER|CLUSTERS|WORKING_CLUSTER|JWT)=`)

// environ returns this process's environment without the variables that have
// one of the prefixes, which would add options to a Slurm command.
func environ(prefixes ...string) (env []string) {
entries:
	for _, entry := range os.Environ() {
		for _, prefix := range prefixes {
			if strings.HasPrefix(entry, prefix) && !locatesCluster().MatchString(entry) {
				continue entries
			}
		}
		env = append(env, entry)
	}
	return env
}
