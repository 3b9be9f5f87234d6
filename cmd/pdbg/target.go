package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/internal/base/hostlist"
	"github.com/pdbg/pdbg/snapshot"
)

// targetHelp is part of the help of each command that takes targets.
const targetHelp = `
TARGET is the pid of the launcher or of any one rank, slurm:JOB[.STEP], flux:JOB
or pals:APID. With none, it is your only running job. Several targets make one
snapshot.`

// targetFlags holds the flags that say how to reach jobs.
type targetFlags struct {
	via, hosts, rsh string
	sources         sources
	options         agent.Options
}

func (t *targetFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.via, "via", "", "find ranks only this `WAY`: pmix, mpir, proc, slurm, flux or pals")
	t.addNodeFlags(cmd)
}

// addNodeFlags adds the flags that do not depend on there being a target.
func (t *targetFlags) addNodeFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.hosts, "hosts", "", "the job's nodes, as a `LIST` like n1,gpu[01-08] or @FILE, if the launcher does not say")
	cmd.Flags().StringVar(&t.rsh, "rsh", "", "start agents on other nodes with this `COMMAND`, used like ssh; {host} in it stands for the node")
	cmd.Flags().DurationVar(&t.options.NodeTimeout, "node-timeout", agent.DefaultNodeTimeout, "how long another node may take to answer")
	cmd.Flags().BoolVar(&t.options.NoWatchpoints, "no-watchpoints", false, "use no hardware breakpoint; some proofs need one")
	addLibraryLinesFlag(cmd, &t.options)
	t.sources.addFlag(cmd)
}

func addLibraryLinesFlag(cmd *cobra.Command, options *agent.Options) {
	cmd.Flags().BoolVar(&options.LibraryLines, "library-lines", false, "give source lines inside MPI and system libraries too (slower)")
}

func (t *targetFlags) resolve() (err error) {
	t.options.Via, t.options.Rsh, t.options.Sources = snapshot.Source(t.via), strings.Fields(t.rsh), t.sources.folders()
	t.options.SourceMap = t.sources
	t.options.KeepClasses = true
	if !slices.Contains([]snapshot.Source{"", snapshot.SourcePMIx, snapshot.SourceMPIR, snapshot.SourceProc, snapshot.SourceSlurm, snapshot.SourceFlux, snapshot.SourcePALS}, t.options.Via) {
		return usagef("--via %q is not known; use pmix, mpir, proc, slurm, flux or pals", t.via)
	}
	if t.options.NodeTimeout < 0 {
		return usagef("--node-timeout takes a positive time, such as 30s")
	}
	if file, isFile := strings.CutPrefix(t.hosts, "@"); isFile {
		t.options.Hosts, err = hostlist.ReadFile(file)
	} else {
		t.options.Hosts, err = hostlist.Parse(t.hosts)
	}
	if err == nil && t.hosts != "" && len(t.options.Hosts) == 0 {
		err = fmt.Errorf("%s names no host", t.hosts)
	}
	if err != nil {
		return usagef("--hosts: %w", err)
	}
	return nil
}

// open finds the jobs. Close the session.
func (t *targetFlags) open(ctx context.Context, targets []string) (*agent.Session, error) {
	if err := t.resolve(); err != nil {
		return nil, err
	}
	session, err := agent.Open(ctx, targets, t.options)
	if err == nil {
		suspendSafely(session)
	}
	return session, err
}

// suspendSafely makes Ctrl-Z wait until the session holds no rank.
func suspendSafely(session *agent.Session) {
	if signal.Ignored(unix.SIGTSTP) {
		return
	}
	stops, continues := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stops, unix.SIGTSTP, unix.SIGTTIN)
	signal.Notify(continues, unix.SIGCONT)
	go func() {
		for range stops {
			session.Suspend(func() {
				select {
				case <-continues: // an old one
				default:
				}
				if unix.Kill(os.Getpid(), unix.SIGSTOP) == nil {
					<-continues
				}
			})
		}
	}()
}
