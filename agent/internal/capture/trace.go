package capture

import (
	"path/filepath"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/secrets"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// placeTrace gives all that was traced the file and line that posted it. A
// core file does not say when it was written, so there ages are unknown.
func (r *Rank) placeTrace(state *msgq.State) {
	trace := state.Queues.Trace
	if trace == nil {
		return
	}
	if e := trace.Exception; e != nil {
		e.Text = secrets.HideByForm(e.Text)
	}
	places := map[uint64]snapshot.Frame{}
	place := func(address uint64, file *string, line *int, age *int64) {
		at, known := places[address]
		if !known {
			if caller := r.Process.Caller(address); caller.Module != nil && r.libraries.Origin(caller.Module) == snapshot.OriginProgram {
				at = caller.Describe(true)[0]
			}
			places[address] = at
		}
		if at.File != "" {
			*file, *line = filepath.Base(at.File), at.Line
		}
		if !r.live {
			*age = 0
		}
	}
	for _, site := range state.Sites {
		place(site.Return, &site.Op.File, &site.Op.Line, &site.Op.AgeMillis)
	}
	for i := range state.Queues.Probes {
		if !r.live {
			state.Queues.Probes[i].AgeMillis = 0
		}
	}
	var sites []uint64
	for _, e := range trace.Collectives {
		sites = append(sites, e.Return)
	}
	for _, p := range postings(trace) {
		place(p.Return, &p.File, &p.Line, &p.AgeMillis)
		if p.File == "" {
			p.Function, p.CallAt = places[p.Return].Function, places[p.Return].CallAt
		}
		p.Return = 0
	}
	r.pastCalls = map[turn]pastCall{}
	for i := range trace.Collectives {
		r.nameCallers(&trace.Collectives[i], sites[i])
	}
}

// turn is a collective, by its communicator and its number.
type turn struct {
	comm   string
	number int64
}

// pastCall is a traced collective, and the frames that made it.
type pastCall struct {
	call   string
	frames []*attach.Frame
}

// nameCallers gives a collective the user's frames that led to it, and remembers them for a question.
func (r *Rank) nameCallers(e *snapshot.Event, site uint64) {
	if e.Callers == nil {
		return
	}
	var callers []snapshot.Caller
	past := pastCall{call: e.Call}
	for i, address := range append([]uint64{site}, e.Callers.Returns...) {
		f := r.Process.Caller(address)
		past.frames = append(past.frames, &f)
		if f.Module == nil || r.libraries.Origin(f.Module) != snapshot.OriginProgram || r.isInstalled(f.Module) {
			continue
		}
		for k, named := range f.Describe(true) {
			if (i > 0 || k > 0) && named.File != "" && !r.isInstalledCode(f.Module, named.File) {
				callers = append(callers, snapshot.Caller{Function: named.Function, File: filepath.Base(named.File), Line: named.Line})
			}
		}
	}
	r.pastCalls[turn{e.CommID, e.Number}], e.Callers = past, nil
	if callers != nil {
		e.Callers = &snapshot.Callers{Frames: callers}
	}
}

func postings(t *snapshot.Trace) (all []*snapshot.Posting) {
	for _, events := range [][]snapshot.Event{t.Finished, t.Returning, t.Collectives, t.Unplaced, t.Unstarted} {
		for i := range events {
			all = append(all, &events[i].Posting)
		}
	}
	for i := range t.Notices {
		all = append(all, &t.Notices[i].Posting)
		if other := t.Notices[i].Other; other != nil {
			all = append(all, &other.Posting)
		}
	}
	for i := range t.Epochs {
		all = append(all, &t.Epochs[i].Posting)
	}
	if t.Ledger != nil {
		for i := range t.Ledger.Sent {
			all = append(all, &t.Ledger.Sent[i].Posting)
		}
		for i := range t.Ledger.Received {
			all = append(all, &t.Ledger.Received[i].Posting)
			if w := t.Ledger.Received[i].Wildcard; w != nil {
				all = append(all, &w.Posting)
			}
		}
	}
	return all
}

// numberCall gives a thread's call its number and root, if it is a traced collective.
func numberCall(call *snapshot.Call, thread int, trace *snapshot.Trace) {
	if trace == nil {
		return
	}
	for _, e := range trace.Collectives {
		if e.Thread == thread && e.Call == call.Name {
			call.Number, call.Root = e.Number, e.Root
		}
	}
}
