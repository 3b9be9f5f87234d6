// Package calibration learns layouts from a job whose operations are known,
// and keeps them by build-id.
package calibration

import (
	_ "embed" // for the program's source
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// Program is the source of the job.
//
//go:embed c/known.c
var Program []byte

// Ready is what the job prints once its queues are as Check expects.
const Ready = "pdbg calibration: ready"

// Known is an operation of the job's first round.
type Known struct{ Tag, Bytes uint64 }

// The operations of c/known.c. All but SelfReceive are with the rank's
// partner, on a copy of MPI_COMM_WORLD.
var (
	Receive     = Known{6001, 12345}
	SelfReceive = Known{7001, 34567}
	Send        = Known{8001, 1234567}
	SyncSend    = Known{9001, 2345678}
)

// Check compares what was read of a job with what it posted in a round.
func Check(job *snapshot.Job, round int) error {
	type envelope struct {
		peer, tag int
		bytes     int64
	}
	for _, rank := range job.Ranks {
		q, partner := rank.Queues, rank.Rank^1
		onlyUnproven := len(q.Gaps) == 1 && q.HasGap(snapshot.GapDerivative)
		if q.Coverage != snapshot.CoverageComplete && !onlyUnproven {
			return fmt.Errorf("rank %d: %s%s", rank.Rank, rank.Error, q.Note)
		}
		with := func(peer int, k Known) envelope {
			return envelope{peer, int(k.Tag) + round, int64(k.Bytes) + int64(round)}
		}
		sent := []envelope{with(partner, Send), with(partner, SyncSend)}
		wants := [][]envelope{sent, {with(partner, Receive), with(rank.Rank, SelfReceive)}, sent}
		for i, ops := range [][]snapshot.Op{q.Sends, q.Receives, q.Unexpected} {
			var got []envelope
			for _, op := range ops {
				got = append(got, envelope{op.Peer, op.Tag, op.Bytes})
			}
			slices.SortFunc(got, func(a, b envelope) int { return a.tag - b.tag })
			if !slices.Equal(got, wants[i]) {
				return fmt.Errorf("rank %d shows the peers, tags and sizes %v, but has %v", rank.Rank, got, wants[i])
			}
		}
	}
	return nil
}
