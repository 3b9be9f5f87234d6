package ch4

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// builtins is where MPI_COMM_WORLD is, and the fields of MPIR_Comm that every
// device has and that MPI_Finalize leaves in place.
type builtins struct {
	// world is an offset from the start of the library's data.
	world uint64
	// The receive context follows the one for sending.
	commSize, commName, commContext, contextWidth uint64
	commRank, commLocalSize, commAttributes       uint64
	// hasGroups is set for the layout of 5.0 and later.
	hasGroups bool
}

// knownBuiltins holds a *builtins for each library's ID.
var knownBuiltins sync.Map

// errNoWorld abandons the walk of a rank that has not made MPI_COMM_WORLD.
var errNoWorld = errors.New("MPI_COMM_WORLD does not exist")

// findWorld returns the address of MPI_COMM_WORLD, the offset of its name and
// the size of a communicator. MPI_COMM_SELF comes right after it.
func (w *walk) findWorld() (world, name, size uint64) {
	const maxComm = 16 << 10
	start, length := w.region("MPIR_Comm_builtin")
	data := w.PeekBytes(start, length)
	for from := 0; ; {
		at := bytes.Index(data[from:], []byte("MPI_COMM_WORLD\x00"))
		if at < 0 {
			procmem.Fail("%w", errNoWorld)
		}
		at += from
		from = at + 1
		size := bytes.Index(data[at:min(at+maxComm, len(data))], []byte("MPI_COMM_SELF\x00"))
		for head := at &^ (word - 1); size > 0 && head >= max(0, at-size); head -= word {
			if binary.LittleEndian.Uint32(data[head:]) == worldHandle && binary.LittleEndian.Uint32(data[head+size:]) == selfHandle {
				return start + uint64(head), uint64(at - head), uint64(size)
			}
		}
	}
}

// findBuiltins finds the fields from what MPI_COMM_SELF must hold.
func (w *walk) findBuiltins() *builtins {
	if known, ok := knownBuiltins.Load(w.library.ID()); ok {
		return known.(*builtins)
	}
	world, name, size := w.findWorld()
	self := world + size
	b := &builtins{world: world - w.data.Start, commName: name, commSize: size}
	for b.contextWidth == 0 {
		b.commContext += 4
		procmem.Require(b.commContext < b.commName, "MPI_COMM_SELF has its context")
		switch first := w.U32(self + b.commContext); {
		case b.commContext < word: // the reference count
		case first == selfContext<<16|selfContext:
			b.contextWidth = 2
		case first == selfContext && w.U32(self+b.commContext+4) == selfContext:
			b.contextWidth = 4
		}
	}
	after := b.commContext + 2*b.contextWidth
	b.hasGroups = w.Int(self+after) == 0
	if b.hasGroups {
		// The rank and the size follow. The session, the error handler and the attributes follow the name.
		b.commRank, b.commLocalSize, b.commAttributes = after, after+4, b.commName+maxName+2*word
	} else {
		// The remote size, the rank, the attributes and the local size follow.
		b.commRank, b.commAttributes = after+4, procmem.AlignUp(after+8, word)
		b.commLocalSize = b.commAttributes + word
	}
	procmem.Require(w.Int(self+b.commRank) == 0 && w.Int(self+b.commLocalSize) == 1 && w.U16(world+b.commContext) == 0,
		"the predefined communicators are as MPI defines them")
	knownBuiltins.Store(w.library.ID(), b)
	return b
}

// readLifecycle sets the rank's place in the world and how far MPI_Finalize has
// got. The state's phase must be the one that the threads' calls show.
func (w *walk) readLifecycle(s *msgq.State) {
	b := w.findBuiltins()
	world := w.data.Start + b.world
	self := world + b.commSize
	procmem.Require(w.U32(world) == worldHandle && w.U32(self) == selfHandle, "the predefined communicators exist")
	rank, size := w.Int(world+b.commRank), w.Int(world+b.commLocalSize)
	procmem.Require(rank >= 0 && rank < size, "the rank is a member of MPI_COMM_WORLD")
	s.World = &snapshot.World{Rank: rank, Size: size}

	// MPI_Finalize deletes the attributes of MPI_COMM_SELF and releases it, and then
	// does the same to the world and the parent. A list of attributes is cleared only
	// after its last callback has returned. Before 4.0 the releases come much later.
	begun := w.Int(self+references) <= 0 || (s.Phase == snapshot.PhaseFinalizing && w.release < "4")
	if !begun || w.Word(self+b.commAttributes) != 0 || w.Word(world+b.commAttributes) != 0 {
		return
	}
	if !w.parentHasAttributes(b) {
		s.Phase, s.PastCallbacks = cmp.Or(s.Phase, snapshot.PhaseFinalized), true
	}
}

// parentHasAttributes reports whether a spawned rank may have an attribute on the
// communicator to its parent.
func (w *walk) parentHasAttributes(b *builtins) bool {
	if w.getenv("PMI_SPAWNED") != "1" {
		return false
	}
	found := false
	err := procmem.Try(func() {
		w.fields = w.learn().Layout
		for comm := range w.objects(w.comms) {
			found = found || w.Word(comm+b.commAttributes) != 0
		}
	})
	return found || err != nil
}
