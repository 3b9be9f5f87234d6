// Package slurm asks Slurm where jobs and their steps run.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/pdbg/pdbg/internal/base/hostlist"
)

// AgentStep is the name of the steps that run pdbg's agents.
const AgentStep = "pdbg-agent"

// timeout is how long the controller may take to answer.
const timeout = 10 * time.Second

// targetPattern is JOB or JOB.STEP.
var targetPattern = regexp.MustCompile(`^(\d+)(?:\.(\d+))?$`)

// Step is a running job step.
type Step struct {
	// ID is JOB.STEP.
	ID    string
	Name  string
	Tasks int
	Hosts []string
}

// Job returns the id of the step's job.
func (s Step) Job() string {
	job, _, _ := strings.Cut(s.ID, ".")
	return job
}

// Installed reports whether Slurm's commands are at hand, and configured.
func Installed() bool {
	if _, err := exec.LookPath("squeue"); err != nil {
		return false
	}
	// With no configuration the commands would search the network for one.
	for _, path := range []string{os.Getenv("SLURM_CONF"), "/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf"} {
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

// Environ returns this process's environment without the variables that have
// one of the prefixes, which would add options to a Slurm command.
func Environ(prefixes ...string) (env []string) {
entries:
	for _, entry := range os.Environ() {
		for _, prefix := range prefixes {
			if strings.HasPrefix(entry, prefix) && !strings.HasPrefix(entry, "SLURM_CONF") {
				continue entries
			}
		}
		env = append(env, entry)
	}
	return env
}

// Steps lists the steps that srun started: of one job, or if job is empty, of
// all the user's.
func Steps(ctx context.Context, job string) (steps []Step, err error) {
	which := "--jobs=" + job
	if job == "" {
		which = "--user=" + strconv.Itoa(os.Geteuid())
	}
	rows, err := squeue(ctx, 4, "--steps", which, "--format=%i|%A|%N|%j")
	for _, row := range rows {
		tasks, _ := strconv.Atoi(row[1])
		hosts, badList := hostlist.Parse(row[2])
		if id := plainStepID(ctx, row[0]); id != "" && row[3] != AgentStep && badList == nil {
			steps = append(steps, Step{id, row[3], tasks, hosts})
		}
	}
	return steps, err
}

// plainStepID returns JOB.STEP as the step's tasks know it; "" for the batch
// script and other steps that have no number. A task of an array is listed
// under the array's id, and has one of its own.
func plainStepID(ctx context.Context, id string) string {
	job, step, _ := strings.Cut(id, ".")
	if strings.Contains(job, "_") {
		if rows, _ := squeue(ctx, 1, "--jobs="+job, "--format=%A"); len(rows) == 1 {
			job = rows[0][0]
		}
	}
	id = job + "." + step
	if !targetPattern.MatchString(id) {
		return ""
	}
	return id
}

// Resolve returns the job, hosts and steps of JOB or JOB.STEP.
func Resolve(ctx context.Context, target string) (job string, hosts []string, steps []Step, err error) {
	m := targetPattern.FindStringSubmatch(target)
	if m == nil {
		return "", nil, nil, fmt.Errorf("%q is not a Slurm job; write slurm:JOB or slurm:JOB.STEP, with the numbers that `squeue -s` shows", "slurm:"+target)
	}
	job = m[1]
	rows, err := squeue(ctx, 3, "--jobs="+job, "--format=%A|%T|%N")
	if err != nil {
		return "", nil, nil, fmt.Errorf("cannot find Slurm job %s (%w); `squeue --me` lists your jobs", job, err)
	}
	for _, row := range rows {
		if row[0] == job && row[1] == "RUNNING" {
			hosts, err = hostlist.Parse(row[2])
		}
	}
	if hosts == nil {
		return "", nil, nil, errors.Join(fmt.Errorf("slurm job %s is not running; `squeue --me` lists your jobs", job), err)
	}
	steps, err = Steps(ctx, job)
	if err != nil || m[2] == "" {
		return job, hosts, steps, err
	}
	for _, step := range steps {
		if step.ID == target {
			return job, step.Hosts, []Step{step}, nil
		}
	}
	return "", nil, nil, fmt.Errorf("slurm job %s has no running step %s; `squeue -s -j %s` lists its steps", job, m[2], job)
}
