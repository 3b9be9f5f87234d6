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

// ErrOtherMPI is in the error of a compiler that does not link the MPI that was asked for.
var ErrOtherMPI = errors.New("belongs to")

func checkMPI(mpicc, linked, wanted string) error {
	if wanted != "" && linked != wanted {
		return fmt.Errorf("%s %w %s", mpicc, ErrOtherMPI, linked)
	}
	return nil
}

// Build returns the library for the MPI that mpicc belongs to, which must be the
// one called wanted unless that is empty. It is compiled on first use, and kept
// in the user's cache.
func Build(ctx context.Context, mpicc, wanted string) (Library, error) {
	name, err := cacheName(mpicc)
	if err != nil {
		return Library{}, err
	}
	if dir, found := usercache.Find(name); found {
		if lib, ok := cached(dir); ok {
			return lib, checkMPI(mpicc, lib.MPI, wanted)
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
	if err := compile(ctx, mpicc, wanted, work); err != nil {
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
	// Cray's cc is one file for every compiler and MPI that a module can select.
	fmt.Fprint(sum, os.Getenv("PE_ENV"), os.Getenv("CRAY_MPICH_DIR"))
	names, _ := fs.Glob(sources, "c/*") // what is embedded can be read
	for _, name := range names {
		text, _ := sources.ReadFile(name)
		sum.Write(text)
	}
	return filepath.Join("trace", fmt.Sprintf("%.8x", sum.Sum(nil))), nil
}

// probeName is a library that is linked to MPI, and so names it. It has to call
// MPI, since some compilers link only the libraries that are used.
const (
	probeName   = "probe.so"
	probeSource = "#include <mpi.h>\nint probe(void) { return MPI_Finalize(); }\n"
)

func cached(dir string) (Library, bool) {
	lib := Library{Path: filepath.Join(dir, libraryName+".so"), MPI: NeededMPI(filepath.Join(dir, probeName))}
	_, err := os.Stat(lib.Path)
	return lib, err == nil && lib.MPI != ""
}

func compile(ctx context.Context, mpicc, wanted, dir string) error {
	file := func(name string) string { return filepath.Join(dir, name) }
	run := func(args ...string) error {
		out, err := exec.CommandContext(ctx, mpicc, append([]string{"-fPIC"}, args...)...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s could not build the tracing library (%w); name a working one with --mpicc\n%s", mpicc, err, out)
		}
		return nil
	}
	if err := errors.Join(os.CopyFS(dir, sources), os.WriteFile(file("probe.c"), []byte(probeSource), 0o600)); err != nil {
		return err
	}
	if err := run("-shared", "-Wl,--no-as-needed", file("probe.c"), "-o", file(probeName)); err != nil {
		return err
	}
	mpi := NeededMPI(file(probeName))
	if mpi == "" {
		return fmt.Errorf("%s links no shared MPI library, and --trace needs one; name another with --mpicc", mpicc)
	}
	err := checkMPI(mpicc, mpi, wanted)
	if err != nil {
		return err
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
	i := slices.IndexFunc(needed, IsMPI)
	if i < 0 {
		return ""
	}
	return needed[i]
}

// IsMPI reports whether a name is that of MPI's C library.
func IsMPI(soname string) bool {
	stem, _, _ := strings.Cut(soname, ".so")
	isBinding := slices.ContainsFunc([]string{"fort", "f90", "cxx", "_mpifh", "_usempi", "_gtl"}, func(part string) bool { return strings.Contains(stem, part) })
	return strings.HasPrefix(stem, "libmpi") && !isBinding
}
