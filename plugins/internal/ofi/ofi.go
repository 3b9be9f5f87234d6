// Package ofi reads the tagged operations of a libfabric endpoint, for
// whichever MPI runs on it.
//
// libfabric has no matching engine: each provider brings its own. All of them
// keep, with an operation, the context that the MPI library passed for it.
package ofi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/calibration"
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/plugins/internal/trace"
	"github.com/pdbg/pdbg/snapshot"
)

const word = procmem.WordSize

// The addresses that are no peer's.
const (
	AnyAddress     = ^uint64(0)
	UnknownAddress = AnyAddress - 1
)

// Entry is a provider's record of a send, a receive or an unexpected message.
type Entry struct {
	Kind collect.Kind
	// Context is what the MPI library passed with a send or a receive.
	Context uint64
	// Ignore has the bits of a receive's Tag that need not match.
	Tag, Ignore uint64
	// TagLost is set for a send whose tag the provider no longer has.
	TagLost bool
	// Address is the peer's fi_addr_t.
	Address uint64
	// Data is the word that came with an unexpected message.
	Data uint64
	// Bytes may be collect.UnknownBytes.
	Bytes uint64
	// Matched is set for a receive whose transfer is under way.
	Matched bool
	// Name is how the sender and the receiver of a rendezvous both know it, or 0.
	Name uint64
}

// provider is one provider's part of an Endpoint.
type provider interface {
	// entries adds the endpoint's entries to q.
	entries(v *procmem.View, q *queues)
	// progress adds counters that traffic moves and polling does not.
	progress(v *procmem.View, d *procmem.Digest)
}

// queues is what a provider holds.
type queues struct {
	list []Entry
	// backlog says why messages may be on their way to a queue, if they may.
	backlog string
	// hidden counts the unexpected messages of which nothing else is known.
	hidden int
	// mode names the way in which the provider matches, if it has several.
	mode string
}

func (q *queues) add(e Entry) { q.list = append(q.list, e) }

// Endpoint is a fid_ep in one process.
type Endpoint struct {
	// provider is nil if unread says why.
	provider provider
	unread   error
	counter  counter
	// version is 0 if the provider does not give it.
	version release
	name    string
	// files are those of MPI and of libfabric.
	files  procmem.Scope
	traced bool
	// misread is set if the last call of Entries failed the checks.
	misread bool
}

// The values of fid.fclass, the first field of every object.
const (
	classEndpoint = 3
	classReceiver = 5
	classShared   = 6
	classSender   = 7
	classTable    = 11
	classQueue    = 14
)

// The fields of fid_ep, and the one that follows it in a util_ep and fid_cq in a util_cq.
const (
	fidContext     = word
	fidOperations  = 2 * word
	endpointSize   = 10 * word
	endpointDomain = endpointSize
	queueDomain    = 4 * word
)

// The flags of an operation.
const (
	flagTagged  = 1 << 3
	flagReceive = 1 << 10
	flagSend    = 1 << 11
	flagHasData = 1 << 17
	flagPeek    = 1 << 19
)

// Handles is an endpoint as both MPIs keep it: three pointers in a row.
type Handles struct{ sender, receiver, completions uint64 }

// HandlesAt returns the handles at addr, which may be any value.
func HandlesAt(v *procmem.View, addr uint64) (h Handles, ok bool) {
	h.sender, _ = v.Peek(addr)
	if !is(v, h.sender, classEndpoint) && !is(v, h.sender, classSender) {
		return h, false
	}
	h.receiver, _ = v.Peek(addr + word)
	h.completions, _ = v.Peek(addr + 2*word)
	return h, (is(v, h.receiver, classEndpoint) || is(v, h.receiver, classReceiver)) && is(v, h.completions, classQueue)
}

// is reports whether addr, which may be any value, is an object of a class.
func is(v *procmem.View, addr, class uint64) bool {
	if !v.Holds(addr, class) {
		return false
	}
	operations, _ := v.Peek(addr + fidOperations)
	size, ok := v.Peek(operations)
	return ok && size >= 4*word && size <= 32*word
}

// Open finds the provider's structures. If it cannot, or if the rank has other
// endpoints besides, the result shows no entries and says why.
func Open(v *procmem.View, p *msgq.Process, h Handles, others bool) *Endpoint {
	e := &Endpoint{counter: findCounter(v, h.completions), files: procmem.Named(p, "libmpi", "libopen_mpi", "mca_mtl_ofi", "libfabric", "-fi.so")}
	e.traced = trace.Find(p) != 0
	e.unread = procmem.Try(func() {
		name, version := identify(v, h.receiver+endpointDomain)
		if name == "" {
			name, version = identify(v, h.completions+queueDomain)
		}
		e.name, e.version = name, version
		switch {
		case others:
			procmem.Fail("it reads ranks with one endpoint, and this has more")
		case name == "ofi_rxm" && version >= releaseOf(1, 14, 0) && (version < releaseOf(2, 0, 0) || version >= firstShared):
			e.provider = openRXM(v, h, version)
		case name == "tcp" && version >= releaseOf(1, 18, 0):
			e.provider = openTCP(v, h)
		case name == "shm" && version >= releaseOf(2, 5, 0):
			e.provider = openSHM(v, h, version)
		case name == "efa" && version >= firstShared:
			e.provider = openEFA(v, h, version)
		case name == "cxi" && version >= releaseOf(1, 21, 0):
			e.provider = openCXI(v, h, version)
		case name == "psm3":
			e.provider = openPSM3(v, h)
		case name != "" && name != "sockets":
			procmem.Fail("it does not know the provider %s of libfabric %s", name, version)
		default:
			e.provider = openSockets(v, h)
		}
	})
	return e
}

