package plugins

import (
	"context"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/plugins/internal/trace"
)

// program is an executable that a command names, and the MPI library that it loads.
type program struct {
	// arg is the word of the command.
	arg string
	// soname is the name by which it asks for the library.
	soname string
	// library is the file that the loader finds for that.
	library string
}

// programsOf returns the MPI programs among the words of a command.
func programsOf(ctx context.Context, argv []string) (programs []program) {
	env := os.Environ()
	for _, arg := range argv {
		if strings.HasPrefix(arg, "LD_LIBRARY_PATH=") { // as after env
			env = append(env, arg)
		}
		path, err := exec.LookPath(arg)
		if err != nil {
			path = arg
		}
		if !isELF(path) {
			continue
		}
		libraries := librariesOf(ctx, path, env)
		if i := slices.IndexFunc(libraries, func(l sharedLibrary) bool { return trace.IsMPI(l.path) }); i >= 0 {
			programs = append(programs, program{arg, libraries[i].soname, libraries[i].path})
		}
	}
	return programs
}

func isELF(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	file.Close()
	return true
}

type sharedLibrary struct{ soname, path string }

// librariesOf asks the loader which files an executable would load, directly or not.
func librariesOf(ctx context.Context, executable string, env []string) (libraries []sharedLibrary) {
	cmd := exec.CommandContext(ctx, "ldd", "--", executable)
	cmd.Env = env
	out, _ := cmd.Output() // without ldd, the launcher shows where the compiler is
	for line := range strings.Lines(string(out)) {
		soname, rest, _ := strings.Cut(strings.TrimSpace(line), " => ")
		path, _, found := strings.Cut(rest, " (0x")
		if found {
			libraries = append(libraries, sharedLibrary{soname, path})
		}
	}
	return libraries
}

// compilersFor returns the compilers that may belong to a program's MPI, the
// likeliest first. The program is zero if the command names none.
func compilersFor(p program, argv []string) (compilers []string) {
	var candidates []string
	if p.library != "" {
		// The library may be in lib, in lib/TRIPLET, or in Intel's lib/release.
		const mostLevels = 3
		folder, _ := filepath.EvalSymlinks(filepath.Dir(p.library))
		for level := 0; level < mostLevels && folder != ""; level++ {
			folder = filepath.Dir(folder)
			candidates = append(candidates, filepath.Join(folder, "bin", wrapperFor(p.soname)), filepath.Join(folder, "bin", "mpicc"))
		}
	}
	for _, launcher := range launchersOf(argv) {
		// Debian has mpirun.openmpi and mpicc.openmpi.
		for _, name := range []string{"mpicc" + filepath.Ext(launcher), wrapperFor(p.soname), "mpicc"} {
			candidates = append(candidates, filepath.Join(filepath.Dir(launcher), name))
		}
	}
	if os.Getenv("CRAYPE_VERSION") != "" { // Cray's wrapper is called cc
		candidates = append(candidates, "cc")
	}
	for _, candidate := range append(candidates, "mpicc") {
		path, err := exec.LookPath(candidate)
		if err == nil && !slices.Contains(compilers, path) {
			compilers = append(compilers, path)
		}
	}
	if len(compilers) == 0 {
		return []string{"mpicc"} // whoever runs it says that it is missing
	}
	return compilers
}

// wrapperFor returns the name of a library's compiler where several share a folder.
func wrapperFor(soname string) string {
	switch {
	case strings.HasPrefix(soname, "libmpi_abi."):
		return "mpicc_abi"
	case strings.HasPrefix(soname, "libmpich."):
		return "mpicc.mpich"
	case soname == "libmpi.so.40":
		return "mpicc.openmpi"
	}
	return "mpicc"
}

// launchersOf returns the paths of the words of a command that name an MPI's own launcher.
func launchersOf(argv []string) (paths []string) {
	for _, arg := range argv {
		name, _, _ := strings.Cut(filepath.Base(arg), ".")
		if !slices.Contains([]string{"mpirun", "mpiexec", "mpirun_rsh", "orterun", "prterun"}, name) {
			continue
		}
		path, err := exec.LookPath(arg)
		if err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}
