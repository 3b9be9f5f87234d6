package main

import (
	"os"
	"runtime"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/pdbg/pdbg/cmd/pdbg/internal/shim"
	"github.com/pdbg/pdbg/mpir"
)

func init() {
	if slices.Contains(os.Args[1:min(len(os.Args), 4)], "mpir") {
		runtime.LockOSThread() // debuggers lose track of an exec from another thread
	}
}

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
				return usage(shim.ForRunning(cmd.Context(), pid, say))
			case backend:
				status, err := shim.ForLaunch(cmd.Context(), argv, say)
				if err != nil {
					return usage(err)
				}
				return exitError{code: status}
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			words := []string{self, "mpir", "--backend", "--pid=" + strconv.Itoa(pid), "--log=" + cmd.Flag(logFlag).Value.String(), "--"}
			return mpir.ExecShim(append(words, argv...))
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().IntVar(&pid, "pid", 0, "the `PID` of a running mpirun")
	cmd.Flags().BoolVar(&backend, "backend", false, "run as the shim's child")
	_ = cmd.Flags().MarkHidden("backend") // the flag exists
	return cmd
}
