package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/launch"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/supervise"
	"github.com/pdbg/pdbg/snapshot"
)

// runFlags are the flags of run.
type runFlags struct {
	supervision
	target      targetFlags
	trace       tracing
	keep        bool
	tui         bool
	stopAtStart bool
}

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- mpirun …",
		Short: "Run a job, and explain it if it hangs or crashes",
		Long: `Run starts a job with its input, output, signals and exit status passed through.
A proven deadlock is reported on standard error and the job is ended. A stall is
reported and the job goes on, until --timeout or --end-stalled. A crash is caught
before the launcher ends the other ranks.
SIGTERM and SIGUSR1 take a snapshot first.

With --json the job's output goes to standard error.`,
		Example: "  pdbg run --hang-after 30s --timeout 20m -o pdbg.json -- mpirun -n 8 ./solver",
		RunE: func(cmd *cobra.Command, argv []string) error {
			if len(argv) == 0 {
				return usagef("give the command that starts the job, as in: pdbg run -- mpirun -n 4 ./program")
			}
			err := errors.Join(flags.check(&flags.target, flags.keep), flags.target.resolve())
			if err != nil {
				return usage(err)
			}
			if flags.tui {
				return runWithScreens(cmd.Context(), flags, argv)
			}
			if flags.stopAtStart {
				return usagef("--stop-at-start needs --tui, in which to let the ranks go on")
			}
			return runJob(cmd.Context(), flags, argv)
		},
	}
	cmd.Flags().SetInterspersed(false)
	flags.addFlags(cmd, &flags.target)
	flags.trace.addFlags(cmd)
	flags.target.addNodeFlags(cmd)
	cmd.Flags().BoolVar(&flags.tui, "tui", false, "browse the job in the terminal; a crash stops it there")
	cmd.Flags().BoolVar(&flags.stopAtStart, "stop-at-start", false, "with --tui, stop the ranks as MPI_Init returns, to set breakpoints first; implies --trace")
	cmd.Flags().BoolVar(&flags.keep, "keep", false, "leave a deadlocked or timed-out job running")
	return cmd
}

func runJob(ctx context.Context, flags runFlags, argv []string) error {
	flags.trace.Watched = true
	argv, env, err := flags.trace.command(ctx, argv)
	if err != nil {
		return usage(err)
	}
	command := launch.Command{Argv: argv, Env: env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if flags.json {
		command.Stdout = os.Stderr
	}
	signals := launch.CatchSignals()
	job, err := command.Start()
	if err != nil {
		return usage(err)
	}
	return superviseLaunch(ctx, flags, job, signals)
}

func superviseLaunch(ctx context.Context, flags runFlags, job *launch.Process, signals <-chan launch.Caught) error {
	go job.ForwardAll(launch.CatchOtherSignals())
	session := agent.Follow(job.PID(), flags.target.options)
	suspendSafely(session)
	go func() {
		<-job.Done()
		session.Wake()
	}()
	result := supervise.Run(ctx, session, job, flags.options(signals, !flags.keep))
	flags.trace.reportUnchecked(result.Snapshot)
	return flags.conclude(result.Snapshot, runCode(result, flags.trace.Check))
}

// runCode returns the exit code of run.
func runCode(result supervise.Result, checking bool) int {
	snap := result.Snapshot
	code := verdictCode(snap.Verdict)
	switch {
	case !result.GaveUp && snap.ExitStatus != nil && *snap.ExitStatus == 0 && snap.Verdict != snapshot.Finished:
		return 0 // it has ended well since the snapshot that a signal asked for
	case code == exitDeadlock, code == exitCrashed, code == exitStalled && result.GaveUp:
		return code
	case snap.ExitStatus == nil: // the job was left running
		return code
	case result.GaveUp: // it was running, but did not finish: that is never a success
		return max(*snap.ExitStatus, 128+int(unix.SIGTERM))
	case checking && *snap.ExitStatus == 0 && len(snap.Findings) > 0:
		return exitMistakes
	}
	return *snap.ExitStatus
}
