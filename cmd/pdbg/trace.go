package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pdbg/pdbg/internal/base/usercache"
	"github.com/pdbg/pdbg/plugins"
)

// tracing is the flags of run that preload the tracing library.
type tracing struct {
	plugins.Tracing
	on bool
}

func (t *tracing) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&t.on, "trace", false, "record each send, receive and collective with its line, and list messages that are never received")
	cmd.Flags().BoolVar(&t.StrictSends, "strict-sends", false, "make standard sends synchronous, to find deadlocks that buffering hides; implies --trace")
	cmd.Flags().BoolVar(&t.Check, "check", false, "also report errors that do not hang, and make collectives synchronise; implies --strict-sends")
	addCompilerFlag(cmd, &t.MPICC)
}

func addCompilerFlag(cmd *cobra.Command, mpicc *string) {
	cmd.Flags().StringVar(mpicc, "mpicc", "", "the C compiler of the program's MPI (default: the one beside its library, or the launcher)")
}

// command returns the command and the environment with which to start a job.
func (t *tracing) command(ctx context.Context, argv []string) (traced, env []string, err error) {
	if !t.on && !t.StrictSends && !t.Check && t.Hold == "" {
		return argv, os.Environ(), nil
	}
	if _, err := library(ctx, t.Tracing, argv); err != nil {
		return nil, nil, err
	}
	if t.Check {
		if t.RollFolder, err = newRollFolder(); err != nil {
			return nil, nil, fmt.Errorf("--check needs a folder that the ranks can write to: %w", err)
		}
	}
	return t.Command(ctx, argv, os.Environ())
}

// newRollFolder makes it beside the tracing library, which every node has to see as well.
func newRollFolder() (string, error) {
	path, err := usercache.Place(filepath.Join("rolls", rand.Text()))
	if err != nil {
		return "", err
	}
	return path, os.Mkdir(path, 0o700)
}

// library returns the path of the tracing library, and warns if other nodes may not see it.
func library(ctx context.Context, t plugins.Tracing, argv []string) (string, error) {
	path, err := t.Library(ctx, argv)
	if usercache.Temporary(path) {
		say("the tracing library is among the temporary files, so other nodes see it only if they share TMPDIR; XDG_CACHE_HOME moves it")
		if why := usercache.Unusable(); why != nil {
			say("your cache folder is not used: %v", why)
		}
	}
	return path, err
}

func traceLibraryCommand() *cobra.Command {
	var t plugins.Tracing
	cmd := &cobra.Command{
		Use:   "trace-library [flags] [-- mpirun …]",
		Short: "Print the path of the tracing library, to preload it yourself",
		Long: `Trace-library builds the library that run --trace preloads, if need be, and prints
its path. Given the command that starts the job, it picks the compiler and checks
that it fits the program.`,
		Example: "  mpirun -x LD_PRELOAD=$(pdbg trace-library) -n 8 ./solver",
		RunE: func(cmd *cobra.Command, argv []string) error {
			path, err := library(cmd.Context(), t, argv)
			if err != nil {
				return usage(err)
			}
			_, err = fmt.Println(path)
			return err
		},
	}
	cmd.Flags().SetInterspersed(false)
	addCompilerFlag(cmd, &t.MPICC)
	return cmd
}
