// Package torch reads the process groups of PyTorch's gloo backend: their pending messages,
// their collectives, and which thread waits for which.
//
// It starts from the groups' own threads and from exported vtables, and never searches the
// heap. Fields are found by their shapes, since their offsets differ from build to build.
package torch

import (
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

type reader struct {
	*build
	process  *msgq.Process
	recorder uint64
	// groups are those of the last read.
	groups []*group
}

// Bind returns the reader of a process's PyTorch, or nil if it has loaded none.
func Bind(p *msgq.Process) msgq.Reader {
	b := recognize(p)
	if b == nil {
		return nil
	}
	return &reader{build: b, process: p, recorder: procmem.Scope{b.core}.Optional(recorderSymbol)}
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
	r.groups = nil
	blank := msgq.State{Product: r.product, ThreadLevel: snapshot.ThreadMultiple, Phase: snapshot.PhaseInitialized}
	s := blank
	unread := func(code snapshot.GapCode, note string) msgq.State {
		blank.Queues.SetGaps(snapshot.Gap{Code: code, Note: note})
		return blank
	}
	if !slices.ContainsFunc(threads, func(t msgq.Thread) bool { return isWorker(&t) }) {
		// A rank of another backend has no such threads either.
		blank.Phase = ""
		return unread(snapshot.GapNotInitialized, "the rank has no live process group on gloo, the only backend whose queues pdbg reads; go by its stacks")
	}
	if r.unsupported != "" {
		return unread(snapshot.GapUnsupported, r.unsupported)
	}
	v := procmem.NewView(mem)
	if err := procmem.Try(func() { r.findGroups(v, threads) }); err != nil {
		r.groups, blank.Torn = nil, true
		return unread(snapshot.GapLayout, "PyTorch's process groups could not be read: "+err.Error()+"; please report this with the snapshot")
	}
	if err := procmem.Try(func() { newLook(r.build, v, threads, &s).read(r.groups) }); err != nil {
		blank.Torn = true
		return unread(snapshot.GapTorn, "gloo's queues were caught in an update: "+err.Error()+"; look again")
	}
	s.Progress = r.progress(v)
	placeCollectives(r.process, v, mem, r.recorder, s.Queues.Collectives)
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
	}
}

func (r *reader) Progress(mem io.ReaderAt) string {
	return r.progress(procmem.NewView(mem))
}

// progress digests the groups' counters, and what is pending, which shows a long collective move.
func (r *reader) progress(v *procmem.View) string {
	if len(r.groups) == 0 {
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
	return d.String()
}
