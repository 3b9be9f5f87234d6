package main

import (
	"context"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent"
)

func init() { commands = append(commands, watchCommand) }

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
			signals := catchSignals()
			session, err := target.open(cmd.Context(), targets)
			if err != nil {
				return err
			}
			defer session.Close()
			// What cannot be looked at cannot be watched either.
			if _, err := session.Look(cmd.Context()); err != nil {
				return err
			}
			s := newSupervisor(flags, session, signals, func(p agent.Pulse) bool { return p.Alive == 0 })
			return watchJobs(cmd.Context(), s, kill)
		},
	}
	flags.addFlags(cmd)
	target.addFlags(cmd)
	cmd.Flags().BoolVar(&kill, "kill", false, "end the jobs at a proven deadlock or at --timeout")
	cmd.Flags().BoolVar(&keep, "keep", false, "leave the jobs running, which is the default")
	return cmd
}

func watchJobs(ctx context.Context, s *supervisor, kill bool) error {
	for {
		why, snap, err := s.next(ctx)
		if err != nil {
			return err
		}
		s.announce(snap)
		if why == signalled && (s.received == unix.SIGUSR1 || s.received == unix.SIGUSR2) {
			continue
		}
		if kill && (why == deadlocked || why == timedOut) {
			say("ending the job")
			s.session.End(0, endTimeout)
		}
		return s.conclude(snap, verdictCode(snap.Verdict))
	}
}
