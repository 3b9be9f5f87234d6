package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pdbg/pdbg/cmd/pdbg/internal/live"
	"github.com/pdbg/pdbg/control/console"
	"github.com/pdbg/pdbg/internal/base/safetext"
)

// exitCommandFailed is the exit code of exec when a debugger command fails.
const exitCommandFailed = 1

func execCommand() *cobra.Command {
	var (
		target  targetFlags
		scripts []string
		asJSON  bool
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "exec [flags] -c 'COMMAND; …' [TARGET|CORE…]",
		Short: "Run debugger commands on the ranks of a job",
		Long: `Exec runs debugger commands on a job, then removes its breakpoints and leaves the
job running. A command that needs a rank stopped stops it. If one fails, the
rest are still run, and the exit code is 1.

` + strings.Join(console.Help(), "\n") + "\n" + targetHelp + coresHelp,
		Example: "  pdbg exec -c 'break solver.c:88 if step == 100; continue; print residual'",
		RunE: func(cmd *cobra.Command, targets []string) error {
			lines := console.Split(strings.Join(scripts, ";"))
			if len(lines) == 0 {
				return usagef("give the commands, as in: pdbg exec -c 'bt; locals'")
			}
			for _, line := range lines {
				if err := console.Check(line); err != nil {
					return usage(err)
				}
			}
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			session, err := target.openForDebugging(ctx, targets)
			if err != nil {
				return err
			}
			defer session.Close()
			job := live.NewConsole(session)
			job.Timeout = timeout
			results, code := []console.Result{}, 0
			for i := 0; i < len(lines) && ctx.Err() == nil; i++ {
				result := job.Run(ctx, lines[i])
				results = append(results, result)
				if result.Error != "" {
					code = exitCommandFailed
				}
				if !asJSON {
					printResult(result)
				} else if result.Snapshot != nil {
					for i := range result.Snapshot.Jobs {
						result.Snapshot.Jobs[i].Expand() // encoding/json needs the ranks listed
					}
				}
			}
			if asJSON {
				err = json.NewEncoder(os.Stdout).Encode(struct {
					Results []console.Result `json:"results"`
				}{results})
			}
			if ctx.Err() != nil {
				return exitError{exitCommandFailed, errors.New("interrupted; the job is left running")}
			} else if err != nil {
				return err
			}
			return exitError{code: code}
		},
	}
	target.addFlags(cmd)
	cmd.Flags().StringArrayVarP(&scripts, "command", "c", nil, "the `COMMANDS`, with ; between them")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print every rank's answer as JSON")
	cmd.Flags().DurationVar(&timeout, "wait", time.Minute, "how long a command waits for the ranks to stop; 0 is for ever")
	return cmd
}

const coresHelp = " Core files may be given instead."

// openForDebugging is open, but takes core files too.
func (t *targetFlags) openForDebugging(ctx context.Context, targets []string) (live.Session, error) {
	for _, target := range targets {
		_, notPID := strconv.Atoi(target)
		if info, err := os.Stat(target); notPID != nil && err == nil && !info.IsDir() {
			cores, err := live.OpenCores(targets, t.options)
			return cores, usage(err)
		}
	}
	return t.open(ctx, targets)
}

func printResult(result console.Result) {
	for _, line := range append([]string{"(pdbg) " + result.Command}, result.Lines...) {
		fmt.Println(safetext.Line(line))
	}
	if result.Error != "" {
		say("%s", result.Error)
	}
}
