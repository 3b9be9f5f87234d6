package live

import (
	"testing"

	"github.com/pdbg/pdbg/snapshot"
)

func TestHeldRanks(t *testing.T) {
	in := func(stack int, phase snapshot.Phase) snapshot.Rank {
		return snapshot.Rank{State: snapshot.StateSleeping, Phase: phase, Threads: []snapshot.Thread{{Stack: stack}}}
	}
	held := in(0, snapshot.PhaseInitialized)
	for _, c := range []struct {
		name     string
		other    snapshot.Rank
		held     string
		starting bool
	}{
		{"held too", held, "0-1", false},
		{"before MPI_Init", in(1, snapshot.PhaseBeforeInit), "0", true},
		{"not found yet", snapshot.Rank{State: snapshot.StateUnreadable}, "0", true},
		{"past the hold", in(1, snapshot.PhaseInitialized), "0", false},
		{"exited", snapshot.Rank{State: snapshot.StateExited}, "0", false},
	} {
		job := &snapshot.Job{Ranks: []snapshot.Rank{held, c.other},
			Stacks: []snapshot.Stack{{Frames: []snapshot.Frame{{Function: holdFunction}}}, {Frames: []snapshot.Frame{{Function: "main"}}}}}
		ranks, starting := heldRanks(job)
		if ranks.String() != c.held || starting != c.starting {
			t.Errorf("with the other rank %s: %v are held; starting: %v", c.name, ranks, starting)
		}
	}
}
