package commlib

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// coreFiles returns the files of a build that define its C interface.
func coreFiles(t *testing.T, b mpitest.Build) []string {
	if b.Prefix != "" {
		abi, _ := filepath.Glob(filepath.Join(b.Prefix, "lib", "libmpi_abi.so"))
		return append(abi, filepath.Join(b.Prefix, "lib", "libmpi.so"))
	}
	name := map[mpitest.Family]string{mpitest.OpenMPI: "libmpi.so.40", mpitest.MPICH: "libmpich.so"}[b.Family]
	path, err := exec.Command("gcc", "-print-file-name="+name).Output()
	mpitest.Must(t, err)
	return []string{strings.TrimSpace(string(path))}
}

func TestEveryFunctionHasARow(t *testing.T) {
	for _, family := range []mpitest.Family{mpitest.OpenMPI, mpitest.MPICH} {
		t.Run(string(family), func(t *testing.T) {
			for _, b := range mpitest.Builds(t, family) {
				for _, path := range coreFiles(t, b) {
					wantRows(t, path)
				}
			}
		})
	}
}

func wantRows(t *testing.T, path string) {
	file, err := elf.Open(path)
	mpitest.Must(t, err)
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	mpitest.Must(t, err)
	functions := 0
	for _, s := range symbols {
		if s.Section == elf.SHN_UNDEF || !strings.HasPrefix(s.Name, "PMPI") || s.Name == strings.ToUpper(s.Name) {
			continue // capitals are Fortran's
		}
		functions++
		if ClassOf(s.Name[1:]) == Unknown {
			t.Errorf("%s of %s has no row in mpiRows", s.Name, filepath.Base(path))
		}
	}
	if functions < 300 {
		t.Errorf("%s has only %d functions", path, functions)
	}
}

func TestNoFunctionHasTwoRows(t *testing.T) {
	names := 0
	for _, row := range mpiRows {
		names += len(strings.Fields(row.names))
	}
	if names != len(MPI.Calls) {
		t.Errorf("the rows have %d names, of which %d are different", names, len(MPI.Calls))
	}
}

func TestSpellings(t *testing.T) {
	for symbol, want := range map[string]string{
		"PMPI_Recv": "MPI_Recv", "mpi_recv_": "MPI_Recv", "MPI_RECV": "MPI_Recv", "ompi_recv_f": "MPI_Recv", "mpi_recv_f08ts_": "MPI_Recv",
		"PMPI_Send_c": "MPI_Send", "PMPIX_Comm_agree": "MPIX_Comm_agree", "mpi_setup_": "", "ompi_comm_dup": "", "main": "",
	} {
		if got := CallNamed(symbol); got != want {
			t.Errorf("%s stands for %q, want %q", symbol, got, want)
		}
	}
}