// release is a version of libfabric. A later one is greater.
type release uint32

func releaseOf(major, minor, patch uint32) release { return release(major<<16 | minor<<8 | patch) }

func (r release) String() string { return fmt.Sprintf("%d.%d.%d", r>>16, r>>8&0xff, r&0xff) }

// firstUntested is the first release whose structures pdbg has not seen.
var firstUntested = releaseOf(2, 7, 0)

// identify returns the name of an endpoint's provider and the version of
// libfabric that it was built for, from the fi_provider that its domain points to.
// The argument is the address of a pointer to the domain.
func identify(v *procmem.View, field uint64) (name string, version release) {
	const domainSearch, providerName, longestName = 512, 5 * word, 16
	domain, _ := v.Peek(field)
	for _, candidate := range v.PeekWords(domain, domainSearch/word) {
		versions, _ := v.Peek(candidate)
		text, _ := v.Peek(candidate + providerName)
		// The provider's own version comes first. Its low half is ten times libfabric's patch number.
		major, minor, patch := uint32(versions>>48), uint32(versions>>32&0xffff), uint32(versions&0xffff)/10
		if major >= 1 && major < 16 && minor < 100 {
			name = v.PeekString(text, longestName)
			if name != "" {
				return name, releaseOf(major, minor, min(patch, 0xff))
			}
		}
	}
	return "", 0
}

// Entries returns the endpoint's entries, and notes in t what they leave out.
func (e *Endpoint) Entries(v *procmem.View, t *collect.Tally) []Entry {
	var q queues
	unread := e.unread
	switch {
	case e.provider == nil:
	case e.version < firstUntested && !e.needsCalibration():
		e.provider.entries(v, &q)
	default: // a failed check is likelier to be a new layout than an update
		err := procmem.Try(func() { e.provider.entries(v, &q) })
		e.misread = err != nil
		if e.misread {
			unread = fmt.Errorf("the provider %s of libfabric %s fails its checks, as it is new to pdbg or was caught in an update: %w", e.name, e.version, err)
		}
	}
	if unread != nil {
		t.NoUnexpected = true
		t.AddGap(snapshot.GapHiddenMatching, fmt.Sprintf("libfabric matches the messages where pdbg cannot read (%v), so the unexpected ones are unknown; "+
			"`pdbg run --trace` gives the envelopes of sends and receives", unread))
		return nil
	}
	if q.backlog != "" {
		t.AddGap(snapshot.GapBacklog, q.backlog)
	}
	switch {
	case e.name == "cxi" && e.traced: // the trace's counts have the empty messages too
		t.NoUnexpected = true
		t.AddGap(snapshot.GapHiddenMatching, "the network card hides empty unexpected messages, so the trace's unmatched messages stand in for the queue")
	case q.hidden > 0:
		t.HiddenUnexpected = true
		t.AddGap(snapshot.GapHiddenMatching, "the network card holds empty unexpected messages, such as a barrier's, and does not show their envelopes; "+
			"`pdbg run --trace` gives those of the program's")
	}
	if e.needsCalibration() {
		// These providers give no patch number.
		series := strings.TrimSuffix((e.version &^ 0xff).String(), ".0")
		calibration.Require(t, strings.TrimSpace(fmt.Sprintf("%s of libfabric %s %s", e.name, series, q.mode)), e.files)
	}
	return q.list
}

// needsCalibration reports whether the provider's reader has never been tested on its hardware.
func (e *Endpoint) needsCalibration() bool {
	return slices.Contains([]string{"cxi", "efa", "psm3"}, e.name)
}

// Unopened returns why Open did not find the provider's structures, or nil.
func (e *Endpoint) Unopened() error { return e.unread }

// Readable reports whether Entries shows anything.
func (e *Endpoint) Readable() bool { return e.provider != nil && !e.misread }

// Progress adds the endpoint's counters to a digest, and reports whether it has any.
func (e *Endpoint) Progress(v *procmem.View, d *procmem.Digest) bool {
	if e.provider != nil {
		e.provider.progress(v, d)
	} else {
		e.counter.add(v, d)
	}
	return e.provider != nil || e.counter != 0
}

// CountsProbed reports whether Progress is sure to move with a message that a
// call has probed and then receives.
func (e *Endpoint) CountsProbed(c *collect.Call) bool {
	switch p := e.provider.(type) {
	case *rxm:
		return p.countsArrivals
	case *tcp:
		return c.Name != "MPI_Mprobe"
	case *sockets, *shm:
		return true
	}
	return false
}

// sumVector returns the length of the iovecs at addr.
func sumVector(v *procmem.View, addr, count uint64) (bytes uint64) {
	const longest, iovecSize, iovecLength = 8, 2 * word, word
	procmem.Require(count <= longest, "an operation has few parts")
	for i := range count {
		bytes += v.Word(addr + i*iovecSize + iovecLength)
	}
	return bytes
}
