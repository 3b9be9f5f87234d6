package ui_test

import (
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
)

func tracedJob(age int64, name string) *synthetic.Job {
	j := synthetic.TagTypo(4)
	at := snapshot.Posting{File: "halo.c", Line: 7, AgeMillis: age}
	broadcast := snapshot.Event{Call: "MPI_Bcast", Comm: "MPI_COMM_WORLD", CommID: "c0", Number: 6, Root: new(2), Datatype: name, Count: 3, Posting: at}
	for i := range j.Ranks {
		j.Ranks[i].Queues.Trace = &snapshot.Trace{
			Finished: []snapshot.Event{{Call: "MPI_Barrier", CommID: "c0", Number: 5}, broadcast}, Collectives: []snapshot.Event{broadcast},
			Epochs: []snapshot.Epoch{{Call: "MPI_Win_lock", Window: name, Peers: snapshot.NewRankSet(0), Posting: at}},
		}
	}
	receive := &j.Ranks[1].Queues.Receives[0]
	receive.Datatype, receive.Count, receive.AgeMillis = name, 1, age
	return j
}

func TestTraceIsShown(t *testing.T) {
	s := diagnosed(tracedJob(61500, "edge"))
	const last, epoch = "MPI_Bcast(root=2, 3 x edge, MPI_COMM_WORLD), collective 6", "open epoch: a shared lock on rank 0 of window edge, at halo.c:7"
	contains(t, render(t, text(ui.Options{Width: 200}), s), "ranks 0-3  "+last, epoch, "(1 x edge)", "Pending longest: rank 1 receives from rank 3", "1m1s ago")
	contains(t, render(t, text(ui.Options{Width: 200, Verbose: true}), s), last+", 1m1s ago", "before: MPI_Barrier", "ranks 0-3 last started collective 6, MPI_Bcast")
	contains(t, render(t, htmlPage, s), last, epoch, "1 x edge, 1m1s ago", "MPI_COMM_WORLD: collective 6, MPI_Bcast")

	if diff := render(t, diffFrom(s), diagnosed(tracedJob(99000, "edge"))); diff != render(t, diffFrom(s), s) {
		t.Errorf("growing older counts as a change:\n%s", diff)
	}
	hostile := diagnosed(tracedJob(1, synthetic.Hostile+"<img>"))
	if shown := render(t, text(ui.Options{Verbose: true}), hostile); strings.Contains(shown, "\x1b") || strings.Contains(render(t, htmlPage, hostile), "<img>") {
		t.Errorf("a name is not escaped:\n%q", shown)
	}
}
