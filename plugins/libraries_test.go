package plugins

import (
	"io"
	"slices"
	"testing"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// oneSendEach is a library in which each of its threads waits on one send.
type oneSendEach struct {
	name  string
	phase snapshot.Phase
}

func (l oneSendEach) Read(_ io.ReaderAt, threads []msgq.Thread) msgq.State {
	s := msgq.State{Product: l.name, Phase: l.phase, Progress: l.name, Comms: []snapshot.Comm{{ID: l.name}}, Calls: map[int]msgq.CallState{}}
	for _, t := range threads {
		s.Queues.Sends = append(s.Queues.Sends, snapshot.Op{CommID: l.name, AwaitedBy: t.ID})
		s.Calls[t.ID] = msgq.CallState{CommID: l.name}
	}
	return s
}

func (l oneSendEach) Progress(io.ReaderAt) string { return l.name }

func TestStatesOfTheLibrariesInUseAreMerged(t *testing.T) {
	mpi, second := commlib.MPI.ID, commlib.PyTorch.ID
	for name, c := range map[string]struct {
		phase     snapshot.Phase
		threads   []snapshot.Library
		libraries []snapshot.Library
		comms     []string
		progress  string
	}{
		"none yet":       {snapshot.PhaseBeforeInit, nil, []snapshot.Library{second}, nil, "b"},
		"the first":      {snapshot.PhaseInitialized, nil, []snapshot.Library{mpi}, nil, "a"},
		"a layered one":  {snapshot.PhaseInitialized, []snapshot.Library{commlib.OpenSHMEM.ID}, []snapshot.Library{mpi}, []string{"a"}, "a"},
		"the second":     {snapshot.PhaseBeforeInit, []snapshot.Library{second}, []snapshot.Library{second}, []string{"b"}, "b"},
		"both, in calls": {snapshot.PhaseInitialized, []snapshot.Library{second, mpi}, []snapshot.Library{mpi, second}, []string{"b", "a"}, "ab"},
	} {
		var threads []msgq.Thread
		for i, library := range c.threads {
			threads = append(threads, msgq.Thread{ID: i, Library: library})
		}
		s := readers{{commlib.MPI, oneSendEach{"a", c.phase}}, {commlib.PyTorch, oneSendEach{name: "b"}}}.Read(nil, threads)
		if !slices.Equal(s.Libraries, c.libraries) || s.Progress != c.progress || len(s.Queues.Sends) != len(threads) {
			t.Errorf("%s: got %+v", name, s)
		}
		for thread, comm := range c.comms {
			if s.Calls[thread].CommID != comm {
				t.Errorf("%s: thread %d was read by %q, want %q", name, thread, s.Calls[thread].CommID, comm)
			}
		}
		for i, comm := range s.Comms {
			if comm.Library != c.libraries[i] {
				t.Errorf("%s: communicator %s is marked as %s's", name, comm.ID, comm.Library)
			}
		}
	}
}
