package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/pdbg/pdbg/mpir"
	"github.com/pdbg/pdbg/pmixtool"
)

func init() {
	commands = append(commands, mpirCommand)
	if slices.Contains(os.Args[1:min(len(os.Args), 2)], "mpir") {
		runtime.LockOSThread() // debuggers lose track of an exec from another thread
	}
}

const (
	// tableTimeout bounds one question to the launcher.
	tableTimeout = 5 * time.Second
	// tableTick is the pause between questions while a job starts.
	tableTick = 100 * time.Millisecond
)

func mpirCommand() *cobra.Command {
	var pid int
	var backend bool
	cmd := &cobra.Command{
		Use:   "mpir (--pid PID | -- mpirun …)",
		Short: "Offer MPIR for Open MPI 5, to debuggers that know nothing else",
		Long: `Mpir becomes a process with the MPIR symbols, filled in through PMIx. Give it to
a debugger as the job's starter. When it launches the job, the ranks are held
until the debugger goes on from MPIR_Breakpoint.`,
		Example: "  gdb --args pdbg mpir -- mpirun -n 4 ./solver\n  pdbg mpir --pid 5666",
		RunE: func(cmd *cobra.Command, argv []string) error {
			switch {
			case (pid == 0) == (len(argv) == 0):
				return usagef("give either --pid with the pid of mpirun, or a command, as in: pdbg mpir -- mpirun -n 4 ./program")
			case backend && pid != 0:
				return shimForRunning(cmd.Context(), pid)
			case backend:
				return shimForLaunch(cmd.Context(), argv)
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			return mpir.ExecShim(append([]string{self, "mpir", "--backend"}, os.Args[2:]...))
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().IntVar(&pid, "pid", 0, "the `PID` of a running mpirun")
	cmd.Flags().BoolVar(&backend, "backend", false, "run as the shim's child")
	_ = cmd.Flags().MarkHidden("backend") // the flag exists
	return cmd
}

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

func shimForRunning(ctx context.Context, pid int) error {
	_, procs, err := launcherTable(ctx, pid)
	if err != nil {
		return usagef("cannot get a process table from process %d through PMIx: %w\nGive the pid of an Open MPI 5 mpirun; older ones offer MPIR themselves", pid, err)
	}
	shim := mpir.ParentShim()
	shim.Spawned(procs)
	say("process %d offers MPIR for %d ranks until the job ends", os.Getppid(), len(procs))
	go func() {
		shim.Wait()
		os.Exit(0)
	}()
	awaitExit(pid)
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

func shimForLaunch(ctx context.Context, argv []string) error {
	shim, signals := mpir.ParentShim(), catchSignals()
	job, err := startLaunch(stoppingInInit(argv), os.Environ(), os.Stdout)
	if err != nil {
		return err
	}
	go func() {
		for sig := range signals {
			job.forward(sig)
		}
	}()
	server := pmixtool.Server{PID: job.cmd.Process.Pid}
	for held := true; held && !job.endsWithin(tableTick); {
		namespace, procs, err := launcherTable(ctx, server.PID)
		held = err != nil
		if !held {
			shim.Spawned(procs)
			release(ctx, job, server, namespace) // even if the debugger has gone
		}
	}
	<-job.done
	status, _ := job.status()
	if status != 0 {
		shim.Aborting(fmt.Sprintf("%s ended with status %d", argv[0], status))
	}
	return exitError{code: status}
}

// release lets the ranks go on, again and again at growing intervals, for those
// that are slow to reach the place where they are held.
func release(ctx context.Context, job *launch, server pmixtool.Server, namespace string) {
	for pause, told := tableTick, false; !job.ended(); pause += pause / 2 {
		err := server.Release(ctx, namespace)
		if !job.endsWithin(pause) && err != nil && !told {
			say("cannot release the ranks: %v", err)
			told = true
		}
	}
}
