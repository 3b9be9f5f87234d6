// Package scheduler says what pdbg needs of a workload manager. Each one is a
// package below this, and an entry in the agent's list of them.
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"strings"
	"time"

	"github.com/pdbg/pdbg/agent/internal/bootstrap"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/secrets"
)

// Scheduler finds jobs and starts agents on their nodes.
type Scheduler interface {
	// Name comes before the colon in a target, and in the ids of its steps.
	Name() string
	// Resolve looks up what comes after that colon. The environment is that of the
	// process through which the job was found, and says which instance to ask.
	Resolve(ctx context.Context, name string, env procfs.Environ) (Target, error)
	// Steps lists the user's running steps; none if the scheduler is not installed.
	Steps(ctx context.Context) ([]Step, error)

	// Launched returns the name of the job that a process is the launcher of, or "".
	Launched(p Process) string
	// Around returns the name of the job in which a process has that environment, or "".
	Around(env procfs.Environ) string
	// Holds reports whether a rank with that environment is part of a Target.ID.
	Holds(id string, env procfs.Environ) bool

	// Starters returns the ways to start agents in a job that Resolve would accept.
	Starters(name string, env procfs.Environ) Starters
}

// Starters are a scheduler's ways to start agents, in the order in which they are
// tried. Any may be nil.
type Starters struct {
	// Installed runs the binary that the nodes have at the same path.
	Installed bootstrap.Method
	// Shipping copies the binary to them.
	Shipping bootstrap.Method
	// Shell opens a shell on each node, over which its agent can talk.
	Shell bootstrap.Method
}

// Process is one that may be a launcher.
type Process struct {
	PID  int
	Name string
	Args []string
}

// Target is what a user's name for a job or a step stands for.
type Target struct {
	// Job names the allocation to Resolve and Starters. ID is the job or step as its
	// tasks know it.
	Job, ID string
	Hosts   []string
	Steps   []Step
}

// Step is one parallel program that the scheduler has started.
type Step struct {
	// ID is the step as its tasks know it, and Job its allocation.
	ID, Job string
	Name    string
	// Tasks is 0 if unknown.
	Tasks int
	Hosts []string
}

// timeout is how long a scheduler may take to answer.
const timeout = 10 * time.Second

// Ask runs one of a scheduler's commands and returns its output.
func Ask(ctx context.Context, env []string, command string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, command, args...)
	cmd.Env, cmd.WaitDelay = env, time.Second
	out, err := cmd.Output()
	slog.Debug("ran "+command, "arguments", secrets.Command(args), "output", secrets.Hide(fmt.Sprintf("%.500s", out)), "error", err)
	var failed *exec.ExitError
	switch {
	case err == nil:
		return string(out), nil
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("%s is not on the PATH: load its module, or name the job's nodes with --hosts", command)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("%s did not answer within %v: name the job's nodes with --hosts", command, timeout)
	case errors.As(err, &failed) && len(failed.Stderr) > 0:
		return "", fmt.Errorf("%s: %.200s", command, strings.TrimPrefix(strings.TrimSpace(string(failed.Stderr)), command+": "))
	}
	return "", fmt.Errorf("%s: %w", command, err)
}

// Rows splits a listing into lines of so many columns, which are separated by |.
func Rows(listing string, columns int) (rows [][]string) {
	for line := range strings.Lines(listing) {
		if row := strings.SplitN(strings.TrimSpace(line), "|", columns); len(row) == columns {
			rows = append(rows, row)
		}
	}
	return rows
}
