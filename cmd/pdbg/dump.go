package main

import (
	"runtime"

	"github.com/spf13/cobra"
)

// ballast is memory that is never touched, and puts the first collection of
// garbage off. Those of a small heap would take a tenth of a look's time.
const ballast = 8 << 20

func init() { commands = append(commands, dumpCommand) }

func dumpCommand() *cobra.Command {
	var (
		target targeting
		out    output
		once   bool
	)
	cmd := &cobra.Command{
		Use:   "dump [flags] [TARGET…]",
		Short: "Look at a running job and say why it hangs",
		Long: `Dump prints each rank's MPI call, source line and message queues, and names the
ranks that wait on each other. It looks twice, to tell stuck from busy, and
leaves the job running.
` + targetHelp,
		Example: "  pdbg dump\n  pdbg dump --json -o hang.json.zst 5666",
		RunE: func(cmd *cobra.Command, targets []string) error {
			if err := out.check(); err != nil {
				return err
			}
			defer runtime.KeepAlive(make([]byte, ballast))
			session, err := target.open(cmd.Context(), targets)
			if err != nil {
				return err
			}
			defer session.Close()
			snap, err := session.Diagnose(cmd.Context(), once)
			if err != nil {
				return err
			}
			return out.finish(snap)
		},
	}
	target.addFlags(cmd)
	out.addFlags(cmd)
	cmd.Flags().BoolVar(&once, "once", false, "look only once; the verdict is then never deadlock")
	return cmd
}
