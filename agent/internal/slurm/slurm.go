// Package slurm asks Slurm where jobs and their steps run.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// AgentStep is the name of the steps that run pdbg's agents.
const AgentStep = "pdbg-agent"

// timeout is how long the controller may take to answer.
const timeout = 10 * time.Second

// Installed reports whether Slurm's commands are at hand, and configured.
func Installed() bool {
	squeue, err := exec.LookPath("squeue")
	if err != nil {
		return false
	}
	// With no configuration the commands would search the network for one.
	for _, path := range []string{os.Getenv("SLURM_CONF"), "/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf",
		filepath.Join(squeue, "../../etc/slurm.conf")} {
		if _, err := os.Stat(path); err == nil {
			return true
		}
	}
	return os.Getenv("SLURM_CONF_SERVER") != "" || os.Getenv("SLURM_JOB_ID") != ""
}

// squeue returns the rows of a listing whose columns are separated by |.
func squeue(ctx context.Context, columns int, args ...string) (rows [][]string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "squeue", append([]string{"--noheader"}, args...)...)
	cmd.Env = Environ("SQUEUE_")
	out, err := cmd.Output()
	slog.Debug("ran squeue", "arguments", args, "output", fmt.Sprintf("%.500s", out), "error", err)
	var failed *exec.ExitError
	if errors.As(err, &failed) && len(failed.Stderr) > 0 {
		return nil, fmt.Errorf("squeue: %.200s", strings.TrimSpace(string(failed.Stderr)))
	} else if err != nil {
		return nil, fmt.Errorf("squeue: %w", err)
	}
	for line := range strings.Lines(string(out)) {
		if row := strings.SplitN(strings.TrimSpace(line), "|", columns); len(row) == columns {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// locatesCluster matches the variables that say which controller to ask, and as whom.
var locatesCluster = regexp.MustCompile(`^SLURM_(CONF|CONF_SERVER|CLUSTERS|WORKING_CLUSTER|JWT)=`)

// Environ returns this process's environment without the variables that have
// one of the prefixes, which would add options to a Slurm command.
func Environ(prefixes ...string) (env []string) {
entries:
	for _, entry := range os.Environ() {
		for _, prefix := range prefixes {
			if strings.HasPrefix(entry, prefix) && !locatesCluster.MatchString(entry) {
				continue entries
			}
		}
		env = append(env, entry)
	}
	return env
}
