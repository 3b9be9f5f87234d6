package trace

import (
	"context"
	"crypto/sha256"
	"debug/elf"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/pdbg/pdbg/internal/base/usercache"
)

//go:embed c
var sources embed.FS

// hotFiles are the sources that messages pass through. To optimize the others,
// with their hundreds of wrappers, would double the time of a build.
var hotFiles = []string{"sends.c", "messages.c", "requests.c", "ledger.c"}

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
	name, err := cacheName(mpicc)
	if err != nil {
		return Library{}, err
	}
	if dir, found := usercache.Find(name); found {
		if lib, ok := cached(dir); ok {
			return lib, nil
		}
	}
	dir, err := usercache.Place(name)
	if err != nil {
		return Library{}, err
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

// cacheName returns the name of a folder, which changes with the source and with mpicc.
func cacheName(mpicc string) (string, error) {
	path, err := exec.LookPath(mpicc)
	if err != nil {
		return "", fmt.Errorf("%w; name your MPI's C compiler with --mpicc", err)
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	resolved, _ := filepath.EvalSymlinks(path) // the name alone will do
	sum := sha256.New()
	fmt.Fprint(sum, path, resolved, info.Size(), info.ModTime().UnixNano())
	names, _ := fs.Glob(sources, "c/*") // what is embedded can be read
	for _, name := range names {
		text, _ := sources.ReadFile(name)
		sum.Write(text)
	}
	return filepath.Join("trace", fmt.Sprintf("%.8x", sum.Sum(nil))), nil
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
		out, err := exec.CommandContext(ctx, mpicc, append([]string{"-fPIC"}, args...)...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s could not build the tracing library (%w); name a working one with --mpicc\n%s", mpicc, err, out)
		}
		return nil
	}
	if err := errors.Join(os.CopyFS(dir, sources), os.WriteFile(file("probe.c"), []byte("int probe;\n"), 0o600)); err != nil {
		return err
	}
	if err := run("-shared", "-Wl,--no-as-needed", file("probe.c"), "-o", file(probeName)); err != nil {
		return err
	}
	mpi := NeededMPI(file(probeName))
	if mpi == "" {
		return fmt.Errorf("%s links no shared MPI library, and --trace needs one; name another with --mpicc", mpicc)
	}
	link := []string{"-shared", "-pthread", "-Wl,--as-needed", "-o", file(libraryName + ".so")}
	var compilers errgroup.Group
	compilers.SetLimit(runtime.NumCPU())
	names, _ := fs.Glob(sources, "c/*.c") // the pattern is sound
	for _, name := range names {
		level := "-O0"
		if slices.Contains(hotFiles, filepath.Base(name)) {
			level = "-O2"
		}
		link = append(link, file(name+".o"))
		compilers.Go(func() error {
			return run("-c", level, "-std=gnu11", "-fno-plt", "-fno-stack-protector", fmt.Sprintf("-DLIBMPI=%q", mpi), file(name), "-o", file(name+".o"))
		})
	}
	if err := compilers.Wait(); err != nil {
		return err
	}
	return errors.Join(run(append(link, "-ldl")...), os.RemoveAll(file("c")))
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
