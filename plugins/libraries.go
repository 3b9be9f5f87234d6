package plugins

import (
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// boundLibrary is the reader of one library in one process.
type boundLibrary struct {
	*commlib.Library
	reader msgq.Reader
}

// readers reads all the libraries of a process. MPI's is first, even if none is loaded.
type readers []boundLibrary

// Read gives each library its own threads, and merges the states of those that are in use.
// If none is yet, the last one that is known by name says why there are no queues.
func (all readers) Read(mem io.ReaderAt, threads []msgq.Thread) msgq.State {
	var inUse []msgq.State
	var unused msgq.State
	for i, library := range all {
		own := slices.DeleteFunc(slices.Clone(threads), func(t msgq.Thread) bool { return all.indexOf(t.Library) != i })
		given := own
		if library.BackendPrefix != "" { // it may be built on another library, which runs on a GPU
			onDevice := slices.DeleteFunc(slices.Clone(threads), func(t msgq.Thread) bool { return commlib.ClassOf(t.Call) != commlib.Device })
			given = slices.Concat(own, onDevice)
		}
		state := library.reader.Read(mem, given)
		for k := range state.Comms {
			state.Comms[k].Library = library.ID
		}
		used := (len(own) > 0 && !library.OnDevice()) || (state.Phase != "" && state.Phase != snapshot.PhaseBeforeInit)
		if used || state.Product != "" {
			state.Libraries = []snapshot.Library{library.ID}
		}
		if used {
			inUse = append(inUse, state)
		} else if i == 0 || state.Product != "" {
			unused = state
		}
	}
	if len(inUse) == 0 {
		return unused
	}
	for _, next := range inUse[1:] {
		merge(&inUse[0], &next)
	}
	return inUse[0]
}

func (all readers) Prepare(mem io.ReaderAt) {
	for _, library := range all {
		if p, ok := library.reader.(msgq.Preparer); ok {
			p.Prepare(mem)
		}
	}
}

// indexOf returns the reader for a library's threads. One that has no reader is built on MPI.
func (all readers) indexOf(id snapshot.Library) int {
	return max(0, slices.IndexFunc(all, func(l boundLibrary) bool { return l.ID == id }))
}

func (all readers) Progress(mem io.ReaderAt) string {
	var digest strings.Builder
	for _, library := range all {
		digest.WriteString(library.reader.Progress(mem))
	}
	return digest.String()
}

// merge adds the state of another library of the same rank to s. The first library
// keeps the last word on the product, the phase, the rank's number and its handles.
func merge(s, other *msgq.State) {
	mergeQueues(&s.Queues, &other.Queues)
	if s.World != nil && other.World != nil && *s.World != *other.World {
		first, second := commlib.ByID(s.Libraries[0]), commlib.ByID(other.Libraries[0])
		note := second.Name + " numbers the ranks otherwise than " + first.Name +
			", so the peers on its groups are its own numbers; give it " + first.Name + "'s rank"
		s.Queues.SetGaps(append(slices.Clip(s.Queues.Gaps), snapshot.Gap{Code: snapshot.GapEnvelope, Note: note})...)
	}
	// An unknown digest stays unknown, but work on a GPU proves nothing in any case, and must be seen to move.
	if s.Progress != "" || commlib.LaunchesWork(&other.Queues) {
		s.Progress += other.Progress
	}
	if other.ThreadLevel == snapshot.ThreadMultiple {
		s.ThreadLevel = other.ThreadLevel
	}
	if s.Calls == nil {
		s.Calls = map[int]msgq.CallState{}
	}
	maps.Copy(s.Calls, other.Calls)
	s.Libraries = append(s.Libraries, other.Libraries...)
	s.Comms = append(s.Comms, other.Comms...)
	s.Torn = s.Torn || other.Torn
	s.Sites = nil // they point into the lists as they were
}

func mergeQueues(q, other *snapshot.Queues) {
	if q.Engine == "" {
		q.Engine, q.Layout = other.Engine, other.Layout
	}
	q.Sends = append(slices.Clip(q.Sends), other.Sends...)
	q.Receives = append(slices.Clip(q.Receives), other.Receives...)
	q.Unexpected = append(slices.Clip(q.Unexpected), other.Unexpected...)
	q.Probes = append(q.Probes, other.Probes...)
	q.Internal = append(q.Internal, other.Internal...)
	q.Collectives = append(q.Collectives, other.Collectives...)
	q.Groups = append(q.Groups, other.Groups...)
	if q.TimeoutMillis == 0 || (other.TimeoutMillis > 0 && other.TimeoutMillis < q.TimeoutMillis) {
		q.TimeoutMillis = other.TimeoutMillis
	}
	q.Trace = nil // it counts only MPI's share
	gaps := slices.Clone(q.Gaps)
	for _, gap := range other.Gaps {
		if !slices.Contains(gaps, gap) {
			gaps = append(gaps, gap)
		}
	}
	q.SetGaps(gaps...)
}
