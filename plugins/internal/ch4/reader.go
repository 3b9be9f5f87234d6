// Package ch4 reads the communicators and queues of MPICH and the libraries
// derived from it, when they use the ch4 device.
package ch4

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/plugins/internal/trace"
	"github.com/pdbg/pdbg/plugins/internal/ucx"
	"github.com/pdbg/pdbg/snapshot"
)

// Marker is a symbol that MPICH's library exports and Open MPI's does not.
// A static link may leave it out, but has StaticMarker. The library for MPI's
// standard ABI exports only StandardMarker.
const Marker, StaticMarker, StandardMarker = "MPIR_Dup_fn", "MPIR_Comm_builtin", "MPII_Comm_get_attr"

// reader is the msgq.Reader of one process.
type reader struct {
	process *msgq.Process
	library msgq.Module
	data    msgq.Range
	trace   trace.Record

	build
	name string
	// origin is that of the layout that the operations are read through.
	origin layout.Origin
	// message is zero where ch4's own matching cannot be read; noMessage says why.
	message   message
	noMessage error

	// The rest is set once ready is.
	ready bool
	fields
	workers   []*ucx.Worker
	noUCX     error // why a worker that is there cannot be read
	endpoints map[uint64]int
	fabric    *fabric
	// arrivals has the rank's queue of arrivals in each shared-memory transport.
	// There is a transport for each pair of virtual interfaces (VCIs).
	arrivals   []uint64
	cellQueues []uint64
	// poolsInUse is how many pools of requests had been used when the transports
	// were found. Each VCI has its own.
	poolsInUse int
}

// walk is one pass over a process.
type walk struct {
	*procmem.View
	*reader
	tally collect.Tally

	commAt       map[uint64]*comm
	receiving    map[uint32]*comm
	sending      map[uint32][]*comm
	commByHandle map[uint32]*comm

	// unfinished has each such request's handle, and order lists its keys.
	// starter has the persistent request, if any, that started a request.
	order      []uint64
	unfinished map[uint64]uint32
	starter    map[uint64]uint64
	// inactive are the persistent requests that are not started.
	inactive []uint64
	// byHandle has the unfinished requests, once a handle has been looked up.
	byHandle map[uint32]uint64
}

// Bind returns the reader for a process in which library defines Marker.
func Bind(p *msgq.Process, library msgq.Module) msgq.Reader {
	r := &reader{process: p, library: library, trace: trace.Find(p)}
	r.data.Start, r.data.End = library.Writable()
	r.build = buildOf(procmem.NewView(p.Memory), library)
	r.name, r.origin = r.product.String(), layout.Shape
	// Learn now, while the rank runs. If that fails Read tries again, and says why.
	_ = procmem.Try(r.walk(p.Memory).prepare)
	return r
}

func (r *reader) walk(mem io.ReaderAt) *walk { return &walk{View: procmem.NewView(mem), reader: r} }

// prepare learns the layouts and finds the transports. If some are missing it
// will look again next time, since the rank may still be in MPI_Init.
func (w *walk) prepare() {
	if !w.ready {
		switch {
		case w.isIntel():
			w.checkIntel()
		case w.product.Name == commlib.CrayMPICH:
			w.refuse(w.name + ", which has transports of its own")
		case w.release < "4", !strings.HasPrefix(w.device, "ch4"):
			w.refuse(fmt.Sprintf("%s with the device %q; it reads ch4, from MPICH 4.0 on", w.name, w.device))
		}
		w.fields = w.learn().Layout
	}
	if w.U32(w.data.Start+w.world) != worldHandle {
		procmem.Fail("%w", errNoWorld)
	}
	// MPI_Init sets up the first VCI well before the others.
	pools := w.countPools()
	if !w.ready || pools != w.poolsInUse {
		w.poolsInUse, w.endpoints = pools, nil
		w.noMessage, w.noUCX = procmem.Try(w.learnMessage), procmem.Try(w.openUCX)
		if w.noMessage != nil && w.matchesItself() {
			// Its unexpected messages, and its copies of wildcard receives, would pass for receives.
			w.refuse(fmt.Sprintf("the shared memory of %s: %v", w.name, w.noMessage))
		}
		w.openFabric()
		if w.isIntel() {
			w.checkIntelFabric()
		}
		if len(w.workers) > 0 && (w.noMessage != nil || !w.sharesMemory()) {
			w.origin = w.workers[0].Origin
		}
		if w.message.Device != 0 && w.sharesMemory() {
			w.arrivals, w.cellQueues = w.findCellQueues()
		}
		w.ready = w.countsAllTraffic()
	}
}

// refuse abandons the walk of a library whose queues cannot be read.
func (w *walk) refuse(reason string) {
	if w.trace == 0 {
		reason += "; " + collect.TraceRemedy
	}
	procmem.Fail("%w %s", collect.ErrUnsupported, reason)
}

func (w *walk) countPools() (n int) {
	for _, pool := range w.requests {
		if w.U32(w.data.Start+pool+allocStarted) != 0 {
			n++
		}
	}
	return n
}

func (w *walk) getenv(name string) string {
	if w.process.Getenv == nil {
		return ""
	}
	return w.process.Getenv(name)
}

// sharesMemory reports whether ranks of one node may talk without the network module.
func (w *walk) sharesMemory() bool {
	if w.isIntel() {
		return w.intelSharesMemory()
	}
	return !slices.ContainsFunc([]string{"MPIR_CVAR_NOLOCAL", "MPIR_CVAR_NO_LOCAL", "MPICH_NOLOCAL", "MPICH_NO_LOCAL"}, func(name string) bool {
		return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(w.getenv(name)))
	})
}

