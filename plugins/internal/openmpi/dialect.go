package openmpi

import (
	"cmp"
	"strings"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/arguments"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// datatypeSizes has the predefined datatypes that pdbg names. The sizes of most of
// Fortran's depend on the build.
var datatypeSizes = map[string]int64{
	"char": 1, "signed_char": 1, "unsigned_char": 1, "byte": 1, "packed": 1, "short": 2, "unsigned_short": 2,
	"int": 4, "unsigned": 4, "long": 8, "unsigned_long": 8, "long_long_int": 8, "unsigned_long_long": 8,
	"float": 4, "double": 8, "long_double": 16, "c_bool": 1, "2int": 8, "c_float_complex": 8, "c_double_complex": 16,
	"int8_t": 1, "int16_t": 2, "int32_t": 4, "int64_t": 8, "uint8_t": 1, "uint16_t": 2, "uint32_t": 4, "uint64_t": 8,
	"character": 1, "integer": 0, "real": 0, "logical": 0, "cplex": 0, "dblprec": 0, "dblcplex": 0,
	"real4": 4, "real8": 8, "integer4": 4, "integer8": 8,
}

var spelledOut = map[string]string{"cplex": "complex", "dblprec": "double_precision", "dblcplex": "double_complex"}

// Dialect returns the constants of a process's Open MPI. Its handles are the addresses
// of variables.
func Dialect(p *msgq.Process, library msgq.Module) *arguments.Dialect {
	const null = -2
	symbols := append(procmem.Named(p, "libmpi."), library)
	d := &arguments.Dialect{
		Functions: cmp.Or(symbols.Definer("PMPI_Probe"), library), Size: p.Size, InnerRoot: rootOfTree,
		AnySource: snapshot.Any, AnyTag: snapshot.Any, Null: null, World: uint32(symbols.Optional("ompi_mpi_comm_world")),
		Datatypes: map[uint32]arguments.Datatype{}, Operators: map[uint32]string{},
	}
	for name, size := range datatypeSizes {
		if addr := symbols.Optional("ompi_mpi_" + name); addr != 0 {
			d.Datatypes[uint32(addr)] = arguments.Datatype{Name: "MPI_" + strings.ToUpper(cmp.Or(spelledOut[name], name)), Size: size}
		}
	}
	for _, name := range strings.Fields("max min sum prod land band lor bor lxor bxor minloc maxloc") {
		if addr := symbols.Optional("ompi_mpi_op_" + name); addr != 0 {
			d.Operators[uint32(addr)] = "MPI_" + strings.ToUpper(name)
		}
	}
	return d
}
