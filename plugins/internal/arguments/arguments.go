// Package arguments adds to what a reader finds the arguments of each blocking call,
// recovered from its frame. That needs no layout of the library's structures.
package arguments

import (
	"cmp"
	"io"
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// Dialect is the constants of a library's mpi.h. Handles are given by their low halves.
type Dialect struct {
	// Functions is the module that defines PMPI_Recv and the rest.
	Functions msgq.Module
	// Size is that of MPI_COMM_WORLD as the launcher gave it, or 0.
	Size                    int
	AnySource, AnyTag, Null int
	World                   uint32
	// Datatypes and Operators have the predefined ones that pdbg names.
	Datatypes map[uint32]Datatype
	Operators map[uint32]string
	// InnerRoot, if set, recovers the root of a collective whose own frame no longer has it.
	InnerRoot func(v *procmem.View, functions msgq.Module, c *collect.Call) *int
}

// Datatype is a predefined datatype. Its Size is 0 if unknown.
type Datatype struct {
	Name string
	Size int64
}

// AddTo returns a reader that adds the arguments of calls to what that of an MPI library reads.
func AddTo(library msgq.Reader, d *Dialect) msgq.Reader { return &reader{library, d} }

type reader struct {
	msgq.Reader
	*Dialect
}

// Read implements msgq.Reader.
func (r *reader) Read(mem io.ReaderAt, threads []msgq.Thread) msgq.State {
	s := r.Reader.Read(mem, threads)
	v := procmem.NewView(mem)
	_ = procmem.Try(func() { // a frame that cannot be read adds nothing
		for _, c := range collect.ReadCalls(v, threads) {
			r.add(v, &s, c)
		}
	})
	return s
}

// call is one thread's call.
type call struct {
	*Dialect
	collect.Given
	thread int
	// onWorld is set if it was given MPI_COMM_WORLD. Only there is a peer a world rank.
	onWorld   bool
	worldSize int
}

func (r *reader) add(v *procmem.View, s *msgq.State, c *collect.Call) {
	where, known := signatures[c.Name]
	state := s.Calls[c.ID]
	wantsMessages := (where.send != nil || where.receive != nil) && !showsEnvelopes(&s.Queues, c)
	if !known || (!wantsMessages && where.collective == nil && state.CommID != "") {
		return
	}
	given := call{Dialect: r.Dialect, Given: c.Given(v, r.Functions), thread: c.ID, worldSize: r.Size}
	if s.World != nil {
		given.worldSize = s.World.Size
	}
	handle, ok := given.Bits(where.comm)
	given.onWorld = ok && handle == r.World && given.worldSize > 0 && given.worldSize <= snapshot.MaxRanks
	if given.onWorld && s.Queues.Coverage != snapshot.CoverageComplete {
		state.CommID = cmp.Or(state.CommID, collect.WorldID)
		mentionWorld(s, given.worldSize)
	}
	var found snapshot.Arguments
	if wantsMessages {
		found = given.messages(where, c.Mode)
	}
	if where.collective != nil {
		found = given.collective(where.collective)
		if found.Root == nil && r.InnerRoot != nil {
			found.Root = r.InnerRoot(v, r.Functions, c)
		}
	}
	if found != (snapshot.Arguments{}) {
		state.Arguments = &found
	}
	if s.Calls == nil {
		s.Calls = map[int]msgq.CallState{}
	}
	s.Calls[c.ID] = state
}

// showsEnvelopes reports whether the queues say as much of a call's messages as its
// arguments could.
func showsEnvelopes(q *snapshot.Queues, c *collect.Call) bool {
	switch {
	case q.Coverage == snapshot.CoverageNone:
		return false
	case q.Unexpected != nil, q.Trace != nil:
		return true
	}
	shown := false
	for _, list := range [][]snapshot.Op{q.Sends, q.Receives, q.Probes} {
		for i := range list {
			op := &list[i]
			if op.AwaitedBy == c.ID && (op.Peer == snapshot.UnknownPeer || op.Tag == snapshot.UnknownTag) {
				return false
			}
			shown = shown || op.AwaitedBy == c.ID
		}
	}
	return shown || (c.Class == commlib.Probe && len(q.Probes) > 0)
}

const worldName = "MPI_COMM_WORLD"

func mentionWorld(s *msgq.State, size int) {
	if slices.ContainsFunc(s.Comms, func(c snapshot.Comm) bool { return c.ID == collect.WorldID }) {
		return
	}
	s.Comms = append(s.Comms, snapshot.Comm{ID: collect.WorldID, Name: worldName, Members: snapshot.RankRange(0, size)})
}

// messages returns the call's send and receive, unless nothing is known of either.
func (c *call) messages(where signature, mode snapshot.SendMode) snapshot.Arguments {
	found := snapshot.Arguments{Send: c.message(where.send, false), Receive: c.message(where.receive, true)}
	if found.Send != nil {
		found.Send.Mode = mode
	}
	isKnown := func(op *snapshot.Op) bool {
		return op != nil && (op.Peer != snapshot.UnknownPeer || op.Tag != snapshot.UnknownTag)
	}
	if !isKnown(found.Send) && !isKnown(found.Receive) {
		return snapshot.Arguments{}
	}
	return found
}

// message returns nil if the call has no such message, or its peer is MPI_PROC_NULL.
func (c *call) message(where *message, wildcards bool) *snapshot.Op {
	if where == nil {
		return nil
	}
	op := &snapshot.Op{Peer: snapshot.UnknownPeer, Tag: snapshot.UnknownTag, Bytes: -1, AwaitedBy: c.thread}
	if c.onWorld {
		op.Comm, op.CommID = worldName, collect.WorldID
	}
	switch peer, ok := c.Int(where.peer); {
	case !ok:
	case peer == c.Null:
		return nil
	case peer == c.AnySource && wildcards:
		op.Peer = snapshot.Any
	case c.onWorld && peer >= 0 && peer < c.worldSize:
		op.Peer = peer
	}
	switch tag, ok := c.Int(where.tag); {
	case ok && tag == c.AnyTag && wildcards:
		op.Tag = snapshot.Any
	case ok && tag >= 0:
		op.Tag = tag
	}
	if count, datatype := c.count(where.count), c.datatype(where.datatype); count != nil && datatype.Name != "" {
		op.Count, op.Datatype = int64(*count), datatype.Name
		if datatype.Size > 0 {
			op.Bytes = op.Count * datatype.Size
		}
	}
	return op
}

func (c *call) collective(where *collective) snapshot.Arguments {
	found := snapshot.Arguments{Count: c.count(where.count), Datatype: c.datatype(where.datatype).Name, Root: c.natural(where.root)}
	if where.operator != absent {
		if c.Late(where.datatype) { // MPICH may have put in one that suits the operator
			found.Datatype = ""
		}
		if handle, ok := c.Bits(where.operator); ok {
			found.Operator = c.Operators[handle]
		}
	}
	return found
}

// natural returns an argument if it is known and not negative.
func (c *call) natural(position int) *int {
	if position == absent {
		return nil
	}
	if value, ok := c.Int(position); ok && value >= 0 {
		return &value
	}
	return nil
}

func (c *call) count(position int) *int {
	if c.Large {
		return nil
	}
	return c.natural(position)
}

func (c *call) datatype(position int) Datatype {
	if position == absent {
		return Datatype{}
	}
	if handle, ok := c.Bits(position); ok {
		return c.Datatypes[handle]
	}
	return Datatype{}
}
