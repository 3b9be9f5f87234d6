package eval

import (
	"debug/dwarf"
	"fmt"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

// handleKinds are MPI's types of handles, and what each stands for.
var handleKinds = map[string]string{"mpi_comm": "communicator", "mpi_request": "request", "mpi_datatype": "datatype", "mpi_op": "operation"}

// mpichHandles are the constants of MPICH's ABI.
var mpichHandles = map[uint32]string{
	0x44000000: "COMM_WORLD", 0x44000001: "COMM_SELF", 0x04000000: "COMM_NULL", 0x2c000000: "REQUEST_NULL", 0x0c000000: "DATATYPE_NULL",
	0x4c000101: "CHAR", 0x4c000102: "UNSIGNED_CHAR", 0x4c00010d: "BYTE", 0x4c000203: "SHORT", 0x4c000405: "INT", 0x4c000406: "UNSIGNED",
	0x4c000807: "LONG", 0x4c000808: "UNSIGNED_LONG", 0x4c000809: "LONG_LONG_INT", 0x4c00040a: "FLOAT", 0x4c00080b: "DOUBLE",
	0x4c00100c: "LONG_DOUBLE", 0x4c00010f: "PACKED", 0x4c000439: "INT32_T", 0x4c00083a: "INT64_T", 0x4c00043d: "UINT32_T",
	0x4c00083e: "UINT64_T", 0x4c00013f: "C_BOOL", 0x4c00041b: "INTEGER", 0x4c00041c: "REAL", 0x4c00041d: "LOGICAL",
	0x4c00081e: "COMPLEX", 0x4c00081f: "DOUBLE_PRECISION", 0x4c001022: "DOUBLE_COMPLEX", 0x4c00011a: "CHARACTER",
	0x18000000: "OP_NULL", 0x58000001: "MAX", 0x58000002: "MIN", 0x58000003: "SUM", 0x58000004: "PROD",
}

// handle says what an MPI handle stands for, or returns "" for any other value.
func (v value) handle() string {
	if v.kind == record && v.fortran() {
		return v.fortranHandle()
	} else if !v.isInteger() {
		return ""
	}
	what := ""
	for t, depth := v.declared, 0; t != nil && what == "" && slices.Contains(wrappers, t.Tag) && depth < 8; t, depth = v.scope.follow(t), depth+1 {
		if t.Tag == dwarf.TagTypedef {
			what = handleKinds[strings.ToLower(debuginfo.Name(t))]
		}
	}
	n, err := v.integer()
	if what == "" || err != nil {
		return ""
	}
	if v.kind == pointer {
		return v.scope.openMPIHandle(what, uint64(n))
	}
	return v.scope.mpichHandle(what, n)
}

// openMPIIndexes are the Fortran handles of Open MPI's predefined objects.
var openMPIIndexes = map[string]map[int64]string{
	"communicator": {0: "COMM_WORLD", 1: "COMM_SELF", 2: "COMM_NULL"},
	"request":      {0: "REQUEST_NULL"},
	"operation":    {0: "OP_NULL", 1: "MAX", 2: "MIN", 3: "SUM", 4: "PROD"},
	"datatype": {0: "DATATYPE_NULL", 1: "BYTE", 2: "PACKED", 5: "CHARACTER", 6: "LOGICAL", 7: "INTEGER", 13: "REAL",
		17: "DOUBLE_PRECISION", 18: "COMPLEX", 22: "DOUBLE_COMPLEX"},
}

// fortranHandle is handle for the types of mpi_f08.
func (v value) fortranHandle() string {
	what := handleKinds[strings.ToLower(debuginfo.Name(v.entry))]
	if what == "" || v.scope.Exported == nil {
		return ""
	}
	member, err := v.ownMember("mpi_val")
	n, notInteger := member.integer()
	switch {
	case err != nil || notInteger != nil:
		return ""
	case !v.scope.Exported("ompi_mpi_comm_world"):
		return v.scope.mpichHandle(what, n)
	case openMPIIndexes[what][n] != "":
		return "MPI_" + openMPIIndexes[what][n]
	}
	return fmt.Sprint(what, " ", n)
}

func (s *Scope) mpichHandle(what string, n int64) string {
	if name := mpichHandles[uint32(n)]; name != "" {
		return "MPI_" + name
	}
	// Four bits of a handle tell the kind of its object.
	if kinds := map[uint32]string{1: "communicator", 3: "datatype", 6: "operation", 11: "request"}; kinds[uint32(n)>>26&15] != what {
		return fmt.Sprintf("%#x", uint32(n))
	}
	return s.describeHandle(what, uint64(uint32(n)))
}

// openMPIHandle names an object by its symbol, or by what it holds.
func (s *Scope) openMPIHandle(what string, address uint64) string {
	if address == 0 {
		return "0x0, which is no " + what
	}
	if name, ok := strings.CutPrefix(s.symbolAt(address), "ompi_"); ok {
		name = strings.TrimPrefix(name, "mpi_")
		if name != "op_null" {
			name = strings.TrimPrefix(name, "op_")
		}
		return "MPI_" + strings.ToUpper(name)
	}
	// Every object starts with its class, and that with its name.
	class, _ := s.word(address)
	at, _ := s.word(class)
	name, _, _ := value{scope: s, place: place{address: at}}.upToZero(100)
	if !strings.HasSuffix(name, "_t") {
		return fmt.Sprintf("%#x", address)
	}
	return s.describeHandle(what, address)
}

// describeHandle gives only the kind of an object that the library's reader does not know.
func (s *Scope) describeHandle(what string, handle uint64) string {
	if s.Handle != nil {
		if words := s.Handle(what, handle); words != "" {
			return words
		}
	}
	return fmt.Sprintf("%s %#x", what, handle)
}

func (s *Scope) symbolAt(address uint64) string {
	if s.SymbolAt == nil {
		return ""
	}
	return s.SymbolAt(address)
}
