package main

import (
	"runtime"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/pdbg/pdbg/snapshot"
)

// delayFirstCollection lets the heap grow to 20 MiB before garbage is first collected,
// as collecting a small heap again and again would take a tenth of a look's time.
func delayFirstCollection() {
	usual := debug.SetGCPercent(500)
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

func dumpCommand() *cobra.Command {
	var (
		target targetFlags
		out    output
		once   bool
		period time.Duration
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
			if period < 0 || (period > 0 && once) {
				return usagef("--for takes a positive time, such as 2m, and does not go with --once")
			}
			delayFirstCollection()
			session, err := target.open(cmd.Context(), targets)
			if err != nil {
				return err
			}
			defer session.Close()
			var snap *snapshot.Snapshot
			if period > 0 {
				snap, err = session.DiagnoseFor(cmd.Context(), period)
			} else {
				snap, err = session.Diagnose(cmd.Context(), once)
			}
			if err != nil {
				return err
			}
			return out.finish(snap)
		},
	}
	target.addFlags(cmd)
	out.addFlags(cmd)
	cmd.Flags().BoolVar(&once, "once", false, "look only once; the verdict is then never deadlock")
	cmd.Flags().DurationVar(&period, "for", 0, "while the job seems stalled, go on looking for up to this long, until there is a proof or progress")
	return cmd
}
