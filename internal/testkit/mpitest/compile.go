package mpitest

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// Root returns the top folder of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Source returns the path of a file in testprogs/.
func Source(name string) string { return filepath.Join(Root(), "testprogs", name) }

// Compile builds a C, C++ or Fortran file of testprogs/ with -g -O1 and then
// flags, and returns the executable. Results are kept between runs. A header or
// library that the system lacks is a Need.
func (b Build) Compile(t testing.TB, name string, flags ...string) string {
	t.Helper()
	source := Source(name)
	ext := filepath.Ext(name)
	wrapper, warnings := "mpicc", []string{"-Wall", "-Wextra", "-Werror"}
	switch strings.ToLower(ext) {
	case ".cpp":
		wrapper, warnings = "mpicxx", append(warnings, "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX")
	case ".f", ".f90":
		wrapper, warnings = "mpif90", []string{"-fallow-argument-mismatch"}
	}
	args := slices.Concat([]string{"-g", "-O1", "-I", Source(""), source}, warnings, flags)
	if b.Prefix != "" {
		args = append(args, "-Wl,-rpath,"+filepath.Join(b.Prefix, "lib"))
	}

	headers, _ := filepath.Glob(Source("*.h"))
	sum := sha256.New()
	for _, file := range append(headers, source) {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		sum.Write(text)
	}
	sum.Write([]byte(strings.Join(args, "\x00")))
	dir := filepath.Join(Cache(), "progs", b.Name, fmt.Sprintf("%.8x", sum.Sum(nil)))
	exe := filepath.Join(dir, strings.TrimSuffix(filepath.Base(name), ext))
	if _, err := os.Stat(exe); err == nil {
		return exe
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	partial := partialName(exe)
	cmd := exec.Command(b.Tool(wrapper), append(args, "-o", partial)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "LC_ALL=C", "OMPI_CC=gcc", "OMPI_CXX=g++", "OMPI_FC=gfortran",
		"MPICH_CC=gcc", "MPICH_CXX=g++", "MPICH_FC=gfortran")
	if out, err := cmd.CombinedOutput(); err != nil {
		if lacking := lackingDependency(out, args, source); lacking != "" {
			Need(t, false, lacking)
		}
		t.Fatalf("compiling %s with %s: %v\n%s", name, b.Name, err, out)
	}
	if err := os.Rename(partial, exe); err != nil {
		t.Fatal(err)
	}
	return exe
}

var (
	missingHeader  = regexp.MustCompile(`fatal error: (\S+): No such file`)
	missingLibrary = regexp.MustCompile(`cannot find (-l\S+?)(: |\n)`)
)

// lackingDependency returns the header or library that a compiler did not find, if
// the program asked the system for it. One of our own or of MPI's is no such thing.
func lackingDependency(output []byte, args []string, source string) string {
	if m := missingLibrary.FindSubmatch(output); m != nil && slices.Contains(args, string(m[1])) {
		return "the library of " + string(m[1])
	}
	text, _ := os.ReadFile(source)
	if m := missingHeader.FindSubmatch(output); m != nil {
		if header := "<" + string(m[1]) + ">"; header != "<mpi.h>" && strings.Contains(string(text), header) {
			return "the header " + header
		}
	}
	return ""
}

// partialName is where a file of the cache is built. A process id would not be
// unique, as each run of the tests has a PID namespace of its own.
func partialName(path string) string { return path + "." + rand.Text() }

// Line returns the number of the first line of a file in testprogs/ that
// contains marker.
func Line(t testing.TB, name, marker string) int {
	t.Helper()
	text, err := os.ReadFile(Source(name))
	if err != nil {
		t.Fatal(err)
	}
	before, _, found := strings.Cut(string(text), marker)
	if !found {
		t.Fatalf("%s has no line with %q", name, marker)
	}
	return strings.Count(before, "\n") + 1
}
