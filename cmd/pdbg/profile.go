package main

import (
	"context"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"
)

func profileCommand() *cobra.Command {
	var (
		target targetFlags
		out    output
		period time.Duration
	)
	cmd := &cobra.Command{
		Use:   "profile [flags] [TARGET…]",
		Short: "Sample a running job and say who holds it up",
		Long: `Profile samples the ranks of a job that is slow. It says how each spends its time,
for whom the others wait, and what that rank does meanwhile. It leaves the job
running. Ctrl-C ends the sampling early, and still gives the report.
` + targetHelp,
		Example: "  pdbg profile\n  pdbg profile --for 1m -o slow.json.zst slurm:4711",
		RunE: func(cmd *cobra.Command, targets []string) error {
			if err := out.check(); err != nil {
				return err
			}
			if period < shortestProfile || period > longestProfile {
				return usagef("--for takes a time from 100ms to 24h, such as 30s")
			}
			session, err := target.open(cmd.Context(), targets)
			if err != nil {
				return err
			}
			defer session.Close()
			enough, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
			defer stop()
			context.AfterFunc(enough, stop) // a second one ends pdbg
			snap, err := session.Profile(cmd.Context(), period, enough.Done())
			if err != nil {
				return err
			}
			return out.finish(snap)
		},
	}
	target.addFlags(cmd)
	out.addFlags(cmd)
	cmd.Flags().DurationVar(&period, "for", 10*time.Second, "sample for this long")
	return cmd
}

const shortestProfile, longestProfile = 100 * time.Millisecond, 24 * time.Hour
