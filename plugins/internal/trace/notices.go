package trace

import (
	"cmp"
	"io"
	"math/bits"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// mostLeftOpen bounds the requests and epochs that are listed as left open.
const mostLeftOpen = 64

// A line's handles have piled up if it holds so many at MPI_Finalize, or at any time.
const pileAtEnd, pileAtAnyTime = 10, 1000

// noticeKinds are in the order of c/record.h.
var noticeKinds = []snapshot.NoticeKind{
	"", snapshot.NoticeDisagreed, snapshot.NoticeSidesDiffer, snapshot.NoticeLeftOpen, snapshot.NoticeNaN, snapshot.NoticeFailed,
	snapshot.NoticeSendChanged, snapshot.NoticeOverlap, snapshot.NoticeSameBuffer, snapshot.NoticeOverrun, snapshot.NoticeFreedReceive,
	snapshot.NoticeFreedLater, snapshot.NoticeSideToSpare, snapshot.NoticeOutsideWindow, snapshot.NoticeMixedEpochs, snapshot.NoticeNoEpoch, snapshot.NoticeForbidden,
}

// handleKinds are in the order of c/record.h.
var handleKinds = []string{"communicator", "window", "datatype", "group", "operator", "persistent request"}

func kindOfNotice(kind uint32) snapshot.NoticeKind {
	if int(kind) < len(noticeKinds) {
		return noticeKinds[kind]
	}
	return ""
}

// operators are in the order of c/collectives.c.
var operators = []string{
	"", "MPI_SUM", "MPI_MAX", "MPI_MIN", "MPI_PROD", "MPI_LAND", "MPI_BAND", "MPI_LOR", "MPI_BOR", "MPI_LXOR", "MPI_BXOR",
	"MPI_MAXLOC", "MPI_MINLOC", "an operator of the program's",
}

// signature names the basic types in a set of them; it is empty if they are not all known.
func signature(basics uint32) string {
	const widths, untyped = 6, 1 << 31
	kinds := []string{"int", "uint", "real", "complex", "logical", "unknown"}
	var names []string
	for ; basics != 0 && basics&untyped == 0; basics &= basics - 1 {
		bit := bits.TrailingZeros32(basics)
		names = append(names, kinds[bit/widths]+strconv.Itoa(8<<(bit%widths)))
	}
	return strings.Join(names, " ")
}

// Noticed reports whether the library has seen a NaN in a process that may be running.
func (r Record) Noticed(mem io.ReaderAt) (noticed bool) {
	v := procmem.NewView(mem)
	_ = procmem.Try(func() { // a record that cannot be read has no news
		h := r.header(v)
		for i := uint32(0); h != nil && i < min(h.Noticed, maxNotices); i++ {
			noticed = noticed || kindOfNotice(v.U32(h.noticeAt(r, i))) == snapshot.NoticeNaN
		}
	})
	return noticed
}

// noticeAt returns the address of a notice. Those of the table are followed by the last error.
func (h *header) noticeAt(r Record, i uint32) uint64 {
	return uint64(r) + sizeOf[header]() + uint64(i)*sizeOf[notice]()
}

// addNotices gives a trace what the library has noticed. Call addRequests first.
func (m *merger) addNotices(t *snapshot.Trace) {
	t.StrictSends, t.Checked = m.Strict != 0, m.Checking != 0
	for i := range min(m.Noticed, maxNotices) {
		m.addNotice(t, load[notice](m.View, m.noticeAt(m.record, i)))
	}
	m.addNotice(t, load[notice](m.View, m.noticeAt(m.record, maxNotices)))
	if t.Checked && m.phase() == snapshot.PhaseFinalized {
		for _, c := range m.open[:min(len(m.open), mostLeftOpen)] {
			t.Notices = append(t.Notices, snapshot.Notice{Kind: snapshot.NoticeLeftOpen, Event: m.event(c), Text: "MPI_Finalize"})
		}
	}
	m.addPiles(t)
	if e := load[exception](m.View, m.noticeAt(m.record, maxNotices+1)); e.Type.String() != "" {
		message, _, _ := strings.Cut(text(e.Message[:]), "\n")
		message = strings.TrimSuffix(message, ", error stack:") // as MPICH ends its first line
		t.Exception = &snapshot.Exception{Text: strings.TrimSuffix(e.Type.String()+": "+message, ": "), File: e.File.String()}
		t.Exception.Line, _ = strconv.Atoi(text(e.Line[:]))
	}
}

func (m *merger) addPiles(t *snapshot.Trace) {
	for _, at := range m.Makers.rows(sizeOf[maker](), maxMakers) {
		line := load[maker](m.View, at)
		if line.Held >= pileAtAnyTime || (line.Held >= pileAtEnd && m.phase() == snapshot.PhaseFinalized) {
			procmem.Require(line.Node.Part < uint64(len(handleKinds)), "a handle has a known kind")
			made := m.event(&call{Name: line.Name, Site: line.Node.Handle})
			t.Notices = append(t.Notices, snapshot.Notice{Kind: snapshot.NoticePiledUp, Event: made, Text: handleKinds[line.Node.Part], Amount: line.Held, Limit: line.Made})
		}
	}
}

func (m *merger) addNotice(t *snapshot.Trace, n *notice) {
	kind := kindOfNotice(n.Kind)
	if kind == "" {
		return
	}
	found := snapshot.Notice{Kind: kind, Event: m.event(&n.Call), Text: n.Text.String(), Amount: n.Amount, Limit: n.Limit}
	if n.Other.Name != 0 {
		other := m.event(&n.Other)
		found.Other = &other
	}
	// Its objects may be gone by now.
	if e := &found.Event; e.CommID == "" && (n.Identity != 0 || n.Home.String() != "") {
		e.Comm, e.CommID = n.Home.String(), idOf(n.Identity)
	}
	if op := cmp.Or(found.Send, found.Receive); op != nil {
		op.Comm, op.CommID, op.Datatype = found.Comm, found.CommID, cmp.Or(op.Datatype, n.Type.String())
	} else if n.Call.Kind == kindCollective || n.Call.Kind == kindWindowCall {
		found.Datatype, found.Signature, found.Count, found.Bytes = n.Type.String(), signature(n.Basics), n.Call.Count, n.Call.Bytes
	}
	if n.Call.Kind == kindWindowCall && n.Call.Peer >= 0 && n.Target >= 0 {
		target := int(n.Target)
		found.Target = &target
	}
	if class, err := strconv.Atoi(found.Text); kind == snapshot.NoticeFailed && err == nil {
		product := commlib.ProductIn([]byte(m.Library.String())).String()
		found.Text = cmp.Or(commlib.ErrorClass(product, class), "error class "+found.Text)
	}
	t.Notices = append(t.Notices, found)
}
