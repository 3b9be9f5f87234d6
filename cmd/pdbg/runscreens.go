package main

import (
	"context"
	"os"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/launch"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/live"
)

// runWithScreens starts a job and shows it in the terminal, holding back its
// output. Once the user quits, it prints that and goes on as run does.
func runWithScreens(ctx context.Context, flags runFlags, argv []string) (err error) {
	if flags.keep || flags.json {
		return usagef("--tui does not go with --keep or --json; start the job yourself and use `pdbg attach`")
	}
	if err := needTerminal("run"); err != nil {
		return err
	}
	var start *live.Hold
	if flags.stopAtStart {
		start, err = live.NewHold()
		if err != nil {
			return err
		}
		defer start.Release()
		flags.trace.Hold = start.Path
	}
	argv, env, err := flags.trace.command(ctx, argv)
	if err != nil {
		return usage(err)
	}
	held, err := os.CreateTemp("", "pdbg-output")
	if err != nil {
		return err
	}
	defer os.Remove(held.Name())
	defer held.Close()
	signals := launch.CatchSignals()
	job, err := launch.Command{Argv: argv, Env: env, Stdout: held, Stderr: held}.Start()
	if err != nil {
		return usage(err)
	}
	err = browseLaunch(ctx, flags, live.Launched{Launcher: job, Output: held.Name(), Hold: start, Guard: !flags.target.options.NoCatch})
	if err != nil {
		say("%v", err)
	}
	finish, err := live.Follow(held.Name(), os.Stdout)
	if err != nil {
		say("the job's output is lost: %v", err)
	} else {
		defer finish()
	}
	return superviseLaunch(ctx, flags, job, signals)
}

// browseLaunch shows the job until the user quits.
func browseLaunch(ctx context.Context, flags runFlags, job live.Launched) error {
	ctx, stop := untilSignalled(ctx)
	defer stop()
	job.Session = agent.Follow(job.Launcher.PID(), flags.target.options)
	defer job.Session.Close()
	say("waiting for the job's ranks")
	return live.Browse(ctx, job, flags.target.sources.screenOptions())
}
