package main

import (
	"github.com/spf13/cobra"

	"github.com/pdbg/pdbg/internal/service/launch"
	"github.com/pdbg/pdbg/internal/service/supervise"
)

func watchCommand() *cobra.Command {
	var (
		flags      supervision
		target     targeting
		kill, keep bool
	)
	cmd := &cobra.Command{
		Use:   "watch [flags] [TARGET…]",
		Short: "Watch running jobs, and explain them if they hang or crash",
		Long: `Watch does what run does for jobs that are running already. It returns when they
end, fail or are proven deadlocked, or at --timeout, and never ends a job unless
given --kill. SIGUSR1 takes a snapshot; SIGTERM and Ctrl-C take one and return.
` + targetHelp,
		Example: "  pdbg watch -o coupled.json 5666 5702",
		RunE: func(cmd *cobra.Command, targets []string) error {
			if kill && keep {
				return usagef("--kill and --keep contradict each other; give one of them")
			}
			if err := flags.check(); err != nil {
				return err
			}
			signals := launch.CatchSignals()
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
			snap, err := supervise.Watch(cmd.Context(), session, flags.options(signals, kill))
			if err != nil {
				return err
			}
			return flags.conclude(snap, verdictCode(snap.Verdict))
		},
	}
	flags.addFlags(cmd, &target)
	target.addFlags(cmd)
	cmd.Flags().BoolVar(&kill, "kill", false, "end the jobs at a proven deadlock or at --timeout")
	cmd.Flags().BoolVar(&keep, "keep", false, "leave the jobs running, which is the default")
	return cmd
}
