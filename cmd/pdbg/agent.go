package main

import (
	"fmt"
	"os/signal"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent"
)

func agentCommand() *cobra.Command {
	var shipped, fingerprint bool
	cmd := &cobra.Command{
		Use:    "agent",
		Short:  "Answer for one node of a job; pdbg starts this by itself",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if fingerprint {
				fmt.Println(agent.Fingerprint())
				return nil
			}
			// Launchers pass on to their daemons what is meant for the ranks.
			signal.Ignore(unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP, unix.SIGPIPE)
			ctx, stop := signal.NotifyContext(cmd.Context(), unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
			defer stop()
			return agent.Serve(ctx, shipped)
		},
	}
	cmd.Flags().BoolVar(&shipped, "shipped", false, "delete this copy of the binary")
	cmd.Flags().BoolVar(&fingerprint, "fingerprint", false, "print what tells this build from others")
	return cmd
}
