// Package openmpi reads what Open MPI's engines have in common: the library's
// phase, its communicators and its requests.
package openmpi

import (
	"bytes"
	"errors"
	"io"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/plugins/internal/trace"
	"github.com/pdbg/pdbg/plugins/internal/ucx"
	"github.com/pdbg/pdbg/snapshot"
)

// Marker is a symbol that only Open MPI's main library defines.
const Marker = "ompi_mpi_communicators"

// Engine reads one point-to-point layer (PML) in one process. Its methods
// abandon the walk if they cannot.
type Engine interface {
	// Origin says where its layout came from.
	Origin() layout.Origin
	// Collect adds the operations to the walk.
	Collect(w *Walk, calls []*collect.Call)
	// Progress adds the counters that traffic moves and polling does not.
	Progress(w *Walk, d *procmem.Digest)
}

// Engines opens each PML, by its name.
type Engines map[string]func(*Walk) Engine

// reader is the msgq.Reader of one process.
type reader struct {
	Process *msgq.Process
	// Symbols are those of Open MPI's libraries and components.
	Symbols procmem.Scope
	// L is nil until it has been learnt.
	L *Layout

	library msgq.Module
	// addresses has those of symbols, and classes those of types' classes.
	addresses, classes map[string]uint64
	namespace          string
	engines            Engines
	engine             Engine
	trace              trace.Record
	// engineField is where a communicator points to the engine's part of it, or 0.
	engineField uint64
	walks       int
	// uccWorkers are those of UCC's context, once it has one.
	uccWorkers []ucx.Counters
}

// Walk is one pass over a process.
type Walk struct {
	*procmem.View
	*reader
	Tally collect.Tally

	self uint64
	// Comms sets these.
	table, engineParts []uint64
	anySession         bool

	comms     map[uint64]*collect.Comm
	groups    map[uint64]*collect.Group
	commAddrs map[uint64]bool
	windows   map[string]bool
}

// Bind returns the reader for a process in which library defines Marker.
func Bind(p *msgq.Process, library msgq.Module, engines Engines) msgq.Reader {
	r := &reader{
		Process: p, library: library, engines: engines, addresses: map[string]uint64{}, classes: map[string]uint64{}, trace: trace.Find(p),
		Symbols: append(procmem.Named(p, "libmpi.", "open-pal", "mca_pml_", "mca_mtl_", "mca_coll_libnbc", "mca_coll_ucc", "mca_osc_ucx"), library),
	}
	if p.Getenv != nil {
		r.namespace = p.Getenv("PMIX_NAMESPACE")
	}
	// Learn now, while the rank runs. If that fails Read tries again, and says why.
	w := r.walk(p.Memory)
	_ = procmem.Try(func() {
		if hasQueues(w.phase()) {
			w.prepare()
		}
	})
	return r
}

func (r *reader) walk(mem io.ReaderAt) *Walk {
	r.walks++
	return &Walk{View: procmem.NewView(mem), reader: r, comms: map[uint64]*collect.Comm{}, groups: map[uint64]*collect.Group{}}
}

// Number tells the walk under way from earlier ones. It is never 0.
func (r *reader) Number() int { return r.walks }

// symbol returns a symbol's address, or 0.
func (r *reader) symbol(name string) uint64 {
	addr, known := r.addresses[name]
	if !known {
		addr = r.Symbols.Optional(name)
		r.addresses[name] = addr
	}
	return addr
}

