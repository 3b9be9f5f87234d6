package main

import (
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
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
	var start *hold
	if flags.stopAtStart {
		start, err = newHold()
		if err != nil {
			return err
		}
		defer start.release()
		flags.trace.Hold = start.path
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
	signals := catchSignals()
	job, err := startRedirected(argv, env, nil, held, held)
	if err != nil {
		return err
	}
	if err := browseLaunch(ctx, flags, job, start); err != nil {
		say("%v", err)
	}
	defer follow(held.Name(), os.Stdout)()
	return superviseLaunch(ctx, flags, job, signals)
}

// browseLaunch opens the screens once the job's ranks are there. The hold may be nil.
func browseLaunch(ctx context.Context, flags runFlags, job *launch, start *hold) error {
	ctx, stop := untilSignalled(ctx)
	defer stop()
	session := agent.Follow(job.cmd.Process.Pid, flags.target.options)
	defer session.Close()
	plain, options := newLiveJob(session), flags.screens.options()
	var live ui.Debugger = plain
	if start != nil {
		defer start.release()
		live, options.Command = heldJob{plain, start}, startCommand
	}
	say("waiting for the job's ranks")
	for !job.endsWithin(100*time.Millisecond) && ctx.Err() == nil {
		s, err := session.Look(ctx)
		if err != nil {
			return err
		}
		if len(s.Jobs) > 0 && !slices.ContainsFunc(s.Jobs[0].Ranks, func(r snapshot.Rank) bool { return r.PID == 0 }) {
			return ui.Attach(ctx, live, options)
		}
	}
	return nil
}

// follow copies a growing file until the function that it returns is called.
func follow(path string, to io.Writer) (finish func()) {
	file, err := os.Open(path)
	if err != nil {
		say("the job's output is lost: %v", err)
		return func() {}
	}
	_, _ = io.Copy(to, file) // a terminal that is gone must not end the watch
	stop, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for last := false; !last; _, _ = io.Copy(to, file) {
			select {
			case <-stop:
				last = true
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return func() {
		close(stop)
		<-done
		file.Close()
	}
}
