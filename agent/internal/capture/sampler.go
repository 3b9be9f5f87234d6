package capture

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/agent/internal/readers"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// This file turns a glimpse of a thread into a sample: what the rank does, and for whom it waits.

// sampleBytes bounds what one sample reads of a rank.
const sampleBytes = 1 << 20

// Sample is what a thread was seen to do. Its Stack is not set.
type Sample struct {
	snapshot.Sample
	Frames []snapshot.Frame
	// Service is set if the thread is a library's own.
	Service bool
}

// Describer makes the samples of a rank, which runs on meanwhile. It is not safe for use beside a look at that rank.
type Describer struct {
	r *Rank
	// reader is its own: that of the looks must learn nothing from memory that changes as it is read.
	reader msgq.Reader
	// peers are by a hash of the way to a call.
	peers map[uint64]*peers
}

// peers are those that a call has been seen to wait for.
type peers struct {
	// recent are the last readings, and skip is the number of samples until the next.
	recent []snapshot.RankSet
	skip   int
}

// Describer prepares the rank for samples.
func (r *Rank) Describer() (*Describer, error) {
	if err := r.prepare(); err != nil {
		return nil, err
	}
	return &Describer{r: r, peers: map[uint64]*peers{}}, nil
}

// Describe returns the sample of a glimpse.
func (d *Describer) Describe(probe *attach.Probe, g *attach.Glimpse) Sample {
	view, t := probe.Unwind(g, sampleBytes)
	stack := classify(d.r.libraries, "", t.Frames)
	frames, call := d.r.describe(t, &stack)
	sample := Sample{Frames: frames, Service: commlib.KindOf(frames) == commlib.ServiceStack}
	if call != nil && !call.Callback {
		sample.Activity, sample.Call, sample.Frames = snapshot.Waiting, call.Name, fromCall(frames)
		switch row := commlib.CallOf(call.Name); {
		case row.Object == commlib.File:
			sample.Activity = snapshot.InIO
			sample.File, _ = probe.InIO(t)
		case row.Class != commlib.Local:
			sample.On, sample.PeersUnknown = d.awaited(view, t, &stack, call)
		}
	} else if file, inIO := probe.InIO(t); inIO {
		sample.Activity, sample.File = snapshot.InIO, file
	} else if t.State == snapshot.StateSleeping && commlib.DeviceOf(frames) == "" {
		sample.Activity = snapshot.Sleeping
	} else {
		sample.Activity = snapshot.Computing
	}
	// The instruction that was running would make nearly every stack a new one.
	for i := range sample.Frames {
		if f := &sample.Frames[i]; f.Function != "" {
			f.CallAt, f.BuildID = 0, ""
		} else if i == 0 && f.CallAt != 0 {
			f.CallAt = f.Offset
		}
	}
	return sample
}

// fromCall leaves out a library's frames inside the function that the program has called.
func fromCall(frames []snapshot.Frame) []snapshot.Frame {
	caller := slices.IndexFunc(frames, isProgram)
	if caller < 0 {
		return frames
	}
	for i, f := range slices.Backward(frames[:caller]) {
		if commlib.IsLibrary(f.Origin) {
			return frames[i:]
		}
	}
	return frames
}

// awaited returns the ranks that a call waits for. Reading the queues costs ten times the rest of a sample. So
// most samples take the peers of that call's last few readings, and nearly all do if those were alike.
func (d *Describer) awaited(view *attach.View, t *attach.Thread, stack *commlib.Stack, call *snapshot.Call) (ranks snapshot.RankSet, unknown bool) {
	const readings, skipIfVaried, skipIfAlike = 4, 7, 63
	var site uint64
	for _, f := range stack.Frames[min(stack.Caller, len(stack.Frames)):] {
		site = site*31 + unwound(f).PC
	}
	for _, f := range t.Script {
		site = site*31 + uint64(f.Line)
	}
	known := cmp.Or(d.peers[site], &peers{})
	d.peers[site] = known
	if known.skip--; known.skip < 0 {
		// This is empty if the call has ended meanwhile.
		ranks = d.read(view, t, stack, call)
		known.recent = append(known.recent[max(0, len(known.recent)+1-readings):], ranks)
		if len(known.recent) == readings {
			known.skip = skipIfAlike
			if slices.ContainsFunc(known.recent, func(other snapshot.RankSet) bool { return !other.Equal(ranks) }) {
				known.skip = skipIfVaried
			}
		}
	}
	if ranks.IsZero() {
		ranks = ranks.Union(known.recent...)
	}
	if ranks.IsZero() {
		return snapshot.RankRange(0, d.r.size), true
	}
	return ranks, false
}

func (d *Describer) read(view *attach.View, t *attach.Thread, stack *commlib.Stack, call *snapshot.Call) snapshot.RankSet {
	if d.reader == nil {
		process := readers.ForPlugins(d.r.Process)
		process.Rank, process.Size = d.r.rank, d.r.size
		d.reader = readers.Bind(process)
	}
	state := d.reader.Read(view.Memory, []msgq.Thread{queueThread(view, t, stack)})
	found := state.Calls[t.ID]
	call.CommID, call.Exact, call.Arguments = found.CommID, found.Exact, found.Arguments
	return commlib.PeersOf(&snapshot.Job{Comms: state.Comms}, &state.Queues, &snapshot.Thread{ID: t.ID, Call: call}).Intersect(snapshot.RankRange(0, d.r.size))
}
