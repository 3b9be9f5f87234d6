package plugins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/trace"
)

// Tracing says how to trace a job.
type Tracing struct {
	// MPICC is the C compiler of the program's MPI. If empty it is the one beside
	// the program's MPI library, or else beside the launcher, or else on PATH.
	MPICC string
	// StrictSends makes standard sends synchronous.
	StrictSends bool
	// Check also makes collectives synchronise, and looks for errors that do not hang.
	Check bool
	// RollFolder is an empty folder that all nodes can write to. With it, the ranks of a job
	// run the checks only if all of them can. Without it, a rank that lacks the library hangs the others.
	RollFolder string
	// Hold names a file that all nodes see. Each rank waits at the end of
	// MPI_Init for as long as that is there and its first 8 bytes keep changing.
	Hold string
	// Watched says that the ranks will be traced for their whole lives. Those of
	// a job that ends within its first seconds wait in MPI_Finalize until they are.
	Watched bool
}

// Library returns the path of the tracing library for the MPI of a command
// that starts a job, and builds it if need be. It refuses a compiler that
// belongs to another MPI than a program in the command.
func (t Tracing) Library(ctx context.Context, argv []string) (string, error) {
	return t.libraryFor(ctx, programsOf(ctx, argv), argv)
}

func (t Tracing) libraryFor(ctx context.Context, programs []program, argv []string) (string, error) {
	var first program
	if len(programs) > 0 {
		first = programs[0]
	}
	compilers := []string{t.MPICC}
	if t.MPICC == "" {
		compilers = compilersFor(first, argv)
	}
	for _, p := range programs {
		if p.soname != first.soname {
			return "", fmt.Errorf("%s uses %s and %s uses %s, but a job can be traced with only one MPI", first.arg, first.soname, p.arg, p.soname)
		}
	}
	if first.soname == "" {
		compilers = compilers[:1] // nothing would show that another is the right one
	}
	var failures []error
	for _, mpicc := range compilers {
		lib, err := trace.Build(ctx, mpicc, first.soname)
		if err == nil {
			return lib.Path, nil
		}
		if errors.Is(err, trace.ErrOtherMPI) {
			err = fmt.Errorf("%s uses %s, but %w; name the compiler that built the program with --mpicc", first.arg, first.soname, err)
		}
		failures = append(failures, err)
	}
	return "", errors.Join(failures...)
}

// Command returns the command and the environment that start a job with the
// tracing library preloaded into every rank.
func (t Tracing) Command(ctx context.Context, argv, env []string) (tracedArgv, tracedEnv []string, err error) {
	programs := programsOf(ctx, argv)
	library, err := t.libraryFor(ctx, programs, argv)
	if err != nil {
		return nil, nil, err
	}
	if t.Check {
		library = addPreload(trace.HeapLibrary(library), library)
	}
	settings := []string{preloadSetting + library}
	for _, entry := range env {
		if strings.HasPrefix(entry, preloadSetting) {
			settings[0] = addToSetting(entry, library)
		}
	}
	if t.StrictSends {
		settings = append(settings, "PDBG_STRICT_SENDS=1")
	}
	if t.Check {
		settings = append(settings, "PDBG_CHECK="+cmp.Or(t.RollFolder, "1"))
	}
	if t.Hold != "" {
		settings = append(settings, "PDBG_HOLD="+t.Hold)
	}
	if t.Watched {
		settings = append(settings, "PDBG_WATCHED=1")
	}
	var names []string
	for _, setting := range settings {
		name, _, _ := strings.Cut(setting, "=")
		names = append(names, name)
	}
	argv, launcherSettings := forward(ctx, keepPreloaded(argv, programs, library), env, names, library)
	return argv, slices.Concat(env, settings, launcherSettings), nil
}

// Roll says which ranks of a job were there to run the checks.
type Roll = trace.Roll

// Rolls returns a Roll for each job of which some rank has used RollFolder. If a library on
// the profiling interface kept a rank from running the checks, layer is its path.
func (t Tracing) Rolls() (rolls []Roll, layer string) { return trace.ReadRolls(t.RollFolder) }

// Noticing returns a function that tells, without stopping a process, whether its tracing
// library has noticed something that the user should hear of at once.
func Noticing(p *msgq.Process) func(mem io.ReaderAt) bool { return trace.Find(p).Noticed }
