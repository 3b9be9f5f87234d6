package commlib

import (
	"slices"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// Call is what a library's standard says of one of its functions.
type Call struct {
	Class Class
	// Object is what the function works on, if that is not a communicator.
	Object Object
	// Mode is the completion rule of a blocking send.
	Mode snapshot.SendMode
	// MakesComm is set if it makes a communicator, for the program or for a new
	// window or file.
	MakesComm bool
	// Flow is the way that a collective's data goes, if every member has a part in it.
	Flow Flow
}

// Flow is the direction of the data in a collective with a root.
type Flow int

// The directions.
const (
	FromRoot Flow = iota + 1
	ToRoot
)

// Class is the way in which a function waits.
type Class int

// The classes.
const (
	// Unknown is the class of a function with no row. It may wait for anything.
	Unknown Class = iota
	// Local functions return without waiting for another process.
	Local
	// Abort ends the job.
	Abort
	// Send, Receive and Exchange wait on their own one or two messages.
	Send
	Receive
	Exchange
	// Drain waits for the buffered sends that earlier calls made.
	Drain
	// Probe waits for a message without receiving it.
	Probe
	// Wait needs its one request, WaitAll all of its requests, WaitAny one of them.
	Wait
	WaitAll
	WaitAny
	// Test, TestAny and TestProbe return at once, but programs wait by looping on them.
	Test
	TestAny
	TestProbe
	// Synchronizing collectives return on no member until all have entered.
	Synchronizing
	// Collective is any other collective: some members may leave it early.
	Collective
	// OneSided functions wait on a window's lock, epoch or transfers.
	OneSided
	// FileIO waits on the file system alone.
	FileIO
	// Dynamic functions may wait on processes outside the job.
	Dynamic
	// Device functions wait for a GPU, and so for the operations that have been launched on it.
	Device
	// Init and Finalize start and end the library.
	Init
	Finalize
)

// Object is a kind of handle that a function works on.
type Object int

// The objects. The library keeps a communicator of its own for a window or a file.
const (
	Communicator Object = iota
	Window
	File
	// Group is for a function that involves some group of processes, with no communicator for it.
	Group
)

// CallOf returns the row of a function, given its C name. A large-count form
// has the row of the plain one.
func CallOf(name string) Call {
	name = strings.TrimSuffix(name, "_c")
	for _, l := range Libraries {
		if call, ok := l.Calls[name]; ok {
			return call
		}
	}
	return Call{}
}

// Blocking returns the blocking form of a nonblocking collective, and any other name as it is.
func Blocking(name string) string {
	if rest, ok := strings.CutPrefix(name, "MPI_I"); ok && rest != "" {
		if blocking := "MPI_" + strings.ToUpper(rest[:1]) + rest[1:]; ClassOf(blocking).IsCollective() {
			return blocking
		}
	}
	return name
}

// CallNamed returns the C name of the function with a row that a symbol stands
// for, in any language's spelling, or "". It is for where no library can be asked.
func CallNamed(symbol string) string {
	for _, l := range Libraries {
		if name := l.CallName(symbol, func(string) bool { return true }); l.Calls[name].Class != Unknown {
			return name
		}
	}
	return ""
}

// ClassOf returns the class of a function, given its C name.
func ClassOf(name string) Class { return CallOf(name).Class }

// OnHiddenComm reports whether the call's communicator is one that the library
// keeps for a window or a file.
func (c Call) OnHiddenComm() bool { return c.Object == Window || c.Object == File }

// Polls reports whether the class waits only if the program loops on it.
func (c Class) Polls() bool { return c == Test || c == TestAny || c == TestProbe }

// Blocks reports whether the class may wait for another process.
func (c Class) Blocks() bool { return c != Local && c != Abort && c != FileIO && !c.Polls() }

// IsCollective reports whether all members of a communicator make the call.
func (c Class) IsCollective() bool { return c == Synchronizing || c == Collective }

// WaitsOnRequests reports whether the class blocks on requests that the program gives it.
func (c Class) WaitsOnRequests() bool { return c == Wait || c == WaitAll || c == WaitAny }

// UsesIO reports whether the function reads files or talks to the launcher by design.
func (c Call) UsesIO() bool {
	return c.Object == File || c.Class == Init || c.Class == Finalize || c.Class == Dynamic
}

// IsTransfer reports whether a function starts a one-sided transfer.
func IsTransfer(name string) bool {
	return slices.Contains([]string{"MPI_Put", "MPI_Get", "MPI_Accumulate", "MPI_Get_accumulate", "MPI_Rput", "MPI_Rget", "MPI_Raccumulate",
		"MPI_Rget_accumulate", "MPI_Fetch_and_op", "MPI_Compare_and_swap"}, name)
}
