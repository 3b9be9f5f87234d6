// Package torch reads PyTorch's process groups on gloo and on NCCL: their collectives and, on gloo,
// their pending messages and which thread waits for which.
//
// It starts from the groups' own threads and from exported vtables, and never searches the
// heap. Fields are found by their shapes, since their offsets differ from build to build.
package torch

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// The names of gloo's threads.
const (
	workerThread  = "pt_gloo_runloop"
	networkThread = "gloo_tcp_loop"
)

// The starts of the ids of the groups on each backend.
const glooPrefix, devicePrefix = "pg", "nccl-pg"

type reader struct {
	*build
	process *msgq.Process
	// These are the addresses of the pointers to the flight recorders, or 0.
	recorder, deviceRecorder uint64
	// groups and deviceGroups are those of the last read.
	groups       []*group
	deviceGroups []*deviceGroup
}

// Bind returns the reader of a process's PyTorch, or nil if it has loaded none.
func Bind(p *msgq.Process) msgq.Reader {
	b := recognize(p)
	if b == nil {
		return nil
	}
	r := &reader{build: b, process: p, recorder: procmem.Scope{b.core}.Optional(recorderSymbol)}
	if b.device != nil {
		r.deviceRecorder = procmem.Scope{b.device}.Optional(deviceRecorderSymbol)
	}
	return r
}

// World returns what the default group says of a process, given some of its workers.
func World(p *msgq.Process, workers []msgq.Thread) (world *snapshot.World) {
	b, v := recognize(p), procmem.NewView(p.Memory)
	for i := 0; b != nil && b.unsupported == "" && world == nil && i < len(workers); i++ {
		_ = procmem.Try(func() { // another worker, or a later search, may do
			if g := b.readGroup(v, b.groupOf(v, &workers[i])); g.isDefault() {
				world = &snapshot.World{Rank: g.rank, Size: g.size}
			}
		})
	}
	return world
}

func inFunction(t *msgq.Thread, start string) bool {
	return slices.ContainsFunc(t.Frames, func(f msgq.Frame) bool { return strings.HasPrefix(f.Function, start) })
}

func isWorker(t *msgq.Thread) bool {
	return t.Name == workerThread || inFunction(t, "_ZN4c10d16ProcessGroupGloo7runLoop")
}

func (r *reader) Read(mem io.ReaderAt, threads []msgq.Thread) msgq.State {
	r.groups, r.deviceGroups = nil, nil
	blank := msgq.State{Product: r.product, ThreadLevel: snapshot.ThreadMultiple, Phase: snapshot.PhaseInitialized}
	s := blank
	unread := func(code snapshot.GapCode, note string) msgq.State {
		blank.Queues.SetGaps(snapshot.Gap{Code: code, Note: note})
		return blank
	}
	has := func(is func(*msgq.Thread) bool) bool {
		return slices.ContainsFunc(threads, func(t msgq.Thread) bool { return is(&t) })
	}
	switch {
	case has(isWorker), has(isWatchdog) && r.device != nil:
	case has(isWatchdog):
		return unread(snapshot.GapUnsupported, fmt.Sprintf("pdbg reads the process groups on NCCL of PyTorch 2.%d to 2.%d, and this is %s, so it goes by NCCL's own counts",
			oldestOnNCCL, newest, r.product))
	default: // a rank of another backend has no such threads either
		blank.Phase = ""
		return unread(snapshot.GapNotInitialized, "the rank has no live process group that pdbg reads, on gloo or on NCCL; go by its stacks")
	}
	if r.unsupported != "" {
		return unread(snapshot.GapUnsupported, r.unsupported)
	}
	v := procmem.NewView(mem)
	if err := procmem.Try(func() { r.findGroups(v, threads) }); err != nil {
		r.groups, r.deviceGroups, blank.Torn = nil, nil, true
		return unread(snapshot.GapLayout, "PyTorch's process groups could not be read: "+err.Error()+"; please report this with the snapshot")
	}
	if err := procmem.Try(func() { newLook(r.build, v, threads, &s).read(r.groups, r.deviceGroups) }); err != nil {
		blank.Torn = true
		return unread(snapshot.GapTorn, "PyTorch's queues were caught in an update: "+err.Error()+"; look again")
	}
	s.Progress = r.progress(v)
	placeCollectives(r.process, v, mem, r.recorder, glooPrefix, s.Queues.Collectives)
	placeCollectives(r.process, v, mem, r.deviceRecorder, devicePrefix, s.Queues.Collectives)
	return s
}

func (r *reader) findGroups(v *procmem.View, threads []msgq.Thread) {
	for i := range threads {
		t := &threads[i]
		if isWorker(t) && !slices.ContainsFunc(r.groups, func(g *group) bool { return workerIndex(g.threads, t) >= 0 }) {
			address := r.groupOf(v, t)
			procmem.Require(address != 0, "each worker thread leads to its group")
			r.groups = append(r.groups, r.readGroup(v, address))
		}
		if isWatchdog(t) && r.device != nil {
			address := r.deviceGroupOf(v, t)
			procmem.Require(address != 0, "each watchdog thread leads to its group")
			r.deviceGroups = append(r.deviceGroups, readDeviceGroup(v, address))
		}
	}
}

func (r *reader) Progress(mem io.ReaderAt) string {
	return r.progress(procmem.NewView(mem))
}

// progress digests the groups' counters, and what is pending, which shows a long collective move.
func (r *reader) progress(v *procmem.View) string {
	if len(r.groups)+len(r.deviceGroups) == 0 {
		return ""
	}
	var d procmem.Digest
	for _, g := range r.groups {
		// A walk that meets an update, or a group that is gone, ends in another digest, as it should.
		_ = procmem.Try(func() {
			procmem.Require(v.Word(g.address) == r.groupClass, "the group still exists")
			d.Add(uint64(g.enqueued(v)), g.calls(v))
			for _, t := range g.transports {
				for _, m := range t.messages(v) {
					d.Add(m.slot, uint64(m.peer), m.offset)
				}
			}
		})
	}
	for _, g := range r.deviceGroups {
		_ = procmem.Try(func() { g.addProgress(v, &d) })
	}
	return d.String()
}
