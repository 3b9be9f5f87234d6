package server

import (
	"testing"

	"google.golang.org/protobuf/proto"

	pdbgv1 "github.com/pdbg/pdbg/api/pdbg/v1"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

// assembled does what a client does with the pieces.
func assembled(t *testing.T, s *snapshot.Snapshot, ranks snapshot.RankSet) (whole *pdbgv1.Snapshot, pieces int) {
	err := sendPieces(s, ranks, func(p *pdbgv1.SnapshotPiece) error {
		if pieces++; proto.Size(p) > pieceSize+100 {
			t.Errorf("a piece has %d bytes", proto.Size(p))
		}
		switch {
		case p.GetHead() != nil:
			whole = p.GetHead()
		case p.GetJob() != nil:
			proto.Merge(whole.Jobs[p.Index], p.GetJob())
		case p.GetFinding() != nil:
			proto.Merge(whole.Findings[p.Index], p.GetFinding())
		default:
			proto.Merge(whole.Warnings[p.Index], p.GetWarning())
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return whole, pieces
}

func TestPiecesMakeUpTheSnapshot(t *testing.T) {
	j := synthetic.Mesh(4000)
	j.Ranks[9].Comms = 5000
	earlier, latest := synthetic.Looks(j)
	latest = synthetic.InClasses(latest)
	diagnose.Apply(earlier, latest)
	all, pieces := assembled(t, latest, everyRank)
	some, _ := assembled(t, latest, snapshot.NewRankSet(3, 3999, 4000))
	if job := some.Jobs[0]; len(job.Ranks) != 2 || job.Ranks[1].Rank != 3999 || len(job.Earlier.Ranks) != 2 || len(job.Waits) != 2 || len(some.Findings[0].Ranks) != 4000 {
		t.Errorf("two ranks were asked for, and %d came, with %d waits", len(job.Ranks), len(job.Waits))
	}
	want, err := convertSnapshot(latest)
	if err != nil || len(want.Warnings) == 0 || pieces < 5 || !proto.Equal(all, want) {
		t.Errorf("%d pieces do not make up the snapshot: %v", pieces, err)
	}
}
