package merge

import (
	"fmt"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/snapshot"
)

func TestRanksKeepTheirStacksInAnyOrder(t *testing.T) {
	const size, kinds = 60, 4
	name := func(rank int) string { return fmt.Sprint("f", rank%kinds) }
	random := seed.Rand()
	for range 50 {
		parts := []snapshot.Job{{Ranks: []snapshot.Rank{{Rank: 7, Host: "stale"}}}}
		for _, rank := range random.Perm(size) {
			parts = append(parts, snapshot.Job{Ranks: []snapshot.Rank{{Rank: rank, Threads: []snapshot.Thread{{}}}},
				Stacks: []snapshot.Stack{{Ranks: snapshot.NewRankSet(rank), Frames: []snapshot.Frame{{Function: name(rank)}}}}})
		}
		cut := 1 + random.IntN(size)
		job := Jobs(snapshot.Job{Size: size}, OnNode(parts[:cut]...), Jobs(snapshot.Job{Size: size}, OnNode(parts[cut:]...)))
		job.Expand()
		if len(job.Ranks) != size || len(job.Stacks) != kinds {
			t.Fatalf("%d ranks and %d stacks", len(job.Ranks), len(job.Stacks))
		}
		for i, r := range job.Ranks {
			if r.Rank != i || r.Host != "" {
				t.Fatalf("entry %d is %+v", i, r)
			}
			if s := job.Stacks[r.Threads[0].Stack]; s.Frames[0].Function != name(i) || !s.Ranks.Contains(i) || s.Ranks.Len() != size/kinds {
				t.Fatalf("rank %d has stack %+v", i, s)
			}
		}
	}
}
