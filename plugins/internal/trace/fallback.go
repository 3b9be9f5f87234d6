package trace

import (
	"cmp"
	"io"
	"strings"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// WithFallback wraps the reader of an MPI library. Where that reads no queues, the
// result takes them from the trace alone.
func WithFallback(p *msgq.Process, library msgq.Reader) msgq.Reader {
	if record := Find(p); record != 0 {
		return &fallbackReader{library, record}
	}
	return library
}

type fallbackReader struct {
	library msgq.Reader
	record  Record
}

var phases = []snapshot.Phase{
	snapshot.PhaseBeforeInit, snapshot.PhaseInitializing, snapshot.PhaseInitialized, snapshot.PhaseFinalizing, snapshot.PhaseFinalized,
}

func (h *header) phase() snapshot.Phase {
	procmem.Require(int(h.Phase) < len(phases), "the trace is in a known phase")
	return phases[h.Phase]
}

// Read implements msgq.Reader.
func (b *fallbackReader) Read(mem io.ReaderAt, threads []msgq.Thread) msgq.State {
	s := b.library.Read(mem, threads)
	v := procmem.NewView(mem)
	_ = procmem.Try(func() { // a record that cannot be read adds nothing
		h := b.record.header(v)
		if h == nil {
			return
		}
		if h.phase() == snapshot.PhaseBeforeInit {
			if s.Queues.HasGap(snapshot.GapNotInitialized) { // or else it uses a session
				s.Phase = cmp.Or(s.Phase, snapshot.PhaseBeforeInit)
			}
			return
		}
		s.ThreadLevel = cmp.Or(s.ThreadLevel, collect.ThreadLevel(int(h.ThreadLevel)))
		s.PastCallbacks = s.PastCallbacks || h.PastCallbacks != 0
		if s.Queues.Coverage == snapshot.CoverageNone {
			s = b.readAlone(v, h, s, threads)
		}
	})
	return s
}

// readAlone fills a state that has no queues from the trace.
func (b *fallbackReader) readAlone(v *procmem.View, h *header, s msgq.State, threads []msgq.Thread) msgq.State {
	// The running library may give a version that its file does not show.
	banner := h.Library.String()
	if product := commlib.ProductIn([]byte(banner)); product.Version != "" && (s.Product == "" || s.Product == product.Name) {
		s.Product = product.String()
	}
	s.Product = cmp.Or(s.Product, strings.Join(strings.Fields(banner), " "))
	s.Phase = cmp.Or(s.Phase, h.phase())
	var t collect.Tally
	m := newMerger(b.record.newReading(v, h, &t, nil), true)
	s.World = cmp.Or(s.World, m.world())
	switch {
	case h.phase() == snapshot.PhaseFinalized:
		if s.Phase == snapshot.PhaseFinalized {
			s.PastCallbacks = true
			collect.Unread(&s, nil)
		}
		s.Queues.Trace = m.countsAlone(m.ledger())
		return s
	case h.phase() == snapshot.PhaseInitializing:
		return s
	// A readable engine that is ending is left unread: the other ranks use the
	// engine's communicator IDs, which differ from the trace's.
	case s.Phase != snapshot.PhaseInitialized && s.Queues.Engine != "":
		if s.PastCallbacks { // so no blocking send is under way
			s.Queues.Trace = m.countsAlone(m.openLedger())
		}
		return s
	}
	t.NoUnexpected = true
	t.AddGap(snapshot.GapTraceOnly, "only the trace could be read, so unexpected messages, buffered sends and the traffic of collectives are unknown, "+
		"and a request is listed until a wait or a test ends it")
	for _, gap := range s.Queues.Gaps {
		t.AddGap(gap.Code, gap.Note)
	}
	s.CommCount = 0
	for _, o := range m.objects {
		if o.Node.Part == sortComm && o.Died == 0 {
			s.CommCount++
			if o.Identity == 0 {
				t.Mention(m.ownComm(o))
			}
		}
	}
	m.addRequests()
	calls := collect.ReadCalls(v, threads)
	t.SkipAwait(calls)
	m.addCalls(calls)
	s.Queues, s.Comms, s.Progress, s.ProgressWraps = snapshot.Queues{Engine: Engine}, nil, b.progress(v), false
	t.Fill(&s)
	return s
}

// countsAlone returns the trace of a rank whose queues are gone.
func (m *merger) countsAlone(ledger *snapshot.Ledger) *snapshot.Trace {
	t := &snapshot.Trace{Collectives: m.lastCollectives(nil)}
	m.addRequests()
	m.addCounts(t, ledger)
	return t
}

func (b *fallbackReader) progress(v *procmem.View) string {
	var d procmem.Digest
	b.record.Progress(v, &d)
	return d.String()
}

// Progress implements msgq.Reader.
func (b *fallbackReader) Progress(mem io.ReaderAt) string {
	digest := b.library.Progress(mem)
	if digest != "" {
		return digest
	}
	v := procmem.NewView(mem)
	_ = procmem.Try(func() { // a failure leaves the digest unknown
		if h := b.record.header(v); h != nil && h.phase() == snapshot.PhaseInitialized {
			digest = b.progress(v)
		}
	})
	return digest
}
