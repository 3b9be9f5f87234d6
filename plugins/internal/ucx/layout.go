package ucx

import (
	"bytes"
	"regexp"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/calibration"
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// Layout is UCX's request, which changes with nearly every release. The rest
// of a worker is found by its shape.
type Layout struct {
	Size  uint64 `c:"ucp_request"`
	Flags uint64 `c:"ucp_request.flags"`

	SendEndpoint uint64 `c:"ucp_request.send.ep"`
	SendTag      uint64 `c:"ucp_request.send.msg_proto.tag"`
	// The first protocols keep a send's data here.
	SendBuffer uint64 `c:"ucp_request.send.buffer"`
	SendLength uint64 `c:"ucp_request.send.length"`
	SendOffset uint64 `c:"ucp_request.send.state.dt.offset"`
	// The second ones, the default since 1.16, in an iterator: its length,
	// its offset and its buffer. Their configuration has the kind of operation.
	SendIterator    uint64 `c:"ucp_request.send.state.dt_iter.length|"`
	SendConfig      uint64 `c:"ucp_request.send.proto_config|"`
	ConfigOperation uint64 `c:"ucp_proto_config_t.select_param|"`

	RecvLink   uint64 `c:"ucp_request.recv.queue"`
	RecvWorker uint64 `c:"ucp_request.recv.worker"`
	RecvTag    uint64 `c:"ucp_request.recv.tag.tag"`
	RecvMask   uint64 `c:"ucp_request.recv.tag.tag_mask"`
	// 1.16 moved a receive's data to an iterator.
	RecvBuffer    uint64 `c:"ucp_request.recv.dt_iter.type.contig.buffer|ucp_request.recv.buffer"`
	RecvLength    uint64 `c:"ucp_request.recv.dt_iter.length|ucp_request.recv.length"`
	RecvRemaining uint64 `c:"ucp_request.recv.remaining|ucp_request.recv.tag.remaining"`
}

// tables are the layouts of releases, for libraries without debug information.
// One is used only if the size of the library's requests agrees.
var tables = map[string]Layout{
	"1.9": {
		Size: 240, Flags: 4, SendEndpoint: 16, SendTag: 80, SendBuffer: 24, SendLength: 40, SendOffset: 112,
		RecvLink: 16, RecvWorker: 104, RecvTag: 168, RecvMask: 176, RecvBuffer: 24, RecvLength: 40, RecvRemaining: 216,
	},
	"1.12": release(280, 184, 18, 0),
	"1.13": release(272, 176, 18, 0),
	"1.14": release(264, 168, 26, 0),
	"1.15": release(264, 168, 26, 0),
	"1.16": release(264, 168, 26, 88),
	"1.17": release(264, 168, 26, 88),
	"1.18": release(264, 168, 18, 88),
	"1.19": release(264, 168, 18, 88),
	"1.20": release(272, 168, 18, 88),
	"1.21": release(272, 168, 20, 88),
	"1.22": release(280, 176, 20, 96),
	"1.23": release(280, 176, 20, 96),
}

// release returns the layout of a release since 1.12, from what differs among
// them. The offset of a receive's worker is 0 before receives had an iterator.
func release(size, sendTag, operation, recvWorker uint64) Layout {
	l := Layout{
		Size: size, Flags: 4, SendEndpoint: 24, SendTag: sendTag, SendBuffer: 32, SendLength: 48, SendOffset: 88,
		SendIterator: 96, SendConfig: 80, ConfigOperation: operation,
		RecvLink: 24, RecvWorker: 112, RecvBuffer: 32, RecvLength: 48,
	}
	if recvWorker != 0 {
		l.RecvLink, l.RecvWorker, l.RecvBuffer, l.RecvLength = recvWorker+64, recvWorker, 56, 40
	}
	l.RecvRemaining, l.RecvTag, l.RecvMask = l.RecvWorker+64, l.RecvWorker+80, l.RecvWorker+88
	return l
}

var versionString = regexp.MustCompile(`^(1\.\d+)\.\d+\x00`)

// version returns the library's release, such as "1.13", or "".
func version(library msgq.Module) string {
	data, _ := library.Section(".rodata")
	for {
		at := bytes.Index(data, []byte("1."))
		if at < 0 {
			return ""
		}
		if m := versionString.FindSubmatch(data[at:min(at+12, len(data))]); m != nil {
			return string(m[1])
		}
		data = data[at+2:]
	}
}

// descriptorNames returns where a library that was built with --enable-debug-data
// has the names that it gives to its descriptors. Optimised builds leave them out.
func descriptorNames(library msgq.Module) msgq.Range {
	data, start := library.Section(".rodata")
	if !bytes.Contains(data, []byte("eager_sync_first_handler\x00")) {
		return msgq.Range{}
	}
	return msgq.Range{Start: start, End: start + uint64(len(data))}
}

var layouts layout.Cache[Layout]

// learn returns the layout of a library whose requests have the given size.
// The table comes first: it costs nothing, and debug information takes longer
// to load than the rest of a dump.
func (w *Worker) learn(v *procmem.View, p *msgq.Process, library msgq.Module, size uint64) *layout.Learnt[Layout] {
	return layouts.Learn(library,
		func(l *Layout) { procmem.Require(l.Size == size, "a request has the size of those in the pool") },
		layout.Source[Layout]{Origin: layout.Table, Learn: func(l *Layout) {
			if w.names != (msgq.Range{}) { // its requests have the same size, but other fields
				procmem.Fail("there is none for a debug or unoptimised build")
			}
			release := version(library)
			var known bool
			*l, known = tables[release]
			if !known {
				procmem.Fail("there is none for UCX %q", release)
			}
		}},
		layout.FromDWARF[Layout](library, nil),
		calibration.Source(p, library, func(l *Layout, buffer uint64) { w.calibrate(v, l, size, buffer) }))
}
