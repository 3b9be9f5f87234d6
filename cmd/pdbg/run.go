package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/snapshot"
)

func init() { commands = append(commands, runCommand) }

// runFlags are the flags of run.
type runFlags struct {
	supervision
	target      targeting
	trace       tracing
	keep        bool
	tui         bool
	screens     screenFlags
	stopAtStart bool
}

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- mpirun …",
		Short: "Run a job, and explain it if it hangs or crashes",
		Long: `Run starts a job with its input, output, signals and exit status passed through.
A proven deadlock is reported on standard error and the job is ended. A stall is
reported and the job goes on, until --timeout. A crash is caught before the
launcher ends the other ranks. SIGTERM and SIGUSR1 take a snapshot first.

With --json the job's output goes to standard error.`,
		Example: "  pdbg run --hang-after 30s --timeout 20m -o pdbg.json -- mpirun -n 8 ./solver",
		RunE: func(cmd *cobra.Command, argv []string) error {
			if len(argv) == 0 {
				return usagef("give the command that starts the job, as in: pdbg run -- mpirun -n 4 ./program")
			}
			if err := errors.Join(flags.check(), flags.target.resolve()); err != nil {
				return usage(err)
			}
			if flags.tui {
				return runWithScreens(cmd.Context(), flags, argv)
			}
			if flags.stopAtStart {
				return usagef("--stop-at-start needs --tui, in which to let the ranks go on")
			}
			flags.trace.Watched = true
			argv, env, err := flags.trace.command(cmd.Context(), argv)
			if err != nil {
				return usage(err)
			}
			return runJob(cmd.Context(), flags, argv, env)
		},
	}
	cmd.Flags().SetInterspersed(false)
	flags.addFlags(cmd)
	flags.trace.addFlags(cmd)
	flags.target.addNodeFlags(cmd)
	flags.screens.addFlags(cmd)
	cmd.Flags().BoolVar(&flags.tui, "tui", false, "browse the job in the terminal; its output is held back until you quit")
	cmd.Flags().BoolVar(&flags.stopAtStart, "stop-at-start", false, "with --tui, stop the ranks as MPI_Init returns, to set breakpoints first; implies --trace")
	cmd.Flags().BoolVar(&flags.keep, "keep", false, "leave a deadlocked or timed-out job running")
	return cmd
}

func runJob(ctx context.Context, flags runFlags, argv, env []string) error {
	stdout := os.Stdout
	if flags.json {
		stdout = os.Stderr
	}
	signals := catchSignals()
	job, err := startLaunch(argv, env, stdout)
	if err != nil {
		return err
	}
	return superviseLaunch(ctx, flags, job, signals)
}

func superviseLaunch(ctx context.Context, flags runFlags, job *launch, signals chan os.Signal) error {
	session := agent.Follow(job.cmd.Process.Pid, flags.target.options)
	defer session.Close()
	suspendSafely(session)
	go func() {
		<-job.done
		session.Wake()
	}()
	r := &runner{newSupervisor(flags.supervision, session, signals, func(agent.Pulse) bool { return job.ended() }), job, flags.keep}
	return r.run(ctx)
}

// runner decides what to do about the job that run started.
type runner struct {
	*supervisor
	job  *launch
	keep bool
}

func (r *runner) run(ctx context.Context) error {
	// beforeSignal is the job as it was when a signal was passed on.
	var beforeSignal *snapshot.Snapshot
	for {
		why, snap, err := r.next(ctx)
		if err != nil {
			say("%v\nthe job goes on unwatched", err)
			if why == signalled {
				r.job.forward(r.received)
			}
			return r.finish(&snapshot.Snapshot{SchemaVersion: snapshot.SchemaVersion, Verdict: snapshot.Finished,
				Findings: []snapshot.Finding{}, Jobs: []snapshot.Job{}, Doubts: []string{"The job was not watched: " + err.Error()}})
		}
		switch why {
		case signalled:
			r.announce(snap)
			beforeSignal = snap
			if r.received != unix.SIGUSR1 && r.received != unix.SIGUSR2 {
				r.session.Close() // the ranks' deaths from here on are no failures
				r.job.forward(r.received)
				return r.finish(snap)
			}
			r.job.forward(r.received)
		case deadlocked, timedOut:
			return r.giveUp(snap, why)
		case jobFailed, jobOver:
			if beforeSignal != nil && diedOf(snap, r.received) {
				return r.finish(beforeSignal)
			}
			r.blameLauncher(snap)
			r.completeAbort(snap)
			if noteworthy(snap) {
				r.announce(snap)
			} else {
				sayNotes(snap)
			}
			return r.finish(snap)
		}
	}
}

