// Package msgq is the interface between pdbg and the plug-ins that read an
// MPI library's message queues.
package msgq

import (
	"debug/dwarf"
	"io"
	"time"

	"github.com/pdbg/pdbg/snapshot"
)

// Range is the addresses from Start up to, but not including, End.
type Range struct{ Start, End uint64 }

// Contains reports whether addr lies in the range.
func (r Range) Contains(addr uint64) bool { return addr >= r.Start && addr < r.End }

// Module is an executable or library as one process has loaded it.
type Module interface {
	// Path is the file's name in the process's own mount namespace.
	Path() string
	// ID is the file's build-id, or another key that differs between files.
	ID() string
	// Symbol returns the address in this process, and the size, of a symbol
	// that the module defines, exported or not.
	Symbol(name string) (addr, size uint64, ok bool)
	// Exports reports whether other modules can link to a symbol of this one.
	Exports(name string) bool
	// DWARF returns the module's debug information, or nil if it has none.
	DWARF() *dwarf.Data
	// Bias is what the process adds to the file's addresses.
	Bias() uint64
	// Span is the addresses that the module takes up; Writable is its data.
	Span() (start, end uint64)
	Writable() (start, end uint64)
	// Section returns the bytes and the address in this process of a section
	// of the file, or nil. The bytes are shared and must not be changed.
	Section(name string) (data []byte, addr uint64)
}

// Process is a rank, live or in a core file.
type Process struct {
	// Memory is read at addresses. Whoever makes the Process decides how
	// long a read is cached: for one call of a Reader.
	Memory io.ReaderAt
	// Modules are in load order, the executable first. A variable that the
	// executable defines as well as a library lives in the executable.
	Modules []Module
	// Writable are the process's readable and writable mappings, in order.
	Writable []Range
	// PID is 0 for a core file.
	PID int
	// Rank and Size are as the launcher gave them; Size is 0 if unknown.
	Rank, Size int
	// Getenv reads the environment that the process started with.
	Getenv func(name string) string
	// ReadFile reads the start of a file as the process sees it. It may be nil.
	ReadFile func(path string) ([]byte, error)
	// ScriptFrame names a place in Python code, given its code object and the offset of
	// an instruction. It may be nil.
	ScriptFrame func(mem io.ReaderAt, code uint64, offset int) (snapshot.Frame, bool)
}

// Thread is a thread that is inside a call, or one that an embedded library has started
// for itself. The latter has no Call, and all of its frames.
type Thread struct {
	ID int
	// Library is that of the call, or the one that has started the thread. Empty stands for MPI.
	Library snapshot.Library
	// Name is the kernel's name for it.
	Name string
	// Asleep is set if it slept in a system call. If that waits on a futex, Futex is its
	// address and TimeLeft what remains of its time limit, or 0.
	Asleep   bool
	Futex    uint64
	TimeLeft time.Duration
	// Call is the function that the program called, such as MPI_Recv.
	Call string
	// Frames run from the innermost frame up to and including the one that
	// made the call.
	Frames []Frame
}

// Frame is a frame of a Thread.
type Frame struct {
	// Function is the symbol that covers PC, if any.
	Function string
	PC       uint64
	// Stack is the frame's own part of the stack.
	Stack Range
	// Registers are the known values of the general registers in this frame:
	// all of them in the innermost one, the callee-saved ones above it.
	Registers []uint64
	// Register returns one of them by its DWARF number. It may be nil.
	Register func(number uint64) (value uint64, ok bool)
}

// State is what a rank's communication library holds at one moment.
type State struct {
	// Product is the library's name and version.
	Product string
	// Libraries are those that the state is of. A plug-in leaves it empty.
	Libraries   []snapshot.Library
	Phase       snapshot.Phase
	ThreadLevel snapshot.ThreadLevel
	Queues      snapshot.Queues
	// PastCallbacks, World and Uncounted are as in snapshot.Rank.
	PastCallbacks bool
	World         *snapshot.World
	Uncounted     []string
	// Comms are the communicators that Queues and Calls name, and the world.
	// CommCount counts all that the rank holds.
	Comms     []snapshot.Comm
	CommCount int
	// Calls says more about the call of each Thread, by thread id.
	Calls map[int]CallState
	// Progress and ProgressWraps are as in snapshot.Rank.
	Progress      string
	ProgressWraps bool
	// TrafficWords are addresses to watch when the digest wraps. A thread writes
	// one of them whenever it takes a message or starts a new wait, and none
	// while it only polls.
	TrafficWords []uint64
	// WatchReturns is set when some traffic may show neither in the digest nor
	// in TrafficWords, so that the caller should watch for calls that return.
	WatchReturns bool
	// Sites say where operations in Queues were posted, with --trace. The
	// caller turns them into lines once the rank runs again.
	Sites []Site
	// Handles is nil unless the queues were read.
	Handles Handles
	// Torn is set when the rank was caught in the middle of an update, and
	// reading again a moment later may do better.
	Torn bool
}

// Site is an operation, and the return address of the call that posted it.
type Site struct {
	Op     *snapshot.Op
	Return uint64
}

// CallState is what the library's data says about a thread's call. The fields
// are those of snapshot.Call.
type CallState struct {
	CommID    string
	Exact     bool
	Arguments *snapshot.Arguments
}

// BatchReader is memory that reads many small pieces at once.
type BatchReader interface {
	// Gather fills buf with as many bytes from each address as the size with the same index
	// says, up to one that cannot be read, and returns how many it has filled.
	ReadBatch(buf []byte, addresses []uint64, sizes []int) int
}

// ResumingMemory is memory that lets its process go during a walk which has grown too long.
type ResumingMemory interface {
	// Running reports whether it has. A structure may then change while it is read.
	Running() bool
}

// Preparer is a Reader with something to do before each Read, while the process still runs.
type Preparer interface {
	Prepare(mem io.ReaderAt)
}

// Reader reads a communication library of one process. It is not safe for concurrent use.
type Reader interface {
	// Read walks the queues. The process is stopped for as long as this
	// takes, unless mem is ResumingMemory or another debugger holds it. What cannot be read is
	// reported in the queues' coverage and note.
	Read(mem io.ReaderAt, threads []Thread) State
	// Progress returns the digest that Read would, in few reads, of a process
	// that may be running. It is empty if unknown.
	Progress(mem io.ReaderAt) string
}
