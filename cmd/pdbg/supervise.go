package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/outline"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// confirmAfter is the pause before a deadlock is proven a second time.
	confirmAfter = 3 * time.Second
	// endTimeout is how long a job has to end after SIGTERM.
	endTimeout = 5 * time.Second
)

// supervision holds the flags that run and watch share.
type supervision struct {
	output
	hangAfter, timeout time.Duration
}

func (s *supervision) addFlags(cmd *cobra.Command) {
	s.output.addFlags(cmd)
	cmd.Flags().DurationVar(&s.hangAfter, "hang-after", 10*time.Second, "diagnose after a rank has made no MPI progress for this long")
	cmd.Flags().DurationVar(&s.timeout, "timeout", 0, "diagnose and give up after this long in all (default never)")
}

func (s *supervision) check() error {
	if s.hangAfter <= 0 || s.timeout < 0 {
		return usagef("--hang-after and --timeout take a positive time, such as 30s or 2h")
	}
	return s.output.check()
}

// cause is why supervision stopped.
type cause int

const (
	jobOver cause = iota
	jobFailed
	deadlocked
	timedOut
	signalled
)

// supervisor watches jobs until something calls for a decision.
type supervisor struct {
	supervision
	session *agent.Session
	// over reports whether the jobs have ended.
	over     func(agent.Pulse) bool
	signals  chan os.Signal
	deadline time.Time // zero for none

	// received is the signal, when the cause is signalled.
	received  os.Signal
	diagnosed time.Time
	reported  string // the last stall that was printed
}

func newSupervisor(flags supervision, session *agent.Session, signals chan os.Signal, over func(agent.Pulse) bool) *supervisor {
	s := &supervisor{supervision: flags, session: session, over: over, signals: signals}
	if flags.timeout > 0 {
		s.deadline = time.Now().Add(flags.timeout)
	}
	return s
}

// catchSignals takes the signals that would end pdbg, save those that it was
// started with ignored, as under nohup.
func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 8)
	for _, sig := range []os.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	// A closed standard error must not end the watch.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	return signals
}

// next waits for the next cause, and returns it with the jobs' diagnosis.
func (s *supervisor) next(ctx context.Context) (cause, *snapshot.Snapshot, error) {
	for {
		pulse, err := s.session.Pulse(ctx)
		if err != nil {
			return 0, nil, err
		}
		select {
		case s.received = <-s.signals:
			snap, err := s.session.Diagnose(ctx, false)
			return signalled, snap, err
		default:
		}
		switch {
		case pulse.Failed:
			snap, err := s.session.Ending(ctx)
			return jobFailed, snap, err
		case s.over(pulse):
			snap, err := s.session.Ending(ctx)
			return jobOver, snap, err
		case !s.deadline.IsZero() && time.Now().After(s.deadline):
			snap, err := s.session.Diagnose(ctx, false)
			return timedOut, snap, err
		case pulse.Idle >= s.hangAfter && time.Since(s.diagnosed) >= s.hangAfter:
			snap, err := s.examine(ctx)
			if snap != nil || err != nil {
				return deadlocked, snap, err
			}
		}
	}
}

// examine diagnoses jobs in which some rank is idle. It returns a snapshot only
// for a deadlock that was proven twice; a new stall it reports itself.
func (s *supervisor) examine(ctx context.Context) (*snapshot.Snapshot, error) {
	defer func() { s.diagnosed = time.Now() }()
	snap, err := s.session.Diagnose(ctx, false)
	if err != nil {
		return nil, err
	}
	if snap.Verdict == snapshot.Deadlock {
		for until := time.Now().Add(confirmAfter); time.Now().Before(until); {
			if pulse, err := s.session.Pulse(ctx); err != nil || pulse.Failed || len(s.signals) > 0 || s.over(pulse) {
				return nil, err
			}
		}
		again, err := s.session.Diagnose(ctx, false)
		if err != nil || !diagnose.SameProof(snap, again) {
			return nil, err
		}
		return again, nil
	}
	if snap.Verdict != snapshot.Stalled {
		s.reported = ""
	} else if key := outline.Of(snap); key != s.reported {
		s.reported = key
		s.announce(snap)
		say("there is no proof of a deadlock, so the job goes on")
	}
	return nil, nil
}

// announce saves a diagnosis and reports it on standard error. Neither may
// fail the job, so an error is only mentioned.
func (s *supervisor) announce(snap *snapshot.Snapshot) {
	text := output{verbose: s.verbose}
	if err := errors.Join(s.save(snap), text.print(os.Stderr, snap)); err != nil {
		say("%v", err)
	}
}

// conclude hands over the last diagnosis, and returns code.
func (s *supervisor) conclude(snap *snapshot.Snapshot, code int) error {
	err := s.save(snap)
	if s.json {
		err = errors.Join(err, s.print(os.Stdout, snap))
	}
	if err != nil && code == 0 {
		code = exitFailed
	}
	return exitError{code, err}
}

// noteworthy reports whether the report of a job's end has anything to say.
func noteworthy(snap *snapshot.Snapshot) bool {
	return snap.Verdict != snapshot.Finished || len(snap.Findings)+len(snap.Warnings) > 0
}
