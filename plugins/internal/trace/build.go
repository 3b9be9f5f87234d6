package trace

import (
	"context"
	"crypto/sha256"
	"debug/elf"
	_ "embed" // for the library's source
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed c/trace.c
var source []byte

const libraryName = "libpdbg_trace"

// Library is the tracing library, built for one MPI.
type Library struct {
	Path string
	// MPI is the name by which programs ask for that MPI's library.
	MPI string
}

// Build returns the library for the MPI that mpicc belongs to. It is compiled
// on first use, and kept in the user's cache.
func Build(ctx context.Context, mpicc string) (Library, error) {
	dir, err := cacheFolder(mpicc)
	if err != nil {
		return Library{}, err
	}
	if lib, ok := cached(dir); ok {
		return lib, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return Library{}, fmt.Errorf("%w; set XDG_CACHE_HOME to a writable folder that all nodes share", err)
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), "build")
	if err != nil {
		return Library{}, err
	}
	defer os.RemoveAll(work)
	if err := compile(ctx, mpicc, work); err != nil {
		return Library{}, err
	}
	// Another pdbg may have got there first, with the same result.
	err = os.Rename(work, dir)
	if lib, ok := cached(dir); ok {
		return lib, nil
	}
	return Library{}, fmt.Errorf("keeping the tracing library in %s: %w", dir, err)
}

// cacheFolder returns a folder whose name changes with the source and with mpicc.
func cacheFolder(mpicc string) (string, error) {
	path, err := exec.LookPath(mpicc)
	if err != nil {
		return "", fmt.Errorf("%w; name your MPI's C compiler with --mpicc", err)
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	resolved, _ := filepath.EvalSymlinks(path) // the name alone will do
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; set XDG_CACHE_HOME to a folder that all nodes share", err)
	}
	sum := sha256.Sum256(fmt.Append(slices.Clone(source), path, resolved, info.Size(), info.ModTime().UnixNano()))
	return filepath.Join(cache, "pdbg", "trace", fmt.Sprintf("%.8x", sum)), nil
}

// probeName is an empty library that is linked to MPI, and so names it.
const probeName = "probe.so"

func cached(dir string) (Library, bool) {
	lib := Library{Path: filepath.Join(dir, libraryName+".so"), MPI: NeededMPI(filepath.Join(dir, probeName))}
	_, err := os.Stat(lib.Path)
	return lib, err == nil && lib.MPI != ""
}

func compile(ctx context.Context, mpicc, dir string) error {
	file := func(name string) string { return filepath.Join(dir, name) }
	run := func(args ...string) error {
		out, err := exec.CommandContext(ctx, mpicc, append([]string{"-shared", "-fPIC"}, args...)...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s could not build the tracing library (%w); name a working one with --mpicc\n%s", mpicc, err, out)
		}
		return nil
	}
	if err := errors.Join(os.WriteFile(file("trace.c"), source, 0o600), os.WriteFile(file("probe.c"), []byte("int probe;\n"), 0o600)); err != nil {
		return err
	}
	if err := run("-Wl,--no-as-needed", file("probe.c"), "-o", file(probeName)); err != nil {
		return err
	}
	mpi := NeededMPI(file(probeName))
	if mpi == "" {
		return fmt.Errorf("%s links no shared MPI library, and --trace needs one; name another with --mpicc", mpicc)
	}
	return run("-O2", "-std=gnu11", "-Wl,--as-needed", fmt.Sprintf("-DLIBMPI=%q", mpi), file("trace.c"), "-o", file(libraryName+".so"), "-ldl")
}

// NeededMPI returns the name by which an executable or a library asks for
// MPI's C library, or "" if it does not.
func NeededMPI(path string) string {
	f, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	needed, _ := f.ImportedLibraries() // none if they cannot be read
	for _, name := range needed {
		stem, _, _ := strings.Cut(name, ".so")
		isBinding := slices.ContainsFunc([]string{"fort", "f90", "cxx", "_mpifh", "_usempi", "_gtl"}, func(part string) bool { return strings.Contains(stem, part) })
		if strings.HasPrefix(stem, "libmpi") && !isBinding {
			return name
		}
	}
	return ""
}
