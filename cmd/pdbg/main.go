// Command pdbg is a parallel debugger for MPI jobs.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/limits"
	"github.com/pdbg/pdbg/internal/base/logging"
	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/internal/base/version"
	"github.com/pdbg/pdbg/snapshot"
)

// The exit codes that scripts rely on.
const (
	exitUsage    = 2
	exitDeadlock = 120
	exitStalled  = 121
	exitCrashed  = 122
	exitMistakes = 123
	exitFailed   = 125
)

// exitError ends the program with a code, and a message unless err is nil.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }
func (e exitError) Unwrap() error { return e.err }

// usage marks an error as one in the user's input: a flag, a target or a file.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return exitError{exitUsage, err}
}

func usagef(format string, args ...any) error { return usage(fmt.Errorf(format, args...)) }

func verdictCode(v snapshot.Verdict) int {
	switch v {
	case snapshot.Deadlock:
		return exitDeadlock
	case snapshot.Stalled:
		return exitStalled
	case snapshot.Crashed:
		return exitCrashed
	}
	return 0
}

// logFlag is the one flag that every command has.
const logFlag = "log"

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "pdbg",
		Short: "Show why an MPI job hangs or crashes",
		Long: `pdbg shows which rank of an MPI job waits for which message, on what source line,
and why it will never come. It needs no rebuild and leaves the job running.

Exit codes: 0 running or finished, 2 bad usage or no such job, 120 deadlock,
121 stalled, 122 crashed, 123 errors found by run --check, 125 pdbg itself failed.`,
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().String(logFlag, "", "append what pdbg and its agents tried, and why it failed, to `FILE`; - is standard error")
	root.AddCommand(
		agentCommand(),
		attachCommand(),
		coresCommand(),
		dapCommand(),
		diffCommand(),
		doctorCommand(),
		dumpCommand(),
		execCommand(),
		jobsCommand(),
		mpirCommand(),
		profileCommand(),
		reportCommand(),
		runCommand(),
		serveCommand(),
		traceLibraryCommand(),
		versionCommand(),
		viewCommand(),
		watchCommand(),
	)
	return root
}

func main() {
	logging.To(nil)
	agent.ServeIfChild()
	os.Exit(run())
}

func run() (code int) {
	defer func() {
		r := recover()
		if r != nil {
			fmt.Fprintf(os.Stderr, "pdbg: internal error: %v\n%s", r, debug.Stack())
			code = exitFailed
		}
	}()
	root, started := rootCommand(), false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		started = true
		return prepare(cmd)
	}
	cmd, err := root.ExecuteContextC(context.Background())
	var exit exitError
	switch {
	case err == nil:
		return 0
	case !started:
		exit = exitError{exitUsage, fmt.Errorf("%w\nSee `%s --help`", err, cmd.CommandPath())}
	case limits.Explain(err) != nil:
		exit = exitError{exitFailed, limits.Explain(err)}
	case errors.As(err, &exit):
	case errors.Is(err, agent.ErrNoJob), errors.Is(err, attach.ErrRefused):
		exit = exitError{exitUsage, err}
	default:
		exit = exitError{exitFailed, err}
	}
	slog.Debug("pdbg exits", "code", exit.code, "error", exit.err)
	if exit.err != nil {
		say("%v", exit.err)
	}
	var several *agent.AmbiguousError
	if errors.As(err, &several) {
		_ = printJobs(os.Stderr, several.Jobs) // nowhere is left to report a failure
	}
	return exit.code
}

// prepare does what comes before every command.
func prepare(cmd *cobra.Command) error {
	err := limits.CheckFiles()
	if err != nil {
		return err
	}
	// A debugger must find the shim in the very process that it started, and an
	// agent's death is reported by its front end.
	if limits.NeedsGuard() && cmd.Name() != "mpir" && cmd.Name() != "agent" {
		status, err := limits.RunGuarded()
		if err != nil {
			return err
		}
		return exitError{code: status}
	}
	path := cmd.Flag(logFlag).Value.String()
	if path != "" {
		err = logging.ToFile(path)
	}
	slog.Debug("pdbg starts", "command", cmd.Name(), "version", version.String(), "pid", os.Getpid())
	return usage(err)
}

// say prints a message on standard error. It may hold names from the job.
func say(format string, args ...any) {
	prefix := "pdbg: "
	for line := range strings.SplitSeq(strings.TrimSpace(fmt.Sprintf(format, args...)), "\n") {
		fmt.Fprintln(os.Stderr, prefix+safetext.Line(line))
		prefix = "      "
	}
}
