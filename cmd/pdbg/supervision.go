package main

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/pdbg/pdbg/cmd/pdbg/internal/launch"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/supervise"
	"github.com/pdbg/pdbg/snapshot"
)

// supervision holds the flags that run and watch share.
type supervision struct {
	output
	hangAfter, timeout, confirmAfter, endStalled time.Duration
}

func (s *supervision) addFlags(cmd *cobra.Command, target *targetFlags) {
	s.output.addFlags(cmd)
	cmd.Flags().DurationVar(&s.hangAfter, "hang-after", 10*time.Second, "diagnose after a rank has made no MPI progress for this long")
	cmd.Flags().DurationVar(&s.timeout, "timeout", 0, "diagnose and give up after this long in all (default never)")
	cmd.Flags().DurationVar(&s.endStalled, "end-stalled", 0, "also end a job that has stood still for this long with no proof of a deadlock (default never)")
	cmd.Flags().BoolVar(&target.options.NoCatch, "no-catch", false, "trace no thread between looks, not even one of MPI's; a crash then has no stack")
	cmd.Flags().BoolVar(&target.options.CatchAll, "catch-all", false, "trace all threads, so that every crash has its stack; the job can tell that it is traced")
	cmd.Flags().DurationVar(&s.confirmAfter, "confirm-after", 0, "for tests: the pause before a deadlock is proven a second time")
	_ = cmd.Flags().MarkHidden("confirm-after") // the flag exists
}

// check is told whether --keep was given.
func (s *supervision) check(target *targetFlags, keep bool) error {
	switch {
	case s.hangAfter <= 0 || s.timeout < 0 || s.endStalled < 0:
		return usagef("--hang-after, --timeout and --end-stalled take a positive time, such as 30s or 2h")
	case keep && s.endStalled > 0:
		return usagef("--end-stalled and --keep contradict each other; give one of them")
	case target.options.NoCatch && target.options.CatchAll:
		return usagef("--no-catch and --catch-all contradict each other; give one of them")
	}
	return s.output.check()
}

func (s *supervision) options(signals <-chan launch.Caught, endJobs bool) supervise.Options {
	return supervise.Options{HangAfter: s.hangAfter, Timeout: s.timeout, ConfirmAfter: s.confirmAfter, EndStalled: s.endStalled,
		EndJobs: endJobs, Signals: signals, Report: s.report, Say: say}
}

// report saves a diagnosis and prints it on standard error. Neither may fail
// the job, so an error is only mentioned.
func (s *supervision) report(snap *snapshot.Snapshot) {
	text := output{verbose: s.verbose}
	err := errors.Join(s.save(snap), text.print(os.Stderr, snap))
	if err != nil {
		say("%v", err)
	}
}

// conclude hands over the last diagnosis, and returns code.
func (s *supervision) conclude(snap *snapshot.Snapshot, code int) error {
	err := s.save(snap)
	if s.json {
		err = errors.Join(err, s.print(os.Stdout, snap))
	}
	if err != nil && code == 0 {
		code = exitFailed
	}
	return exitError{code, err}
}