// seesAllTraffic reports whether no message is matched out of pdbg's sight.
func (w *walk) seesAllTraffic() bool {
	network := len(w.workers) > 0 || (w.fabric != nil && w.fabric.Readable())
	return network || w.usesOnlySharedMemory()
}

// matchesItself reports whether ch4 matches the messages within a node. Up to 4.0,
// a build for UCX alone leaves shared memory to UCX.
func (w *walk) matchesItself() bool {
	return w.sharesMemory() && (w.release != "4.0" || w.device != "ch4:ucx")
}

// usesOnlySharedMemory reports whether all of the job's ranks talk through shared memory.
func (w *walk) usesOnlySharedMemory() bool {
	return w.message.Device != 0 && w.sharesMemory() && w.onOneNode() &&
		w.getenv("MPIR_CVAR_NUM_CLIQUES") == "" && w.getenv("MPIR_CVAR_ODD_EVEN_CLIQUES") == "" // these split a node
}

// onOneNode reports whether Hydra has put all of MPI_COMM_WORLD on this node.
func (w *walk) onOneNode() bool {
	return w.getenv("MPI_LOCALNRANKS") == strconv.Itoa(w.Int(w.data.Start+w.world+w.commLocalSize))
}

// Read implements msgq.Reader.
func (r *reader) Read(mem io.ReaderAt, threads []msgq.Thread) msgq.State {
	w := r.walk(mem)
	s := msgq.State{Product: r.name, Queues: snapshot.Queues{Engine: "ch4"}}
	read := false
	err := procmem.Try(func() {
		s.Phase = phaseOfCalls(threads)
		if s.Phase == snapshot.PhaseInitializing {
			return
		}
		_ = procmem.Try(func() { w.readLifecycle(&s) }) // prepare says why there is no world
		if s.Phase == snapshot.PhaseFinalized {
			return
		}
		w.prepare()
		w.ready = true // it is past MPI_Init
		s.Phase = cmp.Or(s.Phase, snapshot.PhaseInitialized)
		w.read(&s, collect.ReadCalls(w.View, threads))
		read = true
	})
	switch {
	case errors.Is(err, collect.ErrUnsupported):
		s.Queues.Engine = ""
	case errors.Is(err, errNoWorld) && len(threads) == 0:
		s.Phase = snapshot.PhaseBeforeInit
	}
	if !read {
		collect.Unread(&s, err)
	}
	return s
}

func (w *walk) read(s *msgq.State, calls []*collect.Call) {
	if info := (procmem.Scope{w.library}).Optional("MPIR_ThreadInfo"); info != 0 {
		s.ThreadLevel = w.threadLevel(w.Int(info))
	}
	s.Queues.Layout = string(w.origin)
	w.listComms()
	for context := range w.receiving {
		if context&contextLibrary == 0 {
			s.CommCount++
		}
	}
	procmem.Require(w.receiving[0] != nil, "MPI_COMM_WORLD has its context")
	w.tally.Mention(w.describe(w.receiving[0]))
	w.tally.Gather(w.View, calls, w.collect)
	w.tally.AddPolledProbes(w.arguments(), calls)
	for _, c := range calls {
		if c.Probes() {
			w.tally.AddProbe(w.arguments(), c, w.countsProbed(c))
		}
	}
	if !w.seesAllTraffic() && !w.tally.NoUnexpected {
		w.tally.NoUnexpected = true
		w.tally.AddGap(snapshot.GapHiddenMatching, "messages are matched where pdbg cannot read, so the unexpected ones are unknown; "+
			"`pdbg run --trace` gives the envelopes of sends and receives")
	}
	if w.hasArrivals() {
		w.tally.AddGap(snapshot.GapBacklog, "messages wait in shared memory, and will show once the rank has taken them")
	}
	if w.product.Name != commlib.MPICH {
		w.tally.AddGap(snapshot.GapDerivative, w.name+" may hold messages in transports of its own that pdbg does not read; "+
			"a hang gets its finding, but no proof")
	}
	if w.noUCX != nil {
		w.tally.AddGap(snapshot.GapLayout, w.noUCX.Error()+"; install UCX's debug information, or "+collect.TraceRemedy)
	}
	w.trace.Merge(w.View, &w.tally, w, calls, false)
	w.tally.CompleteSends(w.arguments(), calls)
	w.addWindows(calls)
	w.tally.CheckAgainstCalls(s, calls)
	s.Progress, s.ProgressWraps = w.progress(), len(w.cellQueues) > 0 && w.trace == 0
	if s.ProgressWraps {
		s.TrafficWords, s.WatchReturns = w.trafficWords(calls)
	}
	w.tally.Fill(s)
	s.Handles = w.tally.Handles(w)
}

// phaseOfCalls returns the phase that the threads' calls show, if they do.
func phaseOfCalls(threads []msgq.Thread) snapshot.Phase {
	for _, t := range threads {
		switch commlib.ClassOf(t.Call) {
		case commlib.Init:
			return snapshot.PhaseInitializing
		case commlib.Finalize:
			return snapshot.PhaseFinalizing
		}
	}
	return ""
}

// Progress implements msgq.Reader.
func (r *reader) Progress(mem io.ReaderAt) (digest string) {
	w := r.walk(mem)
	_ = procmem.Try(func() { // a failure leaves the digest unknown
		w.prepare()
		digest = w.progress()
	})
	return digest
}
