package trace

import (
	"context"
	"crypto/sha256"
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
var hotFiles = []string{"sends.c", "messages.c", "requests.c", "ledger.c", "callers.c", "buffers.c", "layouts.c", "races.c", heapFile}

const (
	libraryName = "libpdbg_trace"
	// heapFile is the one source of the library heapName.
	heapFile, heapName = "heap.c", "libpdbg_heap"
)

// Library is the tracing library, built for one MPI.
type Library struct {
	Path string
	// MPI is the name by which programs ask for that MPI's library.
	MPI string
}

// HeapLibrary returns the path of the library that follows malloc for the checks,
// given that of the tracing library.
func HeapLibrary(tracing string) string { return filepath.Join(filepath.Dir(tracing), heapName+".so") }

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

// mpiNameFile lies beside the library, and holds its Library.MPI.
const mpiNameFile = "mpi"

func cached(dir string) (Library, bool) {
	mpi, errName := os.ReadFile(filepath.Join(dir, mpiNameFile))
	lib := Library{Path: filepath.Join(dir, libraryName+".so"), MPI: string(mpi)}
	_, err := os.Stat(lib.Path)
	return lib, err == nil && errName == nil
}

// builder runs an MPI's compiler on the files in a folder.
type builder struct{ mpicc, dir string }

func (b builder) file(name string) string { return filepath.Join(b.dir, name) }

func (b builder) run(ctx context.Context, args ...string) (output string, err error) {
	out, err := exec.CommandContext(ctx, b.mpicc, append([]string{"-fPIC"}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s could not build the tracing library (%w); name a working one with --mpicc\n%s", b.mpicc, err, out)
	}
	return string(out), nil
}

func compile(ctx context.Context, mpicc, wanted, dir string) error {
	b := builder{mpicc, dir}
	if err := os.CopyFS(dir, sources); err != nil {
		return err
	}
	exported, mpi, err := b.probe(ctx)
	if err != nil {
		return err
	}
	if err := checkMPI(mpicc, mpi, wanted); err != nil {
		return err
	}
	objects, err := b.compileSources(ctx, append(exported.macros(), fmt.Sprintf("-DLIBMPI=%q", mpi)))
	if err != nil {
		return err
	}
	heap := b.file("c/" + heapFile + ".o")
	if err := b.linkLibrary(ctx, heapName, heap); err != nil {
		return err
	}
	if err := b.link(ctx, slices.DeleteFunc(objects, func(object string) bool { return object == heap }), exported); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(b.file(mpiNameFile), []byte(mpi), 0o600), os.RemoveAll(b.file("c")))
}

// probe returns the symbols and the name of the MPI library that the compiler links.
func (b builder) probe(ctx context.Context) (exported symbols, soname string, err error) {
	// It has to call MPI, since some compilers link only the libraries that are used.
	const source = "#include <mpi.h>\nint probe(void) { return MPI_Finalize(); }\n"
	if err := os.WriteFile(b.file("c/probe.c"), []byte(source), 0o600); err != nil {
		return nil, "", err
	}
	listing, err := b.run(ctx, "-shared", "-Wl,--trace", b.file("c/probe.c"), "-o", b.file("c/probe.so"))
	if err != nil {
		return nil, "", err
	}
	exported, soname = linkedMPI(listing)
	if soname == "" {
		return nil, "", fmt.Errorf("%s links no shared MPI library, and --trace needs one; name another with --mpicc", b.mpicc)
	}
	return exported, soname, nil
}

func (b builder) compileSources(ctx context.Context, macros []string) (objects []string, err error) {
	var compilers errgroup.Group
	compilers.SetLimit(runtime.NumCPU())
	names, _ := fs.Glob(sources, "c/*.c") // the pattern is sound
	for _, name := range names {
		level := "-O0"
		if slices.Contains(hotFiles, filepath.Base(name)) {
			level = "-O2"
		}
		object := b.file(name + ".o")
		objects = append(objects, object)
		compilers.Go(func() error {
			flags := []string{"-c", level, "-std=gnu11", "-fno-plt", "-fno-stack-protector", b.file(name), "-o", object}
			_, err := b.run(ctx, append(flags, macros...)...)
			return err
		})
	}
	return objects, compilers.Wait()
}

// link makes the library. It exports no function that MPI lacks, since programs such as
// mpi4py call whatever they find.
func (b builder) link(ctx context.Context, objects []string, mpi symbols) error {
	if err := b.linkLibrary(ctx, libraryName, objects...); err != nil {
		return err
	}
	wrapped, _ := readExports(b.file(libraryName + ".so"))
	extra, script := wrapped.without(mpi), b.file("c/hidden.map")
	if len(extra) == 0 {
		return nil
	}
	if err := os.WriteFile(script, fmt.Appendf(nil, "{ local: %s; };\n", strings.Join(extra, "; ")), 0o600); err != nil {
		return err
	}
	return b.linkLibrary(ctx, libraryName, append(objects, "-Wl,--version-script="+script)...)
}

func (b builder) linkLibrary(ctx context.Context, name string, inputs ...string) error {
	path := b.file(name + ".so")
	// With -Bsymbolic-functions, MPI_X jumps to this library's PMPI_X and to no other's.
	if _, err := b.run(ctx, slices.Concat([]string{"-shared", "-pthread", "-Wl,--as-needed,-Bsymbolic-functions", "-o", path}, inputs, []string{"-ldl"})...); err != nil {
		return err
	}
	return os.Chmod(path, 0o700) // whatever the umask
}