func sayNotes(snap *snapshot.Snapshot) {
	for _, job := range snap.Jobs {
		for _, note := range job.Notes {
			say("%s", note)
		}
	}
}

// diedOf reports whether a signal is what ended the job.
func diedOf(snap *snapshot.Snapshot, sig os.Signal) bool {
	for _, job := range snap.Jobs {
		if f := job.Failure; f != nil && f.Signal == unix.SignalName(sig.(syscall.Signal)) {
			return true
		}
	}
	return false
}

// blameLauncher records the death of a launcher that no rank was seen to outlive.
func (r *runner) blameLauncher(snap *snapshot.Snapshot) {
	if !r.job.ended() || snap.Verdict == snapshot.Crashed {
		return
	}
	if _, sig := r.job.status(); sig != 0 {
		if len(snap.Jobs) == 0 {
			snap.Jobs = []snapshot.Job{{ID: fmt.Sprint("pid-", r.job.cmd.Process.Pid), Source: snapshot.SourceProc, Ranks: []snapshot.Rank{}}}
		}
		snap.Jobs[0].Failure = &snapshot.Failure{Kind: snapshot.LauncherLost, Rank: -1, Signal: unix.SignalName(sig),
			Process: fmt.Sprintf("%s (pid %d)", r.job.cmd.Args[0], r.job.cmd.Process.Pid), Time: time.Now().UTC()}
		diagnose.Apply(nil, snap)
	}
}

// completeAbort takes an abort's code from the launcher's status, if the
// launcher killed the rank before that could exit with it.
func (r *runner) completeAbort(snap *snapshot.Snapshot) {
	for _, job := range snap.Jobs {
		if f := job.Failure; f != nil && f.Kind == snapshot.Abort && f.Code == nil && r.job.endsWithin(endTimeout) {
			if status, sig := r.job.status(); sig == 0 {
				f.Code = &status
				diagnose.Apply(nil, snap)
			}
		}
	}
}

// giveUp reports a deadlock or a time-out, and ends the job unless it is kept.
func (r *runner) giveUp(snap *snapshot.Snapshot, why cause) error {
	r.announce(snap)
	reason, code := "the deadlock is proven", verdictCode(snap.Verdict)
	if why == timedOut {
		reason = fmt.Sprintf("the time-out of %v has passed", r.timeout)
	}
	r.session.Close()
	if r.keep {
		say("%s; the job is left running as pid %d", reason, r.job.cmd.Process.Pid)
		return r.conclude(snap, code)
	}
	say("%s; ending the job", reason)
	r.end()
	status, _ := r.job.status()
	snap.ExitStatus = &status
	if code == 0 {
		// It was running, but did not finish: that is never a success.
		code = max(status, 128+int(unix.SIGTERM))
	}
	return r.conclude(snap, code)
}

func (r *runner) end() {
	r.session.End(r.job.cmd.Process.Pid, endTimeout)
	<-r.job.done
}

// outlast passes signals on until the job has ended, or --timeout ends it.
func (r *runner) outlast() {
	r.session.Close()
	var timeout <-chan time.Time
	if !r.deadline.IsZero() {
		timeout = time.After(time.Until(r.deadline))
	}
	for {
		select {
		case <-r.job.done:
			return
		case sig := <-r.signals:
			r.job.forward(sig)
		case <-timeout:
			r.end()
		}
	}
}

// finish waits for the job's end and concludes with its status, unless the
// verdict has a code of its own.
func (r *runner) finish(snap *snapshot.Snapshot) error {
	r.outlast()
	status, _ := r.job.status()
	snap.ExitStatus = &status
	if len(snap.Jobs) == 1 {
		snap.Jobs[0].ExitStatus = &status
	}
	if snap.Verdict == snapshot.Deadlock || snap.Verdict == snapshot.Crashed {
		return r.conclude(snap, verdictCode(snap.Verdict))
	}
	return r.conclude(snap, status)
}
