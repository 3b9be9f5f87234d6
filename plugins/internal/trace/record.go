// Package trace builds pdbg's tracing library, and reads what it records.
//
// The library keeps only the handles and arguments that it was given. The
// plug-in of the MPI library says what those stand for.
package trace

import (
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/remote"
	"github.com/pdbg/pdbg/plugins/internal/tally"
	"github.com/pdbg/pdbg/snapshot"
)

// Engine is the name of the engine in queues that come from the record alone.
const Engine = "trace"

// The layout of pdbg_trace and of its entries in c/trace.c.
const (
	format = 1

	headerEntrySize = 4
	headerEntries   = 8
	headerUsed      = 16
	headerPosted    = 24
	headerDropped   = 32

	entryKind       = 0
	entryMode       = 1
	entryPersistent = 2
	entryThread     = 4
	entryRequest    = 8
	entryComm       = 16
	entrySite       = 24
	entryBuffer     = 32
	entryBytes      = 40
	entryPeer       = 48
	entryTag        = 52
	entrySize       = 64

	capacity = 1 << 20
)

var (
	kinds = map[uint8]tally.Kind{1: tally.Send, 2: tally.Receive, 3: tally.Probe}
	modes = map[uint8]snapshot.SendMode{
		1: snapshot.ModeStandard, 2: snapshot.ModeSynchronous, 3: snapshot.ModeBuffered, 4: snapshot.ModeReady,
	}
)

// Handles says what an MPI library's handles stand for.
type Handles interface {
	// CommOf returns the communicator with a handle, or nil.
	CommOf(handle uint64) *tally.Comm
	// Pending ties an operation to the request with a handle, and reports
	// whether that is unfinished.
	Pending(op *tally.Op, handle uint64) bool
}

// Record is the address of a process's record; 0 if it is not traced.
type Record uint64

// Find returns the record of a process.
func Find(p *msgq.Process) Record {
	return Record(remote.Named(p, libraryName).Optional("pdbg_trace"))
}

// Progress adds the number of operations that the rank has started.
func (r Record) Progress(v *remote.View, d *remote.Digest) {
	if r != 0 {
		d.Add(v.Word(uint64(r) + headerPosted))
	}
}

// Merge completes the operations that the engine has shown with what the
// record knows of them, and works out what the calls wait on. With own set the
// engine has shown nothing, and the record's operations are all there is.
func (r Record) Merge(v *remote.View, t *tally.Tally, lib interface {
	Handles
	tally.Library
}, calls []*tally.Call, own bool) {
	if r == 0 {
		t.Await(lib, calls)
		return
	}
	requests, blocking := r.read(v, t, lib)
	byHandle := make(map[uint64]int, len(t.Ops))
	for i := range t.Ops {
		for _, handle := range t.Ops[i].Handles {
			byHandle[handle] = i
		}
	}
	for _, op := range requests {
		if i, shown := byHandle[op.Handles[0]]; shown {
			complete(&t.Ops[i], op)
		} else if own {
			t.Add(op)
		}
	}
	t.Await(lib, calls)
	for _, c := range calls {
		for _, op := range blocking[c.ID] {
			if shown := t.Awaited(c, op.Kind); len(shown) == 1 && (shown[0].Tag == op.Tag || shown[0].Tag == snapshot.UnknownTag) {
				complete(shown[0], op)
			} else if len(shown) == 0 && (own || op.Kind == tally.Probe) {
				t.AddAwaited(c, op)
			}
		}
	}
}

// complete gives an operation what the record has and the engine lacks.
func complete(op *tally.Op, recorded tally.Op) {
	if op.Kind != recorded.Kind {
		return
	}
	op.Comm, op.Peer, op.Tag, op.Bytes = recorded.Comm, recorded.Peer, recorded.Tag, recorded.Bytes
	op.Buffer, op.Mode, op.Site, op.Request = recorded.Buffer, recorded.Mode, recorded.Site, 0
}

// read returns the unfinished requests, and each thread's blocking operations.
func (r Record) read(v *remote.View, t *tally.Tally, lib Handles) (requests []tally.Op, blocking map[int][]tally.Op) {
	header := uint64(r)
	if v.U32(header) != format || v.U32(header+headerEntrySize) != entrySize {
		t.Lacks("the tracing library is from another version of pdbg; start the job with this one")
		return nil, nil
	}
	if v.Word(header+headerDropped) > 0 {
		t.Lacks("the tracing library ran out of room, so some operations have no line or are missing")
	}
	blocking = map[int][]tally.Op{}
	first, used := v.Word(header+headerEntries), v.Word(header+headerUsed)
	remote.Require(used <= capacity, "the trace has a sane length")
	for entry := first + entrySize; entry < first+used*entrySize; entry += entrySize {
		kind, live := kinds[v.U8(entry+entryKind)]
		if !live {
			continue
		}
		op := tally.Op{
			Kind: kind, Tag: v.Int(entry + entryTag), Mode: modes[v.U8(entry+entryMode)], Site: v.Word(entry + entrySite),
			Bytes: v.Word(entry + entryBytes), Buffer: v.Word(entry + entryBuffer), Comm: lib.CommOf(v.Word(entry + entryComm)),
		}
		// A blocking call is recorded before MPI has checked its arguments.
		peer := v.Int(entry + entryPeer)
		if op.Comm == nil || peer < snapshot.Any || peer >= len(op.Comm.Remote.Members) {
			op.Comm, op.Peer = nil, tally.Unknown
		} else {
			op.Peer = op.Comm.Peer(peer)
		}
		if thread := v.Int(entry + entryThread); thread != 0 {
			blocking[thread] = append(blocking[thread], op)
		} else if lib.Pending(&op, v.Word(entry+entryRequest)) {
			op.Persistent = v.U8(entry+entryPersistent) != 0
			requests = append(requests, op)
		}
	}
	return requests, blocking
}
