package trace

import (
	"bytes"
	"iter"
	"unsafe"

	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// This file mirrors c/record.h, which explains the fields.

const (
	format = 7

	maxRequests  = 1 << 20
	maxObjects   = 1 << 14
	maxEnvelopes = 1 << 10
	maxThreads   = 1 << 12
	maxUnplaced  = 1 << 12
	recent       = 16
	history      = 4
	maxCallers   = 12
	maxName      = 64
	maxNotices   = 32
	maxMakers    = 1 << 10

	// checksSize is that of the checks' own part of an object.
	checksSize = 64
)

// The kinds of call.
const (
	kindSend = iota + 1
	kindReceive
	kindProbe
	kindCollective
	kindWindowCall
	kindEpoch
	kindMessage
)

// The flags of a call.
const (
	flagPersistent = 1 << iota
	flagPaired
	flagMatched
	flagCancelling
	flagExclusive
	flagOpening
	flagOnWindow
	flagUnstarted
)

// The peers that are no rank, beside snapshot.Any.
const (
	nobody = -2
	myself = -3
)

// The statuses in a call's state.
const (
	statusLive = 2
	statusDone = 3
	statusMask = 3
)

// The sorts of object.
const (
	sortComm = iota
	sortWindow
	sortDatatype
	sortGroup
)

// Some parts of the table of requests.
const (
	partSecondHalf = 1
	partFence      = 3
)

type call struct {
	State, Generation         uint32
	Kind, Mode, Flags, _      uint8
	Partitions, Peer, Tag     int32
	Name, Site, Stack, Buffer uint64
	Comm, Type                uint64
	Count, Bytes              int64
	Time, Number              int64
}

func (c *call) is(status uint32) bool { return c.State&statusMask == status }
func (c *call) has(flag uint8) bool   { return c.Flags&flag != 0 }

type node struct {
	Handle, Part uint64
	_            [2]uint32
}

type table struct{ Rows, Used uint64 }

type run struct{ First, Stride, Length int32 }

// object is followed by its history, the callers of each call in that, and the checks' part.
type object struct {
	Node          node
	Born, Died    uint32
	Identity      uint64
	Size          int64
	Basics, _     uint32
	Collectives   int64
	LastUse       int64
	Local, Remote uint64
	Name          name
}

type callers [maxCallers]uint64

type envelope struct {
	Node                     node
	Sent, Received           int64
	WorldPeer, Tag           int32
	Site                     uint64
	Bytes                    int64
	ReceivedTypes, SentTypes typed
	QuietSince               int64
	Wildcard                 wildcard
}

type wildcard struct {
	Site                uint64
	_, Collectives      int64
	Took, IgnoredStatus int32
}

type maker struct {
	Node       node
	Name       uint64
	Made, Held int64
}

type typed struct {
	Basics, _ uint32
	Site      uint64
}

type notice struct {
	Kind, Basics          uint32
	Identity              uint64
	Home, Type, Text      name
	Amount, Limit, Target int64
	Call, Other           call
}

type exception struct {
	Type, File name
	Line       [16]byte
	Message    [4 * maxName]byte
}

// claim is read as one word.
type claim struct{ row, state uint32 }

// thread is followed by its recent calls, its MPI_Send and the size of that one's datatype.
type thread struct {
	_, Moves, Next uint64
	Claims         uint64
	ClaimCount     int64
	ClaimStack     uint64
	_              [2]uint64
}

// header is followed by the notices, the last error and the exception.
type header struct {
	Format, CallSize                                uint32
	Phase, _                                        uint32
	ThreadLevel                                     int32
	Dropped                                         uint32
	Rank                                            int64
	Requests, Objects, Envelopes, Threads, Unplaced table
	Makers                                          table
	Library                                         name
	OtherSent, OtherReceived                        int64
	Miscounted, PastCallbacks                       uint32
	Strict, Checking, _, _                          uint8
	Noticed                                         uint32
}

type name [maxName]byte

func (n *name) String() string { return text(n[:]) }

func text(field []byte) string {
	field, _, _ = bytes.Cut(field, []byte{0})
	return string(field)
}

var (
	callSize     = sizeOf[call]()
	nodeSize     = sizeOf[node]()
	requestSize  = nodeSize + callSize
	objectSize   = sizeOf[object]() + history*(callSize+sizeOf[callers]()) + checksSize
	envelopeSize = sizeOf[envelope]()
	threadSize   = procmem.AlignUp(sizeOf[thread]()+(recent+1)*callSize+8, 64)
)

func sizeOf[T any]() uint64 { return uint64(unsafe.Sizeof(*new(T))) }

// load reads one of the structures above. They hold only numbers, which Go
// lays out as C does, and the rank runs on this machine's kind of processor.
func load[T any](v *procmem.View, addr uint64) *T {
	value := new(T)
	copy(unsafe.Slice((*byte)(unsafe.Pointer(value)), sizeOf[T]()), v.Bytes(addr, sizeOf[T]()))
	return value
}

// rows yields the index and the address of each row.
func (t table) rows(size, capacity uint64) iter.Seq2[uint32, uint64] {
	procmem.Require(t.Used <= capacity, "a table of the trace has a sane length")
	return func(yield func(uint32, uint64) bool) {
		for i := uint64(1); i < t.Used && yield(uint32(i), t.Rows+i*size); i++ {
		}
	}
}
