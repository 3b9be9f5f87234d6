package slurm

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/agent/internal/bootstrap"
	"github.com/pdbg/pdbg/agent/internal/fanout"
	"github.com/pdbg/pdbg/agent/internal/scheduler"
	"github.com/pdbg/pdbg/internal/base/procfs"
)

// Starters implements scheduler.Scheduler, with steps that overlap the job's own.
func (Scheduler) Starters(name string, _ procfs.Environ) scheduler.Starters {
	job, _, _ := strings.Cut(name, ".")
	return scheduler.Starters{
		Installed: inEachComponent(job, func(where, hosts []string) bootstrap.Method {
			return bootstrap.Broadcast("srun", func(argv ...string) *exec.Cmd { return srun(where, hosts, argv...) })
		}),
		Shipping: inEachComponent(job, func(where, hosts []string) bootstrap.Method {
			return bootstrap.Broadcast("srun --bcast", func(...string) *exec.Cmd {
				self, _ := os.Executable() // Broadcast has checked it
				return srun(where, hosts, "--bcast="+filepath.Join(os.TempDir(), "pdbg-"+rand.Text()), self, "agent", "--shipped")
			})
		}),
		Shell: inEachComponent(job, func(where, _ []string) bootstrap.Method {
			return bootstrap.Shell("a shell under srun", "", func(host string) *exec.Cmd { return srun(where, []string{host}, "--unbuffered", "/bin/sh") })
		}),
	}
}

// inEachComponent uses a method on the job's own nodes: once, or once for each
// component of a heterogeneous job. where are the options that name the allocation and its network.
func inEachComponent(job string, method func(where, hosts []string) bootstrap.Method) bootstrap.Method {
	return func(ctx context.Context, c *fanout.Cluster, hosts []string) {
		asked := make(chan []string, 1)
		go func() { asked <- networkOptions(ctx) }()
		components, err := allocations(ctx, job)
		network := <-asked
		if err != nil || len(components) < 2 {
			method(append([]string{"--jobid=" + job}, network...), hosts)(ctx, c, hosts) // if the job is gone, srun says so
			return
		}
		var steps sync.WaitGroup
		for _, component := range components {
			where := append([]string{"--jobid=" + component.Job(), "--het-group=" + component.Component()}, network...)
			steps.Go(func() {
				bootstrap.Within(component.Hosts, func(ctx context.Context, c *fanout.Cluster, there []string) {
					method(where, there)(ctx, c, there)
				})(ctx, c, hosts)
			})
		}
		steps.Wait()
	}
}

// srun returns a step of one task on each of the hosts.
func srun(where, hosts []string, more ...string) *exec.Cmd {
	count := strconv.Itoa(len(hosts))
	// Before Slurm 22.05, --overlap shares processors but not memory; --mem=0 does.
	cmd := exec.Command("srun", slices.Concat(where, []string{"--overlap", "--mem=0", "--nodelist=" + strings.Join(hosts, ","), "--nodes=" + count, "--ntasks=" + count,
		"--ntasks-per-node=1", "--job-name=" + agentStep, "--mpi=none", "--gres=none", "--chdir=/",
		"--kill-on-bad-exit=0", "--no-kill", "--wait=0", "--input=all", "--export=ALL", "--quiet"}, more)...)
	cmd.Env = environ("SLURM_", "SRUN_")
	return cmd
}
