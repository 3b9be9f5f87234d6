// Package trace builds pdbg's tracing library, and reads what it records.
//
// Where a plug-in reads the MPI library, that says what the recorded handles
// stand for and which requests are finished, and Merge adds the rest. Where
// none does, Beside reads the record alone.
package trace

import (
	"regexp"
	"time"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// Engine is the name of the engine in queues that come from the record alone.
const Engine = "trace"

// Handles says what an MPI library's handles stand for.
type Handles interface {
	// CommOf returns the communicator with a handle, or nil.
	CommOf(handle uint64) *collect.Comm
	// Pending ties an operation to the request with a handle, and reports
	// whether that is unfinished.
	Pending(op *collect.Op, handle uint64) bool
}

// Record is the address of a process's record; 0 if it is not traced.
type Record uint64

// Find returns the record of a process.
func Find(p *msgq.Process) Record {
	return Record(procmem.Named(p, libraryName).Optional("pdbg_trace"))
}

// header returns nil unless there is a record that this pdbg can read.
func (r Record) header(v *procmem.View) *header {
	if r == 0 || v.U32(uint64(r)) != format {
		return nil
	}
	h := load[header](v, uint64(r))
	procmem.Require(uint64(h.CallSize) == callSize, "the trace has the layout that pdbg gave it")
	return h
}

// Progress adds counters that grow when the rank starts an operation or ends a request.
func (r Record) Progress(v *procmem.View, d *procmem.Digest) {
	if h := r.header(v); h != nil {
		for _, at := range h.Threads.rows(threadSize, maxThreads) {
			t := load[thread](v, at)
			d.Add(t.Moves, t.Next)
		}
	}
}

// reading is one pass over a record.
type reading struct {
	*procmem.View
	*header
	record Record
	tally  *collect.Tally
	// lib is nil when the record is read alone.
	lib Handles
	// now is in milliseconds.
	now int64

	objects map[node]*known
	names   map[uint64]string
	// listed counts the members of the groups read so far.
	listed int
}

func (r Record) newReading(v *procmem.View, h *header, t *collect.Tally, lib Handles) *reading {
	pass := &reading{View: v, header: h, record: r, tally: t, lib: lib, now: time.Now().UnixMilli(), names: map[uint64]string{}}
	pass.readObjects()
	if h.Dropped != 0 {
		t.AddGap(snapshot.GapTraceLost, "the tracing library ran out of room, so some operations have no line or are missing")
	}
	return pass
}

var functionName = regexp.MustCompile(`^MPI_\w+$`)

// function returns the name of the MPI function that made a call.
func (r *reading) function(c *call) string {
	name, seen := r.names[c.Name]
	if !seen {
		name = r.PeekString(c.Name, maxName)
		procmem.Require(functionName.MatchString(name), "a traced call has a name")
		r.names[c.Name] = name
	}
	return name
}

func (r *reading) posting(c *call) snapshot.Posting {
	if c.Time == 0 {
		return snapshot.Posting{Return: c.Site}
	}
	return snapshot.Posting{Return: c.Site, AgeMillis: max(1, r.now-1000*c.Time)}
}

var (
	kinds = map[uint8]collect.Kind{kindSend: collect.Send, kindReceive: collect.Receive, kindProbe: collect.Probe, kindCollective: collect.Collective}
	modes = map[uint8]snapshot.SendMode{
		1: snapshot.ModeStandard, 2: snapshot.ModeSynchronous, 3: snapshot.ModeBuffered, 4: snapshot.ModeReady,
	}
)

// op returns the operation of a call whose kind is among kinds.
func (r *reading) op(c *call) collect.Op {
	op := collect.Op{
		Kind: kinds[c.Kind], Tag: int(c.Tag), Mode: modes[c.Mode], Site: c.Site, Bytes: uint64(c.Bytes), Buffer: c.Buffer,
		Persistent: c.has(flagPersistent), Matched: c.has(flagMatched), Comm: r.comm(c), Peer: collect.Unknown,
		Detail: &collect.Detail{Datatype: r.datatype(c), Count: c.Count, AgeMillis: r.posting(c).AgeMillis, Partitions: c.Partitions},
	}
	switch {
	case c.Kind == kindCollective:
		op.Owner, op.Function, op.Tag, op.Detail.Number = collect.Nonblocking, r.function(c), int(c.Number), c.Number
	case c.Partitions > 0:
		op.Detail.Ready = int32(c.Number)
	}
	// A blocking call is recorded before MPI has checked its arguments.
	if op.Comm != nil && c.Peer >= snapshot.Any && int(c.Peer) < len(op.Comm.Remote.Members) {
		op.Peer = op.Comm.Peer(int(c.Peer))
	}
	return op
}

// comm returns the communicator or the window of a call that is live, or nil.
func (r *reading) comm(c *call) *collect.Comm {
	if r.lib != nil {
		return r.lib.CommOf(c.Comm)
	}
	return r.ownComm(r.commOrWindow(c))
}

func (r *reading) datatype(c *call) string {
	if o := r.object(sortDatatype, c.Type, c); o != nil {
		return o.Name.String()
	}
	return ""
}
