package commlib

import "strings"

// mpichHandles has the top byte of MPICH's predefined handles, which are integers. Open MPI's are pointers.
var mpichHandles = map[uint64]string{0x44: "communicator", 0x48: "group", 0x4c: "datatype", 0x54: "error handler", 0x58: "operator", 0x5c: "info object"}

// ForeignHandle returns the sort of another MPI's handle that a product has taken for a pointer,
// if an access to an address suggests that. It also names that other MPI.
func ForeignHandle(product string, address uint64) (sort, other string) {
	const largest = 0x4000 // a predefined handle's number, plus the offset of a field
	if !strings.HasPrefix(product, "Open MPI") || address&0xffffff >= largest || mpichHandles[address>>24] == "" {
		return "", ""
	}
	return mpichHandles[address>>24], MPICH
}

// Handle is a sort of object of which a library has only so many.
type Handle struct {
	// Name is singular, and Release the call that gives one back.
	Name, Release string
}

// The sorts that programs run out of.
var (
	CommHandle    = Handle{"communicator", "MPI_Comm_free"}
	WindowHandle  = Handle{"window", "MPI_Win_free"}
	FileHandle    = Handle{"file", "MPI_File_close"}
	RequestHandle = Handle{"request", "MPI_Wait or MPI_Request_free"}
)

// HandleMadeBy returns the sort of handle that a call makes, if that takes one of the library's communicators.
func HandleMadeBy(call string) (Handle, bool) {
	switch {
	case strings.HasPrefix(call, "MPI_Win_create"), strings.HasPrefix(call, "MPI_Win_allocate"):
		return WindowHandle, true
	case call == "MPI_File_open":
		return FileHandle, true
	}
	return CommHandle, CallOf(call).MakesComm || strings.HasPrefix(call, "MPI_Comm_idup") || strings.HasPrefix(call, "MPI_Comm_create_")
}

// What MPICH and its kin say as they give up.
const (
	NoCommLeft    = "Too many communicators"
	NoRequestLeft = "req != NULL"
	internalError = ": Internal error"
)

// Complaints are texts that a library leaves on the stack as it aborts, the most telling first.
var Complaints = []string{NoCommLeft, NoRequestLeft, internalError}

// IsAssertion reports whether a complaint is that of a failed assertion of the library's own.
func IsAssertion(complaint string) bool {
	return complaint == NoRequestLeft || complaint == internalError
}

// SharedMemoryFor returns the room in /dev/shm below which a call may fail for lack of it, or 0 if it takes none.
func SharedMemoryFor(call string) uint64 {
	switch {
	case strings.HasPrefix(call, "MPI_Win_allocate_shared"):
		return 1 << 30
	case ClassOf(call) == Init:
		return 16 << 20 // UCX takes over 4 MiB for each rank, and those that failed beside it have given theirs back
	}
	return 0
}
