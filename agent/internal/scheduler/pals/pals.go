// Package pals finds the applications of HPE's Parallel Application Launch Service.
package pals

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/agent/internal/bootstrap"
	"github.com/pdbg/pdbg/agent/internal/scheduler"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/hostlist"
	"github.com/pdbg/pdbg/internal/base/lazy"
	"github.com/pdbg/pdbg/internal/base/procfs"
)

// Scheduler is PALS. An application's name is APID, or APID@HOST with its first node.
type Scheduler struct{}

// apidPattern is a UUID. Slurm and Flux set PALS_APID too, to ids of their own.
var apidPattern = lazy.Regexp(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

const apidLength = 36

// Name implements scheduler.Scheduler.
func (Scheduler) Name() string { return "pals" }

// split returns an application's id, and the arguments that pick the node to ask:
// the one in the name, the first of the PBS job, or else this one.
func split(name string, env procfs.Environ) (apid string, node []string) {
	apid, host, _ := strings.Cut(name, "@")
	if hosts, _ := hostlist.ReadFile(env.Get("PBS_NODEFILE")); host == "" && len(hosts) > 0 {
		host = hosts[0]
	}
	if hostlist.Valid(host) {
		node = []string{"-n", host}
	}
	return apid, node
}

// Resolve implements scheduler.Scheduler.
func (Scheduler) Resolve(ctx context.Context, name string, env procfs.Environ) (scheduler.Target, error) {
	apid, node := split(name, env)
	if !apidPattern().MatchString(apid) || (apid != name && node == nil) {
		return scheduler.Target{}, fmt.Errorf("%q is not a PALS application; write pals:APID or pals:APID@FIRST_NODE, with an id that `palstat` shows", "pals:"+name)
	}
	out, err := scheduler.Ask(ctx, nil, "palstat", append(node, "-p", apid)...)
	step := scheduler.Step{ID: apid, Job: name}
	var hosts []string
	// A header comes first, and then a line for each rank: its host, program and pid.
	_, table, _ := strings.Cut(out, "\n")
	for line := range strings.Lines(table) {
		if words := strings.Fields(line); len(words) >= 3 {
			step.Name, step.Tasks, hosts = words[1], step.Tasks+1, append(hosts, words[0])
		}
	}
	if err == nil {
		step.Hosts, err = hostlist.Parse(strings.Join(hosts, ","))
	}
	if err == nil && step.Tasks == 0 {
		err = errors.New("palstat lists no rank of it")
	}
	if err != nil {
		return scheduler.Target{}, fmt.Errorf("cannot find PALS application %s (%w). Outside its PBS job, write pals:APID@FIRST_NODE. "+
			"PALS lists a job of one node only with PALS_LOCAL_LAUNCH=0; run `pdbg dump` on that node", apid, err)
	}
	return scheduler.Target{Job: name, ID: apid, Hosts: step.Hosts, Steps: []scheduler.Step{step}}, nil
}

// Steps implements scheduler.Scheduler, for the PBS job that pdbg runs in.
func (s Scheduler) Steps(ctx context.Context) (steps []scheduler.Step, err error) {
	job, _, _ := strings.Cut(os.Getenv("PBS_JOBID"), ".")
	if _, err := exec.LookPath("palstat"); err != nil || job == "" {
		return nil, nil //nolint:nilerr // there is nothing to ask
	}
	env, _ := procfs.ReadEnviron(os.Getpid()) // without it, this node is asked
	_, node := split("", env)
	out, err := scheduler.Ask(ctx, nil, "palstat", node...)
	apid := ""
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		value = strings.TrimSpace(value)
		if key == "APID" {
			apid = value
		} else if number, _, _ := strings.Cut(value, "."); key == "JobID" && number == job {
			found, _ := s.Resolve(ctx, apid, env) // one that has ended is left out
			steps = append(steps, found.Steps...)
		}
	}
	return steps, err
}

// Launched implements scheduler.Scheduler. The launcher keeps the application's id
// for debuggers, in totalview_jobid.
func (Scheduler) Launched(p scheduler.Process) string {
	if !slices.Contains([]string{"mpiexec", "mpirun", "aprun"}, p.Name) {
		return ""
	}
	opened, err := attach.Open(p.PID)
	if err != nil || len(opened.Modules()) == 0 {
		return ""
	}
	at, _, ok := opened.Modules()[0].Symbol("totalview_jobid")
	pointer, apid := make([]byte, 8), make([]byte, apidLength)
	if !ok {
		return ""
	}
	if _, err := opened.Memory().ReadAt(pointer, int64(at)); err != nil {
		return ""
	}
	if _, err := opened.Memory().ReadAt(apid, int64(binary.LittleEndian.Uint64(pointer))); err != nil || !apidPattern().Match(apid) {
		return ""
	}
	return string(apid)
}

// Around implements scheduler.Scheduler.
func (Scheduler) Around(env procfs.Environ) string {
	return apidPattern().FindString(env.Get("PALS_APID"))
}

// Holds implements scheduler.Scheduler.
func (s Scheduler) Holds(id string, env procfs.Environ) bool { return s.Around(env) == id }

// Starters implements scheduler.Scheduler. palscmd passes its environment on, and
// returns once the helpers have started.
func (Scheduler) Starters(name string, env procfs.Environ) scheduler.Starters {
	apid, node := split(name, env)
	return scheduler.Starters{Installed: bootstrap.Daemons("palscmd", func(ctx context.Context, argv, token []string) error {
		_, err := scheduler.Ask(ctx, append(bootstrap.Environ(), token...), "palscmd", slices.Concat(node, []string{apid}, argv)...)
		return err
	})}
}
