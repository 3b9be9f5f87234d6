package launch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/pdbg/pdbg/agent/internal/fanout"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/slurm"
)

// Srun starts the agents as a step that overlaps the job's own, or as one for each
// component of a heterogeneous job. With ship set, Slurm copies the binary to each
// node first.
func Srun(job string, within []string, ship bool) Method {
	return func(ctx context.Context, c *fanout.Cluster, hosts []string) {
		hosts = common(hosts, within)
		if len(hosts) == 0 {
			return
		}
		components, err := slurm.Allocations(ctx, job)
		if err != nil || len(components) < 2 {
			srunStep(ctx, c, hosts, ship, "--jobid="+job) // if the job is gone, srun says so
			return
		}
		var steps sync.WaitGroup
		for _, component := range components {
			if there := common(hosts, component.Hosts); len(there) > 0 {
				steps.Go(func() {
					srunStep(ctx, c, there, ship, "--jobid="+component.Job(), "--het-group="+component.Component())
				})
			}
		}
		steps.Wait()
	}
}

// srunStep runs one step of agents, in the allocation that where names.
func srunStep(ctx context.Context, c *fanout.Cluster, hosts []string, ship bool, where ...string) {
	self, err := os.Executable()
	count := strconv.Itoa(len(hosts))
	// Before Slurm 22.05, --overlap shares processors but not memory; --mem=0 does.
	args := append(where, "--overlap", "--mem=0", "--nodelist="+strings.Join(hosts, ","), "--nodes="+count, "--ntasks="+count,
		"--ntasks-per-node=1", "--job-name="+slurm.AgentStep, "--mpi=none", "--gres=none", "--chdir=/",
		"--kill-on-bad-exit=0", "--no-kill", "--wait=0", "--input=all", "--export=ALL", "--quiet")
	if ship {
		args = append(args, "--bcast="+filepath.Join(os.TempDir(), "pdbg-"+rand.Text()), self, "agent", "--shipped")
	} else {
		// A node that lacks the binary must not fail the step.
		args = append(args, "/bin/sh", "-c", `[ -x "$0" ] && "$0" agent; exit 0`, self)
	}
	slog.Debug("starting agents with srun", "arguments", args)
	var stderr stderrTail
	cmd := exec.Command("srun", args...)
	cmd.Env = append(slurm.Environ("SLURM_", "SRUN_"), find.AgentVariable+"=-")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(encodeToken(c, "")), &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is not for it
	if err == nil {
		err = runUntil(ctx, cmd)
	}
	for _, host := range hosts {
		c.RecordFailure(host, "srun did not start its agent: "+stderr.or(cmp.Or(err, errors.New("pdbg is not at the same path there"))))
	}
}

func common(hosts, within []string) (both []string) {
	in := map[string]bool{}
	for _, host := range within {
		in[host] = true
	}
	for _, host := range hosts {
		if in[host] {
			both = append(both, host)
		}
	}
	return both
}

// runUntil runs a command, and asks it to end when ctx does.
func runUntil(ctx context.Context, cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	return cmd.Wait()
}
