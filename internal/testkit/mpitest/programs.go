package mpitest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// MPI4PyForMPICH returns where .ci/run installs that package.
func MPI4PyForMPICH() string {
	return filepath.Join(Cache(), "mpi4py", "lib", "python3.12", "site-packages")
}

// Python returns the command of a Python that has mpi4py for a build. The
// versions of each MPI share an ABI.
func (b Build) Python(t testing.TB) []string {
	t.Helper()
	libraries, python := filepath.Join(b.Prefix, "lib"), filepath.Join(Cache(), "python", "3.12", "bin", "python3")
	if b.Family == MPICH {
		NeedPrograms(t, python)
		_, err := os.Stat(MPI4PyForMPICH())
		Need(t, err == nil, "mpi4py for MPICH, which .ci/run installs")
	}
	switch {
	case b.Family == OpenMPI && b.Prefix == "":
		return []string{"/usr/bin/python3"}
	case b.Family == OpenMPI:
		return []string{"env", "LD_LIBRARY_PATH=" + libraries, "/usr/bin/python3"}
	case b.Prefix == "": // Debian gives the library another name
		library, err := exec.Command("gcc", "-print-file-name=libmpich.so").Output()
		libraries = t.TempDir()
		if err == nil {
			err = os.Symlink(strings.TrimSpace(string(library)), filepath.Join(libraries, "libmpi.so.12"))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return []string{"env", "LD_LIBRARY_PATH=" + libraries, "PYTHONPATH=" + MPI4PyForMPICH(), python}
}

// SharedCodeFlag returns a flag that changes with the files that a folder's
// programs include, so that no stale executable is used.
func SharedCodeFlag(t testing.TB, folder string) string {
	headers, _ := filepath.Glob(Source(folder + "/*.h"))
	fortran, _ := filepath.Glob(Source(folder + "/*.inc"))
	sum := sha256.New()
	for _, file := range append(headers, fortran...) {
		text, err := os.ReadFile(file)
		Must(t, err)
		sum.Write(text)
	}
	return fmt.Sprintf("-DCORPUS=%.4x", sum.Sum(nil))
}

// HPCCInput returns hpcc's input for a matrix of order n on a grid of p by q ranks.
func HPCCInput(n, p, q int) string {
	return fmt.Sprintf("\n\nHPL.out\n8\n1\n%d\n1\n80\n0\n1\n%d\n%d\n16.0\n1\n2\n1\n4\n1\n2\n1\n1\n1\n1\n1\n1\n2\n64\n0\n0\n1\n8\n\n0\n1200\n0\n40\n", n, p, q)
}
