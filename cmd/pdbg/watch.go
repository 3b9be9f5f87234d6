package main

import (
	"cmp"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/cmd/pdbg/internal/launch"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/supervise"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

func watchCommand() *cobra.Command {
	var (
		flags      supervision
		target     targetFlags
		kill, keep bool
	)
	cmd := &cobra.Command{
		Use:   "watch [flags] [TARGET…]",
		Short: "Watch running jobs, and explain them if they hang or crash",
		Long: `Watch does what run does for jobs that are running already. It returns when they
end, fail or are proven deadlocked, or at --timeout, and never ends a job unless
given --kill or --end-stalled. SIGUSR1 takes a snapshot; SIGTERM and Ctrl-C take
one and return. It exits with 0 only if it knows that the jobs have ended well.
` + targetHelp,
		Example: "  pdbg watch -o coupled.json 5666 5702",
		RunE: func(cmd *cobra.Command, targets []string) error {
			if kill && keep {
				return usagef("--kill and --keep contradict each other; give one of them")
			}
			if err := flags.check(&target, keep); err != nil {
				return err
			}
			signals := launch.CatchOwnSignals()
			session, err := target.open(cmd.Context(), targets)
			if err != nil {
				return err
			}
			defer session.Close()
			// A job that cannot be read is an error now, not at its first stall.
			_, err = session.Look(cmd.Context())
			if err != nil {
				return err
			}
			result, err := supervise.Watch(cmd.Context(), session, flags.options(signals, kill))
			if err != nil {
				return err
			}
			return flags.conclude(result.Snapshot, watchCode(result))
		},
	}
	flags.addFlags(cmd, &target)
	target.addFlags(cmd)
	cmd.Flags().BoolVar(&kill, "kill", false, "end the jobs at a proven deadlock or at --timeout")
	cmd.Flags().BoolVar(&keep, "keep", false, "leave the jobs running, which is the default")
	return cmd
}

// watchCode returns the exit code of watch.
func watchCode(result supervise.Result) int {
	if code := verdictCode(result.Snapshot.Verdict); code != 0 {
		return code
	}
	if result.GaveUp {
		return 128 + int(cmp.Or(result.Signal, unix.SIGTERM))
	}
	code := 0
	for i := range result.Snapshot.Jobs {
		status, known := jobStatus(&result.Snapshot.Jobs[i])
		if status != 0 {
			return status
		}
		if !known {
			code = exitFailed
		}
	}
	if code != 0 {
		say("the job is over, but it is not known whether it ended well: the status of its launcher and of some ranks could not be had. " +
			"Ask the scheduler, or watch it on the node of its launcher")
	}
	return code
}

// jobStatus returns the status of a job's launcher, or else that of a rank which has failed.
func jobStatus(job *snapshot.Job) (status int, known bool) {
	if job.ExitStatus != nil {
		return *job.ExitStatus, true
	}
	known = job.Len() > 0
	classes.Any(job, func(r *classes.Class) bool {
		if r.Exit != nil {
			status = r.Exit.Code
		}
		known = known && r.Exit != nil
		return status != 0
	})
	return status, known
}
