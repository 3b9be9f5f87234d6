// Package shim is the back end of `pdbg mpir`. It asks a launcher for its ranks
// through PMIx, and hands them to the parent process, which holds the MPIR symbols.
package shim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/pdbg/pdbg/cmd/pdbg/internal/launch"
	"github.com/pdbg/pdbg/mpir"
	"github.com/pdbg/pdbg/pmixtool"
)

const (
	// tableTimeout bounds one question to the launcher.
	tableTimeout = 5 * time.Second
	// tableTick is the pause between questions while a job starts.
	tableTick = 100 * time.Millisecond
)

// Say tells the user something.
type Say func(format string, args ...any)

// launcherTable returns the first job of a launcher, once all its ranks run.
func launcherTable(ctx context.Context, pid int) (namespace string, procs []mpir.Proc, err error) {
	ctx, cancel := context.WithTimeout(ctx, tableTimeout)
	defer cancel()
	jobs, err := pmixtool.Server{PID: pid}.Tables(ctx)
	for _, job := range jobs {
		procs = make([]mpir.Proc, len(job.Procs))
		for _, p := range job.Procs {
			if p.Rank < len(procs) {
				procs[p.Rank] = mpir.Proc{Host: p.Host, Exe: p.Exe, PID: p.PID}
			}
		}
		if !slices.ContainsFunc(procs, func(p mpir.Proc) bool { return p.PID <= 0 }) {
			return job.Namespace, procs, nil
		}
	}
	return "", nil, errors.Join(err, errors.New("it lists no started job"))
}

// ForRunning offers the table of a running launcher, until it or the shim is gone.
func ForRunning(ctx context.Context, pid int, say Say) error {
	_, procs, err := launcherTable(ctx, pid)
	if err != nil {
		return fmt.Errorf("cannot get a process table from process %d through PMIx: %w\nGive the pid of an Open MPI 5 mpirun; older ones offer MPIR themselves", pid, err)
	}
	shim := mpir.ParentShim()
	shim.Spawned(procs)
	say("process %d offers MPIR for %d ranks until the job ends", os.Getppid(), len(procs))
	gone := make(chan struct{}, 2)
	go func() {
		shim.Wait()
		gone <- struct{}{}
	}()
	go func() {
		launch.AwaitExit(pid)
		gone <- struct{}{}
	}()
	<-gone
	return nil
}

// stoppingInInit has an mpirun command hold its ranks. Open MPI 5.0.8 and earlier
// ignore --stop-in-init, and no version takes two lists of run-time options.
func stoppingInInit(argv []string) []string {
	const flag, option = "--runtime-options", "stop-in-init"
	argv = slices.Clone(argv)
	for i := 1; i+1 < len(argv); i++ {
		if argv[i] == flag || argv[i] == "--rtos" {
			argv[i+1] += "," + option
			return argv
		}
	}
	return slices.Insert(argv, 1, flag, option)
}

// ForLaunch starts a job with its ranks held, offers their table, lets them go
// when the debugger does, and returns the job's exit status.
func ForLaunch(ctx context.Context, argv []string, say Say) (int, error) {
	shim, signals := mpir.ParentShim(), launch.CatchSignals()
	job, err := launch.Command{Argv: stoppingInInit(argv), Env: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}.Start()
	if err != nil {
		return 0, err
	}
	go job.ForwardAll(signals)
	for !job.EndsWithin(tableTick) {
		namespace, procs, err := launcherTable(ctx, job.PID())
		if err == nil {
			shim.Spawned(procs)
			release(ctx, job, namespace, say) // even if the debugger has gone
		}
	}
	status, _ := job.Status()
	if status != 0 {
		shim.Aborting(fmt.Sprintf("%s ended with status %d", argv[0], status))
	}
	return status, nil
}

// release lets the ranks go on, again and again at growing intervals, for those
// that are slow to reach the place where they are held.
func release(ctx context.Context, job *launch.Process, namespace string, say Say) {
	server := pmixtool.Server{PID: job.PID()}
	for pause, told := tableTick, false; !job.Ended(); pause += pause / 2 {
		err := server.Release(ctx, namespace)
		if !job.EndsWithin(pause) && err != nil && !told {
			say("cannot release the ranks: %v", err)
			told = true
		}
	}
}
