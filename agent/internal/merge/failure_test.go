package merge

import (
	"testing"
	"time"

	"github.com/pdbg/pdbg/snapshot"
)

// Open MPI's launcher may kill the others before a rank that aborts has exited.
func TestAKillInAnswerToAnAbortIsNoFailure(t *testing.T) {
	at := time.Unix(1000, 0)
	job := Jobs(snapshot.Job{Size: 2, Failure: &snapshot.Failure{Kind: snapshot.Killed, Signal: "SIGTERM", Time: at}, Ranks: []snapshot.Rank{
		{Rank: 0, State: snapshot.StateExited, Exit: &snapshot.Exit{Code: 143, Signal: "SIGTERM", Time: at}},
		{Rank: 1, State: snapshot.StateExited, Exit: &snapshot.Exit{Code: 15, Time: at.Add(time.Millisecond)}},
	}})
	if f := Cause(&job, func() *int { return new(15) }); f != nil {
		t.Errorf("with the rank's status from the launcher, got %+v", f)
	}
	if f := Cause(&job, func() *int { return new(143) }); f == nil || f.Kind != snapshot.Killed {
		t.Errorf("with the signal's status from the launcher, got %+v", f)
	}
}
