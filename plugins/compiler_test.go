package plugins_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/plugins"
)

func TestTraceFindsTheCompilerFromTheProgram(t *testing.T) {
	useCompilers(t)
	mpitest.EachOf(t, 2, oneOfEach(t), func(t *testing.T, c mpitest.Config) {
		want, err := plugins.Tracing{MPICC: c.Tool("mpicc")}.Library(t.Context(), nil)
		mpitest.Must(t, err)
		program := c.Compile(t, "queues/buffered.c")
		for _, argv := range [][]string{{"srun", "-n", "2", program}, slices.Concat([]string{"env", "A=1", "nice"}, c.Command(2, "script"))} {
			got, err := plugins.Tracing{}.Library(t.Context(), argv)
			if got != want {
				t.Errorf("for %q the library is %q, want %q: %v", argv, got, want, err)
			}
		}
	})
}

func TestTraceReachesOtherNodesBehindNice(t *testing.T) {
	useCompilers(t)
	c := mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0]
	argv, _, err := plugins.Tracing{}.Command(t.Context(), append([]string{"nice"}, c.Command(2, "script")...), nil)
	mpitest.Must(t, err)
	if want := []string{"nice", c.Tool("mpirun"), "-x", "LD_PRELOAD"}; !slices.Equal(argv[:len(want)], want) {
		t.Errorf("the command is %q", argv)
	}
}

// A script stands in for Cray's cc: it links only the libraries that are used, and
// its MPI has no mpicc beside it.
func TestTraceAcceptsCraysCompiler(t *testing.T) {
	mpitest.OnlyInFull(t)
	b, dir := mpitest.NewBuild("mpich-3.4"), t.TempDir()
	b.Need(t)
	libraries, cc, program := filepath.Join(dir, "lib"), filepath.Join(dir, "cc"), filepath.Join(dir, "solver")
	mpitest.Must(t, os.Mkdir(libraries, 0o755))
	for _, name := range []string{"libmpi.so", "libmpi.so.12"} {
		mpitest.Must(t, os.Symlink(filepath.Join(b.Prefix, "lib", name), filepath.Join(libraries, name)))
	}
	script := fmt.Sprintf("#!/bin/sh\nexec gcc -I%[1]s/include \"$@\" -L%[2]s -Wl,-rpath,%[2]s,-rpath-link,%[1]s/lib,--as-needed -lmpi\n", b.Prefix, libraries)
	mpitest.Must(t, os.WriteFile(cc, []byte(script), 0o755))
	mpitest.Must(t, exec.Command(cc, mpitest.Source("queues/buffered.c"), "-o", program).Run())
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("CRAYPE_VERSION", "2.7")
	got, err := plugins.Tracing{}.Library(t.Context(), []string{"srun", program})
	mpitest.Must(t, err)
	want, err := plugins.Tracing{MPICC: cc}.Library(t.Context(), nil)
	if got != want {
		t.Errorf("the library is %q, want %q: %v", got, want, err)
	}
}
