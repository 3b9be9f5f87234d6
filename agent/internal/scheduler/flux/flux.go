// Package flux finds the jobs of the Flux resource manager, 0.60 or later. Naming a batch job
// needs 0.76, and `flux exec` in an instance of another user, such as a cluster's own, 0.84.
package flux

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/agent/internal/bootstrap"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/scheduler"
	"github.com/pdbg/pdbg/internal/base/hostlist"
	"github.com/pdbg/pdbg/internal/base/lazy"
	"github.com/pdbg/pdbg/internal/base/procfs"
)

// Scheduler is Flux.
type Scheduler struct{}

// idPattern covers the forms of a job id: F58, decimal, hexadecimal and words.
var idPattern = lazy.Regexp(`^[\pL\d][\pL\d.-]*$`)

// Name implements scheduler.Scheduler.
func (Scheduler) Name() string { return "flux" }

// environ is for a flux command that is to ask the instance of another process.
// Instances nest, so that need not be pdbg's own.
func environ(of procfs.Environ) []string {
	if uri := of.Get("FLUX_URI"); strings.HasPrefix(uri, "local://") {
		return append(bootstrap.Environ(), "FLUX_URI="+uri)
	}
	return bootstrap.Environ()
}

// job is a row of `flux jobs`.
type job struct {
	scheduler.Step
	state string
	// isInstance is set for a job of `flux batch` or `flux alloc`, whose tasks are
	// brokers with jobs of their own.
	isInstance bool
}

func list(ctx context.Context, env procfs.Environ, which string) (jobs []job, err error) {
	out, err := scheduler.Ask(ctx, environ(env), "flux", "jobs", "--no-header", "--format={id.f58}|{state}|{ntasks}|{nodelist}|{uri}|{name}", which)
	for _, row := range scheduler.Rows(out, 6) {
		hosts, err := hostlist.Parse(row[3])
		if err != nil {
			return nil, err
		}
		id := find.FluxID(row[0])
		j := job{Step: scheduler.Step{ID: id, Job: id, Name: row[5], Hosts: hosts}, state: row[1], isInstance: strings.Contains(row[4], "://")}
		if !j.isInstance {
			j.Tasks, _ = strconv.Atoi(row[2]) // a job of unknown size is sized by its ranks
		}
		jobs = append(jobs, j)
	}
	return jobs, err
}

// Resolve implements scheduler.Scheduler.
func (Scheduler) Resolve(ctx context.Context, name string, env procfs.Environ) (scheduler.Target, error) {
	if !idPattern().MatchString(name) {
		return scheduler.Target{}, fmt.Errorf("%q is not a Flux job; write flux:JOB, with an id that `flux jobs` shows", "flux:"+name)
	}
	jobs, err := list(ctx, env, name)
	if err != nil {
		return scheduler.Target{}, fmt.Errorf("cannot find Flux job %s (%w); `flux jobs` lists your jobs", name, err)
	}
	if len(jobs) != 1 {
		return scheduler.Target{}, fmt.Errorf("`flux jobs %s` shows no such job; for one inside a batch job, name the batch job", name)
	}
	j := jobs[0]
	switch j.state {
	case "RUN":
	case "CLEANUP", "INACTIVE":
		return scheduler.Target{}, fmt.Errorf("flux job %s has ended; `flux jobs` lists the running ones", name)
	default:
		return scheduler.Target{}, fmt.Errorf("flux job %s has not started: its state is %s. Try again once `flux jobs` shows it running", name, j.state)
	}
	if j.isInstance && isBefore(ctx, env, firstWithIDPath) {
		return scheduler.Target{}, fmt.Errorf("flux job %s is a batch job, and Flux before 0.%d does not tell which ranks run inside one. Run pdbg within it: `flux proxy %s pdbg dump`", name, firstWithIDPath, name)
	}
	t := scheduler.Target{Job: j.ID, ID: j.ID, Hosts: j.Hosts}
	if !j.isInstance {
		t.Steps = []scheduler.Step{j.Step}
	}
	return t, nil
}

// firstWithIDPath is the release 0.N that first sets FLUX_JOB_ID_PATH.
const firstWithIDPath = 76

var versionLine = lazy.Regexp(`(?m)^commands:\s+0\.(\d+)`)

// isBefore reports whether Flux is known to be older than a release 0.N.
func isBefore(ctx context.Context, env procfs.Environ, release int) bool {
	out, _ := scheduler.Ask(ctx, environ(env), "flux", "version") // the error is in the log
	m := versionLine().FindStringSubmatch(out)
	if m == nil {
		return false
	}
	own, err := strconv.Atoi(m[1])
	return err == nil && own < release
}

// Steps implements scheduler.Scheduler.
func (Scheduler) Steps(ctx context.Context) (steps []scheduler.Step, err error) {
	if _, err := exec.LookPath("flux"); err != nil {
		return nil, nil //nolint:nilerr // it is not installed
	}
	jobs, err := list(ctx, "", "--filter=running")
	for _, j := range jobs {
		if j.state == "RUN" {
			steps = append(steps, j.Step)
		}
	}
	return steps, err
}

// Launched implements scheduler.Scheduler. Once `flux run` has submitted its job, it
// becomes `flux job attach JOB`.
func (Scheduler) Launched(p scheduler.Process) string {
	if p.Name != "flux-job" || !slices.Contains(p.Args, "attach") {
		return ""
	}
	for _, arg := range slices.Backward(p.Args) {
		if !strings.HasPrefix(arg, "-") {
			return arg
		}
	}
	return ""
}

// Around implements scheduler.Scheduler.
func (Scheduler) Around(env procfs.Environ) string { return find.FluxID(env.Get("FLUX_JOB_ID")) }

// Holds implements scheduler.Scheduler. A job holds those of the instances inside it.
func (s Scheduler) Holds(id string, env procfs.Environ) bool {
	return s.Around(env) == id || slices.ContainsFunc(strings.Split(env.Get("FLUX_JOB_ID_PATH"), "/"), func(outer string) bool { return find.FluxID(outer) == id })
}

// Starters implements scheduler.Scheduler. `flux exec` copies its input to every node.
func (Scheduler) Starters(name string, env procfs.Environ) scheduler.Starters {
	onAll := func(argv ...string) *exec.Cmd {
		cmd := exec.Command("flux", append([]string{"exec", "--jobid=" + name, "--dir=/"}, argv...)...)
		cmd.Env = environ(env)
		return cmd
	}
	tooOld := bootstrap.Cure{Symptom: "Access denied", Advice: "Flux before 0.84 allows this only to the instance's owner; run pdbg inside the batch job"}
	return scheduler.Starters{Installed: bootstrap.Broadcast("flux exec", onAll, tooOld), Shipping: bootstrap.BroadcastBinary("flux exec", onAll, tooOld)}
}
