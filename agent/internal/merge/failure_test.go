package merge

import (
	"testing"
	"time"

	"github.com/pdbg/pdbg/snapshot"
)

// A launcher may kill the others before the exit of a rank that has given up is seen.
func TestAKillInAnswerToAnExitIsNoFailure(t *testing.T) {
	at := time.Unix(1000, 0)
	for _, c := range []struct {
		name     string
		later    time.Duration
		launcher int
		oomKills uint64
		killed   bool
	}{
		{"the launcher passes on the rank's status", time.Second, 15, 0, false},
		{"both come together", time.Millisecond, 9, 0, false},
		{"the rank gives up because of the kill", time.Second, 137, 0, true},
		{"memory has run out", time.Millisecond, 15, 1, true},
	} {
		job := Jobs(snapshot.Job{Size: 2, Failure: &snapshot.Failure{Kind: snapshot.Killed, Signal: "SIGKILL", Time: at}, Ranks: []snapshot.Rank{
			{Rank: 0, State: snapshot.StateExited, Exit: &snapshot.Exit{Code: 137, Signal: "SIGKILL", Time: at}, Memory: []snapshot.MemorySample{{}, {OOMKills: c.oomKills}}},
			{Rank: 1, State: snapshot.StateExited, Exit: &snapshot.Exit{Code: 15, Time: at.Add(c.later)}},
		}})
		if f := Cause(&job, func() *int { return &c.launcher }); (f != nil) != c.killed {
			t.Errorf("%s: got %+v", c.name, f)
		}
	}
}
