package openmpi

import (
	"bytes"
	"testing"

	"github.com/pdbg/pdbg/msgq"
)

// standIn is a module that defines one symbol.
type standIn struct {
	msgq.Module
	path, symbol string
}

func (m standIn) Path() string                                    { return m.path }
func (m standIn) Symbol(name string) (addr, size uint64, ok bool) { return 0, 0, name == m.symbol }

// Open MPI 6 is not packaged yet, so two modules stand in for its libraries.
func TestArgumentsComeFromTheLibraryWithTheFunctions(t *testing.T) {
	functions, rest := standIn{path: "libmpi.so.40", symbol: "PMPI_Probe"}, standIn{path: "libopen_mpi.so.0", symbol: Marker}
	p := &msgq.Process{Memory: bytes.NewReader(nil), Modules: []msgq.Module{standIn{path: "solver"}, functions, rest}}
	got := Bind(p, rest, nil).(*reader).walk(p.Memory).Arguments().Library
	if got != functions {
		t.Errorf("the code is looked for in %s", got.Path())
	}
}
