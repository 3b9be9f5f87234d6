package plugins

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/trace"
	"github.com/pdbg/pdbg/snapshot"
)

// Tracing says how to trace a job.
type Tracing struct {
	// MPICC is the C compiler of the program's MPI. If empty it is the one
	// beside the launcher, or else the one on PATH.
	MPICC string
	// StrictSends makes standard sends synchronous.
	StrictSends bool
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
	mpicc := t.MPICC
	if mpicc == "" {
		mpicc = compilerFor(argv)
	}
	lib, err := trace.Build(ctx, mpicc)
	if err != nil {
		return "", err
	}
	for _, arg := range argv {
		path := arg
		if found, err := exec.LookPath(arg); err == nil {
			path = found
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if needed := trace.NeededMPI(path); needed != "" && needed != lib.MPI {
			return "", fmt.Errorf("%s uses %s, but %s belongs to %s; name the compiler that built the program with --mpicc", arg, needed, mpicc, lib.MPI)
		}
	}
	return lib.Path, nil
}

// Command returns the command and the environment that start a job with the
// tracing library preloaded into every rank.
func (t Tracing) Command(ctx context.Context, argv, env []string) (tracedArgv, tracedEnv []string, err error) {
	preload, err := t.Library(ctx, argv)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range env {
		if others, ok := strings.CutPrefix(entry, "LD_PRELOAD="); ok && others != "" {
			preload = others + ":" + preload // a sanitizer or a profiler has to come first
		}
	}
	settings := []string{"LD_PRELOAD=" + preload}
	if t.StrictSends {
		settings = append(settings, "PDBG_STRICT_SENDS=1")
	}
	if t.Hold != "" {
		settings = append(settings, "PDBG_HOLD="+t.Hold)
	}
	if t.Watched {
		settings = append(settings, "PDBG_WATCHED=1")
	}
	// Hydra and srun pass the environment on to other nodes; Open MPI has to be asked.
	var forward []string
	if isOpenMPILauncher(argv[0]) {
		for _, setting := range settings {
			name, _, _ := strings.Cut(setting, "=")
			forward = append(forward, "-x", name)
		}
	}
	return slices.Concat(argv[:1], forward, argv[1:]), slices.Concat(env, settings), nil
}

// compilerFor returns the mpicc beside a launcher, with the same suffix: Debian
// has mpirun.openmpi and mpicc.openmpi.
func compilerFor(argv []string) string {
	if len(argv) > 0 {
		if launcher, err := exec.LookPath(argv[0]); err == nil {
			for _, suffix := range []string{filepath.Ext(launcher), ""} {
				if mpicc, err := exec.LookPath(filepath.Join(filepath.Dir(launcher), "mpicc"+suffix)); err == nil {
					return mpicc
				}
			}
		}
	}
	return "mpicc"
}

func isOpenMPILauncher(command string) bool {
	path, err := exec.LookPath(command)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return false
	}
	if name := filepath.Base(path); name != "mpirun" {
		return name == "orterun" || name == "prterun" || name == "prte"
	}
	_, err = os.Stat(filepath.Join(filepath.Dir(path), "ompi_info"))
	return err == nil
}

// withTrace adds to a reader what the tracing library knows alone.
func withTrace(p *msgq.Process, reader msgq.Reader) msgq.Reader { return trace.Beside(p, reader) }

// joinTrace completes what the tracing library says of a job.
func joinTrace(job *snapshot.Job) { trace.Join(job) }
