package main

import (
	"github.com/spf13/cobra"

	"github.com/pdbg/pdbg/agent"
)

func coresCommand() *cobra.Command {
	options := agent.Options{KeepClasses: true}
	var out output
	var own sources
	cmd := &cobra.Command{
		Use:   "cores [flags] CORE…",
		Short: "Diagnose a job from its ranks' core files",
		Long: `Cores gives stacks, queues and findings from core files that the kernel or gcore
wrote. The executable and its libraries must be where they were.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, paths []string) error {
			if err := out.check(); err != nil {
				return err
			}
			snap, err := agent.Cores(paths, options)
			if err != nil {
				return usage(err)
			}
			own.apply(snap)
			return out.finish(snap)
		},
	}
	out.addFlags(cmd)
	own.addFlag(cmd)
	addLibraryLinesFlag(cmd, &options)
	return cmd
}
