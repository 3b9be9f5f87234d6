package main

import (
	"context"
	"os"
	"os/signal"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/editor"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/launch"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/live"
)

func dapCommand() *cobra.Command {
	var target targetFlags
	var trace tracing
	cmd := &cobra.Command{
		Use:   "dap [flags]",
		Short: "Serve an editor, by the Debug Adapter Protocol",
		Long: `Dap is started by an editor, and talks to it on standard input and output. It
attaches to {"target": "5666"}, {"snapshot": "hang.json"} or {"cores": ["core.1"]},
or launches {"command": ["mpirun", …]}. If the editor dies, the ranks run free.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := target.resolve(); err != nil {
				return err
			}
			signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			output, err := os.CreateTemp("", "pdbg-output")
			if err != nil {
				return err
			}
			defer os.Remove(output.Name())
			defer output.Close()
			return usage(editor.Serve(ctx, os.Stdin, os.Stdout, editor.Jobs{Open: target.openForDebugging, Load: load,
				Launch: func(ctx context.Context, argv []string) (*live.Launched, error) {
					return launchHeld(ctx, argv, trace, target.options, output)
				}}))
		},
	}
	target.addFlags(cmd)
	addCompilerFlag(cmd, &trace.MPICC)
	return cmd
}

// launchHeld starts a job whose ranks wait at the end of MPI_Init.
func launchHeld(ctx context.Context, argv []string, trace tracing, options agent.Options, output *os.File) (*live.Launched, error) {
	hold, err := live.NewHold()
	if err != nil {
		return nil, err
	}
	trace.Hold = hold.Path
	argv, env, err := trace.command(ctx, argv)
	var job *launch.Process
	if err == nil {
		job, err = launch.Command{Argv: argv, Env: env, Stdout: output, Stderr: output}.Start()
	}
	if err != nil {
		hold.Release()
		return nil, err
	}
	return &live.Launched{Session: agent.Follow(job.PID(), options), Launcher: job, Output: output.Name(), Hold: hold}, nil
}