// Read implements msgq.Reader.
func (r *reader) Read(mem io.ReaderAt, threads []msgq.Thread) msgq.State {
	w := r.walk(mem)
	s := msgq.State{Product: "Open MPI"}
	read := false
	err := procmem.Try(func() {
		if version := w.PeekString(w.symbol("ompi_version_string"), maxName); version != "" {
			s.Product += " " + version
		}
		s.Phase = w.phase()
		s.PastCallbacks = w.pastCallbacks(s.Phase)
		if !hasQueues(s.Phase) {
			return
		}
		s.ThreadLevel, s.Queues.Engine = w.threadLevel(), w.engineName()
		s.World = w.world()
		w.prepare()
		s.Queues.Layout = string(w.engine.Origin())
		for _, comm := range w.Comms() {
			if comm != 0 {
				s.CommCount++
			}
		}
		calls := collect.ReadCalls(w.View, threads)
		w.Tally.Mention(w.CommByIndex(0))
		w.Tally.Gather(w.View, calls, func() { w.engine.Collect(w, calls) })
		w.Tally.AddPolledProbes(w.Arguments(), calls)
		w.addCollectives()
		if _, unreadEngine := w.engine.(unreadEngine); unreadEngine {
			s.Queues.Engine = trace.Engine
		}
		w.trace.Merge(w.View, &w.Tally, w, calls, w.Tally.NoUnexpected)
		w.Tally.CompleteSends(w.Arguments(), calls)
		w.addWindows(calls)
		w.Tally.CheckAgainstCalls(&s, calls)
		s.Progress, s.Uncounted = w.progress(), w.uncounted(calls)
		w.Tally.Fill(&s)
		s.Handles = w.Tally.Handles(w)
		read = true
	})
	if !read {
		collect.Unread(&s, err)
	}
	return s
}

// Progress implements msgq.Reader.
func (r *reader) Progress(mem io.ReaderAt) (digest string) {
	w := r.walk(mem)
	_ = procmem.Try(func() { // a failure leaves the digest unknown
		if hasQueues(w.phase()) {
			w.prepare()
			digest = w.progress()
		}
	})
	return digest
}

func (w *Walk) progress() string {
	var d procmem.Digest
	w.engine.Progress(w, &d)
	w.uccProgress(&d)
	w.trace.Progress(w.View, &d)
	return d.String()
}

// hasQueues reports whether the queues may exist. MPI_Finalize waits for the
// other ranks before it takes them down.
func hasQueues(phase snapshot.Phase) bool {
	return phase == snapshot.PhaseInitialized || phase == snapshot.PhaseFinalizing
}

func (w *Walk) learnLayout() {
	if w.L == nil {
		w.L = &w.learn().Layout
	}
}

// prepare learns the layouts and opens the engine, once.
func (w *Walk) prepare() {
	if w.engine != nil {
		return
	}
	w.learnLayout()
	err := procmem.Try(func() {
		name := w.engineName()
		open := w.engines[name]
		if open == nil {
			procmem.Fail("%w Open MPI's engine %q", collect.ErrUnsupported, name)
		}
		w.engine = open(w)
	})
	switch {
	case err == nil:
	case !errors.Is(err, collect.ErrUnsupported) && !errors.Is(err, layout.ErrUnknown):
		procmem.Fail("%w", err)
	case w.trace == 0:
		procmem.Fail("%w; %s", err, collect.TraceRemedy)
	default:
		w.engine = unreadEngine{}
	}
}

// unreadEngine stands in for an engine that cannot be read, in a traced rank.
type unreadEngine struct{}

func (unreadEngine) Origin() layout.Origin           { return layout.Shape }
func (unreadEngine) Progress(*Walk, *procmem.Digest) {}

func (unreadEngine) Collect(w *Walk, _ []*collect.Call) {
	w.Tally.NoUnexpected = true
	w.Tally.AddGap(snapshot.GapHiddenMatching, "the engine "+w.engineName()+" matches messages where pdbg cannot read, so the unexpected ones, "+
		"buffered sends and the traffic of collectives are unknown; the engines ob1 and ucx show them")
}

func (w *Walk) threadLevel() snapshot.ThreadLevel {
	if multiple := w.symbol("ompi_mpi_thread_multiple"); multiple != 0 && w.U8(multiple) != 0 {
		return snapshot.ThreadMultiple
	}
	if provided := w.symbol("ompi_mpi_thread_provided"); provided != 0 {
		return collect.ThreadLevel(w.Int(provided))
	}
	return ""
}

// engineName returns the name of the selected PML.
func (w *Walk) engineName() string {
	return w.ComponentName(w.symbol("mca_pml_base_selected_component"), "pml")
}

// ComponentName returns the name of a framework's component. That gives the
// framework's name, three version numbers and its own name.
func (w *Walk) ComponentName(component uint64, framework string) string {
	const frameworkToName = 32 + 3*4
	at := bytes.Index(w.Bytes(component, 128), []byte(framework+"\x00"))
	procmem.Require(at >= 0, "an engine has been selected")
	return w.PeekString(component+uint64(at)+frameworkToName, maxName)
}
