package main

import (
	"context"
	"os"
	"os/signal"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/pdbg/pdbg/cmd/pdbg/internal/live"
	"github.com/pdbg/pdbg/ui"
)

func needTerminal(instead string) error {
	if !term.IsTerminal(int(os.Stdout.Fd())) {
		return usagef("this command needs a terminal (with ssh, add -t); `pdbg %s` prints plain text", instead)
	}
	return nil
}

// untilSignalled returns a context that ends when pdbg is told to, or loses its terminal.
func untilSignalled(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT)
}

func viewCommand() *cobra.Command {
	var own sources
	cmd := &cobra.Command{
		Use:     "view [flags] FILE",
		Short:   "Browse a saved snapshot in the terminal",
		Example: "  pdbg view --source ~/solver hang.json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := load(args[0])
			if err == nil {
				err = needTerminal("report")
			}
			if err != nil {
				return err
			}
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			own.apply(s)
			return ui.View(ctx, s, own.screenOptions())
		},
	}
	own.addFlag(cmd)
	return cmd
}

func attachCommand() *cobra.Command {
	var target targetFlags
	cmd := &cobra.Command{
		Use:   "attach [flags] [TARGET…]",
		Short: "Browse a running job in the terminal",
		Long: `Attach opens on the diagnosis and keeps it up to date. The job runs on until you
stop ranks with a debugger command, and is left running. Press ? for the keys.
` + targetHelp + coresHelp,
		RunE: func(cmd *cobra.Command, targets []string) error {
			if err := needTerminal("dump"); err != nil {
				return err
			}
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			session, err := target.openForDebugging(ctx, targets)
			if err != nil {
				return err
			}
			defer session.Close()
			return ui.Attach(ctx, live.New(session), target.sources.screenOptions())
		},
	}
	target.addFlags(cmd)
	return cmd
}
